"""The `codecs` suite: size and speed from memory to memory."""

import contextlib
import dataclasses
import platform
from collections.abc import Callable, Iterable, Mapping
from functools import partial

from bench import coders, entropy, models, system, timing
from bench.models import Weights
from bench.options import Options
from bench.report import Report, mebibytes, ratio, speed, thread_count
from bench.targets import Scorecard, Verdict, faster
from bench.workers import Workers, line_up

_METHOD = """
The data is each model's float arrays, cast to one dtype. Speeds are GB/s of
raw data. Everyone writes into memory that is already mapped, except the row
marked "fresh". ndwire checks checksums and uses its own threads. Peers have no
checksums and run as one process per thread, each with an equal share of the
pieces, which scales better than their own thread options do. ndwire's size is
the whole message; peers store no names or shapes, and are charged the names'
bytes, 1 byte an array and 4 a dimension. Peak is memory beyond the input, so
it includes the encoded and the decoded copy. "vs peer" compares with the
fastest peer whose size is at most 1 point above the row's, or above the
smallest peer's if none is that small. The entropy is estimated array by array;
for fp32, as that of the top 16 bits plus that of each low byte.
"""
_GOALS = {
    "size": "auto minus ZipNN, in points; must be 0 or less",
    "entropy": "auto minus the entropy, in points; aim 0.3",
    "decode": "auto vs peer; must 2x, aim 3x",
    "encode": "auto vs peer; must 4x, aim 6x",
    "fast decode": "share of memcpy on one thread; must 75%, aim 100%",
    "fast size": "fast minus auto, in points; must be 0.7 or less",
    "AVX2 decode": "auto vs peer; must 1.5x, aim 2x",
    "AVX2 encode": "auto vs peer; must 1.5x, aim 2x",
}


@dataclasses.dataclass(frozen=True)
class _Contender:
    name: str
    kind: str  # "ndwire", "peer" or "memcpy".
    make: Callable[..., coders.Coder]
    environment: Mapping[str, str] = dataclasses.field(
        default_factory=system.WARM_HEAP.copy
    )
    slow: bool = False  # Never the fastest, so it gets the fewest runs.


def _ndwire(codec: str, *, avx2: bool = False) -> _Contender:
    return _Contender(
        f"ndwire {codec}" + ", AVX2" * avx2,
        "ndwire",
        partial(coders.NdwireInto, codec=codec),
        system.WARM_HEAP | ({"NDWIRE_SIMD": "avx2"} if avx2 else {}),
    )


def _openzl(split: str, coder: str) -> _Contender:
    make = partial(coders.OpenZL, split=split, coder=coder)
    name = f"OpenZL {split} + {coder}"
    return _Contender(name, "peer", make, slow=coder == "Fse")


_MEMCPY = [
    _Contender(name, "memcpy", partial(coders.Memcpy, one_block=one_block))
    for name, one_block in (("memcpy, pieces", False), ("memcpy, whole", True))
]
_CONTENDERS = [
    _ndwire("auto"),
    _ndwire("fast"),
    *(
        _ndwire(codec, avx2=True)
        for codec in ("auto", "fast")
        if platform.machine() == "x86_64"
    ),
    _Contender(
        "ndwire auto, fresh",
        "ndwire",
        partial(coders.Ndwire, codec="auto"),
        system.AS_INSTALLED,
    ),
    _Contender("ZipNN", "peer", coders.ZipNN),
    _openzl("deconstruct", "Huffman"),
    _openzl("deconstruct", "Fse"),
    _openzl("planes", "Huffman"),
    _Contender("Blosc2 shuffle + zstd 1", "peer", coders.Blosc2),
    _Contender("pcodec", "peer", coders.Pcodec, slow=True),
    _Contender("zstd 1", "peer", coders.Zstd, slow=True),
    *_MEMCPY,
]


@dataclasses.dataclass(frozen=True)
class _Lane:
    detail: str
    size: int
    encodes: list[tuple[float, float]]
    decodes: list[tuple[float, float]]
    peak: int


@dataclasses.dataclass(frozen=True)
class _Result:
    name: str
    kind: str
    detail: str
    percent: float
    encode: float  # GB/s.
    decode: float
    peak_bytes: int


def run(options: Options, report: Report) -> None:
    """Measures every contender, then judges the targets."""
    report.heading("Codecs", level=2)
    report.paragraph(_METHOD)
    scorecard = Scorecard(_GOALS)
    chosen = [c for c in _CONTENDERS if options.wants(c.name)]
    with contextlib.closing(Workers(report)) as workers:
        for weights in models.each(options):
            floor = entropy.percent(weights)
            about = {"model": weights.model, "dtype": weights.dtype}
            report.record("entropy", **about, percent=floor)
            for threads in options.threads:
                case = f"{weights}, {thread_count(threads)}"
                report.heading(f"{case}, {weights.nbytes / 1e6:.0f} MB")
                results = _measure(workers, chosen, weights, threads, options)
                _show(results, floor, report)
                for result in results:
                    figures = dataclasses.asdict(result)
                    report.record("codecs", **about, threads=threads, **figures)
                scorecard.add(case, _judge(results, floor, threads))
    scorecard.show("Codec targets", report)


def memcpy_speed(
    workers: Workers, weights: Weights, threads: int, options: Options
) -> float | None:
    """GB/s of the fastest plain copy of the weights into mapped memory."""
    return _memcpy(_measure(workers, _MEMCPY, weights, threads, options))


def _measure(
    workers: Workers,
    contenders: Iterable[_Contender],
    weights: Weights,
    threads: int,
    options: Options,
) -> list[_Result]:
    results = []
    for contender in contenders:
        runs = timing.runs_for(weights.nbytes, options.runs)
        # Runs near memory speed are short, so they can afford more.
        runs *= 1 if contender.kind == "peer" else 2
        job = partial(_run_lane, contender, weights, threads, runs)
        count = 1 if contender.kind == "ndwire" else threads
        lanes = workers.run(contender.name, job, contender.environment, count)
        if not lanes:
            continue
        size = sum(lane.size for lane in lanes)
        size += weights.label_bytes if contender.kind == "peer" else 0
        gigabytes = weights.nbytes / 1e9
        results.append(
            _Result(
                contender.name,
                contender.kind,
                lanes[0].detail,
                100 * size / weights.nbytes,
                gigabytes / timing.best_together([x.encodes for x in lanes]),
                gigabytes / timing.best_together([x.decodes for x in lanes]),
                sum(lane.peak for lane in lanes),
            )
        )
    return results


def _run_lane(
    contender: _Contender, weights: Weights, threads: int, runs: int, lane: int
) -> _Lane:
    """Runs in a worker."""
    if contender.kind == "ndwire":
        coder = contender.make(weights, threads)
    else:
        coder = contender.make(weights, lane, threads)

    def ready(prepare: Callable[[], None]) -> None:
        prepare()
        line_up()

    memory = system.PeakMemory()
    runs = max(2, runs)  # The first one maps the memory.
    encoded = timing.repeat(
        coder.encode,
        1 if contender.slow else runs,
        partial(ready, coder.before_encode),
    )
    decoded = timing.repeat(
        partial(coder.decode, encoded.result),
        2 if contender.slow else runs,
        partial(ready, coder.before_decode),
    )
    peak = memory.growth()
    line_up()  # Checking must not disturb a lane that is still being timed.
    coder.check(decoded.result)
    size = sum(memoryview(data).nbytes for data in encoded.result)
    return _Lane(coder.detail, size, encoded.spans, decoded.spans, peak)


def _memcpy(results: list[_Result]) -> float | None:
    copies = [r for r in results if r.kind == "memcpy"]
    return max((max(r.encode, r.decode) for r in copies), default=None)


def _peer_speeds(
    results: list[_Result], percent: float
) -> tuple[float | None, float | None]:
    """The best encode and decode speeds among peers of about this size."""
    peers = [r for r in results if r.kind == "peer"]
    if not peers:
        return None, None
    smallest = min(peer.percent for peer in peers)
    limit = 1 + (percent if smallest <= percent + 1 else smallest)
    close = [peer for peer in peers if peer.percent <= limit]
    return max(p.encode for p in close), max(p.decode for p in close)


def _show(results: list[_Result], floor: float, report: Report) -> None:
    rows = []
    for result in results:
        encode, decode = _peer_speeds(results, result.percent)
        rows.append(
            [
                result.name + (f" ({result.detail})" if result.detail else ""),
                f"{result.percent:.3f}",
                speed(result.encode),
                ratio(result.encode, encode),
                speed(result.decode),
                ratio(result.decode, decode),
                mebibytes(result.peak_bytes),
            ]
        )
    rows.append(["order-0 entropy", f"{floor:.3f}", *[""] * 5])
    speeds = ["Encode", "vs peer", "Decode", "vs peer"]
    report.table(["Contender", "Size %", *speeds, "Peak MiB"], rows)


def _judge(
    results: list[_Result], floor: float, threads: int
) -> dict[str, Verdict | None]:
    named = {result.name: result for result in results}
    auto = named.get("ndwire auto")
    if not auto:
        return {}
    memcpy = _memcpy(results)
    encode, decode = _peer_speeds(results, auto.percent)
    gap = auto.percent - floor
    verdicts = {
        "entropy": Verdict(f"{gap:+.2f}", must=None, aim=gap <= 0.3),
        "decode": faster(auto.decode, decode, memcpy, must=2, aim=3),
        "encode": faster(auto.encode, encode, memcpy, must=4, aim=6),
    }
    if zipnn := named.get("ZipNN"):
        gap = auto.percent - zipnn.percent
        verdicts["size"] = Verdict(f"{gap:+.3f}", must=gap <= 0)
    if fast := named.get("ndwire fast"):
        gap = fast.percent - auto.percent
        verdicts["fast size"] = Verdict(f"{gap:+.2f}", must=gap <= 0.7)
        if memcpy and threads == 1:
            share = fast.decode / memcpy
            verdicts["fast decode"] = Verdict(
                f"{share:.0%}", must=share >= 0.75, aim=share >= 1
            )
    if avx2 := named.get("ndwire auto, AVX2"):
        judge = partial(faster, memcpy=memcpy, must=1.5, aim=2)
        verdicts["AVX2 decode"] = judge(avx2.decode, decode)
        verdicts["AVX2 encode"] = judge(avx2.encode, encode)
    return verdicts
