"""From the constructs in a grammar file to a protocol."""
