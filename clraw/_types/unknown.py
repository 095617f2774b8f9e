"""Types that clraw could not learn."""

from clraw._types.dtypes import DType, Record, Union, unwrap


class Unknown(Record):
    """A type that clraw could not learn, which takes only untyped bytes.

    `reason` ends the sentence "its type is unknown, because". `nbytes` is 0 if that is unknown too.
    """

    def __init__(self, name: str, reason: str, nbytes: int = 0) -> None:
        super().__init__(name or "an unknown type", nbytes or 1)
        self.reason, self.has_size = reason, bool(nbytes)
        self._identity = name, reason, nbytes


def why_unknown(dtype: DType) -> str | None:
    """What keeps data from being checked against a type, if anything. It starts with "has"."""
    if not (found := _first_unknown(dtype)):
        return None
    path, unknown = found
    where = f"a member {'.'.join(path)!r} of " if path else ""
    return f"has {where}a type that clraw cannot check, because {unknown.reason}"


def _first_unknown(dtype: DType) -> tuple[tuple[str, ...], Unknown] | None:
    base, _ = unwrap(dtype)
    if isinstance(base, Unknown):
        return (), base
    if not isinstance(base, Record):
        return None
    if "_unknown" not in vars(base):  # kept, since each launch with a struct's value asks
        found = [
            ((name, *inner[0]) if name else inner[0], inner[1])
            for name, member, _ in base.parts
            if (inner := _first_unknown(member))
        ]
        has_known = isinstance(base, Union) and len(found) < len(base.parts)
        vars(base)["_unknown"] = found[0] if found and not has_known else None
    return vars(base)["_unknown"]  # type: ignore[no-any-return]
