"""The `deltas` suite: sparse steps and a real fine-tune."""

import contextlib
import dataclasses
from functools import partial

import numpy as np

from bench import models, system, timing
from bench.delta_coders import CODERS, MEMCPY, OURS, OURS_AVX2, PEERS
from bench.models import Arrays
from bench.options import Options
from bench.report import Report, ratio, speed
from bench.targets import Scorecard, Verdict
from bench.workers import Workers

_METHOD = """
One thread, from memory to memory, with a warm heap. Speeds are GB/s of the new
arrays. "Load" gives new arrays and "apply" changes the base in place. ndwire
hashes the base and checksums the delta, and in place checks all of both before
it changes anything; the peers check nothing. They XOR and compress 1 MiB at a
time. The fine-tune is judged against the smallest of ZipNN and XOR + zstd for
size, and for speed against whichever of those is fastest at each step.
"""
_BASE = "distilbert/distilbert-base-uncased"
_TUNED = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
_STEPS, _TUNING, _TUNING_BF16 = _CASES = (
    "1% of bf16 moved by a step or two",
    "DistilBERT to SST-2, fp32",
    "DistilBERT to SST-2, cast to bf16",
)
_SPEEDS = ("make", "load", "apply")


@dataclasses.dataclass(frozen=True)
class _Result:
    raw: int
    size: int
    speeds: dict[str, float]


def _as_bf16(arrays: Arrays) -> Arrays:
    return {name: a.astype("bfloat16", copy=False) for name, a in arrays.items()}


def _stepped(arrays: Arrays) -> Arrays:
    """A copy with a random 1% of the bit patterns moved by 1 or 2, up or down."""
    random = np.random.default_rng(0)
    moved = {name: array.copy() for name, array in arrays.items()}
    for array in moved.values():
        bits = array.reshape(-1).view(np.uint16)
        places = random.choice(bits.size, round(bits.size / 100), replace=False)
        bits[places] += random.choice([-2, -1, 1, 2], places.size).astype(np.uint16)
    return moved


def _pair(case: str, options: Options) -> tuple[Arrays, Arrays]:
    if case == _STEPS:
        old = _as_bf16(models.load(options.models[0]))
        return old, _stepped(old)
    old, new = models.load(_BASE), models.load(_TUNED)
    return (old, new) if case == _TUNING else (_as_bf16(old), _as_bf16(new))


def _measure_one(name: str, old: Arrays, new: Arrays, runs: int) -> _Result:
    coder = CODERS[name](old, new)
    runs *= 3 if name in (OURS, OURS_AVX2, MEMCPY) else 1
    made = timing.repeat(coder.make, runs)
    loaded = timing.repeat(partial(coder.load, made.result), runs)
    models.check_same(loaded.result, new)
    arrays = {key: array.copy() for key, array in old.items()}

    def restore() -> None:
        for key, array in old.items():
            np.copyto(models.as_bytes(arrays[key]), models.as_bytes(array))

    applied = timing.repeat(partial(coder.apply, made.result, arrays), runs, restore)
    models.check_same(applied.result, new)
    raw = sum(array.nbytes for array in new.values())
    seconds = (made.seconds, loaded.seconds, applied.seconds)
    return _Result(
        raw,
        sum(len(piece) for piece in made.result),
        {step: raw / s / 1e9 for step, s in zip(_SPEEDS, seconds, strict=True)},
    )


def _measure(
    case: str, names: list[str], options: Options, _lane: int
) -> dict[str, _Result]:
    """Runs in a worker."""
    old, new = _pair(case, options)
    return {name: _measure_one(name, old, new, options.runs) for name in names}


def _judge_steps(results: dict[str, _Result]) -> dict[str, Verdict | None]:
    ours = results[OURS]
    times = ours.raw / ours.size
    verdicts: dict[str, Verdict | None] = {
        "size": Verdict(f"{times:.1f}x", must=times >= 100, aim=times >= 150)
    }
    if MEMCPY in results:
        for step in _SPEEDS:
            share = ours.speeds[step] / results[MEMCPY].speeds[step]
            verdicts[step] = Verdict(f"{share:.0%}", must=share >= 0.5)
    return verdicts


def _judge_tuning(results: dict[str, _Result]) -> dict[str, Verdict | None]:
    ours = results[OURS]
    peers = [results[name] for name in PEERS if name in results]
    if not peers:
        return {}
    saved = 1 - ours.size / min(peer.size for peer in peers)
    verdicts: dict[str, Verdict | None] = {
        "size": Verdict(f"{saved:.1%}", must=saved >= 0.1, aim=saved >= 0.25)
    }
    for step in _SPEEDS:
        best = max(peer.speeds[step] for peer in peers)
        found = ours.speeds[step]
        verdicts[step] = Verdict(ratio(found, best), must=found >= 3 * best)
    return verdicts


def _show(case: str, results: dict[str, _Result], report: Report) -> None:
    rows = []
    for name in filter(results.__contains__, CODERS):
        result = results[name]
        report.record("deltas", case=case, name=name, **dataclasses.asdict(result))
        percent = f"{100 * result.size / result.raw:.3f}"
        rows.append([name, percent, *map(speed, result.speeds.values())])
    report.table(["Contender", "Size %", "Make", "Load", "Apply"], rows)


def run(options: Options, report: Report) -> None:
    """Measures each case, then judges the targets."""
    report.heading("Deltas", level=2)
    report.paragraph(_METHOD)
    steps = Scorecard(
        {"size": "raw over the delta; must 100x, aim 150x"}
        | dict.fromkeys(_SPEEDS, "of memcpy; must 50%")
    )
    tuning = Scorecard(
        {"size": "less than the peer's; must 10%, aim 25%"}
        | dict.fromkeys(_SPEEDS, "vs the fastest peer; must 3x")
    )
    wanted = [name for name in CODERS if options.wants(name)]
    teams = {
        "best": ([name for name in wanted if name != OURS_AVX2], {}),
        "AVX2": ([n for n in wanted if n == OURS_AVX2], {"NDWIRE_SIMD": "avx2"}),
    }
    with contextlib.closing(Workers(report)) as workers:
        for case in _CASES:
            report.heading(f"{case} ({options.models[0]})" if case == _STEPS else case)
            results: dict[str, _Result] = {}
            for team, (names, settings) in teams.items():
                if names:
                    job = partial(_measure, case, names, options)
                    for found in workers.run(team, job, system.WARM_HEAP | settings):
                        results |= found
            _show(case, results, report)
            if OURS in results and case == _STEPS:
                steps.add(case, _judge_steps(results))
            elif OURS in results and case == _TUNING:
                tuning.add(case, _judge_tuning(results))
    steps.show("Targets for sparse steps", report)
    tuning.show("Targets for a fine-tune", report)
