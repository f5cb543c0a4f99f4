"""`MessagePassing`, and the path of one call from its arguments to a compiled program."""
