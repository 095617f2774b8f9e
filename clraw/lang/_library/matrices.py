"""Linear systems of small matrices. The loops are written out, so all stays in registers."""

from typing import Any

from clraw.lang._python.definition import function


@function
def solve(matrix: Any, sides: Any) -> Any:
    """Gaussian elimination with partial pivoting, which unlike Cramer's rule holds at any scale."""
    a, b = matrix.copy(), sides.copy()
    for k in tuple(range(len(a))):
        for row in tuple(range(k + 1, len(a))):
            if abs(a[row, k]) > abs(a[k, k]):
                a[k], a[row] = a[row], a[k]
                b[k], b[row] = b[row], b[k]
        assert a[k, k] != 0, "the matrix is singular"
        for row in tuple(range(k + 1, len(a))):
            factor = a[row, k] / a[k, k]
            b[row] -= factor * b[k]
            for column in tuple(range(k + 1, len(a))):
                a[row, column] -= factor * a[k, column]
    for k in tuple(range(len(a) - 1, -1, -1)):
        for column in tuple(range(k + 1, len(a))):
            b[k] -= a[k, column] * b[column]
        b[k] /= a[k, k]
    return b
