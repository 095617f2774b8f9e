"""Kernels that belong to no context, and are built in each context that launches them."""
