"""ONNX, TensorFlow, ND4J and safetensors against their own libraries.

ND4J and TensorFlow take part where they are installed: see `tools/dev peers`.
"""

import importlib
import importlib.util
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import onnx
import safetensors.numpy
from onnx import helper, numpy_helper
from peers import nd4j

import ndwire
from bench import format_race
from bench.format_race import Array, Arrays, Peer, Race, Times, only
from bench.options import Options
from bench.report import Report


def _write_model(path: Path, arrays: Arrays, *, external: bool = False) -> None:
    tensors = [numpy_helper.from_array(array, name) for name, array in arrays.items()]
    model = helper.make_model(helper.make_graph([], "graph", [], [], tensors))
    onnx.save(model, path, save_as_external_data=external, size_threshold=0)


def _read_model(path: Path) -> list[Array]:
    return [numpy_helper.to_array(t) for t in onnx.load(path).graph.initializer]


def _read_tensor(path: Path) -> Array:
    return numpy_helper.to_array(onnx.TensorProto.FromString(path.read_bytes()))


def _peers(report: Report) -> Iterator[Peer]:
    yield Peer(
        "safetensors",
        "safetensors",
        lambda path, arrays: safetensors.numpy.save_file(arrays, path),
        lambda path: list(safetensors.numpy.load_file(path).values()),
    )
    yield Peer("ONNX model", None, _write_model, _read_model)
    yield Peer(
        "ONNX external data",
        None,
        lambda path, arrays: _write_model(path, arrays, external=True),
        _read_model,
    )
    yield Peer(
        "ONNX tensor",
        "onnx-tensor",
        lambda path, arrays: path.write_bytes(
            numpy_helper.from_array(only(arrays)).SerializeToString()
        ),
        _read_tensor,
        one_array=True,
    )
    if importlib.util.find_spec("tensorflow") is None:
        report.skip("TensorFlow: `tools/dev peers bench` installs it")
        return
    tf: Any = importlib.import_module("tensorflow")
    proto = type(tf.make_tensor_proto(0))
    yield Peer(
        "TensorFlow tensor",
        "tensorflow",
        lambda path, arrays: path.write_bytes(
            tf.make_tensor_proto(only(arrays)).SerializeToString()
        ),
        lambda path: tf.make_ndarray(proto.FromString(path.read_bytes())),
        one_array=True,
    )


def _race_java(java: nd4j.Nd4j, form: str, arrays: Arrays, options: Options) -> Times:
    race = Race(arrays, one_array=form == "flat", options=options)

    def seconds(*command: object, before: Callable[[], None] = lambda: None) -> float:
        # One more run, for the JIT. Java times itself.
        spans = []
        for _ in range(race.runs + 1):
            before()
            spans.append(int(java.run(*command)[0]) / 1e9)
        return min(spans)

    def as_list(part: Arrays) -> object:
        return list(part.values()) if len(part) > 1 else only(part)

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
    cases = format_race.cases()
    for peer in _peers(report):
        for case, arrays in cases.items() if options.wants(peer.name) else ():
            yield f"{peer.name}, {case}", format_race.race(peer, arrays, options)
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
    source = options.scratch / "large.ndw"
    ndwire.save(source, format_race.streamed_array(), sync=False)
    endings = ".pb", ".tf.pb", ".fb", ".nd4j", ".safetensors"
    return format_race.conversion_peak(source, endings)


def run(options: Options, report: Report) -> None:
    """Times each reader and writer, and judges the targets."""
    report.heading("ONNX, TensorFlow, ND4J and safetensors")
    format_race.show(
        "foreign_protos",
        _races(options, report),
        lambda: _conversion_peak(options),
        options,
        report,
    )
