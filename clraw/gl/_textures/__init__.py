"""Images on GL."""
