"""Hand clraw's queue and buffers to CLBlast for a matrix product. Debian has it as libclblast1."""

import ctypes
import sys
from ctypes import POINTER, c_float, c_int, c_size_t, c_void_p

import numpy as np

from clraw import cl, f32

ROWS, INNER, COLUMNS = 200, 300, 250
ROW_MAJOR, NOT_TRANSPOSED = 101, 111
MATRIX = c_void_p, c_size_t, c_size_t  # a cl_mem, where to start, and the length of a row

RECTIFY = """
kernel void rectify(global float *a) { a[get_global_id(0)] = fmax(a[get_global_id(0)], 0.0f); }
"""


def multiply(product: cl.Buffer, a: cl.Buffer, b: cl.Buffer) -> None:
    """Start `product = a @ b` on the context's own queue, so in order with clraw's work."""
    try:
        sgemm = ctypes.CDLL("libclblast.so.1").CLBlastSgemm
    except OSError as error:
        sys.exit(f"This example needs CLBlast: {error}")
    sgemm.argtypes = [
        *(c_int, c_int, c_int, c_size_t, c_size_t, c_size_t),
        *(c_float, *MATRIX, *MATRIX, c_float, *MATRIX),
        *(POINTER(c_void_p), c_void_p),
    ]
    (rows, inner), (_, columns) = a.shape, b.shape
    status = sgemm(
        *(ROW_MAJOR, NOT_TRANSPOSED, NOT_TRANSPOSED, rows, columns, inner),
        *(1.0, a.handle, 0, inner, b.handle, 0, columns, 0.0, product.handle, 0, columns),
        *(c_void_p(product.context.queue.handle), None),
    )
    if status:
        sys.exit(f"CLBlastSgemm failed with the status {status}.")


def main() -> None:
    random = np.random.default_rng(0)
    a = random.standard_normal((ROWS, INNER), np.float32)
    b = random.standard_normal((INNER, COLUMNS), np.float32)

    with cl.Context() as ctx:
        product = ctx.zeros((ROWS, COLUMNS), f32)
        multiply(product, ctx.buffer(a), ctx.buffer(b))
        ctx.build(RECTIFY).rectify.over(product.size)(product)

        if not np.allclose(product.numpy(), np.maximum(a @ b, 0), atol=1e-3):
            sys.exit("The device's products are wrong.")
        print(f"CLBlast multiplied {a.shape} by {b.shape} on {ctx.device.name}.")


if __name__ == "__main__":
    main()
