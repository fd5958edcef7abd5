"""Python's semantics, on abstract values. It is handed its library models, and reads no source text."""
