"""Workarounds for faults of drivers. `Target.quirks` says which of them apply."""
