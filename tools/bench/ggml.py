"""ggml's C library, as conda-forge's llama.cpp holds it."""

import ctypes
import os
from pathlib import Path

import numpy as np

from bench.models import Array

TYPES = {
    "q4_0": 2,
    "q4_1": 3,
    "q5_0": 6,
    "q5_1": 7,
    "q8_0": 8,
    "q2_k": 10,
    "q3_k": 11,
    "q4_k": 12,
    "q5_k": 13,
    "q6_k": 14,
    "iq4_nl": 20,
    "iq4_xs": 23,
    "mxfp4": 39,
}

_Row = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64)


class _Traits(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("block_values", ctypes.c_int64),
        ("interleave", ctypes.c_int64),
        ("block_bytes", ctypes.c_size_t),
        ("is_quantized", ctypes.c_bool),
        ("to_float", _Row),
    )


class _CpuTraits(ctypes.Structure):
    _fields_ = (("from_float", _Row),)


class Format:
    """One block type. Raises OSError without the library.

    `tools/dev bench` names the library's folder in NDWIRE_GGML.
    """

    def __init__(self, name: str) -> None:
        folder = Path(os.environ.get("NDWIRE_GGML", ""))
        base = ctypes.CDLL(str(folder / "libggml-base.so"))
        cpu = ctypes.CDLL(str(folder / "libggml-cpu.so"))
        cpu.ggml_cpu_init()
        base.ggml_get_type_traits.restype = ctypes.POINTER(_Traits)
        cpu.ggml_get_type_traits_cpu.restype = ctypes.POINTER(_CpuTraits)
        self._traits = base.ggml_get_type_traits(TYPES[name]).contents
        # The CPU backend's encoder is the vector one, where there is one.
        self._encode = cpu.ggml_get_type_traits_cpu(TYPES[name]).contents.from_float

    @property
    def bits(self) -> float:
        """For each value."""
        return float(8 * self._traits.block_bytes / self._traits.block_values)

    def room(self, values: Array) -> Array:
        """Memory for the blocks of `values`, already touched."""
        return np.ones(int(values.size * self.bits / 8), np.uint8)

    def encode(self, values: Array, blocks: Array) -> None:
        """Takes contiguous float32 values as one row of whole blocks."""
        self._encode(values.ctypes.data, blocks.ctypes.data, values.size)

    def decode(self, blocks: Array, values: Array) -> None:
        """Fills contiguous float32 `values`."""
        self._traits.to_float(blocks.ctypes.data, values.ctypes.data, values.size)
