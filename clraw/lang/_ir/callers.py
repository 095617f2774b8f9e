"""The calls that lead to a line, for the message of a failure there."""

from clraw.lang import _ir as ir


def calls_leading_to(kernel: ir.Kernel, where: ir.Where) -> str:
    """Lines of text, innermost call first. A work-item does not report which of several it made."""
    routines, lines = kernel._routines(), list[str]()
    inside = {
        routine
        for routine in routines
        if any(check.where == where for check in routine._own(ir.Load, ir.Assert))
    }
    while calls := [
        (routine, call)
        for routine in routines
        for call in routine._own(ir.Call)
        if call.function in inside
    ]:
        inside = {routine for routine, _ in calls}
        # Those of clraw's own functions have no place, or that of the failure.
        names = {call.where: call.function.name for _, call in calls if call.where.line}
        names.pop(where, None)
        for place, name in names.items():
            verb = "was" if len(names) == 1 else "may have been"
            lines += (
                f"{place.file}:{place.line}: {name} {verb} called here",
                f"    {place.text.strip()}",
            )
    return "".join(f"\n{line}" for line in lines)
