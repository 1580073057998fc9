"""Timing ndwire and the library of another format on the same files."""

import dataclasses
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import ndwire
from bench import system, targets, timing
from bench.options import Options
from bench.report import Report, mebibytes

Array = NDArray[Any]
Arrays = dict[str, Array]
# Seconds to "read" and to "write": ndwire's, then the library's.
Times = dict[str, tuple[float, float]]

LARGE_BYTES = 64 << 20
STREAMED_BYTES = 512 << 20
MEMORY_LIMIT = 256 << 20


@dataclasses.dataclass(frozen=True)
class Peer:
    """A format's own library, on one file."""

    name: str
    format: str | None  # ndwire's name for it, if ndwire writes it.
    write: Callable[[Path, Arrays], object]
    read: Callable[[Path], object]
    one_array: bool = False
    codec: str = "auto"


def cases() -> dict[str, Arrays]:
    """One large array, and many small ones."""
    rng = np.random.default_rng(0)
    return {
        "1 large": {"w": rng.random((LARGE_BYTES // 4096, 1024), np.float32)},
        "10,000 small": {
            f"w{i:05}": rng.random((16, 16), np.float32) for i in range(10_000)
        },
    }


def only(arrays: Arrays) -> Array:
    """The one array of a dict."""
    (array,) = arrays.values()
    return array


def _values(loaded: Any) -> list[Array]:
    if isinstance(loaded, dict):
        return [loaded[name] for name in sorted(loaded)]
    if isinstance(loaded, list):
        return [array for item in loaded for array in _values(item)]
    return [loaded]


class Race:
    """One format on one set of arrays, in a folder of its own."""

    def __init__(self, arrays: Arrays, *, one_array: bool, options: Options) -> None:
        self.folder = options.scratch / "foreign"
        self.runs = options.runs
        self._arrays = arrays
        # A format of one array takes a file for each.
        parts = [{k: v} for k, v in arrays.items()] if one_array else [arrays]
        self.files = {self.folder / str(i): part for i, part in enumerate(parts)}

    def clear(self) -> None:
        """Removes the files."""
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()

    def read(self, read: Callable[[Path], object], who: str) -> float:
        """Times reading every file. ValueError if the values are wrong."""
        timed = timing.repeat(lambda: [read(path) for path in self.files], self.runs)
        found, wanted = _values(timed.result), list(self._arrays.values())
        if len(found) != len(wanted) or not all(map(np.array_equal, found, wanted)):
            raise ValueError(f"{who} gave wrong values")
        return timed.seconds

    def write(self, write: Callable[[Path, Arrays], object]) -> float:
        """Times writing every file anew."""

        def write_all() -> None:
            for path, part in self.files.items():
                write(path, part)

        return timing.repeat(write_all, self.runs, self.clear).seconds

    def export(
        self, name: str, tree: Callable[[Arrays], object], codec: str = "auto"
    ) -> float:
        """The same for ndwire, which writes `tree(arrays)`."""
        return self.write(
            lambda path, part: ndwire.export(
                path, tree(part), format=name, codec=codec, sync=False
            )
        )


def race(peer: Peer, arrays: Arrays, options: Options) -> Times:
    """Each side reads what the other wrote."""
    files = Race(arrays, one_array=peer.one_array, options=options)
    their_write = files.write(peer.write)
    our_read = files.read(ndwire.load, "ndwire")
    times = {}
    if peer.format:
        tree = only if peer.one_array else dict
        times["write"] = (files.export(peer.format, tree, peer.codec), their_write)
    return {"read": (our_read, files.read(peer.read, peer.name)), **times}


def streamed_array() -> Array:
    """An array of twice the memory limit, which itself takes none."""
    row = np.random.default_rng(0).random(1024, np.float32)
    return np.broadcast_to(row, (STREAMED_BYTES // row.nbytes, row.size))


def conversion_peak(source: Path, steps: Iterable[str]) -> int:
    """The command's peak memory, as it takes `streamed_array` through `steps`.

    Each is an ending, and perhaps options. `source` is removed.
    """
    command = shutil.which("ndwire") or "ndwire"
    peak = 0
    for ending, *flags in map(str.split, steps):
        dest = source.with_name(f"large{ending}")
        arguments: list[str | Path] = ["convert", "--no-sync", *flags, source, dest]
        peak = max(peak, system.peak_of_command(command, *arguments))
        source.unlink()
        source = dest
    if not np.array_equal(_values(ndwire.load(source))[0], streamed_array()):
        raise ValueError("the conversions gave wrong values")
    source.unlink()
    return peak


def show(
    section: str,
    races: Iterable[tuple[str, Times]],
    peak_memory: Callable[[], int],
    options: Options,
    report: Report,
) -> None:
    """Prints the times, and judges the targets."""
    report.paragraph(
        f"""float32: one array of {mebibytes(LARGE_BYTES)} MiB, or 10,000 of 1 KiB,
        in as many files if the format holds one. Milliseconds, in the page cache
        and without sync. Each side reads what the other wrote."""
    )
    goal = "as fast as the format's library; aim 2x"
    card = targets.Scorecard({"read": goal, "write": goal})
    rows = []
    try:
        for case, times in races:
            cells = [f"{1e3 * time:.1f}" for pair in times.values() for time in pair]
            rows.append([case, *cells, *["-"] * (4 - len(cells))])
            report.record(section, case=case, **times)
            card.add(
                case,
                {
                    verb: targets.faster(1 / ours, 1 / theirs, None, must=1, aim=2)
                    for verb, (ours, theirs) in times.items()
                },
            )
        report.table(["Case", "Read", "Library", "Write", "Library"], rows)
        if options.wants("memory"):
            peak = peak_memory()
            verdict = targets.Verdict(f"{mebibytes(peak)} MiB", peak < MEMORY_LIMIT)
            report.record(section, case="conversion", peak=peak)
            report.paragraph(
                f"""Converting {mebibytes(STREAMED_BYTES)} MiB through each format
                in under {mebibytes(MEMORY_LIMIT)} MiB: {verdict}."""
            )
    except ValueError as error:
        report.fail(str(error))
    card.show("Targets of these formats", report)
