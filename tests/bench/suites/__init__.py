"""One benchmark suite a module, found by name."""
