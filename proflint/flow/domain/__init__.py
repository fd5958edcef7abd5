"""Values, conditions and the store."""
