"""Types that clraw could not learn."""

from clraw._types.dtypes import Record


class Unknown(Record):
    """A type that clraw could not learn, which takes only untyped bytes.

    `reason` ends the sentence "its type is unknown, because". `nbytes` is 0 if that is unknown too.
    """

    def __init__(self, name: str, reason: str, nbytes: int = 0) -> None:
        super().__init__(name or "an unknown type", nbytes or 1)
        self.reason, self.has_size = reason, bool(nbytes)
        self._identity = name, reason, nbytes
