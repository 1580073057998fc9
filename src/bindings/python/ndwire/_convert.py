"""The formats of other libraries."""

from __future__ import annotations

import functools
import os
import warnings
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Literal

from ndwire import _modes, _native

if TYPE_CHECKING:
    from _typeshed import StrOrBytesPath


class LossWarning(UserWarning):
    """The output's format cannot hold something. No value has changed."""


# It is called from native code, under `convert` or `export`.
_warn = functools.partial(warnings.warn, category=LossWarning, stacklevel=2)


def convert(
    src: StrOrBytesPath,
    dest: StrOrBytesPath,
    *,
    format: str | None = None,
    codec: str | Mapping[str, str] = "auto",
    dtype: object = None,
    metadata: Mapping[str, str] | None = None,
    base: object = None,
    byte_order: Literal["little", "big"] = "little",
    shard_bytes: int | None = None,
    arrays_only: bool = False,
    threads: int | None = None,
    sync: bool = True,
    progress: Callable[[int, int], object] | None = None,
) -> None:
    """Copies any file that `load` reads to `dest`, in bounded memory.

    `dest` is replaced atomically. What its format cannot hold (a tie, a tree,
    metadata, a type that has to be widened) gives a LossWarning before anything
    is written, so a filter that makes it an error leaves `dest` untouched.

    Args:
        format: By default the ending of `dest` chooses, such as .ndw,
            .safetensors, .npy, .npz, .gguf, or / for safetensors shards.
        dtype: A float type, to which float arrays are cast.
        metadata: Added to that of `src`.
        base: Restores `src` if that is a delta, and otherwise makes `dest` one.
        shard_bytes: The most bytes of arrays in each safetensors shard.
        arrays_only: Whether to leave out the plain values of a tree, where the
            format cannot hold them, instead of refusing.

    The other arguments are those of `save`.

    Raises:
        ValueError: A value would be lost or changed. The message names it.
    """
    _native.convert(os.fsencode(src), os.fsencode(dest), {**locals(), "warn": _warn})


def export(
    dest: StrOrBytesPath,
    tree: object,
    *,
    format: str | None = None,
    codec: str | Mapping[str, str] = "auto",
    dtype: object = None,
    metadata: Mapping[str, str] | None = None,
    base: object = None,
    byte_order: Literal["little", "big"] = "little",
    shard_bytes: int | None = None,
    arrays_only: bool = False,
    threads: int | None = None,
    sync: bool = True,
    progress: Callable[[int, int], object] | None = None,
) -> None:
    """Writes `tree` as `convert` would write a file that held it."""
    _native.export(os.fsencode(dest), tree, {**locals(), "warn": _warn})


def typed_metadata(src: StrOrBytesPath) -> dict[str, Any]:
    """The metadata of a GGUF file, or an .ndw file made from one, with its types.

    A value is a str, a NumPy scalar, or a NumPy array. `metadata` gives the same
    as text.
    """
    with _modes.open(src) as file:
        return _native.typed_metadata(file._reader())
