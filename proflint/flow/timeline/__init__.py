"""What happens to profilers: events, loops and the objects that they are about."""
