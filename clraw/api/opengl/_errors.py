"""GL's error codes and their names."""

GL_NO_ERROR = 0
GL_INVALID_ENUM = 0x0500
GL_INVALID_VALUE = 0x0501
GL_INVALID_OPERATION = 0x0502
GL_STACK_OVERFLOW = 0x0503
GL_STACK_UNDERFLOW = 0x0504
GL_OUT_OF_MEMORY = 0x0505
GL_INVALID_FRAMEBUFFER_OPERATION = 0x0506
GL_CONTEXT_LOST = 0x0507

_NAMES = {code: name for name, code in globals().items() if name.startswith("GL_")}


def error_name(code: int) -> str:
    """Return the C name of what glGetError gave, such as "GL_INVALID_VALUE" for 0x501."""
    return _NAMES.get(code, f"unknown GL error {code:#x}")
