"""From a timeline to the state at each of its events."""
