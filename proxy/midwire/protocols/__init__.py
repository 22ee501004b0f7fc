"""The built-in protocols: framing and grammars, with no I/O."""
