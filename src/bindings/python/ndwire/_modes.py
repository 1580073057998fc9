"""open and compact."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict, overload

from ndwire import _native
from ndwire._edit import Editor, Writer
from ndwire._files import _naming
from ndwire._open import File

if TYPE_CHECKING:
    from _typeshed import StrOrBytesPath, SupportsRead, SupportsWrite
    from typing_extensions import Unpack


class _Common(TypedDict, total=False):
    base: object
    threads: int | None
    progress: Callable[[int, int], object] | None


class _Reading(_Common, total=False):
    framework: Literal["numpy", "torch", "jax", "dlpack"]
    device: object
    dtype: object
    max_bytes: int | None


class _Writing(_Common, total=False):
    codec: str | Mapping[str, str]
    tiles: Sequence[int] | Mapping[str, Sequence[int]] | None
    metadata: Mapping[str, str] | None
    byte_order: Literal["little", "big"]
    sync: bool


class _Editing(_Reading, _Writing, total=False):
    wait: bool


_COMMON = {"base": None, "threads": None, "progress": None}
_READING = {
    **_COMMON,
    "framework": "numpy",
    "device": None,
    "dtype": None,
    "max_bytes": None,
}
_WRITING = {
    **_COMMON,
    "codec": "auto",
    "tiles": None,
    "metadata": None,
    "byte_order": "little",
    "sync": True,
}
_KEYWORDS: dict[str, Mapping[str, object]] = {
    "r": _READING,
    "w": _WRITING,
    "a": {**_READING, **_WRITING, "wait": False},
}


@overload
def open(
    src: StrOrBytesPath | SupportsRead[bytes],
    mode: Literal["r"] = "r",
    **options: Unpack[_Reading],
) -> File: ...
@overload
def open(
    src: StrOrBytesPath | SupportsWrite[bytes],
    mode: Literal["w"],
    **options: Unpack[_Writing],
) -> Writer: ...
@overload
def open(
    src: StrOrBytesPath, mode: Literal["a"], **options: Unpack[_Editing]
) -> Editor: ...
def open(src: Any, mode: str = "r", **options: Any) -> File | Writer:
    """Opens a file to read parts of it, to write it piece by piece, or to edit it.

    >>> with ndwire.open("model.ndw") as f:
    ...     corner = f["w"][::2, 100:200]
    >>> with ndwire.open("model.ndw", "a") as f:
    ...     f["new"] = corner
    ...     del f["w"]
    ...     f.metadata["step"] = "8"

    Args:
        src: A path, or for "r" and "w" a binary file object. That is used from
            its position on, and is not closed.
        mode: "r" reads anything that `load` does, and gives a `File`. "w" makes
            an .ndw file, and gives a `Writer`. "a" changes one, or makes it if
            it is missing, and gives an `Editor`.
        **options: For "r" and "a", those of `load`: framework, device, dtype,
            max_bytes, base, threads and progress. For "w" and "a", those of `save`:
            codec, tiles, metadata, base, byte_order, threads, sync and progress. For
            "a" also `wait`: whether to wait for another writer of the file to finish.

    Raises:
        BlockingIOError: Another writer has the file, and `wait` is false.
        CorruptError, UnsupportedError, OSError: As for `load`.
    """
    if mode not in _KEYWORDS:
        raise ValueError(f'mode is {mode!r}, but must be "r", "w" or "a"')
    known = _KEYWORDS[mode]
    for keyword in options.keys() - known.keys():
        raise TypeError(f'mode "{mode}" takes {", ".join(known)}, but not {keyword}')
    given: dict[str, Any] = {**known, **options}
    if mode == "r":
        return File(src, given)
    given["sync"] = bool(given["sync"])
    if mode == "w":
        return Writer(src, given)
    return Editor(src, given, given, bool(given["wait"]))


def compact(
    path: StrOrBytesPath,
    *,
    threads: int | None = None,
    sync: bool = True,
    progress: Callable[[int, int], object] | None = None,
    wait: bool = False,
) -> None:
    """Rewrites an .ndw file without the bytes that edits have left behind.

    Chunks are checked and copied, never coded again. The file is replaced as by
    `save`; the arguments are those of `open`.
    """
    with _naming(path):
        _native.compact(os.fsencode(path), threads, progress, bool(sync), bool(wait))
