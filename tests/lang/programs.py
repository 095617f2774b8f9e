"""Random well-typed kernels, whose text Python can also run on NumPy's scalars."""

import numpy as np
from lang.helpers import DTYPES, FLOATS, IN_NUMPY, INTEGERS, edges, has

import clraw

ITEMS = 48
HELPERS = """
def note(log, i, value):
    log[i] = log[i] * 31 + value
    return log[i]

def ordered(a, b):
    if a < b:
        return a, b
    return b, a
"""


class Program:
    """Each work-item has three variables of each type. At its end it stores them."""

    def __init__(self, random, ctx):
        self.random, self.lines, self.counters = random, [], []
        others = [name for name in INTEGERS + FLOATS if has(ctx, name) and name != "i32"]
        self.types = ["i32", *random.sample(others, 3)]
        self.columns = 3

    def pick(self, *choices):
        return self.random.choice(choices)

    def variable(self, name):
        return f"{self.pick(*'abc')}_{name}"

    def literal(self, name):
        if name in FLOATS:
            return self.pick("1", "0.1", "-2.5", "3.0", "1e3")
        limits = np.iinfo(DTYPES[name])
        values = (1, 0, 2, 3, 7, 16, 31, 100, -1, -3, -8, limits.max, limits.min)
        return str(self.pick(*(it for it in values if it >= limits.min)))

    def number(self, name, depth):
        def inner(of=name):
            return self.number(of, depth - 1)

        def either():
            return self.literal(name) if self.pick(False, False, True) else inner()

        form = self.pick("variable", *["binary"] * 5, "call", "unary", "cast", "choice", "other")
        if depth <= 0 or form == "variable":
            return self.pick(self.variable(name), *(f"{name}({it})" for it in self.counters))
        is_float = name in FLOATS
        if form == "binary":
            symbols = ["+", "-", "*", *([] if is_float else "// % // % << >> & | ^".split())]  # noqa: SIM905
            return "({} {} {})".format(
                *(inner(), self.pick(*symbols), either())[:: self.pick(1, 1, -1)]
            )
        if form == "call" and self.pick(False, False, True):
            low, high = sorted((self.literal(name) for _ in "ab"), key=float)
            shapes = "np.clip({}, {}, {})", "min(max({}, {}), {})", "max(max({}, {}), {})"
            # Without the cast, a literal that wins would be Python's number, and wider.
            return f"{name}({self.pick(*shapes).format(inner(), low, high)})"
        if form == "call":
            names = ["min", "max", *([] if is_float else ["div_euclid", "mod_euclid"])]
            return f"{self.pick(*names)}({inner()}, {inner()})"
        if form == "unary":
            return f"({self.pick('-', 'abs', 'np.floor' if is_float else '~')}({inner()}))"
        if form == "choice":
            return f"({inner()} if {self.test(depth - 1)} else {inner()})"
        if form == "other":
            if name == "i32" and self.pick(False, True):
                return self.pick("log[i]", f"note(log, i, {inner()})")
            return self.pick(
                f"{name}({self.test(depth - 1)})", f"({inner()} {self.pick('or', 'and')} {inner()})"
            )
        given = self.pick(*self.types)
        if given in FLOATS and not is_float:
            return f"{name}(min(abs({inner(given)}), 100))"
        return f"{name}({inner(given)})"

    def test(self, depth):
        name, form = self.pick(*self.types), self.pick("plain", "plain", "chain", "join", "not")
        if depth > 0 and form == "join":
            return f"({self.test(depth - 1)} {self.pick('and', 'or')} {self.test(depth - 1)})"
        if depth > 0 and form == "not":
            return f"(not {self.test(depth - 1)})"
        text = self.number(name, depth)
        for _ in range(2 if form == "chain" else 1):
            text += f" {self.pick('<', '<=', '>', '>=', '==', '!=')} {self.number(name, depth - 1)}"
        return f"({text})"

    def add_results(self, count):
        for name in self.types * count:
            self.lines.append(f"out_{name}[i, {self.columns}] = {self.number(name, 4)}")
            self.columns += 1

    def block(self, count, depth, in_loop=False):
        lines = [line for _ in range(count) for line in self.statement(depth, in_loop)]
        return [f"    {line}" for line in lines]

    def statement(self, depth, in_loop):
        name = self.pick(*self.types)
        forms = ["assign", "update", "swap", "unpack", "note", "leave"]
        form = self.pick(*forms, *["if", "if", "for", "for", "while"] * (depth > 0))
        one, other, value = self.variable(name), self.variable(name), self.number(name, 2)
        if form == "assign":
            return [f"{one} = {value}"]
        if form == "update":
            place = self.pick(one, f"out_{name}[i, 3]")
            return [f"{place} {self.pick('+', '-', '*')}= {value}"]
        if form == "swap":
            return [f"{one}, {other} = {other}, {value}"]
        if form == "unpack":
            return [f"{one}, {other} = ordered({one}, {value})"]
        if form == "note":
            index = f"note(log, i, {self.number('i32', 1)}) & 1"
            return [self.pick(f"log[i] += {index}", f"out_{name}[i, 3 + ({index})] += {value}")]
        if form == "leave":
            jump = self.pick("break", "continue") if in_loop else "return"
            return [f"if {self.test(1)} and {self.test(0)}:", f"    {jump}"]
        if form == "if":
            heads = [f"if {self.test(2)}:", f"elif {self.test(1)}:", "else:"][: self.pick(1, 2, 3)]
            return [it for head in heads for it in (head, *self.block(2, depth - 1, in_loop))]
        return self.loop(form, f"k{depth}", depth - 1)

    def loop(self, form, counter, depth):
        if form == "while":
            head = [f"{counter} = 0", f"while {counter} < 4 and {self.test(1)}:"]
            head.append(f"    {counter} += 1")
        else:
            start, stop = (self.pick("0", "5", f"{self.number('i32', 1)} % 9 - 4") for _ in "ab")
            step = self.pick("1", "-1", "2", "-3", f"{self.variable('i32')} % 7 - 3 | 1")
            head = [f"for {counter} in range({start}, {stop}, {step}):"]
        self.counters.append(counter)
        body = self.block(self.pick(1, 2, 3), depth, in_loop=True)
        self.counters.pop()
        return head + body

    def add_statements(self, count):
        self.columns += 2
        self.lines += [line[4:] for line in self.block(count, 2)]

    @property
    def text(self):
        params = ", ".join(f"out_{name}: Array[{name}, 2]" for name in self.types)
        places = [
            (f"{it}_{name}", f"out_{name}[i, {at}]")
            for name in self.types
            for at, it in enumerate("abc")
        ]
        lines = [
            f"def program(log: Array[i32], {params}):",
            "i = global_id(0)",
            *(f"{variable} = {place}" for variable, place in places),
            *self.lines,
            *(f"{place} = {variable}" for variable, place in places),
        ]
        return HELPERS + "\n" + "\n    ".join(lines) + "\n"

    def check(self, ctx, **options):
        random = np.random.default_rng(0)
        values = [edges(name)[np.isfinite(edges(name))] for name in self.types]
        got = [
            np.zeros(ITEMS, np.int32),
            *(random.choice(it, (ITEMS, self.columns)) for it in values),
        ]
        wanted = [array.copy() for array in got]
        clraw.kernel(self.text, fuse=False, **options).over(ITEMS, on=ctx)(*got)

        scope = {**IN_NUMPY, "Array": clraw.Array}
        exec(self.text, scope)
        for item in range(ITEMS):
            scope["global_id"] = lambda axis, item=item: item
            start = [array[item, :3].tolist() for array in wanted[1:]]
            try:
                with np.errstate(all="ignore", under="raise", invalid="raise"):
                    scope["program"](*wanted)
            except FloatingPointError:  # a device may flush a subnormal, and fold inf * 0
                continue
            for name, ours, theirs in zip(["log", *self.types], got, wanted, strict=True):
                for at in np.flatnonzero(ours[item] != theirs[item]):
                    raise AssertionError(
                        f"{self.text}\nwork-item {item} leaves {ours[item].flat[at]} in column "
                        f"{at} of {name}, and NumPy {theirs[item].flat[at]}. It starts with {start}"
                    )


class SliceProgram(Program):
    """It has loops over tuples, products and slices, and it assigns to slices."""

    def view(self, name):
        start, stop = (self.pick("", "1", "-2", f"{self.variable('i32')} % 9 - 4") for _ in "ab")
        return f"out_{name}[i, :3][{start}:{stop}:{self.pick(1, 1, 2, -1)}]".replace(":3]", ":3:1]")

    def statement(self, depth, in_loop):
        name, form = self.pick(*self.types), self.pick("other", "other", "fill", "shift", "loop")
        if form == "fill":
            return [f"{self.view(name)} {self.pick('=', '+=')} {self.number(name, 1)}"]
        if form == "shift":
            return [
                "out_{0}[i, {1}] = out_{0}[i, {2}]".format(
                    name, *["1:", ":-1"][:: self.pick(1, -1)]
                )
            ]
        if form == "other" or not depth:
            return super().statement(depth, in_loop)
        counter, count = f"k{depth}", f"{self.variable('i32')} % 3"
        head = self.pick(
            f"{counter}, {self.variable(name)} in enumerate({self.view(name)})",
            f"{counter}, {self.variable(name)} in zip(range(2), reversed({self.view(name)}))",
            f"_, {counter} in np.ndindex({count}, 2)",
            f"{counter} in (2, 0, 5)",
        )
        self.counters.append(counter)
        body = self.block(2, depth - 1, in_loop=True)
        self.counters.pop()
        jump = f"    if {self.test(0)}: {self.pick('break', 'continue')}"
        return [f"for {head}:", jump, *body]


class ArrayProgram(Program):
    """It has local arrays, and loops that their contents end, after other turns in each work-item.

    The variables p and q are indices, from 0 to 2.
    """

    def __init__(self, random, ctx):
        super().__init__(random, ctx)
        self.types = self.types[:2]
        self.lines += ["p = a_i32 % 3", "q = b_i32 % 3"]
        self.lines += [f"v_{name} = [a_{name}, b_{name}, c_{name}]" for name in self.types]

    def index(self):
        return self.pick("p", "q", "p", "q", "0", "1", "2", "(q + 1) % 3", "max(p - 1, 0)")

    def element(self, name):
        return self.pick(f"v_{name}[{{}}]", f"out_{name}[i, {{}}]").format(self.index())

    def variable(self, name):
        return self.pick(super().variable(name), f"v_{name}[{self.index()}]")

    def statement(self, depth, in_loop):
        name, at, counter = self.pick(*self.types), self.pick(*"pq"), f"k{depth}"
        loops = ["sort", "search", "walk"] * (depth > 0)
        form = self.pick("other", "other", "load", "index", *loops)
        array, order = f"v_{name}", self.pick("<", ">")
        if form == "load":
            return [f"{self.variable(name)} = {self.element(name)}"]
        if form == "index":
            return [f"{at} = {self.pick(self.index(), self.number('i32', 1) + ' % 3')}"]
        if form == "sort":
            left, right = f"{array}[{at} - 1]", f"{array}[{at}]"
            return [
                f"for {counter} in range(1, 3):",
                f"    {at} = {counter}",
                f"    while {at} > 0 and {left} {order} {right}:",
                f"        {left}, {right} = {right}, {left}",
                f"        {at} -= 1",
            ]
        if form == "search":
            found = super().variable(name)
            return [
                f"{at} = 0",
                "while True:",
                f"    {found} = {self.pick(f'{array}[{at}]', f'out_{name}[i, {at}]')}",
                f"    if {found} {order} {self.element(name)} or {at} == 2:",
                "        break",
                f"    {at} += 1",
            ]
        if form == "walk":
            test = f"{self.element(name)} {order} {self.element(name)}"
            return [
                f"{counter} = 0",
                f"while {self.pick(f'{test} and {counter} < 3', f'{counter} < 3 and {test}')}:",
                f"    {counter} += 1",
                *self.block(self.pick(1, 2), depth - 1, in_loop=True),
                f"    {at} = ({at} + 1) % 3",
            ]
        return super().statement(depth, in_loop)

    def add_statements(self, count):
        super().add_statements(count)
        for name in self.types:
            for value in (f"v_{name}[{self.index()}]", self.element(name), self.number(name, 2)):
                self.lines.append(f"out_{name}[i, {self.columns}] = {value}")
                self.columns += 1
