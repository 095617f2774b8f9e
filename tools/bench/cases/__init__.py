"""The work that is timed. A case is a function that takes a Bench and yields races."""
