"""Reads configuration files into trees with positions. Nothing in a file is ever imported, called or resolved."""
