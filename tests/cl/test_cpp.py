"""Types in C++ for OpenCL, which few drivers build. Clang answers in a driver's place."""

import re
import shutil
import subprocess
from itertools import islice
from types import SimpleNamespace

from support import need

from clraw import Struct, f32, i8, i32, u8, vec
from clraw.cl._signatures.declarations import Declarations
from clraw.cl._signatures.reflection import ReportedParam, as_param
from clraw.cl._signatures.typedefs import resolve_typedefs

SOURCE = """
extern "C" {
struct Plain { float gain; int count; };
}
namespace shapes {
enum class Kind : uchar { ROUND, FLAT };
using real = float;
constexpr int twice(int n) { return 2 * n; }
template <class T, int N = 2> struct Pair { T items[N]; };
class Ball {
  public:
    typedef int index;
    static constexpr int SIDES = twice(2);
    Ball() = default;
    explicit Ball(real size) : radius(size) {}
    inline real area() const { return radius * radius; }
    constexpr int count() const { return SIDES; }
    Ball &operator=(int size) { radius = size; return *this; }
    real radius = 1;
    Kind kind;
    index sides[SIDES];
    Pair<float2> ends;
    const char last{0};
};
}
struct Base { int id; };
struct Derived : public Base { void clear(); };
void Derived::clear() { id = 0; }
"""
ENDS = Struct("ends", items=(vec(f32, 2), 2))
WANTED = {
    "Plain": Struct("Plain", gain=f32, count=i32),
    "shapes::real": f32,
    "shapes::Kind": u8,
    "shapes::Pair<int, 3>": Struct("Pair", items=(i32, 3)),
    "shapes::Ball": Struct("Ball", radius=f32, kind=u8, sides=(i32, 4), ends=ENDS, last=i8),
    "Derived": Struct("Derived", id=i32),
}


def test_members_are_found():
    need(shutil.which("clang-15"), "clang-15")
    code = Declarations(SOURCE)

    def evaluate(groups, definitions):
        questions = ", ".join(f"(int)({one})" for group in groups.values() for one in group)
        answer = f"extern constant int found[] = {{{questions}}};"
        text = f"{SOURCE}\n{definitions}{answer}"
        command = [
            "clang-15",
            "-xcl",
            "-cl-std=clc++",
            "--target=spir64",
            "-S",
            "-emit-llvm",
            "-o-",
            "-",
        ]
        done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
        assert not done.returncode, done.stderr
        answers = map(int, re.findall(r"i32 (\d+)", re.search("@found.*", done.stdout)[0]))
        return {name: list(islice(answers, len(group))) for name, group in groups.items()}

    params = [ReportedParam(name, f"{name}*", "global") for name in WANTED]
    typedefs = resolve_typedefs(SimpleNamespace(extensions=set()), params, code, evaluate)
    assert {param.name: as_param(param, typedefs, 0).dtype for param in params} == WANTED
