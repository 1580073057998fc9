"""How ndwire and each peer save a file durably and load it into own memory."""

import abc
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from bench import system
from bench.models import DTYPES, Array, Arrays, as_bytes

Loader = Callable[[], dict[str, Any]]


class Format(abc.ABC):
    """Saves `arrays` at `path` and loads them from there."""

    def __init__(self, arrays: Arrays, path: Path, threads: int) -> None:
        self.arrays = arrays
        self.path = path
        self.threads = threads

    @abc.abstractmethod
    def save(self) -> None:
        """Returns once the file is on the disk."""

    @abc.abstractmethod
    def loaders(self) -> dict[str, Loader]:
        """Each way to get writable arrays that do not depend on the file."""


class Ndwire(Format):
    """`save` and `load`."""

    def __init__(self, arrays: Arrays, path: Path, threads: int, codec: str) -> None:
        super().__init__(arrays, path, threads)
        self._ndwire = import_module("ndwire")
        self._codec = codec

    def save(self) -> None:
        self._ndwire.save(
            self.path, self.arrays, codec=self._codec, threads=self.threads
        )

    def loaders(self) -> dict[str, Loader]:
        return {"": partial(self._ndwire.load, self.path, threads=self.threads)}


class Safetensors(Format):
    """Both backends under both frameworks, since the fastest one varies."""

    def __init__(self, arrays: Arrays, path: Path, threads: int) -> None:
        super().__init__(arrays, path, threads)
        self._open = import_module("safetensors").safe_open
        self._numpy = import_module("safetensors.numpy")
        self._torch = import_module("safetensors.torch")
        import_module("torch").set_num_threads(threads)

    def save(self) -> None:
        self._numpy.save_file(self.arrays, self.path)
        system.sync(self.path)

    def loaders(self) -> dict[str, Loader]:
        numpy = partial(self._numpy.load_file, self.path)
        torch = partial(self._torch.load_file, self.path)
        ways: dict[str, Loader] = {
            "numpy mmap": numpy,
            "numpy pread": partial(numpy, backend="pread"),
            # Without the clone, these tensors would be views of the file.
            "torch mmap": lambda: {k: v.clone() for k, v in torch().items()},
            "torch pread": partial(torch, backend="pread"),
        }
        if self.threads > 1:
            ways["torch pread, pool"] = self._load_in_pool
        return ways

    def _load_in_pool(self) -> dict[str, Any]:
        with (
            self._open(self.path, "pt", backend="pread") as file,
            ThreadPoolExecutor(self.threads) as pool,
        ):
            names = file.offset_keys()
            tensors = pool.map(file.get_tensor, names)
            return dict(zip(names, tensors, strict=True))


class Torch(Format):
    """`torch.save` and `torch.load`."""

    def __init__(self, arrays: Arrays, path: Path, threads: int) -> None:
        super().__init__(arrays, path, threads)
        self._torch = torch = import_module("torch")
        torch.set_num_threads(threads)
        self._tensors = {
            name: torch.from_numpy(array.view(f"i{array.itemsize}")).view(
                getattr(torch, array.dtype.name)
            )
            for name, array in arrays.items()
        }

    def save(self) -> None:
        self._torch.save(self._tensors, self.path)
        system.sync(self.path)

    def loaders(self) -> dict[str, Loader]:
        load = partial(self._torch.load, self.path, weights_only=True)
        return {
            "read": load,
            "mmap": lambda: {k: v.clone() for k, v in load(mmap=True).items()},
        }


class Ztensor(Format):
    """Its canonical, uncompressed form; digests are not checked on loading."""

    def __init__(self, arrays: Arrays, path: Path, threads: int) -> None:
        super().__init__(arrays, path, threads)
        self._ztensor = import_module("ztensor")
        self._dtypes = {k.replace("fp", "f"): v for k, v in DTYPES.items()}

    def save(self) -> None:
        names = {dtype: name for name, dtype in self._dtypes.items()}
        with self._ztensor.Writer(str(self.path)) as writer:
            for name, array in sorted(self.arrays.items()):
                writer.add(name, as_bytes(array), array.shape, names[array.dtype.name])
            writer.finish()
        system.sync(self.path)

    def loaders(self) -> dict[str, Loader]:
        return {"": self._load}

    def _load(self) -> dict[str, Any]:
        with (
            self._ztensor.open(str(self.path)) as file,
            ThreadPoolExecutor(self.threads) as pool,
        ):
            views = [
                np.frombuffer(t, self._dtypes[t.dtype]).reshape(t.shape)
                for t in file.values()
            ]
            return dict(zip(file, pool.map(np.copy, views), strict=True))


def as_numpy(loaded: Any) -> Array:
    """A view of a loaded array or torch tensor, which has to be writable."""
    if isinstance(loaded, np.ndarray):
        if not loaded.flags.writeable:
            raise ValueError("a read-only array came back")
        return loaded
    bits = getattr(import_module("torch"), f"int{8 * loaded.element_size()}")
    dtype = str(loaded.dtype).removeprefix("torch.")
    return np.asarray(loaded.view(bits).numpy().view(dtype))
