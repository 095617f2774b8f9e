"""The front end: Python's `ast` to the IR.

`routines.translate_kernel` is the entry point. One object translates one function. Its class is a
chain of subclasses, each of which uses only those before it, except to call helpers and to return:

    order -> checks -> expressions -> assignments -> statements -> fills -> loops -> routines

They turn syntax into the `values` that `casts`, `operators`, `indexing`, `reductions` and `calls`
work on. Those raise Python's own exceptions, to which `Definition.errors_at` adds the position.
Facts that only later lines reveal, such as a variable's type, are inferred in `variables`.
`flow` follows what is known on every path, and `weak` tells Python's numbers from NumPy's.
"""
