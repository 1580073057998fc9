"""Exact, compressed and checksummed n-dimensional arrays, as files or messages.

>>> ndwire.save("model.ndw", {"w": weights, "step": 8})
>>> tree = ndwire.load("model.ndw")
>>> array = ndwire.loads(ndwire.dumps(array))
"""

from ndwire import ops
from ndwire._array import Array
from ndwire._convert import LossWarning, convert, export
from ndwire._delta import apply
from ndwire._edit import Editor, Rows, Writer
from ndwire._files import load, metadata, save
from ndwire._modes import compact, open
from ndwire._native import (
    CorruptError,
    Error,
    LimitError,
    UnsupportedError,
    WrongBaseError,
    __version__,
    dumps,
    encoded_size_bound,
    loads,
    simd,
)
from ndwire._open import File
from ndwire._quantized import Quantized

__all__ = [
    "Array",
    "CorruptError",
    "Editor",
    "Error",
    "File",
    "LimitError",
    "LossWarning",
    "Quantized",
    "Rows",
    "UnsupportedError",
    "Writer",
    "WrongBaseError",
    "__version__",
    "apply",
    "compact",
    "convert",
    "dumps",
    "encoded_size_bound",
    "export",
    "load",
    "loads",
    "metadata",
    "open",
    "ops",
    "save",
    "simd",
]
