"""The front end: Python's `ast` to the IR.

`routines.translate_kernel` is the way in. One object translates one function. Its class is built up
in layers, each of which uses only those before it, but for calling helpers and returning:

    order -> expressions -> assignments -> statements -> routines

They turn syntax into the `values` that `operators`, `indexing`, `reductions` and `calls` work on,
and raise Python's own exceptions for a mistake, which `Definition.blaming` points at the source.
What only later lines reveal, such as a variable's type, is settled by trying again in `variables`.
"""
