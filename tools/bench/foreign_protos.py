"""ONNX, TensorFlow, ND4J and safetensors against their own libraries.

ND4J and TensorFlow take part where they are installed: see `tools/dev peers`.
"""

import dataclasses
import importlib
import importlib.util
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import safetensors.numpy
from onnx import helper, numpy_helper
from peers import nd4j

import ndwire
from bench import system, targets, timing
from bench.options import Options
from bench.report import Report, mebibytes

Array = nd4j.Array
Arrays = dict[str, Array]

LARGE_BYTES = 64 << 20
STREAMED_BYTES = 512 << 20
MEMORY_LIMIT = 256 << 20


@dataclasses.dataclass(frozen=True)
class _Peer:
    """A format's own library, on one file."""

    name: str
    # ndwire's name for the format, if it writes it.
    format: str | None
    write: Callable[[Path, Arrays], object]
    read: Callable[[Path], object]
    one_array: bool = False


def _only(arrays: Arrays) -> Array:
    (array,) = arrays.values()
    return array


def _write_model(path: Path, arrays: Arrays, *, external: bool = False) -> None:
    tensors = [numpy_helper.from_array(array, name) for name, array in arrays.items()]
    model = helper.make_model(helper.make_graph([], "graph", [], [], tensors))
    onnx.save(model, path, save_as_external_data=external, size_threshold=0)


def _read_model(path: Path) -> list[Array]:
    return [numpy_helper.to_array(t) for t in onnx.load(path).graph.initializer]


def _read_tensor(path: Path) -> Array:
    return numpy_helper.to_array(onnx.TensorProto.FromString(path.read_bytes()))


def _peers(report: Report) -> Iterator[_Peer]:
    yield _Peer(
        "safetensors",
        "safetensors",
        lambda path, arrays: safetensors.numpy.save_file(arrays, path),
        lambda path: list(safetensors.numpy.load_file(path).values()),
    )
    yield _Peer("ONNX model", None, _write_model, _read_model)
    yield _Peer(
        "ONNX external data",
        None,
        lambda path, arrays: _write_model(path, arrays, external=True),
        _read_model,
    )
    yield _Peer(
        "ONNX tensor",
        "onnx-tensor",
        lambda path, arrays: path.write_bytes(
            numpy_helper.from_array(_only(arrays)).SerializeToString()
        ),
        _read_tensor,
        one_array=True,
    )
    if importlib.util.find_spec("tensorflow") is None:
        report.skip("TensorFlow: `tools/dev peers bench` installs it")
        return
    tf: Any = importlib.import_module("tensorflow")
    proto = type(tf.make_tensor_proto(0))
    yield _Peer(
        "TensorFlow tensor",
        "tensorflow",
        lambda path, arrays: path.write_bytes(
            tf.make_tensor_proto(_only(arrays)).SerializeToString()
        ),
        lambda path: tf.make_ndarray(proto.FromString(path.read_bytes())),
        one_array=True,
    )


def _values(loaded: Any) -> list[Array]:
    if isinstance(loaded, dict):
        return [loaded[name] for name in sorted(loaded)]
    if isinstance(loaded, list):
        return [array for item in loaded for array in _values(item)]
    return [loaded]


class _Race:
    """One format on one set of arrays, in a folder of its own."""

    def __init__(self, arrays: Arrays, *, one_array: bool, options: Options) -> None:
        self.folder = options.scratch / "foreign"
        self.runs = options.runs
        self._arrays = arrays
        # A format of one array takes a file for each.
        parts = [{k: v} for k, v in arrays.items()] if one_array else [arrays]
        self.files = {self.folder / str(i): part for i, part in enumerate(parts)}

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()

    def check(self, loaded: object, who: str) -> None:
        found, wanted = _values(loaded), list(self._arrays.values())
        if len(found) != len(wanted) or not all(map(np.array_equal, found, wanted)):
            raise ValueError(f"{who} gave wrong values")

    def read(self, read: Callable[[Path], object], who: str) -> float:
        timed = timing.repeat(lambda: [read(path) for path in self.files], self.runs)
        self.check(timed.result, who)
        return timed.seconds

    def write(self, write: Callable[[Path, Arrays], object]) -> float:
        def write_all() -> None:
            for path, part in self.files.items():
                write(path, part)

        return timing.repeat(write_all, self.runs, self.clear).seconds

    def export(self, name: str, tree: Callable[[Arrays], object]) -> float:
        return self.write(
            lambda path, part: ndwire.export(path, tree(part), format=name, sync=False)
        )


# Seconds to read and to write: ndwire's, then the library's.
Times = dict[str, tuple[float, float]]


def _race_python(peer: _Peer, arrays: Arrays, options: Options) -> Times:
    race = _Race(arrays, one_array=peer.one_array, options=options)
    their_write = race.write(peer.write)
    our_read = race.read(ndwire.load, "ndwire")
    times = {}
    if peer.format:
        our_write = race.export(peer.format, _only if peer.one_array else dict)
        times["write"] = (our_write, their_write)
    return {"read": (our_read, race.read(peer.read, peer.name)), **times}


def _race_java(java: nd4j.Nd4j, form: str, arrays: Arrays, options: Options) -> Times:
    race = _Race(arrays, one_array=form == "flat", options=options)

    def seconds(*command: object, before: Callable[[], None] = lambda: None) -> float:
        # One more run, for the JIT. Java times itself.
        spans = []
        for _ in range(race.runs + 1):
            before()
            spans.append(int(java.run(*command)[0]) / 1e9)
        return min(spans)

    def as_list(part: Arrays) -> object:
        return list(part.values()) if len(part) > 1 else _only(part)

    path = race.folder / "0"
    our_write = race.export("nd4j" if form == "flat" else "nd4j-binary", as_list)
    load: tuple[object, ...] = ("load", form, path)
    save: tuple[object, ...] = ("save", form, path)
    if form == "flat":
        load = ("load-each", form, race.folder, len(arrays))
        save = ("save-each", form, race.folder)
    java.run(*(("load", "binary", path) if form == "graph" else load))
    their_write = seconds(*save, before=race.clear)

    def ours(file: Path) -> object:
        loaded = ndwire.load(file)
        return (
            [loaded[str(i)] for i in range(len(loaded))] if form == "graph" else loaded
        )

    times = {"read": (race.read(ours, "ndwire or ND4J"), seconds(*load))}
    return times if form == "graph" else {**times, "write": (our_write, their_write)}


def _races(options: Options, report: Report) -> Iterator[tuple[str, Times]]:
    rng = np.random.default_rng(0)
    cases = {
        "1 large": {"w": rng.random((LARGE_BYTES // 4096, 1024), np.float32)},
        "10,000 small": {
            f"w{i:05}": rng.random((16, 16), np.float32) for i in range(10_000)
        },
    }
    for peer in _peers(report):
        for case, arrays in cases.items() if options.wants(peer.name) else ():
            yield f"{peer.name}, {case}", _race_python(peer, arrays, options)
    forms = {"ND4J FlatArray": "flat", "ND4J binary": "binary", "ND4J graph": "graph"}
    wanted = {name: form for name, form in forms.items() if options.wants(name)}
    if not nd4j.JARS:
        report.skip("ND4J: `tools/dev peers bench` installs it")
    elif wanted:
        java = nd4j.Nd4j()
        for name, form in wanted.items():
            for case, arrays in cases.items():
                yield f"{name}, {case}", _race_java(java, form, arrays, options)
        java.close()


def _conversion_peak(options: Options) -> int:
    """Of the command, as it takes a large array through each format in turn."""
    row = np.random.default_rng(0).random(1024, np.float32)
    array = np.broadcast_to(row, (STREAMED_BYTES // row.nbytes, row.size))
    source = options.scratch / "large.ndw"
    ndwire.save(source, array, sync=False)
    command = shutil.which("ndwire") or "ndwire"
    peak = 0
    for ending in ".pb", ".tf.pb", ".fb", ".nd4j", ".safetensors":
        dest = options.scratch / f"large{ending}"
        arguments = "convert", "--no-sync", source, dest
        peak = max(peak, system.peak_of_command(command, *arguments))
        source.unlink()
        source = dest
    if not np.array_equal(_values(ndwire.load(source))[0], array):
        raise ValueError("the conversions gave wrong values")
    source.unlink()
    return peak


def run(options: Options, report: Report) -> None:
    """Times each reader and writer, and judges the targets."""
    report.heading("ONNX, TensorFlow, ND4J and safetensors")
    report.paragraph(
        f"""float32: one array of {mebibytes(LARGE_BYTES)} MiB, or 10,000 of 1 KiB,
        in as many files if the format holds one. Milliseconds, in the page cache
        and without sync. Each side reads what the other wrote."""
    )
    goal = "as fast as the format's library; aim 2x"
    card = targets.Scorecard({"read": goal, "write": goal})
    rows = []
    try:
        for case, times in _races(options, report):
            cells = [f"{1e3 * time:.1f}" for pair in times.values() for time in pair]
            rows.append([case, *cells, *["-"] * (4 - len(cells))])
            report.record("foreign_protos", case=case, **times)
            card.add(
                case,
                {
                    verb: targets.faster(1 / ours, 1 / theirs, None, must=1, aim=2)
                    for verb, (ours, theirs) in times.items()
                },
            )
        report.table(["Case", "Read", "Library", "Write", "Library"], rows)
        if options.wants("memory"):
            peak = _conversion_peak(options)
            verdict = targets.Verdict(f"{mebibytes(peak)} MiB", peak < MEMORY_LIMIT)
            report.record("foreign_protos", case="conversion", peak=peak)
            report.paragraph(
                f"""Converting {mebibytes(STREAMED_BYTES)} MiB through each format
                in under {mebibytes(MEMORY_LIMIT)} MiB: {verdict}."""
            )
    except ValueError as error:
        report.fail(str(error))
    card.show("Targets of these formats", report)
