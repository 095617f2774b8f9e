"""The macros for a cl_version, which packs major, minor and patch from the top bit down."""

CL_VERSION_MAJOR_BITS = 10
CL_VERSION_MINOR_BITS = 10
CL_VERSION_PATCH_BITS = 12
CL_VERSION_MAJOR_MASK = 0x3FF
CL_VERSION_MINOR_MASK = 0x3FF
CL_VERSION_PATCH_MASK = 0xFFF


def CL_MAKE_VERSION(major: int, minor: int, patch: int) -> int:
    """Pack three numbers into a cl_version."""
    upper = (major & CL_VERSION_MAJOR_MASK) << CL_VERSION_MINOR_BITS | minor & CL_VERSION_MINOR_MASK
    return upper << CL_VERSION_PATCH_BITS | patch & CL_VERSION_PATCH_MASK


def CL_VERSION_MAJOR(version: int) -> int:
    """Return the first number of a cl_version."""
    return version >> CL_VERSION_PATCH_BITS >> CL_VERSION_MINOR_BITS


def CL_VERSION_MINOR(version: int) -> int:
    """Return the second number of a cl_version."""
    return version >> CL_VERSION_PATCH_BITS & CL_VERSION_MINOR_MASK


def CL_VERSION_PATCH(version: int) -> int:
    """Return the third number of a cl_version."""
    return version & CL_VERSION_PATCH_MASK
