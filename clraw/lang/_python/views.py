"""In NumPy, a vector or struct taken from something larger is a view, and a change reaches both.

A variable holds a copy, which is faster. If the copy is changed, the next attempt keeps the view.
"""

import ast
from collections import defaultdict
from typing import Any

from clraw._types.dtypes import Scalar, Vector
from clraw._types.structs import Struct
from clraw.lang import _ir as ir
from clraw.lang._ir.builders import lane
from clraw.lang._ir.types import Complex
from clraw.lang._python.bindings import Block
from clraw.lang._python.values import is_instance, is_memory, root_of
from clraw.lang._python.variables import Variables


def swizzle(vector: ir.Expr, lanes: tuple[int, ...]) -> ir.Shuffle:
    """Lanes picked by their letters, which are a copy, as with a list for an index in NumPy."""
    picked = ir.Shuffle(vector, lanes)
    vars(picked)["_is_copy"] = True
    return picked


def is_place(value: Any) -> bool:
    """Whether this is a vector or struct that lies in a variable or array. A pixel does not."""
    if not (isinstance(value, ir.Expr) and isinstance(value.type, (Vector, Struct))):
        return False
    if type(value.type) is Complex:  # which, like any number, never changes in place
        return False
    while isinstance(value, ir.Shuffle):
        if "_is_copy" in vars(value):
            return False
        value = value.value
    last = value.indices[-1] if isinstance(value, ir.Load) else None
    is_gathered = last is not None and type(last.type) is Vector and type(last) is not ir.Ramp
    return type(ir.root_of(value)) is ir.Var and not is_gathered and ir.space_of(value) != "image"


def is_view(value: Any) -> bool:
    return is_place(value) and is_memory(root_of(value))


def as_selection(part: ir.Expr, whole: Any) -> ir.Expr:
    """Mark a Construct or Select of places in `whole`, such as a row, as something to store to."""
    vars(part)["_whole"] = whole
    return part


def is_selection(value: Any) -> bool:
    return isinstance(value, ir.Expr) and "_whole" in vars(ir.root_of(value))


def selected(place: ir.Expr) -> ir.Expr:
    """Lanes of a selection, or of other lanes, as what they stand for."""
    if not isinstance(place, ir.Shuffle):
        return place
    if isinstance(whole := selected(place.value), ir.Shuffle):
        return ir.Shuffle(whole.value, tuple(whole.lanes[at] for at in place.lanes))
    if not isinstance(whole, ir.Construct):
        return place
    parts = tuple(whole.values[at] for at in place.lanes)
    return ir.Construct(place.type, parts) if parts[1:] else parts[0]


def numbers_in(value: ir.Expr) -> list[ir.Expr]:
    """The lanes of a vector, the entries of a matrix, or the parts of a complex number."""
    if isinstance(value.type, Vector):
        is_made = type(value) is ir.Construct and len(value.values) == value.type.count
        return (
            list(value.children) if is_made else [lane(value, x) for x in range(value.type.count)]
        )
    is_made = type(value) is ir.Construct
    return list(value.children) if is_made else [ir.Member(value, x) for x in value.type.members]


def choices(value: Any) -> list[Any]:
    """What a value may be, in Python: either side of `x if c else y`, or what `.view` is given."""
    if is_selection(value) and type(value.type) is not Scalar:
        return choices(vars(ir.root_of(value))["_whole"])
    if isinstance(value, ir.Reinterpret):
        return choices(value.value)
    if isinstance(value, ir.LetIn) and value.body is not value.var:
        return choices(value.body)
    if isinstance(value, ir.Select) and not isinstance(value.condition.type, Vector):
        return choices(value.then) + choices(value.otherwise)
    return [value]


def copied(value: ir.Expr) -> ir.Expr:
    var = ir.Var("copy", value.type)
    return ir.LetIn(var, value, var)


def as_new(value: Any) -> Any:
    """A result that NumPy makes anew, even where it equals an operand, as `+v` does."""
    return copied(value) if any(map(is_place, choices(value))) else value


class Views:
    def __init__(self, variables: Variables) -> None:
        self._variables, self.mentions = variables, variables.mentions
        # For a variable, the statements that copied a view on its way there, or the parameter.
        self._sources: dict[ir.Expr, set[object]] = {}
        self._changed_in: dict[ir.Expr, Block | None] = {}
        self._shared_lists: set[ir.Expr] = set()  # which in Python hold what is also elsewhere
        self._results: set[ir.Expr] = set()  # calls whose result, in Python, is a view of an array
        self._elements: dict[ir.Expr, set[ir.Expr]] = defaultdict(set)  # that a variable copied
        self.changed_params: set[ir.Var] = set()
        self.changed_arrays: set[ir.Expr] = set()  # in which a vector or struct changes in place
        self.gives_view = False  # whether, in Python, a result may be a view of an array
        self.copies_instances = False  # whether `sharing` has anything to look for
        self.given_back: set[ir.Expr] = set()  # the parameters that hold a returned instance

    @property
    def _are_kept(self) -> bool:
        return self._variables.statement in self._variables.inferred.views

    def is_kept(self, value: Any) -> bool:
        """Whether this is a view, and this statement must not copy it."""
        is_named = self._are_kept and is_place(value)
        return is_named and ir.root_of(value) not in self._variables.temporaries

    def is_seen_elsewhere(self, value: Any) -> bool:
        """Whether a change to this value could be seen after this statement, or by the caller."""
        if not is_place(value):
            return False
        root: Any = root_of(value)
        if is_view(value) or self._sources.get(root):
            return True
        is_named = root not in self._variables.temporaries
        return is_named and self.mentions.is_used_again(root.name, self._variables.statement)

    def params_behind(self, value: Any) -> set[ir.Var]:
        """The parameters that a value may be, or be part of."""
        sources = self._sources.get(root_of(value), ()) if is_place(value) else ()
        return {source for source in sources if isinstance(source, ir.Var)}

    def note_param(self, var: ir.Var) -> None:
        self._sources[var] = {var}

    def note_copy(self, var: ir.Var, value: Any) -> None:
        if not isinstance(var.type, (Vector, Struct)):
            return
        if is_instance(value) and not (type(value) is ir.Var and value.name == var.name):
            root, variables = ir.root_of(value), self._variables
            if not is_view(value) or root in variables.referred or variables.is_list(root):
                self.note_held(value)
        is_item = " " in var.name or isinstance(self._variables.statement, ast.For)
        sources, inner = self._sources_of(value, is_item), self._variables.block_below(var.name)
        self._sources[var] = sources | self._sources.get(var, set()) if inner else sources
        kept = self._elements[var] if inner else set()
        self._elements[var] = self.elements_behind(value) | kept
        if inner and self._changed_in.get(var) is inner:  # a loop may come round to that change
            self.note_change(var)

    def note_held(self, value: Any) -> None:
        """Note that a value gets another name or owner, which in Python makes no copy."""
        if is_instance(value):
            roots = map(ir.root_of, choices(value))
            self.copies_instances |= any(type(x) is ir.Var or x in self._results for x in roots)

    def _sources_of(self, value: Any, is_item: bool) -> set[object]:
        """`w = v` copies a variable, but a tuple's item or a choice's operand is a view of it."""
        if (operands := choices(value))[0] is not value:
            found = {source for arm in operands for source in self._sources_of(arm, True)}
            if self._are_kept and self._variables.statement in found:
                cure = "write m[i, j] = ..." if is_selection(value) else "choose the index"
                raise TypeError(f"a change to this would miss the original: {cure}, or add .copy()")
            return found
        if isinstance(value, ir.Expr) and ir.root_of(value) in self._results:
            return self._sources_of_result()
        if not is_place(value):  # but `.T` of a local array is a view of that
            is_local = is_memory(value) and value.type.space != "constant"
            return {self._variables.statement} if is_local else set()
        root = root_of(value)
        earlier = self._sources.get(root, set())
        is_whole = value is root or value is self._variables.boxes.get(root)
        is_item |= is_instance(value)  # which in Python has one identity under all its names
        is_copy = is_whole and not is_item and earlier == self.params_behind(value)
        if is_copy or not self.is_seen_elsewhere(value):
            return earlier
        return earlier | {self._variables.statement}

    def elements_behind(self, value: Any) -> set[ir.Expr]:
        """The parts of arrays, or calls that give them, which a vector or struct is in Python."""
        found: set[ir.Expr] = set()
        for arm in choices(value):
            if isinstance(arm, ir.Expr) and isinstance(arm.type, Vector | Struct):
                root = root_of(arm)
                found |= {arm} if is_view(arm) or root in self._results else self._elements[root]
        return found

    def is_read_again(self, element: ir.Expr) -> bool:
        """Whether part of an array is not just in a local one that is done with."""
        root: Any = ir.root_of(element)
        if ir.space_of(element) != "private" or root in self._sources:
            return True
        return self.mentions.is_used_again(root.name, self._variables.statement)

    def note_returned(self, value: Any, params: list[ir.Var]) -> None:
        for element in self.elements_behind(value):
            if (root := ir.root_of(element)) in params and is_instance(value):
                self.given_back.add(root)
            else:
                self.gives_view |= ir.space_of(element) != "private" or root in params
        for arm in choices(value) if is_instance(value) else ():
            self.given_back |= self.params_behind(arm)

    def outlasts(self, argument: ir.Expr) -> bool:
        """Whether an argument can be seen after the statement, unlike the `p` of `p = step(p)`."""
        root: Any = root_of(argument)
        if is_memory(root) or self._sources.get(root):
            return True
        statement = self._variables.statement
        is_update = isinstance(statement, ast.AugAssign)
        targets = [statement.target] if is_update else getattr(statement, "targets", ())
        names = (node for target in targets for node in getattr(target, "elts", [target]))
        is_replaced = getattr(root, "name", None) in {getattr(node, "id", "") for node in names}
        return not is_replaced and self.is_seen_elsewhere(root)

    def note_view_returned(self, call: ir.Call) -> None:
        self._results.add(call)

    def _sources_of_result(self) -> set[object]:
        """A helper's result is a copy. A change to it is lost, unless it is stored again."""
        statement = self._variables.statement
        if self._are_kept and not self.mentions.is_stored_back(statement):
            raise TypeError(
                "a helper's result is a copy, so a change to it would miss the array or variable: "
                "index the array here, store the changed value, or add .copy()"
            )
        return {statement}

    def note_shared(self, value: Any) -> None:
        """Note that a statement gives one new value several names, as `u = w = vec2(0)` does."""
        if is_place(value) and value in self._variables.temporaries:
            if self._are_kept:
                raise TypeError("in Python, a change to one changes all: assign each by itself")
            self._sources[value].add(self._variables.statement)

    def note_change(self, var: ir.Var) -> None:
        sources, inferred = self._sources.get(var, set()), self._variables.inferred
        self._changed_in[var] = self._variables.block_below(var.name)
        params = self.params_behind(var)
        self.changed_params |= params
        inferred.note(inferred.views, sources - params)

    def note_items(self, array: ir.Expr, items: tuple[Any, ...]) -> None:
        """Note what is put in a private array. A list holds the very objects, in Python."""
        if self._variables.is_list(array) and isinstance(array.type.element, Vector | Struct):
            for item in items:
                self.note_held(item)
            is_repeated = len(set(map(id, items))) < len(items)
            if is_repeated or any(map(self.is_seen_elsewhere, items)):
                self._shared_lists.add(array)

    def note_change_within(self, place: ir.Expr) -> None:
        """Note that a vector or struct changes in place, if it is an element of an array."""
        self.changed_arrays.add(root := ir.root_of(place))
        if isinstance(variable := root_of(place), ir.Var) and variable is not root:
            self.note_change(variable)
        if root in self._shared_lists:
            raise TypeError(
                "in Python, this list's items are the very vectors or structs that were put in it, "
                "and this would change those too: put in a .copy() of each, or use local_array"
            )
