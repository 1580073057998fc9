"""What DLPack does not say about torch tensors. Imported only on demand."""

from __future__ import annotations

import functools
from collections.abc import Callable

import torch
from torch.utils.dlpack import from_dlpack, to_dlpack

from ndwire._devices import can_use
from ndwire._native import UnsupportedError, dtype_names
from ndwire._quantized import Quantized

# ndwire's names are torch's. Its integers narrower than a byte are left out:
# they are placeholders, whose bytes each library lays out in its own way.
_DTYPES: dict[str, torch.dtype] = {
    name: dtype
    for name in dtype_names()
    if isinstance(dtype := getattr(torch, name, None), torch.dtype)
    and not name.endswith(("int1", "int2", "int4"))
}
_NAMES = {dtype: name for name, dtype in _DTYPES.items()}
_INTEGERS = {1: torch.int8, 2: torch.int16, 4: torch.int32}
_QUANTIZED = {
    torch.qint8: torch.int8,
    torch.quint8: torch.uint8,
    torch.qint32: torch.int32,
}


def export(
    tensor: torch.Tensor, writable: bool, aligned: bool
) -> tuple[object, str] | Quantized:
    """Returns a DLPack capsule of the tensor's memory, and the name of its type."""
    if type(tensor) not in (torch.Tensor, torch.nn.Parameter):
        raise TypeError(
            f"a {type(tensor).__name__} may mean more than its elements; "
            "pass its parts as plain tensors"
        )
    if tensor.layout is not torch.strided or tensor.is_nested:
        kind = "nested" if tensor.is_nested else tensor.layout
        raise TypeError(f"the tensor is {kind}, but must be dense")
    # Newer versions of torch have no such names.
    if any(getattr(tensor, "names", ())):
        raise TypeError("the names of its axes would be lost; pass its rename(None)")
    if not (tensor.is_cpu or tensor.is_cuda):
        raise TypeError(
            f"the tensor is on {tensor.device}, but must be on the CPU or a CUDA device"
        )
    name = _NAMES.get(tensor.dtype)
    if name is None:
        raise TypeError(f"ndwire has no type for {tensor.dtype}")
    # Only a save takes any address, and it may as well take a copy.
    if not aligned and tensor.is_cuda and not can_use(tensor.device):
        tensor = tensor.cpu()
    if tensor.is_quantized:
        return _to_quantized(tensor)
    if tensor.requires_grad:
        if writable:
            raise ValueError("the tensor to fill requires grad; pass its detach()")
        tensor = tensor.detach()
    if tensor.is_conj() or tensor.is_neg():
        if writable:
            raise ValueError("the tensor to fill is lazily conjugated or negated")
        tensor = tensor.resolve_conj().resolve_neg()
    if writable:
        # So that autograd notices if it still needs the old values.
        torch.autograd.graph.increment_version(tensor)
    elif aligned and tensor.data_ptr() % tensor.itemsize:
        # As in a mapped safetensors file whose header is not padded.
        tensor = tensor.clone()
    try:
        return to_dlpack(tensor), name
    except BufferError:
        # DLPack has no code for the newest types.
        return to_dlpack(tensor.view(_INTEGERS[tensor.itemsize])), name


@functools.cache
def importer(name: str) -> Callable[[object], torch.Tensor]:
    """Returns what makes a tensor of the type `name` from a DLPack capsule."""
    if name == "float4_e2m1fn":
        return functools.partial(_to_pairs, _dtype("float4_e2m1fn_x2"))
    dtype = _dtype(name)

    def convert(capsule: object) -> torch.Tensor:
        tensor = from_dlpack(capsule)
        return tensor if tensor.dtype is dtype else tensor.view(dtype)

    return convert


def from_quantized(array: Quantized) -> torch.Tensor:
    """Returns a quantized tensor over the memory of `array`."""
    dtype = _dtype(f"q{array.values.dtype}")
    if array.scale is None:
        raise UnsupportedError(
            'the scale is not known, and torch needs one; load with framework="numpy"'
        )
    values = from_dlpack(array.values)
    device = values.device
    if array.axis is None:
        tensor = torch._empty_affine_quantized(
            [0],
            scale=float(array.scale),
            zero_point=int(array.zero_point),
            dtype=dtype,
            device=device,
        )
    else:
        tensor = torch._empty_per_channel_affine_quantized(
            [0],
            scales=torch.as_tensor(array.scale, device=device),
            zero_points=torch.as_tensor(array.zero_point, device=device),
            axis=array.axis,
            dtype=dtype,
            device=device,
        )
    return tensor.set_(values.untyped_storage(), 0, values.shape, values.stride())


def _dtype(name: str) -> torch.dtype:
    if name not in _DTYPES:
        raise UnsupportedError(
            f'torch has no {name} tensors; load with framework="numpy"'
        )
    return _DTYPES[name]


def _to_pairs(dtype: torch.dtype, capsule: object) -> torch.Tensor:
    """torch has float4 only in pairs along the last axis, as safetensors gives it."""
    codes = from_dlpack(capsule)
    if codes.ndim == 0 or codes.shape[-1] % 2:
        raise UnsupportedError(
            f"torch holds float4_e2m1fn in pairs, but the shape is "
            f'{list(codes.shape)}; load with framework="numpy"'
        )
    return (codes[..., ::2] & 15 | codes[..., 1::2] << 4).contiguous().view(dtype)


def _to_quantized(tensor: torch.Tensor) -> Quantized:
    # Unlike int_repr(), this makes no copy.
    values = torch.empty(0, dtype=_QUANTIZED[tensor.dtype], device=tensor.device).set_(
        tensor.untyped_storage(), tensor.storage_offset(), tensor.shape, tensor.stride()
    )
    scheme = tensor.qscheme()
    if scheme == torch.per_tensor_affine:
        return Quantized(values, tensor.q_scale(), tensor.q_zero_point())
    if scheme != torch.per_channel_affine:
        raise TypeError(f"the scheme is {scheme}, but zero points must be integers")
    return Quantized(
        values,
        tensor.q_per_channel_scales().numpy(force=True),
        tensor.q_per_channel_zero_points().numpy(force=True),
        tensor.q_per_channel_axis(),
    )
