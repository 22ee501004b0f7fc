"""Put on a target's PYTHONPATH. It runs in the target's Python, and imports nothing of midwire."""
