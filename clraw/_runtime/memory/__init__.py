"""Buffers, images and mirrors, with the pool and the staging of large transfers."""
