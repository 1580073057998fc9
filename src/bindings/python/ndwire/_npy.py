"""The text and records of npy files, whose bytes are NumPy's already."""

from __future__ import annotations

import ast
import functools
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

_parse = functools.lru_cache(maxsize=64)(ast.literal_eval)


def view_items(
    data: NDArray[np.uint8], descr: str, shape: list[int], order: Literal["C", "F"]
) -> NDArray[Any]:
    """Native code spells `descr` from a type that it parsed: it has no objects."""
    dtype = np.lib.format.descr_to_dtype(_parse(descr))
    return np.ndarray(shape, dtype, data, order=order)
