"""Quantized arrays as their codes and scales."""

from __future__ import annotations

import dataclasses
import functools
import logging
from typing import Any


@dataclasses.dataclass(frozen=True, eq=False)
class Codes:
    """An array in a fixed-rate format, taken apart.

    Its rows are its last axes: those that `scales` lacks, and one more. Value i
    of a row is `level * (tensor_scale * scales[..., i // block])`, plus
    `offsets[..., i // block]`. The level is `levels[code]`, or without `levels`
    the code itself.

    Attributes:
        codec: The format, such as "q8_0".
        codes: Of the array's shape: uint8 if there are `levels`, else int8 or
            float8_e4m3fn.
        scales: float32.
        offsets: float32, or None if the format has none.
        block: How many values share a scale. A row's last block may be shorter.
        levels: 16 numbers, or none.
        tensor_scale: 1, but for nvfp4.
    """

    codec: str
    codes: Any
    scales: Any
    offsets: Any
    block: int
    levels: tuple[float, ...]
    tensor_scale: float


# Called from native code. A loop that sends messages hears each note once.
@functools.lru_cache(maxsize=256)
def tell(note: str) -> None:
    """Says what a lossy spec left exact, or quantized again."""
    logging.getLogger("ndwire").warning("ndwire: %s", note)
