"""Kernel source: reading it, includes, diagnostics, and saved programs. It needs no driver."""
