"""The fixed-rate formats, beside ggml's C library."""

import functools
from collections.abc import Callable, Iterator
from importlib import import_module

import numpy as np

import ndwire
from bench import ggml, models, timing
from bench.models import Array
from bench.options import Options
from bench.report import Report, speed
from bench.targets import Scorecard, Verdict, faster

WRITTEN = ("q8_0", "q4_0", "mxfp4", "nf4", "nvfp4", "fp8", "int8", "minmax8")
ROW = 1024
ROWS = 32768  # 128 MiB of float32, far more than the caches hold.
# ggml's slower encoders make only this many, which are then repeated.
SAMPLE_ROWS = 128

GOALS = {
    "encode": "twice ggml's fastest encoder (q8_0, q4_0)",
    "decode": "as fast as ggml",
}


def run(options: Options, report: Report) -> None:
    """Measures on one thread, in memory that is mapped already."""
    values = _weights(options)
    out = np.ones_like(values)
    rate = functools.partial(_rate, values.nbytes, 2 * options.runs)
    memcpy = rate(lambda: np.copyto(out, values))
    report.heading(f"Fixed-rate formats, vector path {ndwire.simd()}", level=2)
    report.paragraph(
        f"""{values.nbytes / 1e6:.0f} MB of the matrices of {options.models[0]} as
        float32, in GB/s of those, on one thread. memcpy: {speed(memcpy)}. ndwire's
        times include its checksums, and its encoder measures the errors. Both
        decoders are checked to give the same values."""
    )
    try:
        peers = {name: ggml.Format(name) for name in ggml.TYPES}
    except OSError as error:
        report.skip(f"ggml: {error}")
        peers = {}

    rows, scorecard = [], Scorecard(GOALS)
    for name in filter(options.wants, dict.fromkeys([*WRITTEN, *peers])):
        try:
            figures = dict(_measure(name, peers.get(name), values, out, rate, options))
        except ValueError as error:
            report.fail(f"{name}: {error}")
            continue
        report.record("blocks", format=name, **figures)
        speeds = ("encode", "ggml_encode", "decode", "ggml_decode")
        error_cell = f"{figures['error']:.4f}" if "error" in figures else "-"
        rows.append([name, error_cell, *(speed(figures.get(k)) for k in speeds)])
        scorecard.add(name, _judge(name, figures))
    header = ["Format", "RMS error / RMS", "Encode", "ggml's", "Decode", "ggml's"]
    report.table(header, rows)
    scorecard.show("Targets of the fixed-rate formats", report)


def _weights(options: Options) -> Array:
    """The first model's matrices, joined and cut to a fixed size."""
    for weights in models.each(options):
        flat = [array.ravel() for _, array in weights.arrays() if array.ndim > 1]
        return np.resize(np.concatenate(flat), (ROWS, ROW)).astype(np.float32)
    raise models.ModelError("no model was given")


def _rate(nbytes: int, runs: int, call: Callable[[], object]) -> float:
    return nbytes / timing.repeat(call, runs).seconds / 1e9


def _measure(
    name: str,
    peer: ggml.Format | None,
    values: Array,
    out: Array,
    rate: Callable[[Callable[[], object]], float],
    options: Options,
) -> Iterator[tuple[str, float]]:
    if peer:
        blocks = _their_blocks(peer, values)
    if name in WRITTEN:
        room = np.ones(ndwire.encoded_size_bound(values, codec=name), np.uint8)
        yield (
            "encode",
            rate(lambda: ndwire.dumps(values, codec=name, threads=1, out=room.data)),
        )
        message = bytes(ndwire.dumps({"w": values}, codec=name))
    else:
        message = _carried(name, blocks, options)
    yield "decode", rate(lambda: ndwire.loads(message, threads=1, out={"w": out}))

    if name in WRITTEN:
        squares = np.square(out[::16] - values[::16]).sum(dtype=np.float64)
        error = np.sqrt(squares / np.square(values[::16]).sum(dtype=np.float64))
        if not error < 0.5:
            raise ValueError(f"the values came back with a relative error of {error}")
        yield "error", float(error)
    if not peer:
        return
    ours = out[:SAMPLE_ROWS].copy()
    yield "ggml_decode", rate(lambda: peer.decode(blocks, out))
    # Its vector encoder of q8_0 rounds ties otherwise than its reference does.
    differing = np.mean(ours != out[:SAMPLE_ROWS])
    if differing > (0.01 if name == "q8_0" else 0):
        raise ValueError(f"{differing:.2%} of the values are not ggml's")
    if name in ("q8_0", "q4_0"):
        yield "ggml_encode", rate(lambda: peer.encode(values, blocks))
    elif name in WRITTEN:
        sample = values[:SAMPLE_ROWS]
        yield (
            "ggml_encode",
            _rate(sample.nbytes, 3, lambda: peer.encode(sample, blocks)),
        )


def _their_blocks(peer: ggml.Format, values: Array) -> Array:
    blocks = peer.room(values[:SAMPLE_ROWS])
    peer.encode(values[:SAMPLE_ROWS], blocks)
    return np.tile(blocks, ROWS // SAMPLE_ROWS)


def _carried(name: str, blocks: Array, options: Options) -> bytes:
    """An .ndw file of blocks that only ggml can make, by way of GGUF."""
    gguf = import_module("gguf")
    source, copy = options.scratch / "blocks.gguf", options.scratch / "blocks.ndw"
    writer = gguf.GGUFWriter(source, "bench")
    kind = gguf.GGMLQuantizationType[name.upper()]
    writer.add_tensor("w", blocks.reshape(ROWS, -1), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    ndwire.convert(source, copy, sync=False)
    return copy.read_bytes()


def _judge(name: str, figures: dict[str, float]) -> dict[str, Verdict | None]:
    def judge(job: str, times: int) -> Verdict | None:
        peer = figures.get(f"ggml_{job}")
        return faster(figures.get(job), peer, None, must=times, aim=times)

    encode = judge("encode", 2) if name in ("q8_0", "q4_0") else None
    return {"encode": encode, "decode": judge("decode", 1)}
