"""Writing a file so that no reader ever sees a part of it."""

import os

TEMPORARY_SUFFIX = ".clraw-tmp"


def write_atomically(path: str, data: bytes) -> None:
    """Readers see the old file or the new one, however many processes write at once."""
    path = os.path.realpath(path)
    temporary = os.path.join(os.path.dirname(path), f".{os.urandom(8).hex()}{TEMPORARY_SUFFIX}")
    try:
        with open(temporary, "xb") as file:
            file.write(data)
        os.replace(temporary, path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None
    finally:
        if os.path.exists(temporary):
            os.remove(temporary)
