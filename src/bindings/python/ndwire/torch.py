"""`safetensors.torch`, `torch.save` and `torch.load`, with .ndw files.

>>> from ndwire.torch import load_file, save_file
>>> save_file({"w": torch.ones(2)}, "model.ndw")

Whatever reads a file also takes the other formats that `ndwire.load` does.
"""

from __future__ import annotations

import io
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypedDict, overload

import torch
from torch.utils._pytree import tree_map_only

import ndwire
from ndwire import _modules
from ndwire._devices import can_use
from ndwire._safe_open import check_backend, safe_open

if TYPE_CHECKING:
    from _typeshed import (
        ReadableBuffer,
        StrOrBytesPath,
        StrPath,
        SupportsRead,
        SupportsWrite,
    )
    from typing_extensions import Unpack

__all__ = [
    "load",
    "load_file",
    "load_model",
    "safe_open",
    "save",
    "save_file",
    "save_model",
]


class _Pickling(TypedDict, total=False):
    pickle_module: object
    pickle_protocol: int
    _use_new_zipfile_serialization: bool


def save_file(
    tensors: Mapping[str, torch.Tensor],
    filename: StrOrBytesPath,
    metadata: Mapping[str, str] | None = None,
    **options: Any,
) -> None:
    """Writes named tensors, which may be tied or have any strides.

    `options` are those of `ndwire.save`.
    """
    ndwire.save(filename, _flat(tensors), metadata=metadata, **options)


def load_file(
    filename: StrOrBytesPath | SupportsRead[bytes],
    device: str | int | torch.device = "cpu",
    *,
    backend: str = "mmap",
    **options: Any,
) -> Any:
    """Reads a dict of tensors onto `device`.

    `backend` makes no difference. `options` are those of `ndwire.load`.
    """
    check_backend(backend)
    if can_use(device):
        return ndwire.load(filename, framework="torch", device=device, **options)
    return _moved(ndwire.load(filename, framework="torch", **options), device)


def save_model(
    model: torch.nn.Module,
    filename: StrOrBytesPath,
    metadata: Mapping[str, str] | None = None,
    force_contiguous: bool = True,
    **options: Any,
) -> None:
    """Writes the model's state dict. Tied weights keep all their names.

    `force_contiguous` makes no difference, since any strides can be stored.
    `options` are those of `ndwire.save`.
    """
    ndwire.save(filename, model.state_dict(), metadata=metadata, **options)


def load_model(
    model: torch.nn.Module,
    filename: StrOrBytesPath,
    strict: bool = True,
    device: str | int | torch.device = "cpu",
    *,
    backend: str = "mmap",
    **options: Any,
) -> tuple[set[str], list[str]]:
    """Decodes a state dict straight into the model's parameters and buffers.

    They stay where they are, and keep their dtypes, so `device` and `backend`
    make no difference. `options` are those of `ndwire.open`. If the file turns
    out to be damaged, the model is left partly filled.

    Returns:
        The names that the file lacks, and those that the model does.

    Raises:
        RuntimeError: A shape differs, or with `strict` a name does.
    """
    check_backend(backend)
    with ndwire.open(filename, framework="torch", **options) as file:
        return _modules.fill(model, file, strict)


@overload
def save(
    tensors: Mapping[str, torch.Tensor], metadata: Mapping[str, str] | None = None
) -> bytes: ...
@overload
def save(
    tensors: object, f: StrPath | SupportsWrite[bytes], /, **pickling: Unpack[_Pickling]
) -> None: ...
@overload
def save(
    tensors: object,
    /,
    *,
    f: StrPath | SupportsWrite[bytes],
    **pickling: Unpack[_Pickling],
) -> None: ...
def save(
    tensors: Any, metadata: Any = None, *, f: Any = None, **pickling: object
) -> bytes | None:
    """`save(tensors, metadata)` returns bytes, as safetensors' does.

    `save(checkpoint, f)` writes any tree to a path or a file, as torch's does.
    Its keywords about pickle make no difference.
    """
    for keyword in pickling.keys() - _Pickling.__optional_keys__:
        raise TypeError(f"save takes no {keyword}; see ndwire.save for more options")
    if f is None and (metadata is None or isinstance(metadata, Mapping)):
        return ndwire.dumps(_flat(tensors), metadata=metadata)
    ndwire.save(metadata if f is None else f, tensors)
    return None


def load(
    data: ReadableBuffer | StrPath | SupportsRead[bytes],
    map_location: Any = None,
    *,
    weights_only: bool | None = None,
    mmap: bool | None = None,
) -> Any:
    """Reads bytes, as safetensors' does, or a path or a file, as torch's does.

    Tensors go to the device `map_location`, by default the CPU. A function or a
    dict is asked once where those of "cpu" go. Nothing is ever unpickled or
    mapped, so `weights_only` and `mmap` make no difference.
    """
    if isinstance(map_location, Mapping):
        map_location = map_location.get("cpu")
    elif callable(map_location):
        storage = map_location(torch.empty(0).untyped_storage(), "cpu")
        map_location = None if storage is None else storage.device
    source: Any = data
    device = "cpu" if map_location is None else map_location
    if isinstance(data, str | os.PathLike) or hasattr(data, "read"):
        return load_file(source, device)
    return load_file(io.BytesIO(source), device)


def _moved(tree: Any, device: str | int | torch.device) -> Any:
    moved: dict[int, torch.Tensor] = {}  # Tied tensors stay tied.

    def move(tensor: torch.Tensor) -> torch.Tensor:
        if id(tensor) not in moved:
            moved[id(tensor)] = tensor.detach().to(device)
        return moved[id(tensor)]

    return tree_map_only(torch.Tensor, move, tree)


def _flat(tensors: object) -> dict[str, torch.Tensor]:
    if not isinstance(tensors, Mapping):
        raise ValueError(f"found {type(tensors).__name__}, but need a dict of tensors")
    for name, tensor in tensors.items():
        if not isinstance(tensor, torch.Tensor):
            raise ValueError(
                f"{name!r} is a {type(tensor).__name__}, but must be a tensor; "
                "ndwire.save takes other values too"
            )
    return {name: tensor.detach() for name, tensor in tensors.items()}
