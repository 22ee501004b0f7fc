"""A message's fields: the paths into them, and the shapes that describe them."""
