"""GLSL compute shaders on OpenGL and OpenGL ES."""
