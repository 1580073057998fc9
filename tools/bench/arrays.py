"""The `arrays` suite: `auto` on data that is not weights."""

import contextlib
import dataclasses
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from bench import system, timing
from bench.array_kinds import KINDS, Array
from bench.options import Options
from bench.report import Report, ratio, speed
from bench.targets import Scorecard, Verdict, faster
from bench.workers import Workers

_METHOD = """
One thread and a warm heap. Each contender codes a whole array at once and
decodes to a new NumPy array. Cells give the size in percent of raw, then
decoding in GB/s. Blosc2 uses its byte shuffle and zstd at its default level.
Peers get strings of any length joined by newlines. The targets are judged
against whichever of zstd and Blosc2 is smaller.
"""
_GOALS = {
    "size": "auto over the peer; must be 1.05x or less",
    "decode": "auto vs the peer; must 1x, aim 2x",
}
_OURS, _ZSTD, _BLOSC2, _PCODEC = "ndwire auto", "zstd 3", "Blosc2", "pcodec"

# Gives the encoded bytes, and a call that decodes them.
_Coder = Callable[[Array], tuple[Any, Callable[[], Array]]]


@dataclasses.dataclass(frozen=True)
class _Result:
    percent: float
    encode: float  # GB/s.
    decode: float


def _to_bytes(array: Array) -> Array:
    if array.dtype.kind == "T":
        return np.frombuffer("\n".join(array.tolist()).encode(), np.uint8)
    return array.reshape(-1).view(np.uint8)


def _from_bytes(data: Any, like: Array) -> Array:
    if like.dtype.kind == "T":
        return np.array(str(data, "utf-8").split("\n"), like.dtype)
    return np.frombuffer(data, like.dtype).reshape(like.shape)


def _ndwire(array: Array) -> tuple[Any, Callable[[], Array]]:
    ndwire = import_module("ndwire")
    data = ndwire.dumps(array, threads=1)
    return data, lambda: ndwire.loads(data, threads=1)


def _zstd(array: Array) -> tuple[Any, Callable[[], Array]]:
    zstandard = import_module("zstandard")
    data = zstandard.compress(_to_bytes(array), 3)
    decoder = zstandard.ZstdDecompressor()
    return data, lambda: _from_bytes(decoder.decompress(data), array)


def _blosc2(array: Array) -> tuple[Any, Callable[[], Array]]:
    blosc2 = import_module("blosc2")
    width = {"T": 1, "U": 4}.get(array.dtype.kind, array.itemsize)
    data = blosc2.compress2(
        _to_bytes(array), codec=blosc2.Codec.ZSTD, typesize=width, nthreads=1
    )
    return data, lambda: _from_bytes(blosc2.decompress2(data, nthreads=1), array)


def _pcodec(array: Array) -> tuple[Any, Callable[[], Array]]:
    pcodec = import_module("pcodec")
    numbers = array.view({"b": "u1", "M": "i8"}.get(array.dtype.kind, array.dtype))
    config = pcodec.ChunkConfig(enable_8_bit=True)
    data = pcodec.standalone.simple_compress(numbers.reshape(-1), config)
    return data, lambda: _from_bytes(pcodec.standalone.simple_decompress(data), array)


_CODERS: dict[str, _Coder] = {
    _OURS: _ndwire,
    _ZSTD: _zstd,
    _BLOSC2: _blosc2,
    _PCODEC: _pcodec,
}


def _measure(kind: str, options: Options, _lane: int) -> dict[str, _Result]:
    """Runs in a worker."""
    array = KINDS[kind](np.random.default_rng(0))
    raw = _to_bytes(array)
    results = {}
    for name, coder in _CODERS.items():
        if not options.wants(name) or (name == _PCODEC and array.dtype.kind in "TU"):
            continue
        encoded = timing.repeat(partial(coder, array), 2 if name == _OURS else 1)
        data, decode = encoded.result
        decoded = timing.repeat(decode, timing.runs_for(raw.size, options.runs))
        if not np.array_equal(_to_bytes(decoded.result), raw):
            message = f"{name} gave other values"
            raise ValueError(message)
        results[name] = _Result(
            100 * len(data) / raw.size,
            raw.size / encoded.seconds / 1e9,
            raw.size / decoded.seconds / 1e9,
        )
    return results


def _judge(results: dict[str, _Result]) -> dict[str, Verdict | None]:
    peers = [results[name] for name in (_ZSTD, _BLOSC2) if name in results]
    if _OURS not in results or not peers:
        return {}
    ours, peer = results[_OURS], min(peers, key=lambda result: result.percent)
    return {
        "size": Verdict(
            ratio(ours.percent, peer.percent), must=ours.percent <= 1.05 * peer.percent
        ),
        "decode": faster(ours.decode, peer.decode, None, must=1, aim=2),
    }


def _cell(result: _Result | None) -> str:
    return f"{result.percent:.3g}%, {speed(result.decode)}" if result else "-"


def run(options: Options, report: Report) -> None:
    """Measures every kind of array, then judges the targets."""
    report.heading("Arrays that are not weights", level=2)
    report.paragraph(_METHOD)
    scorecard = Scorecard(_GOALS)
    rows = []
    with contextlib.closing(Workers(report)) as workers:
        for kind in KINDS:
            job = partial(_measure, kind, options)
            for results in workers.run("arrays", job, system.WARM_HEAP):
                encode = results[_OURS].encode if _OURS in results else None
                cells = (_cell(results.get(name)) for name in _CODERS)
                rows.append([kind, *cells, speed(encode)])
                for name, result in results.items():
                    figures = dataclasses.asdict(result)
                    report.record("arrays", kind=kind, name=name, **figures)
                scorecard.add(kind, _judge(results))
    report.table(["Data", *_CODERS, "ndwire encode"], rows)
    scorecard.show("Array targets", report)
