"""Where runs begin. This package hands the libraries to the interpreter."""
