"""Testing kernels: Hypothesis strategies, and comparing with Python. These need NumPy too."""

# pytest imports this in every project that has clraw installed, so it must load nothing.
from clraw._base.lazy import lazy_names as _lazy_names

TYPE_CHECKING = False
if TYPE_CHECKING:
    from clraw.testing._arguments import arguments
    from clraw.testing._compare import compare
    from clraw.testing._strategies import dtypes, grids, structs
else:
    __getattr__, __dir__ = _lazy_names(
        globals(),
        {
            "clraw.testing._arguments": "arguments",
            "clraw.testing._compare": "compare",
            "clraw.testing._strategies": "dtypes grids structs",
        },
    )

__all__ = ["arguments", "compare", "dtypes", "grids", "structs"]
