"""Exact, compressed and checksummed n-dimensional arrays, as files or messages.

>>> ndwire.save("model.ndw", {"w": weights, "step": 8})
>>> tree = ndwire.load("model.ndw")
>>> array = ndwire.loads(ndwire.dumps(array))
"""

import importlib
from types import ModuleType

from ndwire import minmax8, ops
from ndwire._array import Array
from ndwire._codes import Codes
from ndwire._convert import LossWarning, convert, export, typed_metadata
from ndwire._delta import apply
from ndwire._edit import Editor, Rows, Writer
from ndwire._files import load, metadata, save
from ndwire._modes import compact, open
from ndwire._native import (
    CorruptError,
    CudaArray,
    Error,
    LimitError,
    UnsupportedError,
    WrongBaseError,
    __version__,
    dumps,
    dumps_segments,
    encoded_size_bound,
    loads,
    simd,
)
from ndwire._open import File
from ndwire._quantized import Quantized
from ndwire._safe_open import safe_open
from ndwire._streams import Decoder, Receiver, Sender, recv, send

__all__ = [
    "Array",
    "Codes",
    "CorruptError",
    "CudaArray",
    "Decoder",
    "Editor",
    "Error",
    "File",
    "LimitError",
    "LossWarning",
    "Quantized",
    "Receiver",
    "Rows",
    "Sender",
    "UnsupportedError",
    "Writer",
    "WrongBaseError",
    "__version__",
    "apply",
    "compact",
    "convert",
    "dumps",
    "dumps_segments",
    "encoded_size_bound",
    "export",
    "load",
    "loads",
    "metadata",
    "minmax8",
    "open",
    "ops",
    "recv",
    "safe_open",
    "save",
    "send",
    "simd",
    "typed_metadata",
]


def __getattr__(name: str) -> ModuleType:
    # Importing asyncio would slow down every program that does not use it.
    if name == "aio":
        return importlib.import_module("ndwire.aio")
    raise AttributeError(f"module 'ndwire' has no attribute {name!r}")
