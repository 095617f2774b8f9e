"""Making GL calls on the thread where a context is current."""
