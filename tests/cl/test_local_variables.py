"""A barrier shows one work-item's store to a `local` variable to all, however that is declared."""

import numpy as np
import pytest

from clraw import BuildError

KERNEL = """{before}
kernel void wait(global int *turns) {{
    {declaration}
    local int *unused = (local int *)0; (void)unused;
    int count = {flag} = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    while (count < 1000) {{
        if (get_local_id(0) == 0) {flag} = 1;
        barrier(CLK_LOCAL_MEM_FENCE);
        count++;
        if ({flag}) break;
    }}
    turns[get_local_id(0)] = count;
}}"""
FORMS = {
    "number": ("", "local int flag;", "flag"),
    "array": ("", "unsigned __local\n int other[2], flag[2];", "flag[1]"),
    "struct": ("", "local struct { int a, b; } flag;", "flag.b"),
    "alias": ("#define SHARED __local\n#define INT SHARED int", "INT flag;", "flag"),
    "macro": ("#define FLAG(name) local int \\\n name", "FLAG(flag);", "flag"),
    "typedef": ("typedef local int Shared;", "Shared flag;", "flag"),
    "second": ("", "local int *pointer, flag; (void)pointer;", "flag"),
    "pasted": (
        "#define JOIN(a, b) a ## b",
        "int i = JOIN(1, 0); JOIN(__, local) int flag;",
        "flag",
    ),
    "spelt": ("#define SPACE lo ## cal", "SPACE int flag;", "flag"),
    "option": ("", "GIVEN int flag;", "flag"),
    "portable": ("#include <clraw/portable.h>", "__shared__ int flag;", "flag"),
}


def turns_of(program):
    turns = np.zeros(4, np.int32)
    program["wait"].over(4, 4)(turns)
    return turns.tolist()


def text_of(before, declaration, flag):
    return KERNEL.format(before=before, declaration=declaration, flag=flag)


@pytest.mark.parametrize("form", FORMS)
def test_a_flag_ends_every_work_items_loop(cl_ctx, form):
    assert turns_of(cl_ctx.build(text_of(*FORMS[form]), options="-DGIVEN=local -Werror")) == [1] * 4


def test_so_it_does_in_a_linked_program(cl_ctx):
    assert turns_of(cl_ctx.link([cl_ctx.compile(text_of(*FORMS["number"]))])) == [1] * 4


def test_a_macro_that_only_passes_the_keyword_on_is_left_alone(cl_ctx):
    before = "#define SIZE(space, T) sizeof(space T)\n#define WORD (SIZE(local, int))"
    text = text_of(before, "local int flag; turns[0] = WORD;", "flag")
    assert turns_of(cl_ctx.build(text, options="-Werror")) == [1] * 4


def test_an_error_in_a_declaration_keeps_its_place(cl_ctx):
    with pytest.raises(BuildError, match="<source>:2:17: error"):
        cl_ctx.build("kernel void k(global int *o) {\n    local int a[MISSING];\n}")
