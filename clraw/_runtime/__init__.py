"""Contexts, memory and launches, written once against the interface in `backend.py`."""
