"""Element types, their layouts in memory, image formats, and data on the host."""
