"""Trained weights: finding them, casting them and comparing copies of them."""

import collections
import dataclasses
import os
from collections.abc import Iterator, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.options import Options
from bench.system import sync

Array = NDArray[Any]
Arrays = dict[str, Array]

DEFAULTS = {
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "gpt2": "openai-community/gpt2",
    "minilm": "sentence-transformers/all-MiniLM-L6-v2",
    "resnet18": "timm/resnet18.a1_in1k",
}
DTYPES = {"bf16": "bfloat16", "fp16": "float16", "fp32": "float32"}


class ModelError(Exception):
    """A model cannot be found or used."""


@dataclasses.dataclass(frozen=True)
class Weights:
    """One model's float arrays in one dtype, in a safetensors file."""

    model: str
    dtype: str
    path: Path
    sizes: list[int]  # Each array's bytes, in the file's order.
    label_bytes: int  # The names, 1 byte a dtype and 4 a dimension.

    def __str__(self) -> str:
        return f"{self.model} {self.dtype}"

    @property
    def nbytes(self) -> int:
        """The raw size."""
        return sum(self.sizes)

    @property
    def width(self) -> int:
        """Bytes a value."""
        return 4 if self.dtype == "fp32" else 2

    def raw_arrays(self) -> Iterator[Array]:
        """Reads each array's bytes, without the slow import of ml_dtypes."""
        with self.path.open("rb") as file:
            file.seek(-self.nbytes, os.SEEK_END)
            for size in self.sizes:
                yield np.fromfile(file, np.uint8, size)

    def arrays(self) -> Iterator[tuple[str, Array]]:
        """Reads the arrays one at a time, each into memory of its own."""
        return _float_arrays(self.path)


def each(options: Options, *, narrower: bool = True) -> Iterator[Weights]:
    """Yields the chosen models and dtypes; each file lasts until the next."""
    # Find them all first, so that a mistyped name fails before any measuring.
    found = [(model, _find(model)) for model in options.models]
    path = options.scratch / "weights.safetensors"
    for model, files in found:
        stored = {k: v for file in files for k, v in _float_arrays(file)}
        if not any(array.size for array in stored.values()):
            raise ModelError(f"{model}: holds no bf16, fp16 or fp32 values")
        for dtype in options.dtypes or _default_dtypes(stored, narrower):
            yield _write(model, stored, dtype, path)
            path.unlink()


def load(model: str) -> Arrays:
    """A model's float arrays, as it stores them."""
    return {k: v for file in _find(model) for k, v in _float_arrays(file)}


def as_bytes(array: Array) -> Array:
    """A flat byte view of a contiguous array."""
    return array.reshape(-1).view(np.uint8)


def check_same(found: Mapping[str, Array], expected: Arrays) -> None:
    """Raises unless names, dtypes, shapes and every bit agree."""
    if found.keys() != expected.keys():
        raise ValueError("other names came back")
    for name, array in expected.items():
        copy = found[name]
        if (copy.dtype, copy.shape) != (array.dtype, array.shape):
            raise ValueError(f"{name!r} came back in another dtype or shape")
        if not np.array_equal(as_bytes(copy), as_bytes(array)):
            raise ValueError(f"{name!r} came back with other values")


def _find(model: str) -> list[Path]:
    path = Path(model)
    if path.is_file():
        return [path]
    if not path.is_dir():
        if path.suffix == ".safetensors":
            raise ModelError(f"{model}: no such file")
        path = _download(DEFAULTS.get(model, model))
    files = sorted(path.glob("*.safetensors"))
    if not files:
        raise ModelError(f"{model}: holds no .safetensors file")
    return files


def _download(name: str) -> Path:
    hub = import_module("huggingface_hub")
    try:
        cached = hub.try_to_load_from_cache(name, "model.safetensors")
        if isinstance(cached, str):
            return Path(cached).parent
        return Path(hub.snapshot_download(name, allow_patterns="model*.safetensors"))
    except Exception as error:
        raise ModelError(f"{name}: cannot download it: {error}") from error


def _float_arrays(path: Path) -> Iterator[tuple[str, Array]]:
    import_module("ml_dtypes")  # Teaches NumPy the name "bfloat16".
    safetensors = import_module("safetensors")
    try:
        with safetensors.safe_open(path, "np", backend="pread") as file:
            for name in file.offset_keys():
                if file.get_slice(name).get_dtype() in ("BF16", "F16", "F32"):
                    yield name, file.get_tensor(name)
    except safetensors.SafetensorError as error:
        raise ModelError(f"{path}: {error}") from error


def _default_dtypes(arrays: Arrays, narrower: bool) -> list[str]:
    # Widened values have dead bits, which trained weights of that dtype lack.
    counts: collections.Counter[np.dtype[Any]] = collections.Counter()
    for array in arrays.values():
        counts[array.dtype] += array.size
    own = counts.most_common(1)[0][0]
    small = (
        narrower and counts.total() * own.itemsize < 200e6
    )  # Keeps the full run short.
    return [
        name
        for name, dtype in DTYPES.items()
        if dtype == own.name or (small and np.dtype(dtype).itemsize < own.itemsize)
    ]


def _write(model: str, stored: Arrays, dtype: str, path: Path) -> Weights:
    with np.errstate(over="ignore"):
        cast = {
            name: array.astype(DTYPES[dtype], copy=False)
            for name, array in stored.items()
        }
    import_module("safetensors.numpy").save_file(cast, path)
    sync(path)  # Or writing it back would disturb the first contenders.
    with import_module("safetensors").safe_open(path, "np") as file:
        sizes = [cast[name].nbytes for name in file.offset_keys()]
    return Weights(
        model=model,
        dtype=dtype,
        path=path,
        sizes=sizes,
        label_bytes=sum(
            len(name.encode()) + 1 + 4 * array.ndim for name, array in cast.items()
        ),
    )
