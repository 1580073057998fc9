"""ndwire and each in-memory peer, at the best settings found for it."""

import abc
import functools
from importlib import import_module
from typing import Any

import numpy as np

from bench import system
from bench.models import Array, Arrays, Weights, check_same


class Coder(abc.ABC):
    """Encodes and decodes one lane's share of a model.

    Only `encode` and `decode` are timed. Buffers are made on first use, so
    that they count toward peak memory.
    """

    detail = ""  # Shown after the contender's name.

    def before_encode(self) -> None:
        """Prepares for one run of `encode`."""
        self.before_decode()

    def before_decode(self) -> None:
        """Prepares for one run of `decode`."""
        return

    @abc.abstractmethod
    def encode(self) -> list[Any]:
        """Returns buffers of bytes."""

    @abc.abstractmethod
    def decode(self, encoded: list[Any]) -> Any:
        """Returns what `check` takes."""

    @abc.abstractmethod
    def check(self, decoded: Any) -> None:
        """Raises unless every bit came back."""


class Ndwire(Coder):
    """`dumps` and `loads` as most programs call them, into fresh memory."""

    def __init__(self, weights: Weights, threads: int, codec: str) -> None:
        self._ndwire = import_module("ndwire")
        self._arrays = dict(weights.arrays())
        self._dumps = functools.partial(
            self._ndwire.dumps, self._arrays, codec=codec, threads=threads
        )
        self._loads = functools.partial(self._ndwire.loads, threads=threads)
        self.detail = self._ndwire.simd()

    def before_decode(self) -> None:
        system.release_memory()

    def encode(self) -> list[Any]:
        return [self._dumps()]

    def decode(self, encoded: list[Any]) -> Any:
        return self._loads(encoded[0])

    def check(self, decoded: Any) -> None:
        check_same(decoded, self._arrays)


class NdwireInto(Ndwire):
    """The same into the caller's memory, which the first run maps."""

    @functools.cached_property
    def _message(self) -> Array:
        return np.empty(self._ndwire.encoded_size_bound(self._arrays), np.uint8)

    @functools.cached_property
    def _out(self) -> Arrays:
        return {k: np.empty_like(v) for k, v in self._arrays.items()}

    def before_decode(self) -> None:
        return

    def encode(self) -> list[Any]:
        return [self._dumps(out=self._message)]

    def decode(self, encoded: list[Any]) -> Any:
        self._loads(encoded[0], out=self._out)
        return self._out


class Peer(Coder):
    """Codes flat pieces of the arrays, each on its own and on one thread."""

    piece_bytes = 4 << 20

    def __init__(self, weights: Weights, lane: int, lanes: int) -> None:
        self.dtype = weights.dtype
        self.width = weights.width
        self.pieces: list[Array] = []
        loads = [0] * lanes
        for flat in weights.raw_arrays():
            for start in range(0, flat.size, self.piece_bytes):
                piece = flat[start : start + self.piece_bytes]
                idlest = loads.index(min(loads))
                loads[idlest] += piece.size
                if idlest == lane:
                    self.pieces.append(piece.copy() if lanes > 1 else piece)

    @functools.cached_property
    def outputs(self) -> list[Array]:
        """A buffer for each piece, for peers that can decode into one."""
        return [np.empty_like(piece) for piece in self.pieces]

    def check(self, decoded: Any) -> None:
        for copy, piece in zip(decoded, self.pieces, strict=True):
            if not np.array_equal(np.frombuffer(copy, np.uint8), piece):
                raise ValueError("other values came back")


class Memcpy(Peer):
    """Plain copies. glibc bypasses the cache for large ones, so try both."""

    def __init__(
        self, weights: Weights, lane: int, lanes: int, *, one_block: bool
    ) -> None:
        super().__init__(weights, lane, lanes)
        if one_block and self.pieces:
            self.pieces = [np.concatenate(self.pieces)]

    @functools.cached_property
    def _message(self) -> list[Array]:
        return [np.empty_like(piece) for piece in self.pieces]

    def encode(self) -> list[Any]:
        return _copy(self.pieces, self._message)

    def decode(self, encoded: list[Any]) -> Any:
        return _copy(encoded, self.outputs)


class ZipNN(Peer):
    """ZipNN's C core, called as its `ZipNN` class calls it.

    The class would add a copy of the input that nothing reads.
    """

    _HEADER_BYTES = 32
    _CHUNK_BYTES = 256 << 10

    def __init__(self, weights: Weights, lane: int, lanes: int) -> None:
        super().__init__(weights, lane, lanes)
        self._core = import_module("zipnn_core")
        # Byte groups, whether to move the sign bit, and the grouping's code.
        layouts = {"bf16": (2, 1, 10), "fp16": (2, 0, 10), "fp32": (4, 1, 220)}
        self._layout = layouts[self.dtype]

    def before_encode(self) -> None:
        _copy(self.pieces, self.outputs)  # The core overwrites its input.

    def encode(self) -> list[Any]:
        # The class's defaults: no review, keep a group that shrinks to 95%,
        # decide that after 10% of it. Then the thread count.
        settings = (*self._layout, 0, self._CHUNK_BYTES, 0.95, 10, 1)
        header = bytearray(self._HEADER_BYTES)
        return [
            self._core.zipnn_core(header, piece, *settings) for piece in self.outputs
        ]

    def decode(self, encoded: list[Any]) -> Any:
        settings = (*self._layout, self._CHUNK_BYTES)
        return [
            self._core.combine_dtype(
                memoryview(data)[self._HEADER_BYTES :], *settings, piece.size, 1
            )
            for data, piece in zip(encoded, self.pieces, strict=True)
        ]


class OpenZL(Peer):
    """Float deconstruction or byte planes, then Huffman or FSE; no checksums.

    `huffman_pivco`, larger pieces and older format versions were no faster.
    """

    piece_bytes = 512 << 10
    _OFF = 2

    def __init__(
        self, weights: Weights, lane: int, lanes: int, *, split: str, coder: str
    ) -> None:
        super().__init__(weights, lane, lanes)
        self._zl = zl = import_module("openzl.ext")
        self._compressor = compressor = zl.Compressor()
        compressor.select_starting_graph(self._graph(split, coder))
        compressor.set_parameter(zl.CParam.FormatVersion, zl.MAX_FORMAT_VERSION)
        compressor.set_parameter(zl.CParam.ContentChecksum, self._OFF)
        compressor.set_parameter(zl.CParam.CompressedChecksum, self._OFF)
        self._encoder = zl.CCtx()
        self._encoder.set_parameter(zl.CParam.StickyParameters, 1)
        self._encoder.ref_compressor(compressor)
        self._decoder = zl.DCtx()
        self._inputs = [
            zl.Input(zl.Type.Numeric, piece.view(f"u{self.width}"))
            for piece in self.pieces
        ]

    def _graph(self, split: str, coder: str) -> Any:
        nodes, graphs = self._zl.nodes, self._zl.graphs
        compressor = self._compressor
        entropy = getattr(graphs, coder)()
        if split == "planes":
            return nodes.TransposeSplit()(compressor, entropy)
        rest = graphs.Store()
        if self.dtype == "fp16":  # Its 11 other bits come in two bytes.
            rest = nodes.ConvertStructToNumLE()(compressor, graphs.Bitpack())
        node = {
            "bf16": nodes.BFloat16Deconstruct,
            "fp16": nodes.Float16Deconstruct,
            "fp32": nodes.Float32Deconstruct,
        }[self.dtype]
        return node()(compressor, sign_frac=rest, exponent=entropy)

    def encode(self) -> list[Any]:
        return [self._encoder.compress([piece]) for piece in self._inputs]

    def decode(self, encoded: list[Any]) -> Any:
        return [self._decoder.decompress(data)[0] for data in encoded]

    def check(self, decoded: Any) -> None:
        super().check([output.content.as_nparray() for output in decoded])


class Blosc2(Peer):
    """Byte shuffle and zstd 1, in blocks large enough to be small and fast."""

    def __init__(self, weights: Weights, lane: int, lanes: int) -> None:
        super().__init__(weights, lane, lanes)
        self._blosc2 = import_module("blosc2")

    def encode(self) -> list[Any]:
        blosc2 = self._blosc2
        settings = {
            "codec": blosc2.Codec.ZSTD,
            "clevel": 1,
            "typesize": self.width,
            "blocksize": 1 << 20,
            "splitmode": blosc2.SplitMode.ALWAYS_SPLIT,
            "nthreads": 1,
        }
        return [blosc2.compress2(piece, **settings) for piece in self.pieces]

    def decode(self, encoded: list[Any]) -> Any:
        for data, out in zip(encoded, self.outputs, strict=True):
            self._blosc2.decompress2(data, dst=out, nthreads=1)
        return self.outputs


class Pcodec(Peer):
    """The default level, without searching for modes that weights lack."""

    def __init__(self, weights: Weights, lane: int, lanes: int) -> None:
        super().__init__(weights, lane, lanes)
        pcodec = import_module("pcodec")
        self._pco = pcodec.standalone
        # It has no bfloat16, but orders those bits rightly as float16. Wider
        # values keep the search, which finds dead low bits.
        self._as = f"f{self.width}"
        modes = pcodec.ModeSpec
        self._config = pcodec.ChunkConfig(
            mode_spec=modes.classic() if self.width == 2 else modes.auto(),
            delta_spec=pcodec.DeltaSpec.no_op(),
        )

    def encode(self) -> list[Any]:
        return [
            self._pco.simple_compress(piece.view(self._as), self._config)
            for piece in self.pieces
        ]

    def decode(self, encoded: list[Any]) -> Any:
        for data, out in zip(encoded, self.outputs, strict=True):
            self._pco.simple_decompress_into(data, out.view(self._as))
        return self.outputs


class Zstd(Peer):
    """Level 1 on the plain bytes."""

    def __init__(self, weights: Weights, lane: int, lanes: int) -> None:
        super().__init__(weights, lane, lanes)
        zstandard = import_module("zstandard")
        self._encoder = zstandard.ZstdCompressor(level=1)
        self._decoder = zstandard.ZstdDecompressor()

    def encode(self) -> list[Any]:
        return [self._encoder.compress(piece) for piece in self.pieces]

    def decode(self, encoded: list[Any]) -> Any:
        return [self._decoder.decompress(data) for data in encoded]


def _copy(sources: list[Array], targets: list[Array]) -> list[Array]:
    for source, target in zip(sources, targets, strict=True):
        np.copyto(target, source)
    return targets
