"""Buffers and compute shaders on GL."""
