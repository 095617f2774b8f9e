"""OpenCL's implementation of `Backend`."""
