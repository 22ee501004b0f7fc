"""Playing cases against the target."""
