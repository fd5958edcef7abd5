"""Models of the libraries that load configuration files, and that build objects from them."""
