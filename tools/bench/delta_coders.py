"""The contenders of the `deltas` suite."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from bench.models import Array, Arrays, as_bytes

OURS = "ndwire"
OURS_AVX2 = "ndwire, AVX2"
MEMCPY = "memcpy"

# Compresses XORed bytes, which it may overwrite, and restores so many of them.
_Codec = tuple[Callable[[Array], Any], Callable[[Any, int], Any]]


class Coder:
    """Makes a delta from `old` to `new`, and gets `new` back with it."""

    def __init__(self, old: Arrays, new: Arrays) -> None:
        self.old = old
        self.new = new

    def make(self) -> list[Any]:
        """Returns the pieces of the delta."""
        raise NotImplementedError

    def load(self, delta: list[Any]) -> Arrays:
        """Into new arrays."""
        raise NotImplementedError

    def apply(self, delta: list[Any], arrays: Arrays) -> Arrays:
        """Into `arrays`, a copy of `old`."""
        raise NotImplementedError


class Ndwire(Coder):
    """The public calls, with their checksums and the hash of the base."""

    def __init__(self, old: Arrays, new: Arrays) -> None:
        super().__init__(old, new)
        self._ndwire = import_module("ndwire")

    def make(self) -> list[Any]:
        return [self._ndwire.dumps(self.new, base=self.old, threads=1)]

    def load(self, delta: list[Any]) -> Arrays:
        result: Arrays = self._ndwire.loads(delta[0], base=self.old, threads=1)
        return result

    def apply(self, delta: list[Any], arrays: Arrays) -> Arrays:
        result: Arrays = self._ndwire.apply(arrays, delta[0], threads=1)
        return result


class Memcpy(Coder):
    """Copies the new arrays to memory that is mapped already."""

    def __init__(self, old: Arrays, new: Arrays) -> None:
        super().__init__(old, new)
        self._copies = {name: array.copy() for name, array in new.items()}

    def make(self) -> list[Any]:
        return [as_bytes(array) for array in self.load([]).values()]

    def load(self, delta: list[Any]) -> Arrays:
        for name, array in self.new.items():
            np.copyto(as_bytes(self._copies[name]), as_bytes(array))
        return self._copies

    def apply(self, delta: list[Any], arrays: Arrays) -> Arrays:
        return self.load(delta)


class Xor(Coder):
    """XOR with the base, then a codec, in pieces that stay in the cache."""

    _PIECE_BYTES = 1 << 20

    def __init__(
        self, codec: Callable[[int], _Codec], old: Arrays, new: Arrays
    ) -> None:
        super().__init__(old, new)
        self._compress, self._expand = codec(next(iter(new.values())).itemsize)
        self._scratch = np.empty(self._PIECE_BYTES, np.uint8)

    def _pieces(self, arrays: Arrays) -> list[Array | None]:
        """Those of `arrays` at the places of the new ones."""
        step = self._PIECE_BYTES
        return [
            as_bytes(arrays[name])[at : at + step] if name in arrays else None
            for name, array in self.new.items()
            for at in range(0, array.nbytes, step)
        ]

    def make(self) -> list[Any]:
        delta = []
        pairs = zip(self._pieces(self.old), self._pieces(self.new), strict=True)
        for old, new in pairs:
            assert new is not None
            room = self._scratch[: new.size]
            np.bitwise_xor(new, 0 if old is None else old, out=room)
            delta.append(self._compress(room))
        return delta

    def load(self, delta: list[Any]) -> Arrays:
        return self.apply(delta, {})

    def apply(self, delta: list[Any], arrays: Arrays) -> Arrays:
        result = {
            name: arrays[name] if name in arrays else np.empty_like(array)
            for name, array in self.new.items()
        }
        olds = self._pieces(arrays or self.old)
        for data, old, out in zip(delta, olds, self._pieces(result), strict=True):
            assert out is not None
            xored = np.frombuffer(self._expand(data, out.size), np.uint8)
            np.bitwise_xor(xored, 0 if old is None else old, out=out)
        return result


def _zipnn(width: int) -> _Codec:
    """Its C core, as its delta mode calls it after the XOR, less two copies."""
    core = import_module("zipnn_core")
    header, chunk = 32, 256 << 10
    layout = (4, 1, 220) if width == 4 else (2, 1, 10)
    settings = (*layout, 0, chunk, 0.95, 10, 1)
    return (
        lambda piece: core.zipnn_core(bytearray(header), piece, *settings),
        lambda data, size: core.combine_dtype(
            memoryview(data)[header:], *layout, chunk, size, 1
        ),
    )


def _zstd(level: int, _width: int) -> _Codec:
    zstandard = import_module("zstandard")
    decoder = zstandard.ZstdDecompressor()
    return (
        zstandard.ZstdCompressor(level).compress,
        lambda data, _: decoder.decompress(data),
    )


def _shuffled_zstd(width: int) -> _Codec:
    blosc2 = import_module("blosc2")
    settings = {"codec": blosc2.Codec.ZSTD, "clevel": 1, "nthreads": 1}
    return (
        partial(blosc2.compress2, typesize=width, **settings),
        lambda data, _: blosc2.decompress2(data, nthreads=1),
    )


PEERS: dict[str, Callable[[Arrays, Arrays], Coder]] = {
    "ZipNN delta": partial(Xor, _zipnn),
    "XOR + zstd 1": partial(Xor, partial(_zstd, 1)),
    "XOR + zstd 3": partial(Xor, partial(_zstd, 3)),
}
CODERS: dict[str, Callable[[Arrays, Arrays], Coder]] = {
    OURS: Ndwire,
    OURS_AVX2: Ndwire,
    # Next in time, since the speed of memory drifts on a shared machine.
    MEMCPY: Memcpy,
    **PEERS,
    "XOR + shuffle + zstd 1 (Blosc2)": partial(Xor, _shuffled_zstd),
}
