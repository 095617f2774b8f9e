"""`@clraw.struct`: a Struct made from a class, whose methods kernels can call."""

import functools
import inspect
import sys
import typing
from collections import ChainMap
from types import FrameType, FunctionType
from typing import Any, TypeVar

from clraw._base.messages import describe
from clraw._base.simulated import simulated
from clraw._types.instances import Instance, by_name
from clraw._types.structs import Struct
from clraw.lang._ir.types import public_type, value_type
from clraw.lang._python.definition import Helper, define
from clraw.lang._python.generics import resolved

_T = TypeVar("_T")


class ClassMethod:
    """A helper that takes the struct's type first."""

    def __init__(self, helper: Helper, owner: "StructClass") -> None:
        self.helper, self.struct = helper, owner

    def __call__(self, *args: Any, **named: Any) -> Any:
        return self.helper(self.struct, *args, **named)


class StructClass(Struct):
    """A Struct that also stands for its class: it has the methods, and makes the instances."""

    def __init__(self, cls: type, caller: FrameType | None) -> None:
        members = _members_of(cls, caller)
        super().__init__(cls.__name__, **members)
        inside = ChainMap(*(dict(vars(base)) for base in cls.__mro__[:-1]))
        self._original, self._defaults = cls, {key: inside[key] for key in members if key in inside}
        found = {key: self._as_method(one, caller) for key, one in inside.items()}
        self._methods: dict[str, Any] = {key: one for key, one in found.items() if one}
        self.__name__, self.__qualname__ = cls.__name__, cls.__qualname__
        self.__module__, self.__doc__ = cls.__module__, cls.__doc__
        self._class = self._host_class(inside)
        Instance(self, **self._defaults)  # which checks them

    def _as_method(self, value: Any, caller: FrameType | None) -> Any:
        """What a kernel finds under a name of the class, if that is a function of some kind."""
        if isinstance(value, property):
            getter, setter = (self._as_method(one, caller) for one in (value.fget, value.fset))
            return getter and property(getter, setter)
        if isinstance(value, staticmethod | classmethod):
            helper = self._as_method(value.__func__, caller)
            is_static = isinstance(value, staticmethod)
            return helper and (staticmethod(helper) if is_static else ClassMethod(helper, self))
        value = value.__wrapped__ if isinstance(value, Helper) else value
        if not isinstance(value, FunctionType) or value.__name__.startswith("__annotate"):
            return None
        definition = define(value, caller)
        # The class's own name has no value yet, or that of an earlier class.
        definition._values = ChainMap({self.name: self}, definition._values)  # type: ignore[arg-type]
        return Helper(definition)

    def _host_class(self, inside: Any) -> type:
        own, after = (self._methods.get(name) for name in ("__init__", "__post_init__"))

        def initialize(instance: Instance, /, *values: Any, **named: Any) -> None:
            given = {} if own else by_name(self, values, named)
            Instance.__init__(instance, self, **self._defaults | given)
            if own:
                own(instance, *values, **named)
            elif after:
                after(instance)

        names = {key: one.__wrapped__ for key, one in inside.items() if isinstance(one, Helper)}
        names |= {key: getattr(self, key) for key in ("__module__", "__qualname__", "__doc__")}
        return type(self.name, (self._original, Instance), names | {"__init__": initialize})

    @simulated
    def __call__(self, /, *values: Any, **members: Any) -> Any:
        return self._class(*values, **members)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or "_class" not in vars(self):
            raise AttributeError(name)
        found = self._methods.get(name) or getattr(self._original, name)
        return found.__func__ if isinstance(found, staticmethod) else found

    def __instancecheck__(self, value: object) -> bool:
        struct = getattr(type(value), "_struct", None)  # which a simulation's instance has
        return issubclass(struct._original if struct else type(value), self._original)

    def __mro_entries__(self, bases: object) -> tuple[type]:
        return (self._original,)

    def _matches(self, other: Any) -> bool:
        """Two classes may have the same members, and still differ in their methods."""
        return other is self if isinstance(other, StructClass) else super()._matches(other)

    def __reduce__(self) -> tuple[Any, ...]:
        return _found, (self.__module__, self.__qualname__, Struct(self.name, **self.members))

    def __repr__(self) -> str:
        return f"<clraw.struct {self.name}>"


def _found(module: str, name: str, plain: Struct) -> Struct:
    """The class, if this process has it. A compiled kernel needs no more than the members."""
    start: Any = sys.modules.get(module)
    found = functools.reduce(lambda at, key: getattr(at, key, None), name.split("."), start)
    return found if isinstance(found, StructClass) and found == plain else plain


def _members_of(cls: type, caller: FrameType | None) -> dict[str, Any]:
    members = {}
    for base in reversed(cls.__mro__[:-1]):
        outside = getattr(sys.modules.get(base.__module__), "__dict__", {})
        scope = {
            **outside,
            **(caller.f_globals if caller else {}),
            **(caller.f_locals if caller else {}),
        }
        for name, written in inspect.get_annotations(base).items():
            try:
                for _ in range(2):  # a quoted annotation, where all are postponed, is quoted twice
                    written = eval(written, scope) if isinstance(written, str) else written
            except Exception as error:
                raise TypeError(f"member {name!r} of struct {cls.__name__}: {error}") from None
            written = resolved(written, {})
            if typing.ClassVar not in (written, typing.get_origin(written)):
                is_pythons = any(written is one for one in (int, float, complex))
                members[name] = public_type(value_type(written)) if is_pythons else written
    if not members:
        raise ValueError(f"struct {cls.__name__} needs a member with a type, as in `x: clraw.f32`")
    return members


@typing.dataclass_transform()
def struct(cls: type[_T], /) -> type[_T]:
    """A decorator that makes a Struct from a class. Its annotations are the members, in order.

    A member is a number, bool, vector, matrix, struct or `(dtype, count)` array, and may have a
    default. Python's int, float and complex stand for i32, f32 and c64. Kernels can use the class's
    methods, properties and operators. A helper that changes an instance changes its caller's.

    Call the result to make a value, in a kernel or in Python. Raises TypeError for a member of
    another type, and BuildError if Python has not kept a method's source.
    """
    if not isinstance(cls, type):
        raise TypeError(f"clraw.struct needs a class, got {describe(cls)}")
    if "__dataclass_fields__" in vars(cls):
        raise TypeError(f"struct {cls.__name__} gets its methods from clraw: remove @dataclass")
    frame = inspect.currentframe()
    return typing.cast("type[_T]", StructClass(cls, frame and frame.f_back))
