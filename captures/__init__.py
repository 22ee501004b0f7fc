"""Sample captures, recorded with midwire. The demo plays them."""
