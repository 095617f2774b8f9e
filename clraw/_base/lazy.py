"""Public names that load their module when first used."""

from __future__ import annotations

import importlib

TYPE_CHECKING = False  # `typing` costs more than all the rest of `import clraw`
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def lazy_names(
    namespace: dict[str, Any], exports: dict[str, str]
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """Make a module's `__getattr__` and `__dir__`. `exports` maps modules to lists of names."""
    module_of = {name: module for module, names in exports.items() for name in names.split()}

    def load(name: str) -> Any:
        if name not in module_of:
            raise AttributeError(f"module {namespace['__name__']!r} has no attribute {name!r}")
        module = importlib.import_module(module_of[name])
        is_submodule = module.__name__ == f"{namespace['__name__']}.{name}"
        namespace[name] = module if is_submodule else getattr(module, name)
        return namespace[name]

    return load, lambda: sorted(namespace["__all__"])
