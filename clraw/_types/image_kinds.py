"""The kinds of image, such as arrays and cube maps, and their types in OpenCL C and GLSL."""

import re
from typing import NamedTuple, SupportsIndex


class Kind(NamedTuple):
    name: str
    title: str  # for messages
    axes: tuple[str, ...]  # in array order, without the channels
    # What follows "image" or "sampler" in the names of its types, in lower case. GL's reflection
    # has spellings of its own.
    spellings: str
    holds_depth: bool = True  # whether it can have a depth format

    @property
    def ndim(self) -> int:
        return len(self.axes)

    @property
    def is_plain(self) -> bool:
        """Whether its number of axes is enough to name it."""
        return self.name == f"{self.ndim}d"

    @property
    def has_layers(self) -> bool:
        """Whether its first axis counts layers, faces or slices."""
        return self.ndim == 3 or self.axes[0] == "layers"

    @property
    def is_cube(self) -> bool:
        return self.name.startswith("cube")

    @property
    def shape_text(self) -> str:
        return f"({', '.join(self.axes)}[, channels])"


_PLANE = "rows", "columns"
_LAYERS = "layers", *_PLANE
KINDS = {
    kind.name: kind
    for kind in (
        Kind("1d", "1D", ("columns",), "1d"),
        Kind("2d", "2D", _PLANE, "2d"),
        Kind("3d", "3D", ("slices", *_PLANE), "3d", holds_depth=False),
        Kind("1d_array", "1D array", ("layers", "columns"), "1darray"),
        Kind("2d_array", "2D array", _LAYERS, "2darray"),
        Kind("cube", "cube", ("6", "n", "n"), "cube"),
        Kind("cube_array", "cube array", ("6 * cubes", "n", "n"), "cubearray cubemaparray"),
        Kind("buffer", "buffer", ("n",), "buffer 1dbuffer", holds_depth=False),
        Kind("rectangle", "rectangle", _PLANE, "2drect"),
        # Kernels can declare these two, but no back end makes them.
        Kind("2d_multisample", "multisample", _PLANE, "2dms 2dmultisample 2dmsaa"),
        Kind(
            "2d_multisample_array",
            "multisample array",
            _LAYERS,
            "2dmsarray 2dmultisamplearray 2darraymsaa",
        ),
    )
}
BUFFER = KINDS["buffer"]
_BY_SPELLING = {spelling: kind for kind in KINDS.values() for spelling in kind.spellings.split()}


def kind_named(name: str | None, ndim: int | None) -> Kind:
    """The kind with this name, or else the plain one with `ndim` axes."""
    if name is None:
        if not isinstance(ndim, SupportsIndex):
            raise TypeError(f"needs an int for ndim, got {ndim!r}: a name goes in kind=")
        if ndim not in (1, 2, 3):
            raise ValueError(f"has 1, 2 or 3 dimensions, not {ndim!r}")
        return KINDS[f"{int(ndim)}d"]
    if not isinstance(name, str) or name not in KINDS:
        raise ValueError(f"knows no kind {name!r}. The kinds are {', '.join(KINDS)}")
    if ndim not in (None, KINDS[name].ndim):
        raise ValueError(f"of the kind {name!r} has {KINDS[name].ndim} axes: leave out ndim={ndim}")
    return KINDS[name]


def kind_of_type(type_name: str) -> tuple[Kind, bool] | None:
    """The kind that a built-in type of either language takes, and whether it needs depths."""
    found = re.fullmatch(r"[iu]?(?:image|sampler)(\w+?)(_depth|Shadow)?(?:_t)?", type_name)
    kind = found and _BY_SPELLING.get(found[1].lower().replace("_", ""))
    return (kind, bool(found[2])) if found and kind else None
