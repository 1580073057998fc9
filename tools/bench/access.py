"""The `access` suite: many small arrays, bands of a large one, and edits."""

import dataclasses
import importlib
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import ndwire
from bench import models, system, timing
from bench.options import Options
from bench.report import Report, thread_count
from bench.targets import Scorecard, Verdict, faster

SMALL_COUNT = 100_000
SMALL_SHAPE = (16,)
SIDE = 16_384  # Of a float32 matrix of 1 GiB.
BAND = slice(8037, 8037 + SIDE // 100)  # It starts and ends within chunks.
# The chunks that every contender gets. The last two are read by columns.
CHUNKS = {"rows": (16, SIDE), "columns": (4096, 64), "narrow": (4096, 16)}
APPENDS = 10_000

_METHOD = f"""
Times are milliseconds, with files in the page cache, and include opening the
file. Saves end with fsync. The small arrays are {SMALL_COUNT:,} of {SMALL_SHAPE[0]}
float32 values. The large one is {SIDE} x {SIDE} float32, made of a model's weights
over and over, and a band is 1% of its rows or columns. All get chunks in the
same shape: {CHUNKS["rows"]} for rows, which is ndwire's default, and
{CHUNKS["columns"]} or {CHUNKS["narrow"]} for columns.
Blosc2 and Zarr are tried with LZ4 and with zstd level 1, both after a shuffle;
the faster counts.
"""
_GOALS = {
    "save": "vs safetensors with fsync; must 2x",
    "load": "vs safetensors; must 2x",
    "one": "open and read one array vs safetensors; must 10x",
    "share": "a band's part of the time of a full load; must be under 3%",
    "band": "a band vs the faster of Blosc2 and Zarr; must 2x",
}


def run(options: Options, report: Report) -> None:
    """Measures and reports."""
    report.heading("Access", level=2)
    report.paragraph(_METHOD)
    card = Scorecard(_GOALS)
    small_arrays(options, report, card)
    matrix = weight_matrix(options)
    for axis in CHUNKS:
        stores = write_stores(matrix, axis, options, report)
        bands(matrix, axis, stores, options, report, card)
        shutil.rmtree(options.scratch / axis)
    del matrix
    edits(options, report)
    card.show("Access: targets", report)


def _milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:.{1 if seconds > 0.01 else 2}f}"


def _peer(name: str, options: Options, report: Report) -> Any:
    if not options.wants(name):
        return None
    try:
        return importlib.import_module(name)
    except ImportError as error:
        report.skip(f"{name}: {error}")
        return None


def _small_tree() -> dict[str, Any]:
    values = np.random.default_rng(0).standard_normal((SMALL_COUNT, *SMALL_SHAPE))
    return {f"layers.{i}.bias": row.astype("f4") for i, row in enumerate(values)}


def small_arrays(options: Options, report: Report, card: Scorecard) -> None:
    """Saves and loads many small arrays, and reads one of them."""
    report.heading(f"{SMALL_COUNT:,} small arrays")
    tree = _small_tree()
    name = list(tree)[SMALL_COUNT * 3 // 4]
    path = options.scratch / "small"

    def read_one() -> Any:
        with ndwire.open(path) as file:
            return file[name].read()

    jobs: dict[str, list[Callable[[], Any]]] = {
        "ndwire": [lambda: ndwire.save(path, tree), lambda: ndwire.load(path), read_one]
    }
    if peer := _peer("safetensors.numpy", options, report):

        def save() -> None:
            peer.save_file(tree, path)
            system.sync(path)

        def get_one() -> Any:
            with peer.safe_open(path, "np") as file:
                return file.get_tensor(name)

        jobs["safetensors"] = [save, lambda: peer.load_file(path), get_one]

    rows, times = [], {}
    expected = np.stack(list(tree.values()))
    for contender, calls in jobs.items():
        timed = [timing.repeat(call, options.runs + 2) for call in calls]
        _, loaded, one = (each.result for each in timed)
        if not (
            loaded.keys() == tree.keys()
            and np.array_equal(np.stack([loaded[key] for key in tree]), expected)
            and np.array_equal(one, tree[name])
        ):
            report.fail(f"{contender} gave wrong values")
            continue
        times[contender] = seconds = [each.seconds for each in timed]
        size = path.stat().st_size
        rows.append([contender, f"{size / 1e6:.1f}", *map(_milliseconds, seconds)])
        report.record("small", contender=contender, size=size, seconds=seconds)
        del timed, loaded
    report.table(["", "MB", "Save", "Load", "Open, read one"], rows)
    if len(times) == 2:
        pairs = zip(("save", "load", "one"), (2, 2, 10), *times.values(), strict=True)
        card.add(
            "small arrays",
            {
                target: faster(1 / ours, 1 / theirs, None, must=least, aim=np.inf)
                for target, least, ours, theirs in pairs
            },
        )


def weight_matrix(options: Options) -> Any:
    """The last model's values, an odd count of them so that rows differ."""
    arrays = models.load(options.models[-1]).values()
    values = np.concatenate([a.astype("f4").ravel() for a in arrays if a.ndim > 1])
    return np.resize(values[: (values.size - 1) | 1], (SIDE, SIDE))


@dataclasses.dataclass(frozen=True)
class Store:
    """The matrix, as one contender has written it."""

    name: str
    path: Path
    open: Callable[[Path, int], Any]  # With so many threads; gives an array.


def write_stores(
    matrix: Any, axis: str, options: Options, report: Report
) -> list[Store]:
    """Has each contender write the matrix in chunks that suit `axis`."""
    folder = options.scratch / axis
    folder.mkdir()
    chunks = CHUNKS[axis]
    ours = Store(
        "ndwire", folder / "ndwire", lambda path, n: ndwire.open(path, threads=n)["w"]
    )
    tiles = None if axis == "rows" else chunks
    ndwire.save(ours.path, {"w": matrix}, tiles=tiles, sync=False)
    stores = [ours]
    if blosc2 := _peer("blosc2", options, report):

        def open_blosc2(path: Path, threads: int) -> Any:
            return blosc2.open(path, mode="r", dparams={"nthreads": threads})

        for codec in blosc2.Codec.LZ4, blosc2.Codec.ZSTD:
            name = f"Blosc2 {codec.name.lower()}"
            stores.append(Store(name, folder / name, open_blosc2))
            blosc2.asarray(
                matrix,
                chunks=chunks,
                urlpath=str(folder / name),
                cparams={"codec": codec, "clevel": 1},
            )
    if zarr := _peer("zarr", options, report):

        def open_zarr(path: Path, threads: int) -> Any:
            zarr.config.set({"async.concurrency": threads})
            return zarr.open_array(path, mode="r")

        for codec in "lz4", "zstd":
            name = f"Zarr {codec}"
            stores.append(Store(name, folder / name, open_zarr))
            blosc = zarr.codecs.BloscCodec(cname=codec, clevel=1, shuffle="shuffle")
            zarr.create_array(
                folder / name, data=matrix, chunks=chunks, compressors=blosc
            )
    # Writing back in the background would disturb the timings.
    for path in folder.rglob("*"):
        system.sync(path)
    return stores


def _size(path: Path) -> int:
    return sum(p.stat().st_size for p in (path, *path.rglob("*")) if p.is_file())


def bands(
    matrix: Any,
    axis: str,
    stores: list[Store],
    options: Options,
    report: Report,
    card: Scorecard,
) -> None:
    """Reads a band from each store, and all of ndwire's."""
    report.heading(f"A 1% band, in chunks of {CHUNKS[axis]}")
    index = (BAND,) if axis == "rows" else (slice(None), BAND)
    rows = {s.name: [s.name, f"{_size(s.path) / matrix.nbytes:.1%}"] for s in stores}
    whole = ["ndwire, full load", rows["ndwire"][1]]
    for threads in options.threads:
        times = dict.fromkeys(rows, np.inf)
        # In turns, so that a slow moment does not fall on one contender alone.
        for store in stores * options.runs:
            timed = timing.repeat(
                lambda s=store, n=threads: s.open(s.path, n)[index],  # type: ignore[misc]
                10,
            )
            if not np.array_equal(timed.result, matrix[index]):
                report.fail(f"{store.name} gave wrong values")
            times[store.name] = min(times[store.name], timed.seconds)
        for name, seconds in times.items():
            rows[name].append(_milliseconds(seconds))
        full = timing.repeat(
            lambda n=threads: ndwire.load(stores[0].path, threads=n),  # type: ignore[misc]
            options.runs,
        )
        if not np.array_equal(full.result["w"], matrix):
            report.fail("ndwire's full load gave wrong values")
        whole.append(_milliseconds(full.seconds))
        report.record("bands", axis=axis, threads=threads, full=full.seconds, **times)
        ours = times.pop("ndwire")
        share = ours / full.seconds
        peer = 1 / min(times.values()) if times else None
        card.add(
            f"{axis}, {thread_count(threads)}",
            {
                "share": Verdict(f"{share:.1%}", must=share < 0.03),
                "band": faster(1 / ours, peer, None, must=2, aim=np.inf),
            },
        )
        del full
    header = ["", "Size", *map(thread_count, options.threads)]
    report.table(header, [*rows.values(), whole])


def edits(options: Options, report: Report) -> None:
    """Commits one small array at a time to files of several kinds."""
    report.heading("Edits")
    report.paragraph("Each opens the file, adds an array and commits, without fsync.")
    path = options.scratch / "edited.ndw"
    small = _small_tree()
    row = np.ones(SMALL_SHAPE, "f4")
    cases = {
        f"empty at first, {APPENDS:,} edits": ({}, APPENDS),
        "one array of 256 MiB": ({"w": np.ones(1 << 26, "f4")}, 100),
        f"{SMALL_COUNT:,} arrays": (small, 100),
        f"{SMALL_COUNT:,} arrays in a tree": ({"new": small, "step": 1}, 20),
    }
    rows = []
    for case, (tree, count) in cases.items():
        ndwire.save(path, tree, codec="raw")
        before, size = len(ndwire.open(path)), path.stat().st_size
        start = time.perf_counter()
        for i in range(count):
            with ndwire.open(path, "a", sync=False) as file:
                file[f"new/{i}"] = row
        seconds = (time.perf_counter() - start) / count
        growth = (path.stat().st_size - size) // count
        opened = timing.repeat(lambda: ndwire.open(path)["new/0"].read(), options.runs)
        if len(ndwire.open(path)) != before + count or (opened.result != row).any():
            report.fail(f"{case}: the edits are not in the file")
        rows.append([case, str(growth), *map(_milliseconds, (seconds, opened.seconds))])
        report.record("edits", case=case, growth=growth, seconds=seconds)
    report.table(["File", "Bytes an edit", "Edit", "Then open, read one"], rows)
