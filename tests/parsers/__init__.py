"""What must hold of midwire's own parsers for any bytes. Hypothesis and atheris both try them."""
