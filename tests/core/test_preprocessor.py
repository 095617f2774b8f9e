"""The preprocessor, against GCC's and glslang's, on chosen text and on random text."""

import random
import re
import shutil
import subprocess

import pytest
from core.helpers import compiled, expand
from support import need

from clraw import BuildError
from clraw._source.preprocessor import Preprocessor
from clraw._source.preprocessor.tokens import visible_tokens

TEXTS = {
    "a macro that names itself": "#define a a + b\n#define b a * 2\na b",
    "a call that ends outside its macro": "#define f(x) x g\n#define g(x) f(x) x\nf(1)(2)(3)(4)",
    "an open call in a body": "#define h g(1,\n#define g(x, y) y x h\nh 2)",
    "a name that is not called": "#define f(x) [x]\nf + f\n\n(1) f\n#define z\n(2)",
    "a call put off": "#define E\n#define f() 1\n#define id(x) x\nf E () id(f E ())",
    "quoting": '#define s(x) #x\n#define t(x) s(x)\n#define n 4\ns( n  + "a\\n" \'"\' ) t(n.h) s()',
    "pasting": "#define c(a, b) a ## b\n#define ab 7\nc(a, b) c(, b) c(a, ) c(,) c(<, <=) c(1, e3)",
    "pasting three": "#define c(a, b, d) [a##b##d]\nc(,,) c(1,,3) c(,,3) c(x y, z, u v)",
    "tokens that must stay apart": "#define p +\n#define e\n#define i(x) x\n+p -e- i(a)b i(1).5",
    "hashes": "#define hh # ## #\n#define s(a) #a\n#define t(a) s(a)\nt(x hh y)",
    "variadic": "#define v(a, ...) a(__VA_ARGS__) #__VA_ARGS__\nv(f) v(f, 1, (2, 3), 4)",
    "named variadic": "#define v(a, more...) f(a, ## more)\nv(1) v(1, 2, 3)",
    "optional": "#define E\n#define v(a, ...) a __VA_OPT__(, (a) ## b) z\nv(1) v(1, E)",
    "optional and pasted": "#define v(a, ...) x ## __VA_OPT__(a y) ## z\nv(1) v(1, 2)",
    "an object with parentheses": "#define a (x) x\n#define b\\\n(x) x\na(1) b(1)",
    "#if in a call": "#define f(x, y) y x\nf(1,\n#ifdef no\n2\n#else\n3\n#endif\n) __LINE__",
    "comments": '#define a 1 /* \n */ 2 // \\\n 3\n/*\n*/ #define b a/**/a\nb "/*" \'"\' b',
    "continued tokens": '#def\\\nine ab 1\na\\\nb +\\\n+ /\\\n* c *\\\n/ "x\\\ny" __LINE__',
    "blanks after a backslash": "#define a 1 \\  \n 2\na",
    "numbers": "#define e 5\n#define f 6\n1e+e 1.f .5e-f 0xe+e e",
    "dead text": "#if 0\n#nonsense don't\n#if 1 +\n#else\na\n#endif\n#elif 1\nb\n#elif /\n#endif",
    "defined from a macro": "#define D defined(A) && defined B\n#define A 0\n#define B\n"
    "#if D\nyes\n#endif",
    "unsigned": "#if -1 > 0u && (1 ? -1 : 0u) > 0 && 0x8000000000000000 > 0 && -1 >> 1\ny\n#endif",
    "division": "#if -7 / 2 == -3 && -7 % 2 == -1 && (1 || 1 / 0) && !(0 && 1 % 0)\ny\n#endif",
    "characters": "#if 'a' == 97 && '\\n' == 012 && '\\x41' == '\\101' && '\\'' == 39\ny\n#endif",
    "elifdef": "#define B\n#ifdef A\na\n#elifndef B\nb\n#elifdef B\nc\n#endif",
    "saved macros": '#define a 1\n#pragma push_macro("a")\n#undef a\na\n#pragma pop_macro("a")\na',
    "lines": "#define L __LINE__\n#define f(x) x L\nL\nf(\n__LINE__\n) L\n#line 70\nL\n\nL",
    "a file's name": '#define N 9\n#line N "other.c"\n__FILE__ __LINE__\n#line 3\n__FILE__',
    "deep calls": "#define f(x) [x]\n" + "f(" * 400 + "1" + ")" * 400,
    "a counter": "#define two(x) x x\n__COUNTER__ two(__COUNTER__) __COUNTER__",
}
C = ["cpp", "-P", "-undef", "-nostdinc", "-w", "-std=gnu2x"]
GLSLANG = ["glslangValidator", "-E", "--stdin", "-S", "comp"]


def by_tool(command, text):
    """The tokens from another preprocessor, or None if it refuses the text."""
    need(shutil.which(command[0]), command[0])
    done = subprocess.run(command, input=text + "\n", capture_output=True, text=True)
    return None if done.returncode else visible_tokens(re.sub(r"(?m)^ *#.*", "", done.stdout))


@pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
def test_as_a_c_compiler_does(text):
    assert compiled(text) == by_tool(C, text)


class Writer:
    """Random text whose macros have the same parameters in every definition."""

    def __init__(self, seed, is_c):
        self.random, self.is_c = random.Random(seed), is_c
        self.macros = {"A": None, "B": None, "AB": None, "F": "x", "G": "x, y", "Z": ""}
        self.macros |= {"V": "x, ..."} if is_c else {}

    def pick(self, *choices):
        return self.random.choice(choices)

    def some(self, make, most):
        return [make() for _ in range(self.random.randint(0, most))]

    def code(self, names, params=(), depth=0):
        return " ".join(self.some(lambda: self.term(names, params, depth), 3))

    def term(self, names, params, depth):
        word = self.pick("a", "b", "1", "+", *params, *params, *names)
        if (listed := self.macros.get(word)) is not None and depth < 3:
            count = len(listed.split(",")) + self.pick(-1, 0, 1) * (word == "V") if listed else 0
            arguments = [
                self.code(names, params, depth + 1) or "e" * (not self.is_c) for _ in range(count)
            ]
            return self.pick(*[f"{word}({', '.join(arguments)})"] * 4, word if self.is_c else "n")
        if self.is_c and params and not depth and self.random.random() < 0.3:
            left, right = self.pick("A", *params), self.pick("B", *params)
            return self.pick(f"{left} ## {right}", f"#{self.pick(*params)}")
        return word if listed is None else "n"

    def number(self, depth=0):
        if depth > 3 or self.random.random() < 0.25:
            wide = ["0x7fffffffffffffff", "3u", "18446744073709551615u"] if self.is_c else []
            name = self.pick(*self.macros)
            return self.pick(
                "0", "1", "7", "010", "N", f"defined {name}", f"defined({name})", *wide
            )
        left, right = self.number(depth + 1), self.number(depth + 1)
        sign = self.pick("+", "-", "*", "<", ">", "<=", ">=", "==", "!=", "&", "|", "^", "&&", "||")
        more = [f"{left} ? {right} : 2", f"(({left}) << 62)"] if self.is_c else []
        forms = [
            f"{self.pick('-', '!', '~')} {left}",
            f"({left})",
            f"{left} {self.pick('/', '%')} 3",
        ]
        return self.pick(*[f"{left} {sign} {right}"] * 4, f"(({left}) >> 1)", *forms, *more)

    def lines(self, depth=0):
        return "".join(self.some(lambda: self.line(depth), 4 if depth else 24))

    def line(self, depth):
        names = list(self.macros)
        name, kind = self.pick(*names), self.pick("define", "define", "code", "code", "if")
        if kind == "define":
            listed = self.macros[name]
            params = re.findall(r"\w+", (listed or "").replace("...", "__VA_ARGS__"))
            # glslang differs from C on macros that name themselves.
            body = self.code(names if self.is_c else names[: names.index(name)], params)
            head = name if listed is None else f"{name}({listed})"
            return f"#undef {name}\n" + self.pick(*[f"#define {head} {body or 'e'}\n"] * 5, "")
        if kind == "code" or depth > 2:
            return self.code(names) + self.pick(" ;\n", " ; // A\n", " ; /* F(\n */\n")
        first = self.pick(f"#if {self.number()}", f"#ifdef {name}", f"#ifndef {name}")
        others = [*self.some(lambda: f"#elif {self.number()}", 2), "#else"]
        branches = (
            f"{head} \n{n} ;\n{self.lines(depth + 1)}" for n, head in enumerate([first, *others])
        )
        return "".join(branches) + "#endif\n"


def without_spaces(tokens):
    """Preprocessors differ on the spaces around an empty macro in a quoted argument."""
    return [token.replace(" ", "") for token in tokens]


@pytest.mark.parametrize(
    ("language", "command", "head", "count"),
    [("opencl", C, "", 200), ("glsl", GLSLANG, "#version 450\n", 12)],
    ids=["cpp", "glslang"],
)
def test_random_text(language, command, head, count):
    compared = 0
    for seed in range(count):
        writer = Writer(seed, is_c=language == "opencl")
        # glslang is slow to start, and refuses nothing that is written for it.
        body = "".join(writer.lines() for _ in range(1 if writer.is_c else 15))
        text = f"{head}#define N (2 - 5)\n{body}"
        if (expected := by_tool(command, text)) is not None:
            assert without_spaces(compiled(text, language)) == without_spaces(expected), text
            compared += 1
    assert compared > count * 0.7


def test_lines_and_columns_are_kept():
    text = "#define f(x) x x\n/* a\n */ b f(1\n) c\n#if 0\nd\n#endif\n  e\\\ne g\n#pragma p f(1)"
    source = expand(text)
    lines = Preprocessor("opencl").run(source).text.split("\n")
    words = [line.split() for line in lines]
    assert words[:9] == [[], [], ["b", "1", "1"], ["c"], [], [], [], ["ee"], ["g"]]
    assert (lines[2].index("b"), lines[9]) == (4, "#pragma p f(1)")


def test_flags_define_macros():
    options = "-DA -D B=2 -D F(x)=#x -DC=3 -U C -DE= -cl-mad-enable"
    assert compiled("A B F(a) C E", options=options) == ["1", "2", '"a"', "C"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("#if 1 +\n#endif", "ends where a value"),
        ("#if (1\n#endif", r"lacks a '\)'"),
        ("#if 1 2\n#endif", "'2' where an operator"),
        ("#if 1.5\n#endif", "'1.5' where an integer"),
        ("#if 1 / 0\n#endif", "divides by zero"),
        ("#ifdef\n#endif", "lacks a macro's name"),
        ("#define g(1)", "needs a name|malformed"),
        ("f(1, 2)", "f takes 1 argument, got 2"),
        ("f(1", "no closing parenthesis"),
        ("#if " + "(" * 2000 + "\n#endif", "nests too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_a_build_error_at_its_line(text, cause):
    with pytest.raises(BuildError, match=f"k.cl:3: .*(?:{cause})"):
        compiled(f"#define f(x) x\n\n{text}", name="k.cl")


@pytest.mark.parametrize("body", ["x x", "x ## x", "#x #x"])
def test_macros_that_multiply_are_refused(body):
    text = f"#define g(x) {body}\n#define f(x) g(x)\n" + "f(" * 60 + "a" + ")" * 60
    with pytest.raises(BuildError, match="too many tokens"):
        compiled(text)


class TestTheDevicesMacros:
    @pytest.fixture
    def device(self):
        def ask(questions, setting):
            ask.calls.append((list(questions), setting))
            macros = {"__WIDTH__": "(4)", "FAST": "1", "has": "has", "has(a b)": "2", "GL_x": "1"}
            return {question: macros.get(question) for question in questions}

        ask.calls = []
        return ask

    def test_they_are_asked_about_together(self, device):
        text = "#ifdef FAST\na\n#endif\n#if __WIDTH__ == 4 && !SLOW && !MINE\nb FAST\n#endif"
        assert compiled(text, ask=device, options="-DMINE=0 -O -I.") == ["a", "b", "FAST"]
        assert device.calls == [(["FAST", "__WIDTH__", "SLOW"], "-O")]

    def test_nothing_is_asked_without_need(self, device):
        assert compiled("#define N 2\n#if N\n__WIDTH__\n#endif", ask=device) == ["__WIDTH__"]
        assert device.calls == []

    def test_one_can_be_undefined_called_or_quoted(self, device):
        text = "#undef FAST\n#if !defined FAST && has(a b) == 2\nt(__WIDTH__)\n#endif"
        assert compiled(text, ask=device, defines={"s(x)": "#x", "t(x)": "s(x)"}) == ['"(4)"']

    def test_glsl_asks_only_about_the_drivers_names(self, device):
        text = "#version 310  es\n#if defined GL_x && !defined FAST\na\n#endif"
        assert compiled(text, "glsl", device) == ["a"]
        assert device.calls == [(["GL_x"], "#version 310 es")]
