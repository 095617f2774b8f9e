"""Finding the types of an OpenCL kernel's parameters."""
