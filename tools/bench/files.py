"""The `files` suite: saving, loading, and the memory that `convert` takes."""

import contextlib
import dataclasses
import filecmp
import sysconfig
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from bench import codecs, formats, models, system, timing
from bench.models import Weights
from bench.options import Options
from bench.report import Report, mebibytes, ratio, speed, thread_count
from bench.targets import Scorecard, Verdict, faster
from bench.workers import Workers

_METHOD = """
Speeds are GB/s of raw data. Every save ends with fsync. Every load gives
writable arrays in fresh memory of their own, from the page cache ("Cached") or
after the file was evicted from it ("Disk"; a virtual machine's host may still
cache it). Where a peer has several ways to load, each is tried and the fastest
is named. "huge pages" means GLIBC_TUNABLES=glibc.malloc.hugetlb=1, which spares
a peer most page faults; ndwire runs as installed. Peak is the memory that a
load adds, pages of a mapped file included. "vs peer" compares with the fastest
peer in that column.
"""
_GOALS = {
    "save": "auto vs safetensors with fsync; must 1.3x, aim 2x",
    "cached": "auto vs safetensors' fastest load; bf16 must 1x, aim 1.5x",
    "disk": "auto vs safetensors' fastest load; bf16 must 1.3x, aim 1.5x",
    "cached, plain": "the same vs safetensors as installed",
    "disk, plain": "the same vs safetensors as installed",
    "convert": "peak memory to .ndw and back; must be 256 MiB or less",
}


@dataclasses.dataclass(frozen=True)
class _Contender:
    name: str
    make: Callable[..., formats.Format]
    ending: str
    environment: Mapping[str, str]


_CONTENDERS = [
    *(
        _Contender(
            f"ndwire {codec}",
            partial(formats.Ndwire, codec=codec),
            ".ndw",
            system.AS_INSTALLED,
        )
        for codec in ("auto", "fast")
    ),
    *(
        _Contender(name, formats.Safetensors, ".safetensors", environment)
        for name, environment in (
            ("safetensors", system.AS_INSTALLED),
            ("safetensors, huge pages", system.HUGE_PAGES),
        )
    ),
    _Contender("torch, huge pages", formats.Torch, ".pt", system.HUGE_PAGES),
    _Contender("ztensor, huge pages", formats.Ztensor, ".zt", system.HUGE_PAGES),
]


@dataclasses.dataclass(frozen=True)
class _Result:
    name: str
    percent: float
    save: float  # GB/s.
    cached: float
    disk: float | None  # None where eviction has no effect, as on tmpfs.
    cached_way: str
    disk_way: str
    peak_bytes: int


def run(options: Options, report: Report) -> None:
    """Measures every contender, then judges the targets."""
    report.heading("Files", level=2)
    report.paragraph(_METHOD)
    scorecard = Scorecard(_GOALS)
    with contextlib.closing(Workers(report)) as workers:
        for weights in models.each(options):
            for threads in options.threads:
                case = f"{weights}, {thread_count(threads)}"
                report.heading(f"{case}, {weights.nbytes / 1e6:.0f} MB")
                verdicts = _run_case(weights, threads, options, workers, report)
                scorecard.add(case, verdicts)
    scorecard.show("File targets", report)


def _run_case(
    weights: Weights,
    threads: int,
    options: Options,
    workers: Workers,
    report: Report,
) -> dict[str, Verdict | None]:
    about = {"model": weights.model, "dtype": weights.dtype, "threads": threads}
    results = []
    for contender in _CONTENDERS:
        if options.wants(contender.name):
            job = partial(_measure, contender, weights, threads, options)
            results += workers.run(contender.name, job, contender.environment)
    _show(results, report)
    for result in results:
        report.record("files", **about, **dataclasses.asdict(result))
    memcpy = codecs.memcpy_speed(workers, weights, threads, options)
    verdicts = _judge(results, memcpy, weights.dtype)
    if options.wants("ndwire convert"):
        convert = partial(_convert, weights, threads, options.scratch)
        for peak in workers.run("ndwire convert", convert, system.AS_INSTALLED):
            report.record("convert", **about, peak_bytes=peak)
            figure = f"{mebibytes(peak)} MiB"
            verdicts["convert"] = Verdict(figure, must=peak <= 256 << 20)
    return verdicts


def _measure(
    contender: _Contender,
    weights: Weights,
    threads: int,
    options: Options,
    _lane: int,
) -> _Result:
    """Runs in a worker."""
    system.share_one_heap()
    arrays = dict(weights.arrays())
    path = options.scratch / f"saved{contender.ending}"
    peer = contender.make(arrays, path, threads)
    runs = options.runs

    def remove() -> None:
        path.unlink(missing_ok=True)
        system.sync(path.parent)  # Or the next fsync would pay for it.

    def evict() -> None:
        system.release_memory()
        system.evict(path)

    def fastest(before: Callable[[], None], runs: int) -> tuple[str, float]:
        """Tries and checks each way once, then repeats the best one."""
        seconds = {}
        for way, load in loaders.items():
            timed = timing.repeat(load, 1, before)
            seconds[way] = timed.seconds
            models.check_same(
                {k: formats.as_numpy(v) for k, v in timed.result.items()},
                arrays,
            )
            del timed
        way = min(seconds, key=seconds.__getitem__)
        again = timing.repeat(loaders[way], max(1, runs - 1), before)
        return way, min(seconds[way], again.seconds)

    save = timing.repeat(peer.save, runs, remove).seconds
    size = path.stat().st_size
    loaders = peer.loaders()
    read_before = system.bytes_read_from_disk()
    disk_way, disk = fastest(evict, runs)
    reached_disk = system.bytes_read_from_disk() - read_before >= size
    system.cache(path)  # A save or load may have bypassed the page cache.
    cached_way, cached = fastest(
        system.release_memory, timing.runs_for(weights.nbytes, runs)
    )
    memory = system.PeakMemory()
    loaders[cached_way]()
    peak = memory.growth()
    remove()
    gigabytes = weights.nbytes / 1e9
    return _Result(
        contender.name,
        100 * size / weights.nbytes,
        gigabytes / save,
        gigabytes / cached,
        gigabytes / disk if reached_disk else None,
        cached_way,
        disk_way,
        peak,
    )


def _convert(weights: Weights, threads: int, scratch: Path, _lane: int) -> int:
    """Returns the peak memory of converting to .ndw and back."""
    command = Path(sysconfig.get_path("scripts"), "ndwire")
    if not command.exists():
        raise ModuleNotFoundError(name="the ndwire command")
    packed, back = scratch / "converted.ndw", scratch / "back.safetensors"
    peak = max(
        system.peak_of_command(
            command, "convert", source, target, "--threads", str(threads)
        )
        for source, target in ((weights.path, packed), (packed, back))
    )
    same = filecmp.cmp(weights.path, back, shallow=False)
    packed.unlink()
    back.unlink()
    if not same:
        raise ValueError("another file came back")
    return peak


def _best(results: list[_Result], column: str) -> float | None:
    return max((getattr(r, column) or 0 for r in results), default=0) or None


def _show(results: list[_Result], report: Report) -> None:
    peers = [r for r in results if not r.name.startswith("ndwire")]
    rows = []
    for result in results:
        row = [result.name, f"{result.percent:.3f}"]
        for column in ("save", "cached", "disk"):
            figure = getattr(result, column)
            row += [speed(figure), ratio(figure, _best(peers, column))]
        ways = dict.fromkeys([result.cached_way, result.disk_way])
        rows.append([*row, mebibytes(result.peak_bytes), " / ".join(ways)])
    speeds = ["Save", "vs peer", "Cached", "vs peer", "Disk", "vs peer"]
    report.table(["Contender", "Size %", *speeds, "Peak MiB", "Way"], rows)


def _judge(
    results: list[_Result], memcpy: float | None, dtype: str
) -> dict[str, Verdict | None]:
    auto = [r for r in results if r.name == "ndwire auto"]
    every = [r for r in results if r.name.startswith("safetensors")]
    plain = [r for r in results if r.name == "safetensors"]

    def judge(
        column: str, peers: list[_Result], must: float | None, aim: float
    ) -> Verdict | None:
        ours, theirs = _best(auto, column), _best(peers, column)
        return faster(ours, theirs, memcpy, must=must, aim=aim)

    cached, disk = (1, 1.3) if dtype == "bf16" else (None, None)
    return {
        "save": judge("save", every, 1.3, 2),
        "cached": judge("cached", every, cached, 1.5),
        "disk": judge("disk", every, disk, 1.5),
        "cached, plain": judge("cached", plain, cached, 1.5),
        "disk, plain": judge("disk", plain, disk, 1.5),
    }
