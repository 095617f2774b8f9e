"""One struct on the host, as calling its type makes it."""

import copy
from collections.abc import Iterable, Mapping
from typing import Any

from clraw._base.messages import ARGUMENT_ERRORS, describe, suggestion, with_subject
from clraw._types.dtypes import Repeated, Scalar


class Instance:
    """The members are its attributes. Vectors and matrices among them are NumPy arrays."""

    _struct: Any

    def __init__(self, struct: Any, /, *values: Any, **members: Any) -> None:
        given = by_name(struct, values, members)
        vars(self)["_struct"] = struct
        for name, member in struct.members.items():
            setattr(self, name, given[name] if name in given else _zero(member))

    def __setattr__(self, name: str, value: Any) -> None:
        struct = self._struct
        if isinstance(getattr(type(self), name, None), property):
            return super().__setattr__(name, value)
        if name not in struct.members:
            hint = suggestion(name, struct.members)
            raise AttributeError(f"{struct} has no member {name!r}{hint}")
        try:
            vars(self)[name] = _as_member(value, struct.members[name])
        except ARGUMENT_ERRORS as error:
            raise with_subject(f"member {name!r} of {struct}", error) from None

    def _asdict(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in self._struct.members}

    def copy(self) -> Any:
        """Return a struct with the same values, which shares no member with this one."""
        return _rebuilt(self._struct, self._asdict())

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Instance) or self._struct != other._struct:
            return NotImplemented
        return bool(_plain(self) == _plain(other))

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuilt, (self._struct, self._asdict())

    def __repr__(self) -> str:
        members = ", ".join(
            f"{name}={_plain(one, False)!r}" for name, one in self._asdict().items()
        )
        return f"{self._struct}({members})"


def by_name(struct: Any, values: Iterable[Any], named: Mapping[str, Any]) -> dict[str, Any]:
    """The members that a call of a struct's type gives."""
    values = tuple(values)
    given = dict(zip(struct.members, values, strict=False))
    if len(values) > len(given) or named.keys() - (struct.members.keys() - given.keys()):
        raise TypeError(f"{struct} takes each of its members once: {', '.join(struct.members)}")
    return {**given, **named}


def _rebuilt(struct: Any, members: Mapping[str, Any]) -> Any:
    """An instance, without a call of its class's own `__init__`."""
    made = object.__new__(getattr(struct, "_class", Instance))
    Instance.__init__(made, struct, **members)
    return made


def _zero(member: Any) -> Any:
    if isinstance(member, tuple):
        return [_zero(member[0])] * member[1]
    return 0 if isinstance(member, Scalar | Repeated) else _rebuilt(member, {})


def _as_member(value: Any, member: Any) -> Any:
    """A copy, since a struct holds its members and does not refer to them."""
    if isinstance(member, tuple):
        if not hasattr(value, "__len__") or len(value) != member[1]:
            raise TypeError(f"needs a sequence of {member[1]}, got {describe(value)}")
        return [_as_member(item, member[0]) for item in value]
    if isinstance(member, Repeated):
        return member(value)
    if isinstance(member, Scalar):  # which is checked when it is packed
        return bool(value) if member.kind == "b" and value in (0, 1) else copy.copy(value)
    if isinstance(value, Instance) and value._struct == member:
        return value.copy()
    if isinstance(value, tuple | Mapping):
        return _rebuilt(member, by_name(member, value, {}) if isinstance(value, tuple) else value)
    raise TypeError(f"needs a {member}, got {describe(value)}")


def _plain(value: Any, opens_structs: bool = True) -> Any:
    if isinstance(value, Instance) and opens_structs:
        value = list(value._asdict().values())
    if isinstance(value, list):
        return [_plain(item, opens_structs) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value
