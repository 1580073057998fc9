"""Quantized arrays for NumPy, which has no dtype that carries a scale."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclasses.dataclass(frozen=True, eq=False)
class Quantized:
    """Integers that stand for `(values - zero_point) * scale`.

    NumPy readers get this for a quantized array, and it can be saved as one.

    Attributes:
        values: An array of int8, uint8, int16, uint16 or int32.
        scale: One number, or one for each index along `axis`. None if the
            writer did not give it.
        zero_point: One integer, or one for each index along `axis`.
        axis: None if the whole array has one scale and zero point.
    """

    values: Any
    scale: float | NDArray[np.floating[Any]] | None
    zero_point: int | NDArray[np.integer[Any]] = 0
    axis: int | None = None

    def dequantize(self) -> NDArray[np.float64]:
        """Returns the numbers that the values stand for."""
        if self.scale is None:
            raise ValueError("the scale is not known")
        values = np.asarray(self.values, np.float64)
        shape = [1] * values.ndim
        if self.axis is not None:
            shape[self.axis] = values.shape[self.axis]
        steps = values - np.reshape(self.zero_point, shape)
        return np.asarray(steps * np.reshape(self.scale, shape))
