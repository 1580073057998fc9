"""Small messages, and weights over a link."""

import dataclasses
import json
import pickle
import shutil
import subprocess
import timeit
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

import ndwire
from bench import links, models
from bench.models import Array
from bench.options import Options
from bench.report import Report, ratio
from bench.targets import Scorecard, Verdict

_GOALS = {
    "Python": "a 1 KiB round trip at 2x the fastest peer's speed (aim 4x)",
    "C++": "the same in under 0.5 µs",
    "Bytes": "at most 112 around that array (aim 80)",
    "Loopback": "weights faster than pickle 5",
    "1 Gbit/s": "1.4x the speed of raw bytes (aim 1.5x)",
    "10 Gbit/s": "the same",
}
_LINKS = {"Loopback": None, "1 Gbit/s": 1.0, "10 Gbit/s": 10.0}
_CALLS = 10_000

Pair = tuple[Callable[[Array], Any], Callable[[Any], Array]]


def _pickle() -> Pair:
    return lambda array: pickle.dumps(array, 5), pickle.loads


def _safetensors() -> Pair:
    module = import_module("safetensors.numpy")
    return lambda array: module.save({"": array}), lambda data: module.load(data)[""]


def _arrow() -> Pair:
    arrow = import_module("pyarrow")

    def encode(array: Array) -> Any:
        sink = arrow.BufferOutputStream()
        arrow.ipc.write_tensor(arrow.Tensor.from_numpy(array), sink)
        return sink.getvalue()

    return encode, lambda data: arrow.ipc.read_tensor(
        arrow.BufferReader(data)
    ).to_numpy()


def _msgpack() -> Pair:
    msgpack, hooks = import_module("msgpack"), import_module("msgpack_numpy")
    packer = msgpack.Packer(default=hooks.encode)
    return packer.pack, lambda data: msgpack.unpackb(data, object_hook=hooks.decode)


_SERIALIZERS: dict[str, Callable[[], Pair]] = {
    "ndwire": lambda: (ndwire.dumps, ndwire.loads),
    "pickle 5": _pickle,
    "safetensors": _safetensors,
    "Arrow IPC": _arrow,
    "msgpack-numpy": _msgpack,
}


def run(options: Options, report: Report) -> None:
    """Measures both, and judges the targets."""
    report.heading("Network", level=2)
    verdicts = _small_messages(options, report) | _weights(options, report)
    card = Scorecard(_GOALS)
    card.add("network", verdicts)
    card.show("Network targets", report)


def _small_messages(options: Options, report: Report) -> dict[str, Verdict | None]:
    report.heading("The round trip of 256 float32")
    array = np.random.default_rng(0).normal(size=256).astype(np.float32)
    timers, around = {}, {}
    for name in filter(options.wants, _SERIALIZERS):
        try:
            encode, decode = _SERIALIZERS[name]()
            models.check_same({"": decode(encode(array))}, {"": array})
        except ModuleNotFoundError as error:
            report.skip(f"what needs {error.name}, which is missing")
        except ValueError as error:
            report.fail(f"{name}: {error}")
        else:
            names = {"encode": encode, "decode": decode, "array": array}
            timers[name] = timeit.Timer("decode(encode(array))", globals=names)
            around[name] = len(encode(array)) - array.nbytes
    # In turns, so that a slow moment of the machine falls on all alike.
    rounds = [
        {name: timer.timeit(_CALLS) / _CALLS * 1e6 for name, timer in timers.items()}
        for _ in range(3 * options.runs)
    ]
    micros = {name: min(turn[name] for turn in rounds) for name in timers}
    rows = [[name, f"{micros[name]:.2f}", str(around[name])] for name in timers]
    report.record("small_messages", microseconds=dict(micros), bytes_around=around)

    verdicts: dict[str, Verdict | None] = {}
    if ours := micros.pop("ndwire", None):
        size = around["ndwire"]
        verdicts["Bytes"] = Verdict(str(size), size <= 112, size <= 80)
        if micros:
            times = min(micros.values()) / ours
            verdicts["Python"] = Verdict(f"{times:.2f}x", times >= 2, times >= 4)
        if native := _native_microseconds(options, report):
            report.record("small_messages", native_microseconds=native)
            same, turns = (f"{figure:.2f}" for figure in native)
            rows[:0] = [
                ["ndwire, C++", same, str(size)],
                ["ndwire, C++, two shapes by turns", turns, "-"],
            ]
            verdicts["C++"] = Verdict(f"{same} µs", native[0] < 0.5)
    report.table(["Contender", "µs", "Bytes around"], rows)
    return verdicts


def _native_microseconds(options: Options, report: Report) -> list[float]:
    """With one shape, and with two by turns."""
    program = shutil.which("message_benchmark")
    if program is None:
        report.skip("the C++ round trip, as message_benchmark is not on PATH")
        return []
    flags = ["--benchmark_format=json", "--benchmark_min_time=0.1"]
    flags.append(f"--benchmark_repetitions={2 * options.runs}")
    result = subprocess.run([program, *flags], capture_output=True, check=True)
    runs = json.loads(result.stdout)["benchmarks"]
    if any(entry.get("error_occurred") for entry in runs):
        report.fail("ndwire, C++: other values came back")
        return []
    return [
        min(run["real_time"] for run in runs if run["name"].endswith(ending)) / 1e3
        for ending in ("shapes:1", "shapes:2")
    ]


def _weights(options: Options, report: Report) -> dict[str, Verdict | None]:
    first = dataclasses.replace(options, models=options.models[:1], dtypes=["bf16"])
    verdicts: dict[str, Verdict | None] = {}
    for weights in models.each(first):
        report.heading(
            f"{weights}, {weights.nbytes / 2**20:.0f} MiB, to another process"
        )
        best: dict[str, dict[str, float]] = {title: {} for title in _LINKS}
        try:
            with links.link(weights.path) as seconds:
                for title, rate in _LINKS.items():
                    # The slow link varies least.
                    for _ in range(1 if rate == 1 else 2 * options.runs):
                        for name in _contenders(options, paced=rate is not None):
                            took = seconds(name, rate)
                            best[title][name] = min(took, best[title].get(name, took))
        except (EOFError, ConnectionError) as error:
            report.fail(f"the receiver has ended: {error!r}")
        report.record("links", model=weights.model, seconds=best)
        report.table(
            ["Milliseconds", *_LINKS],
            [
                [name, *(_cell(times, name) for times in best.values())]
                for name in best["Loopback"]
            ],
        )
        verdicts = {title: _judge(title, times) for title, times in best.items()}
    return verdicts


def _contenders(options: Options, *, paced: bool) -> list[str]:
    # A paced link holds all that do not compress to the speed of raw bytes.
    names = [links.RAW, "ndwire auto", "ndwire fast"] if paced else links.TRANSPORTS
    return list(filter(options.wants, names))


def _cell(times: dict[str, float], name: str) -> str:
    if name not in times:
        return "-"
    return f"{times[name] * 1e3:.1f} ({ratio(times.get(links.RAW), times[name])})"


def _judge(title: str, times: dict[str, float]) -> Verdict | None:
    if title == "Loopback":
        pickles = [took for name, took in times.items() if "pickle" in name]
        if not pickles or "ndwire auto" not in times or "ndwire raw" not in times:
            return None
        auto, raw = (min(pickles) / times[f"ndwire {c}"] for c in ("auto", "raw"))
        return Verdict(f"auto {auto:.2f}x, raw {raw:.2f}x", max(auto, raw) > 1)
    if links.RAW not in times or "ndwire auto" not in times:
        return None
    gain = times[links.RAW] / times["ndwire auto"]
    return Verdict(f"{gain:.3f}x", gain >= 1.4, gain >= 1.5)
