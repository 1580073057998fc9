"""What other libraries know of GPUs. It imports none of them."""

from __future__ import annotations

import sys
from typing import Any

from ndwire import _native


def _torch_cuda() -> Any:
    """Returns torch.cuda if it is in use."""
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    return cuda if cuda is not None and cuda.is_initialized() else None


def current_stream(index: int) -> int:
    cuda = _torch_cuda()
    return 0 if cuda is None else int(cuda.current_stream(index).cuda_stream)


def name_of(device: object) -> str:
    """As in torch, a number is a GPU's, and "cuda" is the current one."""
    if type(device) is int:
        return f"cuda:{device}"
    name = str(device)
    if name == "cuda" and (cuda := _torch_cuda()) is not None:
        return f"cuda:{cuda.current_device()}"
    return name


def can_use(device: object) -> bool:
    """Whether ndwire itself can read onto `device`."""
    return _native.can_use(name_of(device))


def export(producer: Any, stream: int) -> object:
    """Returns a DLPack capsule whose elements are ready for `stream`."""
    try:
        return producer.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:  # A producer from before DLPack 1.0.
        return producer.__dlpack__(stream=stream)
