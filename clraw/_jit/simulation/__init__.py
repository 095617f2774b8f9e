"""`kernel.simulate`: a kernel's own code, run by Python on host arrays.

`launch` checks the grid and `arguments` the arguments. `items` runs the work-items, which take
`turns` at barriers. A function marked `@simulated` hands its call to the running work-item, which
looks for it in `intrinsics`, and calls helpers through `functions`. The kernel sees `values`, each
of which lies in one of the `places`. Those tell `races` of every access.

Python has no hook for an assignment, so a few rules, such as what is a copy, ask `syntax`.
"""
