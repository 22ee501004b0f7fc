"""What JSON, msgpack and their like share: schemas, and the steps of an exact edit."""
