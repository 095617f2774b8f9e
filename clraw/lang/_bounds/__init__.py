"""Proves indices to be in bounds, or finds what the host must test to be sure of them."""
