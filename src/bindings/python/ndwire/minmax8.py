"""The quantized buffers of libnd4j, without a container around them.

A buffer holds the least and the greatest value as little-endian float32, then a
signed byte for each value.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ndwire import _native

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


def size(count: int) -> int:
    """The bytes that `count` values take."""
    return _native.minmax8_size(count)


def encode(values: ArrayLike) -> bytearray:
    """Quantizes `values` as float32, in C order.

    Raises:
        ValueError: A value is not finite. The message gives its index.
    """
    floats = np.require(values, np.float32, ["C", "A"])
    buffer = bytearray(size(floats.size))
    _native.minmax8_encode(floats, buffer)
    return buffer


def decode(buffer: ReadableBuffer) -> NDArray[np.float32]:
    """Returns the values of `buffer`, as a vector."""
    values = np.empty(max(memoryview(buffer).nbytes - size(0), 0), np.float32)
    _native.minmax8_decode(buffer, values)
    return values
