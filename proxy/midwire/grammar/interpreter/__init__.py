"""Runs Construct trees with spans and exact edits, which Construct itself forgets."""
