"""Timing a call several times."""

import dataclasses
import time
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class Timed(Generic[T]):
    """When each run began and ended, and what the last one returned."""

    spans: list[tuple[float, float]]
    result: T

    @property
    def seconds(self) -> float:
        """The best run's time."""
        return best_together([self.spans])


def repeat(
    call: Callable[[], T], runs: int, before: Callable[[], object] = tuple
) -> Timed[T]:
    """Times `call`. Neither `before` nor freeing a result is timed."""
    spans = []
    results: list[T] = []
    for _ in range(runs):
        results.clear()
        before()
        start = time.perf_counter()
        results.append(call())
        spans.append((start, time.perf_counter()))
    return Timed(spans, results[0])


def best_together(lanes: Sequence[Sequence[tuple[float, float]]]) -> float:
    """The best run of several processes, from first start to last end."""
    # On Linux all processes share perf_counter's clock.
    runs: list[tuple[tuple[float, float], ...]] = list(zip(*lanes, strict=True))
    return min(
        max(end for _, end in run) - min(start for start, _ in run) for run in runs
    )


def runs_for(nbytes: int, runs: int) -> int:
    """Up to four times `runs` for small data, whose timings are noisier."""
    return runs * max(1, min(4, 100_000_000 // nbytes))
