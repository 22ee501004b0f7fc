"""All that finds or hides a secret."""
