"""The matrices of Python kernels, which lie in memory row by row, with no padding."""

import operator

from clraw._base.subscripts import subscriptable
from clraw._types.dtypes import DTypeLike, Repeated, Scalar, as_dtype

SIDES = (2, 3, 4)


class Mat(Repeated):
    """A small matrix, with the bytes of a C-order array of the same shape."""

    def __init__(self, scalar: Scalar, rows: int, columns: int) -> None:
        row = Repeated(scalar, columns, scalar.itemsize)
        super().__init__(row, rows, row.itemsize)
        self.name = f"mat({scalar}, {rows}, {columns})"
        self.scalar, self.shape = scalar, (rows, columns)

    def __repr__(self) -> str:
        return f"clraw.mat({self.scalar!r}, {self.shape[0]}, {self.shape[1]})"


@subscriptable
def mat(dtype: DTypeLike, rows: int, columns: int) -> Mat:
    """Return a matrix type. Call that with a list of rows: `mat(f32, 2, 2)([[1, 0], [0, 1]])`.

    In a kernel a matrix acts as a NumPy array of its shape. On the host, an array of matrices is a
    C-order array of the shape `(..., rows, columns)`. It needs integers or floats of 32 or 64 bits
    (else TypeError), in 2 to 4 `rows` and `columns` (else ValueError).
    """
    scalar, shape = as_dtype(dtype), (operator.index(rows), operator.index(columns))
    if not (isinstance(scalar, Scalar) and scalar.kind in "iuf" and scalar.itemsize >= 4):
        raise TypeError(f"a matrix holds integers or floats of 32 or 64 bits, not {scalar}")
    if not set(shape) <= set(SIDES):
        raise ValueError(f"a matrix has 2 to 4 rows and columns, not {rows} by {columns}")
    return Mat(scalar, *shape)
