"""Applying a delta in place, and what may stand for a base."""

from __future__ import annotations

import io
import mmap
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ndwire import _native
from ndwire._file_objects import Calls, name_of
from ndwire._files import _is_path, _require_binary_file, load
from ndwire._open import File

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer, StrOrBytesPath, SupportsRead


def apply(
    tree: object,
    delta: StrOrBytesPath | SupportsRead[bytes] | ReadableBuffer,
    *,
    framework: _native._Framework = "numpy",
    max_bytes: int | None = None,
    threads: int | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> Any:
    """Updates the arrays of `tree` in place, and returns the delta's tree.

    The base and all of the delta are checked first, so an error changes nothing.

    The result holds each array of `tree` whose name, dtype and shape have stayed.
    Its containers, its plain values and its other arrays are new, and so are
    text, structured and quantized arrays: take those from the result.

    Args:
        tree: The delta's base, with writable NumPy or torch arrays.
        delta: A message, a path or a binary file object. It need not be a delta.
        framework: Of the new arrays. It is "torch" if `tree` holds a tensor.
        max_bytes: The most that the new arrays may take.
        threads: By default, every core that the process may use.
        progress: As for `save`. It follows the check; the change is not stopped.

    Raises:
        WrongBaseError: `tree` is not what the delta was made against.
        CorruptError: The delta is damaged.
        TypeError, ValueError: An array cannot be changed in place.
    """
    own = dict(_arrays(tree, None))
    torch = sys.modules.get("torch")
    targets = dict(own)
    for name, array in own.items():
        if torch is not None and isinstance(array, torch.Tensor):
            framework = "torch"
            targets[name] = array.detach() if array.requires_grad else array

    def adopt(result: object, names: list[str]) -> tuple[object, bool]:
        left = {name: own[name] for name in names}
        return _replace(result, None, left), not left

    source: Any = delta
    if is_path := _is_path(source):
        source = os.fsencode(source)
    elif not isinstance(source, mmap.mmap) and hasattr(source, "read"):
        _require_binary_file(source, "read")
        source = source.read()
    return _native.apply(
        source, is_path, tree, targets, framework, max_bytes, threads, progress, adopt
    )


def as_base(base: Any) -> object:
    """Returns an encoded path, a native base, or else a tree."""
    if isinstance(base, File):
        return _native.Base(base._reader(), base._reading["base"])
    if _is_path(base):
        return os.fsencode(base)
    if isinstance(base, bytes | bytearray | memoryview | mmap.mmap):
        return load(io.BytesIO(base))
    if hasattr(base, "read"):
        _require_binary_file(base, "read")
        # The base may outlast the file object.
        return _native.Base(Calls().reader(base, name_of(base), whole=True), None)
    return base


def _children(node: object, path: str | None) -> Iterator[tuple[Any, str, Any]]:
    """Yields the key, the name and the value of each."""
    items: Iterable[tuple[Any, Any]] = ()
    if isinstance(node, Mapping):
        items = node.items()
    elif isinstance(node, tuple) and hasattr(node, "_fields"):
        items = zip(node._fields, node, strict=True)
    elif isinstance(node, list | tuple):
        items = enumerate(node)
    for key, child in items:
        yield key, str(key) if path is None else f"{path}/{key}", child


def _arrays(node: object, path: str | None) -> Iterator[tuple[str, Any]]:
    """Yields those whose memory holds plain elements, with their names."""
    if isinstance(node, np.ndarray):
        if node.dtype.kind not in "OSTU" and node.dtype.names is None:
            yield path or "", node
    elif hasattr(type(node), "__dlpack__"):
        if not getattr(node, "is_quantized", False):
            yield path or "", node
    else:
        for _, name, child in _children(node, path):
            yield from _arrays(child, name)


def _replace(node: Any, path: str | None, arrays: dict[str, Any]) -> Any:
    """Puts `arrays` at their names in a new tree, taking them from the dict."""
    if not isinstance(node, dict | list | tuple):
        return arrays.pop(path or "", node)
    children = {
        key: _replace(child, name, arrays) for key, name, child in _children(node, path)
    }
    if isinstance(node, tuple):
        return getattr(node, "_make", type(node))(children.values())
    for key, child in children.items():
        node[key] = child
    return node
