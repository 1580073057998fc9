"""ndwire.ops against NumPy and torch, called from Python."""

import contextlib
import functools
import math
import time
import timeit
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np

from bench import system
from bench.ops_cases import CASES, LIBRARIES, Case
from bench.options import Options
from bench.report import Report, thread_count
from bench.workers import Workers

# The bytes of the largest array of a case.
SIZES = {"1 KiB": 1 << 10, "1 MiB": 1 << 20, "256 MiB": 1 << 28}
# At 1 KiB the cost of a call from Python is all there is to measure.
_SMALL = 1 << 10
_SMALL_MUST = 1 / 1.5
# Short calls are repeated for this long.
_SECONDS = 0.003

# Seconds a call, by "new" or "out" and by library.
Times = dict[str, dict[str, float]]


def _dtype(name: str) -> np.dtype[Any]:
    return np.dtype(getattr(ml_dtypes, name, name))


@functools.cache
def _noise() -> Any:
    return np.random.default_rng(0).uniform(1, 10, 1_000_003)


def _arrays(case: Case, nbytes: int, statements: str) -> dict[str, Any]:
    """The matrices that `statements` name, square or twice as wide."""
    count = nbytes // max(_dtype(name).itemsize for name in (case.dtype, case.result))
    rows = 1 << (count.bit_length() - 1) // 2
    shape = (rows, count // rows)
    noise = _noise()[: count + 1].astype(_dtype(case.dtype))
    arrays = {"a": np.resize(noise, shape)}
    arrays["row"] = arrays["a"][-1].copy()
    if "b)" in statements:
        arrays["b"] = np.resize(noise[1:], shape)
    if "same" in statements:
        arrays["same"] = arrays["a"].copy()
    if "turned" in statements:
        arrays["turned"] = np.resize(noise[1:], shape[::-1]).T
    return arrays


def _to_torch(array: Any) -> Any:
    import torch

    codes = torch.from_numpy(array.view(f"i{array.itemsize}"))
    return codes.view(getattr(torch, array.dtype.name))


def _race(timers: dict[str, timeit.Timer], runs: int) -> dict[str, float]:
    """The best time of each. They take turns, so that all meet the same noise."""
    best = dict.fromkeys(timers, math.inf)
    for _ in range(runs):
        for library, timer in timers.items():
            behind = 3 * best["ndwire"] < best[library] < math.inf
            if behind and best[library] > 0.1:
                continue  # Too slow to be worth timing again.
            once = timer.timeit(1)
            if once < _SECONDS:
                number = math.ceil(_SECONDS / timer.timeit(1))
                once = min(timer.repeat(2, number)) / number
            best[library] = min(best[library], once)
            if library == "torch":
                time.sleep(0.01)  # Until its threads have stopped spinning.
    return best


def _check(case: Case, found: Any, expected: Any) -> None:
    if case.rtol:
        right = np.allclose(found, expected, case.rtol, 0)
    else:
        codes = f"u{np.asarray(expected).itemsize}"
        found, expected = (np.asarray(x).view(codes) for x in (found, expected))
        right = np.array_equal(found, expected)
    if not right:
        raise RuntimeError(f"{case.name}: the result is not NumPy's")


def measure(
    case: Case, nbytes: int, threads: list[int], runs: int, _lane: int = 0
) -> dict[int, Times]:
    """Times a case on each number of threads, and checks ndwire's results."""
    import torch

    from ndwire import ops

    arrays = _arrays(case, nbytes, " ".join(case.new))
    shared = {"ops": ops, "np": np, "torch": torch}
    shared |= {"n": arrays["a"].size, "shape": arrays["a"].shape}
    names = shared | arrays | {"dtype": _dtype(case.result)}
    expected = eval(case.new[1], names)
    names["o"] = arrays["o"] = np.ones_like(expected, order="C")
    scopes = {"ndwire": names, "numpy": names}
    if case.new[2]:
        tensors = {k: _to_torch(v) for k, v in arrays.items() if v.ndim}
        scopes["torch"] = shared | tensors | {"dtype": getattr(torch, case.result)}

    results: dict[int, Times] = {count: {} for count in threads}
    for mode, statements in (("new", case.new), ("out", case.into)):
        for count in threads if statements else ():
            torch.set_num_threads(count)
            calls = dict(zip(LIBRARIES, statements or (), strict=True))
            if nbytes > _SMALL:  # Otherwise no library would use threads.
                calls["ndwire"] = calls["ndwire"].replace(")", f", threads={count})")
            _check(case, eval(calls["ndwire"], names), expected)
            results[count][mode] = _race(
                {k: timeit.Timer(v, globals=scopes[k]) for k, v in calls.items() if v},
                runs,
            )
    return results


def _duration(seconds: float) -> str:
    for unit, scale in (("ns", 1e9), ("us", 1e6), ("ms", 1e3)):
        if seconds * scale < 999.5:
            return f"{seconds * scale:.3g} {unit}"
    return f"{seconds:.3g} s"


def cell(times: dict[str, float] | None, must: float) -> str:
    """ndwire's time, and the faster peer's over it. A miss is marked."""
    if times is None:
        return "-"
    peer = min((name for name in times if name != "ndwire"), key=times.__getitem__)
    ratio = times[peer] / times["ndwire"]
    mark = " MISSED" if round(ratio, 2) < must else ""
    return f"{_duration(times['ndwire'])} {ratio:.2f}x{peer[0]}{mark}"


def run(options: Options, report: Report) -> None:
    """Prints a table for each size."""
    report.heading("Ops", level=2)
    report.paragraph(
        """Each cell has ndwire's time for a call from Python, and the faster
        peer's time over it: n for NumPy (with ml_dtypes), t for torch. "new"
        returns a new array and "out" fills one. All get huge pages, and up to
        1 MiB memory that is already mapped. The ratio
        must reach 1, or 2 for float8, float4 and transposing copies; at 1 KiB
        it must reach 0.67."""
    )
    modes = [(count, mode) for count in options.threads for mode in ("new", "out")]
    with contextlib.closing(Workers(report)) as workers:
        for size, nbytes in SIZES.items():
            rows = []
            for case in CASES:
                if not options.wants(f"ndwire {case.name} at {size}"):
                    continue
                job: Callable[[int], dict[int, Times]] = functools.partial(
                    measure, case, nbytes, options.threads, options.runs
                )
                must = _SMALL_MUST if nbytes <= _SMALL else case.must
                # Programs reuse small blocks, but get large ones afresh.
                heap = system.WARM_HEAP if nbytes <= 1 << 20 else system.HUGE_PAGES
                lanes = workers.run(f"ops at {size}", job, heap)
                if not lanes:
                    break  # Each further case would start a process to fail in.
                times = lanes[0]
                report.record("ops", case=case.name, bytes=nbytes, seconds=times)
                cells = [cell(times[t].get(mode), must) for t, mode in modes]
                rows.append([case.name, *cells])
            if rows:
                report.heading(f"Ops at {size}")
                columns = [f"{mode}, {thread_count(count)}" for count, mode in modes]
                report.table(["Op", *columns], rows)
