"""`safetensors.numpy`, `numpy.savez` and `numpy.load`, with .ndw files.

>>> from ndwire.numpy import load_file, save_file
>>> save_file({"w": np.ones(2)}, "model.ndw")

Whatever reads a file also takes the other formats that `ndwire.load` does.
"""

from __future__ import annotations

import io
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

import ndwire
from ndwire._safe_open import check_backend, safe_open

if TYPE_CHECKING:
    from _typeshed import (
        ReadableBuffer,
        StrOrBytesPath,
        StrPath,
        SupportsRead,
        SupportsWrite,
    )

__all__ = [
    "Arrays",
    "load",
    "load_file",
    "safe_open",
    "save",
    "save_file",
    "savez",
    "savez_compressed",
]


def save_file(
    tensor_dict: Mapping[str, NDArray[Any]],
    filename: StrOrBytesPath,
    metadata: Mapping[str, str] | None = None,
    **options: Any,
) -> None:
    """Writes named arrays. `options` are those of `ndwire.save`."""
    ndwire.save(filename, dict(tensor_dict), metadata=metadata, **options)


def load_file(
    filename: StrOrBytesPath, *, backend: str = "mmap", **options: Any
) -> Any:
    """Reads a dict of arrays.

    `backend` makes no difference. `options` are those of `ndwire.load`.
    """
    check_backend(backend)
    return ndwire.load(filename, **options)


def save(
    tensor_dict: Mapping[str, NDArray[Any]], metadata: Mapping[str, str] | None = None
) -> bytes:
    """Returns named arrays as a message."""
    if not isinstance(tensor_dict, Mapping):
        raise TypeError(
            f"found {type(tensor_dict).__name__}, but need a dict of arrays; "
            "numpy.save(file, array) is ndwire.save(file, array)"
        )
    return ndwire.dumps(dict(tensor_dict), metadata=metadata)


def savez(
    file: StrPath | SupportsWrite[bytes],
    *args: ArrayLike,
    allow_pickle: bool = True,
    **kwds: ArrayLike,
) -> None:
    """Writes .ndw content under the names that `numpy.savez` would choose.

    So `args` become "arr_0", "arr_1" and so on, and a path gains ".npz" unless it
    ends in that or in ".ndw". Nothing is ever pickled.
    """
    for i, array in enumerate(args):
        if f"arr_{i}" in kwds:
            raise ValueError(f"arr_{i} is given both by position and by name")
        kwds[f"arr_{i}"] = array
    if isinstance(file, str | os.PathLike):
        file = os.fspath(file)
        file += "" if file.endswith((".npz", ".ndw")) else ".npz"
    ndwire.save(file, {name: np.asanyarray(array) for name, array in kwds.items()})


savez_compressed = savez


def load(
    data: ReadableBuffer | StrPath | SupportsRead[bytes],
    mmap_mode: Literal["r", "c"] | None = None,
    allow_pickle: bool = False,
) -> Any:
    """Reads bytes into a dict, as safetensors' does.

    Given a path or a file it is `numpy.load`: it returns `Arrays`, or the array
    if there is just a bare one. Nothing is ever unpickled or mapped.
    """
    if mmap_mode not in (None, "r", "c"):
        raise ValueError(
            f"mmap_mode is {mmap_mode!r}, but writing to an array cannot reach the "
            'file; use ndwire.open(path, "a")'
        )
    source: Any = data
    if not isinstance(data, str | os.PathLike) and not hasattr(data, "read"):
        return ndwire.load(io.BytesIO(source))
    tree = ndwire.load(source)
    return Arrays(tree) if isinstance(tree, dict) else tree


class Arrays(dict[str, Any]):
    """A dict that can stand for NumPy's `NpzFile`. All is read already."""

    @property
    def files(self) -> list[str]:
        """The names."""
        return list(self)

    def close(self) -> None:
        """Does nothing, as no file is open."""

    def __enter__(self) -> Arrays:
        return self

    def __exit__(self, *_: object) -> None:
        pass
