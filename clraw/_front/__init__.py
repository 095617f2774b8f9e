"""What needs no particular context."""
