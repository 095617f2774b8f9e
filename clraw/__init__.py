"""GPU compute from plain Python."""
