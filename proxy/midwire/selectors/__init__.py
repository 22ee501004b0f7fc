"""Selectors: their syntax, checking them against a grammar, and matching them."""
