"""safetensors' `safe_open`, over any file that ndwire reads."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

import ndwire
from ndwire._devices import can_use

if TYPE_CHECKING:
    from _typeshed import StrOrBytesPath

_FRAMEWORKS: dict[str, Literal["numpy", "torch", "jax"]] = {
    **dict.fromkeys(("np", "numpy"), "numpy"),
    **dict.fromkeys(("pt", "torch", "pytorch"), "torch"),
    **dict.fromkeys(("flax", "jax"), "jax"),
}
# From ndwire's names of types to safetensors'. The first to match is replaced.
_PREFIXES = {
    "float8_e4m3fnuz": "F8_E4M3FNUZ",
    "float8_e4m3fn": "F8_E4M3",
    "float8_e8m0fnu": "F8_E8M0",
    "float4_e2m1fn_x2": "F4",
    "float": "F",
    "bfloat": "BF",
    "int": "I",
    "uint": "U",
    "complex": "C",
}


def check_backend(backend: str) -> None:
    """Either is taken. ndwire always reads, since it checks every byte."""
    if backend not in ("mmap", "pread"):
        raise ValueError(f'backend is {backend!r}, but must be "mmap" or "pread"')


class safe_open:
    """Opens a file, and reads its arrays on demand.

    Args:
        filename: Anything that `ndwire.open` takes.
        framework: "pt", "np" or "flax", or "torch", "numpy" or "jax".
        device: Where torch tensors go.
        backend: "mmap" or "pread"; it makes no difference.
    """

    def __init__(
        self,
        filename: StrOrBytesPath,
        framework: str,
        device: object = "cpu",
        *,
        backend: str = "mmap",
    ) -> None:
        check_backend(backend)
        if framework not in _FRAMEWORKS:
            known = ", ".join(_FRAMEWORKS)
            raise ValueError(f"framework is {framework!r}, but must be one of {known}")
        self._device = None if device is None or str(device) == "cpu" else device
        if self._device is not None and _FRAMEWORKS[framework] != "torch":
            raise ValueError(f'device is {device!r}, but {framework} needs "cpu"')
        direct = None
        if self._device is not None and can_use(device):
            direct, self._device = device, None
        self._file = ndwire.open(
            filename, framework=_FRAMEWORKS[framework], device=direct
        )

    def __enter__(self) -> safe_open:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def __repr__(self) -> str:
        return repr(self._file)

    def keys(self) -> list[str]:
        """Returns the names, sorted."""
        return sorted(self._file)

    def offset_keys(self) -> list[str]:
        """Returns the names in the order written."""
        return list(self._file)

    def metadata(self) -> dict[str, str] | None:
        """Returns None if there is none."""
        return dict(self._file.metadata) or None

    def get_tensor(self, name: str) -> Any:
        """Reads one array."""
        return _moved(self._file[name].read(), self._device)

    def get_tensors(self) -> dict[str, Any]:
        """Reads them all. Tied ones stay tied."""
        tensors: dict[str, Any] = {}
        for name, array in self._file.items():
            first = array.tied_to or name
            tensors[name] = (
                tensors[first] if first in tensors else self.get_tensor(name)
            )
        return tensors

    def get_slice(self, name: str) -> Slice:
        """Returns an array that reads only what is indexed."""
        return Slice(self._file[name], self._device)


class Slice:
    """What `safe_open.get_slice` returns."""

    def __init__(self, array: Any, device: object) -> None:
        self._array = array
        self._device = device

    def __getitem__(self, index: object) -> Any:
        return _moved(self._array[index], self._device)

    def get_shape(self) -> list[int]:
        """Returns the shape of the whole array."""
        return list(self._array.shape)

    def get_dtype(self) -> str:
        """Returns safetensors' name for the type, such as "BF16"."""
        name = str(self._array.dtype).removeprefix("torch.")
        for ours, theirs in _PREFIXES.items():
            if name.startswith(ours):
                return theirs + name.removeprefix(ours).upper()
        return name.upper()


def _moved(array: Any, device: object) -> Any:
    return array if device is None else array.to(device)
