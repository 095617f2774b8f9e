"""The printers, which turn a lowered kernel into OpenCL C or GLSL."""
