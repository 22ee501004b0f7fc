"""What the peers say in each protocol, made up from a fixed seed."""
