"""The disk cache of compilers' results, kept for later processes.

An entry is a checksum and then the data, in a file named by its key's hash. Any fault is a miss.
"""

import contextlib
import hashlib
import os

from clraw._base.files import TEMPORARY_SUFFIX, write_atomically

_FORMAT = "2"  # part of every key, so that releases which differ never read each other's entries
_SUFFIX = ".clraw-cache"
_DEFAULT_MB = "128"
_SHARDS = 16  # folders, each with a share of the size limit, so that a write lists only one
_BLOCK_NBYTES = 4096  # the least that a file takes
_CHECKSUM_NBYTES = 32


class Entry:
    """One entry of the cache. `key` must hold everything that the value depends on."""

    def __init__(self, *key: str) -> None:
        self._key = hashlib.sha256(repr((_FORMAT, *key)).encode()).digest()
        self._shard_nbytes = _limit_nbytes() // _SHARDS
        self._shard = os.path.join(_folder(), f"{self._key[0] % _SHARDS:x}")
        self._path = os.path.join(self._shard, self._key.hex() + _SUFFIX)

    def read(self) -> bytes | None:
        data = b""
        if self._shard_nbytes:
            with contextlib.suppress(OSError), open(self._path, "rb") as file:
                data = file.read()
                os.utime(self._path)  # since the least recently used are evicted first
        checksum, value = data[:_CHECKSUM_NBYTES], data[_CHECKSUM_NBYTES:]
        return value if checksum == self._checksum(value) else None

    def write(self, value: bytes) -> None:
        data = self._checksum(value) + value
        if (room_nbytes := self._shard_nbytes - max(len(data), _BLOCK_NBYTES)) < 0:
            return
        try:
            os.makedirs(self._shard, 0o700, exist_ok=True)
            _trim(self._shard, room_nbytes)
            write_atomically(self._path, data)
        except OSError as error:
            import logging  # which takes longer than reading an entry

            logging.getLogger("clraw").info("the cache cannot be written: %s", error)

    def _checksum(self, value: bytes) -> bytes:
        return hashlib.sha256(self._key + value).digest()


def _folder() -> str:
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.environ.get("CLRAW_CACHE_DIR") or os.path.join(caches, "clraw")


def _limit_nbytes() -> int:
    if os.environ.get("CLRAW_CACHE", "").lower() in ("0", "off", "no", "false"):
        return 0
    megabytes = os.environ.get("CLRAW_CACHE_MB", "").strip() or _DEFAULT_MB
    if not megabytes.isdecimal():
        raise ValueError(f"CLRAW_CACHE_MB must be a whole number, got {megabytes!r}")
    return int(megabytes) << 20


def _trim(shard: str, room_nbytes: int) -> None:
    """Remove the oldest of our files until the rest fit. Other processes may be doing the same."""
    files = []
    for name in os.listdir(shard):
        if name.endswith((_SUFFIX, TEMPORARY_SUFFIX)):
            with contextlib.suppress(FileNotFoundError):
                status = os.stat(path := os.path.join(shard, name))
                files.append((status.st_mtime_ns, max(status.st_size, _BLOCK_NBYTES), path))
    for _, nbytes, path in sorted(files, reverse=True):
        room_nbytes -= nbytes
        if room_nbytes < 0:
            with contextlib.suppress(FileNotFoundError):
                os.remove(path)
