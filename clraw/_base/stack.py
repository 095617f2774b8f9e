"""The stack of a CPU driver's threads, which is where work-items keep their own arrays."""

import ctypes
import sys

_WINDOWS_NBYTES = 1 << 20
_ATTRIBUTES_WORDS = 32  # more than any platform's pthread_attr_t


def free_stack_nbytes() -> int:
    """The size of a new thread's stack, less an eighth for all else that a kernel keeps there."""
    nbytes = ctypes.c_size_t(_WINDOWS_NBYTES)
    if sys.platform != "win32":
        libc, attributes = ctypes.CDLL(None), (ctypes.c_uint64 * _ATTRIBUTES_WORDS)()
        libc.pthread_attr_init(attributes)
        libc.pthread_attr_getstacksize(attributes, ctypes.byref(nbytes))
        libc.pthread_attr_destroy(attributes)
    return nbytes.value * 7 // 8
