"""The methods and operators of a `@clraw.struct`, and passing one by reference.

Both languages pass a private array by reference. So a variable that a helper changes is kept in an
array of one element, and the helper gets that array and the way to the struct inside it.
"""

from functools import partial
from typing import Any

from clraw._types.instances import by_name
from clraw.lang import _ir as ir
from clraw.lang._ir.builders import zero
from clraw.lang._ir.types import member_types, same
from clraw.lang._python.calls import Handler
from clraw.lang._python.casts import cast, described, truth
from clraw.lang._python.classes import ClassMethod, StructClass
from clraw.lang._python.definition import Helper, function
from clraw.lang._python.indexing import member
from clraw.lang._python.lambdas import Closure
from clraw.lang._python.operators import operate as usual_operate
from clraw.lang._python.outside import attribute_of
from clraw.lang._python.values import (
    Accessors,
    Method,
    Path,
    Row,
    captured,
    has_kind,
    is_instance,
    is_memory,
    is_outside,
    root_of,
)
from clraw.lang._python.views import choices, copied, is_place
from clraw.lang._python.weak import is_whole, translator

_NAMES = """+:add -:sub *:mul /:truediv //:floordiv %:mod **:pow @:matmul <<:lshift >>:rshift &:and
    |:or ^:xor <:lt <=:le >:gt >=:ge ==:eq !=:ne neg:neg pos:pos ~:invert abs:abs []:getitem
    len:len bool:bool"""
_SPECIAL = dict(pair.split(":") for pair in _NAMES.split())
CONSTANT_CHANGED = "this would change a constant from outside the kernel: take a .copy()"
_MIRRORED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le", "eq": "eq", "ne": "ne"}


def _method(value: Any, name: str) -> Any:
    return value.type._methods.get(name) if is_instance(value) else None


def _call(helper: Helper, /, *args: Any, **named: Any) -> Any:
    return translator().call_helper(helper, list(args), named)


def operate(symbol: str, *values: Any) -> Any:
    """A symbol such as "+=" tries `__iadd__` first."""
    is_update = symbol not in _SPECIAL and symbol.endswith("=")
    name = _SPECIAL.get(symbol[:-1] if is_update else symbol, "")
    attempts = [(f"i{name}", values)] * is_update + [(name, values)]
    if len(values) == 2 and name != "getitem":
        attempts.append((_MIRRORED.get(name, f"r{name}"), values[::-1]))
    for special, args in attempts:
        if helper := _method(args[0], f"__{special}__"):
            return _call(helper, *args)
    if name == "ne" and any(_method(value, "__eq__") for value in values):
        return usual_operate("==", truth(operate("==", *values)), False)
    operands = " and ".join(map(described, values))
    cure = "name a member" + f", or give a @clraw.struct the method __{name}__" * bool(name)
    if symbol in ("min", "max"):
        cure = f"write b if b {'<' if symbol == 'min' else '>'} a else a"
    raise TypeError(f"there is no {symbol} for {operands}: {cure}")


def attribute(value: ir.Expr, name: str) -> Any:
    if name in value.type.members:
        return member(value, name)
    found = value.type._methods.get(name)
    if isinstance(found, property):
        return _call(found.fget, value)  # type: ignore[arg-type]
    if isinstance(found, staticmethod):
        return found.__func__
    if isinstance(found, Helper) or (name == "copy" and not found):
        return Method(name, value)
    if found or hasattr(value.type._class, name):
        return found or captured(attribute_of(value.type._class, name), name)
    return ir.Member(value, name)


def accessors(value: ir.Expr, key: Any, is_item: bool) -> Accessors | None:
    """For a store to a property or an item, which calls a method."""
    if is_item and not isinstance(key, str):
        getter, setter, keys = _method(value, "__getitem__"), _method(value, "__setitem__"), [key]
    elif not is_item and isinstance(found := _method(value, key), property):
        getter, setter, keys = found.fget, found.fset, []
    else:
        return None
    if not (getter and setter):
        cure = "the methods __getitem__ and __setitem__" if is_item else f"a setter for {key}"
        raise TypeError(f"to store to this, {value.type} needs {cure}")
    args = translator().fix_indices(value), *translator().evaluated(tuple(keys), always=True)
    return Accessors(partial(_call, getter, *args), partial(_call, setter, *args))


def handler_for(callee: Any) -> Handler | None:
    if isinstance(callee, Method):
        owner: Any = callee.owner
        helper = _method(owner, callee.name)
        if callee.name == "integers" and helper.__module__.startswith("clraw."):
            return partial(_integers, helper, owner)
        return partial(_call, helper, owner) if helper else partial(copied, owner)
    if callee is isinstance:
        return _is_instance_of
    if isinstance(callee, ClassMethod):
        return partial(_call, callee.helper, callee.struct)
    helper = _method(callee, "__call__")
    return helper and partial(_call, helper, callee)


def _integers(helper: Helper, generator: Any, /, *args: Any, **named: Any) -> Any:
    """Random's method, whose own errors would name the library's lines."""
    for bound in (*args, *named.values()):
        if (type(bound) is float or has_kind(bound, "f")) and not is_whole(bound):
            raise TypeError(f"a bound of integers is an int, not {described(bound)}: use int()")
    return _call(helper, generator, *args, **named)


def _is_instance_of(value: Any, classes: Any, /) -> bool:
    each = classes if type(classes) is tuple else (classes,)
    if not all(type(one) is StructClass for one in each):
        raise TypeError("here isinstance takes only a @clraw.struct: write type(x) is f32")
    bases = tuple(one._original for one in each)
    return is_instance(value) and issubclass(value.type._original, bases)


@function
def initialized(self: Any, method: Any, args: Any) -> Any:
    method(self, *args)
    return self


def construct(struct: StructClass, args: tuple[Any, ...], named: dict[str, Any]) -> Any:
    own = struct._methods.get("__init__")
    given = {name: captured(value, name) for name, value in struct._defaults.items()}
    given |= {} if own else by_name(struct, args, named)
    parts = member_types(struct).items()
    values = (cast(given[name], part) if name in given else zero(part) for name, part in parts)
    made = ir.Construct(struct, tuple(values))
    for value in made.values:
        translator().views.note_held(value)
    if own:
        bound = own._definition.signature.bind(made, *args, **named)
        bound.apply_defaults()
        if bound.kwargs:
            raise TypeError(f"in a kernel, the __init__ of {struct} has no keyword-only parameters")
        return translator().call_library(initialized, made, own, bound.args[1:])
    after = struct._methods.get("__post_init__")
    return translator().call_library(initialized, made, after, ()) if after else made


def aliases_among(passed: tuple[ir.Expr, ...], changed: list[ir.Expr]) -> list[ir.Expr]:
    """The instances that may lie in one of the arrays within which a helper changes something."""

    def may_be(one: ir.Expr, other: ir.Expr) -> bool:
        are_buffers = ir.space_of(one) == ir.space_of(other) == "global"
        return one is other or (are_buffers and same(one.type.element, other.type.element))

    places = (value for value in passed if is_instance(value) and is_place(value))
    return [one for one in places if any(may_be(ir.root_of(one), array) for array in changed)]


def by_reference(changed: list[ir.Expr], args: list[Any], named: dict[str, Any]) -> Any:
    """The arguments, with a reference in place of each struct that the helper changes."""
    args = [_referring(changed, value) for value in args]
    return args, {name: _referring(changed, value) for name, value in named.items()}


def _referring(changed: list[ir.Expr], value: Any) -> Any:
    if type(value) is tuple:
        return tuple(_referring(changed, item) for item in value)
    if type(value) is Method:
        return Method(value.name, _referring(changed, value.owner))
    if type(value) is Closure:
        outside = {name: _referring(changed, one) for name, one in value.outside().items()}
        return Closure(value._definition, {}, outside)
    if not any(value is one for one in changed):
        return value
    variables, views, root = translator().variables, translator().views, root_of(value)
    if not is_place(value):
        for arm in choices(value):
            _check_unseen(arm)
        return value
    if is_memory(ir.root_of(value)):
        views.note_change_within(value)
        return _reference(value)
    assert isinstance(root, ir.Var)
    views.note_change(root)
    if root not in variables.temporaries:
        variables.inferred.note(variables.inferred.boxed, [root.name])  # for the next attempt
    elif variables.names_for(root):
        raise TypeError("this would change only a copy: assign it to a name first")
    else:
        _check_unseen(variables.temporaries[root])
    return copied(value)


def _check_unseen(value: ir.Expr) -> None:
    """Refuse to change a struct that in Python may be, or be part of, one that others see."""
    root = ir.root_of(value)
    if is_outside(root):
        raise TypeError(CONSTANT_CHANGED)
    is_result = isinstance(root, ir.Call) and root.function.name != "initialized"
    may_alias = is_result and any(is_place(arg) or is_memory(arg) for arg in root.children)
    if may_alias or translator().views.elements_behind(value):
        raise TypeError(
            "a helper's result is a copy, so this change would miss the original: "
            "name the member or element here, or add .copy()"
        )


def _reference(place: Any) -> Row:
    steps: list[str | tuple[int, ir.Where]] = []
    indices: list[Any] = []
    while isinstance(place, ir.Load | ir.Member):
        own = place.children[1:]
        steps.insert(0, place.name if isinstance(place, ir.Member) else (len(own), place.where))
        indices[:0] = (index.value if isinstance(index, ir.Const) else index for index in own)
        place = place.children[0]
    return Row(place, (Path(tuple(steps)), *indices))
