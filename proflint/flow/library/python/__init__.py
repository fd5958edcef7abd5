"""Models of builtins and the standard library."""
