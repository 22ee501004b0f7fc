"""Changing one message: its fields, by their shapes, and its bytes."""
