"""Fills a torch module from an open file. Imported only on demand."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import torch

from ndwire._devices import can_use

_State = dict[str, Any]
_EXTRA = "_extra_state"
_BAND_BYTES = 16 << 20


def fill(model: torch.nn.Module, file: Any, strict: bool) -> tuple[set[str], list[str]]:
    """Returns the names that the file lacks, and those that the model does."""
    own: _State = model.state_dict()
    custom = tuple(
        f"{name}." if name else ""
        for name, module in model.named_modules(remove_duplicate=False)
        if _has_own_loader(module)
    )
    tensors = {name: t for name, t in own.items() if _is_plain(name, t)}
    stored = {name: t for name, t in tensors.items() if name in file}
    # A module's own loader may rename or convert, so it is given copies.
    direct = {name: t for name, t in stored.items() if not name.startswith(custom)}
    _check_fit(model, direct, file)
    state = file._read_tree(
        name
        for name in file
        if name not in direct
        and (name in own or name.partition("/")[0] in own or name.startswith(custom))
    )
    if not isinstance(state, dict) or not all(isinstance(key, str) for key in state):
        raise RuntimeError("the file holds no state dict, whose keys are names")
    shared = _covered(tensors, stored)
    if strict:
        _require_match(
            model,
            {n for n in own.keys() - state.keys() - shared if not n.startswith(custom)},
            [n for n in state.keys() - own.keys() if not n.startswith(custom)],
        )

    conflicts = _fill_in_place(direct, file)
    # The hooks run, and torch sees that these tensors need no copying.
    state.update(direct)
    result = model.load_state_dict(state, strict=False)
    missing = set(result.missing_keys) - shared
    unexpected = [*result.unexpected_keys, *conflicts]
    if strict:
        _require_match(model, missing, unexpected)
    return missing, unexpected


def _has_own_loader(module: torch.nn.Module) -> bool:
    return bool(
        module._load_state_dict_pre_hooks
        or module._load_state_dict_post_hooks
        or type(module)._load_from_state_dict
        is not torch.nn.Module._load_from_state_dict
    )


def _is_plain(name: str, value: Any) -> bool:
    return (
        type(value) is torch.Tensor
        and value.layout is torch.strided
        and not value.is_quantized
        and not name.endswith(_EXTRA)
    )


def _storage(tensor: torch.Tensor) -> tuple[object, int]:
    return tensor.device, tensor.untyped_storage().data_ptr()


def _view(tensor: torch.Tensor) -> object:
    return tensor.device, tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride()


def _covered(tensors: _State, stored: _State) -> set[str]:
    """The names whose memory is filled under one of the names in `stored`."""
    views = {_view(t) for t in stored.values()}
    storages = {
        _storage(t) for t in stored.values() if t.nbytes == t.untyped_storage().nbytes()
    }
    return {
        name
        for name, t in tensors.items()
        if t.numel() and (_view(t) in views or _storage(t) in storages)
    }


def _check_fit(model: torch.nn.Module, targets: _State, file: Any) -> None:
    problems = []
    for name, tensor in targets.items():
        shape, found = tuple(tensor.shape), file[name].shape
        # Old versions of torch saved a scalar as a vector.
        if found != shape and (found, shape) != ((1,), ()):
            problems.append(
                f"size mismatch for {name!r}: the file has the shape {found}, but the "
                f"model has {shape}"
            )
        elif tensor.is_meta:
            problems.append(f"{name!r} is on the meta device; call to_empty first")
            break
    _raise_if_any(model, problems)


def _fill_in_place(targets: _State, file: Any) -> list[str]:
    """Returns the names that the model ties, but the file gives other values."""
    together: _State = {}
    storages, later, conflicts = set(), [], []
    first_names: dict[object, str] = {}
    for name, tensor in targets.items():
        array = file[name]
        first_names.setdefault(_view(tensor), name)
        # A type that torch lacks is a name.
        floats = tensor.is_floating_point() and getattr(
            array.dtype, "is_floating_point", False
        )
        if (
            (tensor.is_cpu or can_use(tensor.device))
            and (tensor.dtype == array.dtype or floats)
            and tensor.shape == array.shape
            and tensor.data_ptr() % tensor.itemsize == 0
            and _storage(tensor) not in storages
        ):
            together[name] = tensor
        elif tensor.numel():
            later.append(name)
        storages.add(_storage(tensor))
    file.read_into(together)

    # Other devices and types, and memory that is unaligned or shared.
    for name in later:
        tensor = targets[name]
        first = first_names[_view(tensor)]
        if first == name:
            _copy_in_bands(file[name], tensor)
            continue
        tied = (file[name].tied_to or name) == (file[first].tied_to or first)
        if not tied and not torch.equal(file[name].read().to(tensor), tensor):
            conflicts.append(name)
    return conflicts


def _copy_in_bands(array: Any, tensor: torch.Tensor) -> None:
    if tensor.ndim == 0:
        tensor.copy_(array.read().reshape(()))
        return
    chunk_rows = array.chunks[0]
    rows = chunk_rows * max(1, _BAND_BYTES * len(array) // (array.nbytes * chunk_rows))
    for start in range(0, len(array), rows):
        tensor[start : start + rows].copy_(array[start : start + rows])


def _require_match(
    model: torch.nn.Module, missing: Iterable[str], unexpected: Iterable[str]
) -> None:
    _raise_if_any(
        model,
        [
            f"{kind} key(s) in state_dict: {', '.join(map(_quoted, sorted(names)))}"
            for kind, names in [("Missing", missing), ("Unexpected", unexpected)]
            if names
        ],
    )


def _quoted(name: str) -> str:
    return f'"{repr(name)[1:-1]}"'


def _raise_if_any(model: torch.nn.Module, problems: list[str]) -> None:
    if problems:
        title = f"Error(s) in loading state_dict for {type(model).__name__}:"
        raise RuntimeError("\n    ".join([title, *problems]))
