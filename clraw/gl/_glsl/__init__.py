"""Finding a shader's parameters, from its text and from the driver's reflection."""
