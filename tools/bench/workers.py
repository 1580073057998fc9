"""Processes of its own for each contender, so that no setting leaks."""

import multiprocessing
import os
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor, as_completed
from multiprocessing.synchronize import Barrier
from typing import TypeVar
from unittest import mock

from bench import system
from bench.report import Report

T = TypeVar("T")

_barrier: list[Barrier] = []  # In a worker: the one that its team shares.


def line_up() -> None:
    """In a worker: waits for the other lanes, so that all start together."""
    _barrier[0].wait()


def _join(barrier: Barrier) -> None:
    _barrier.append(barrier)
    os.dup2(2, 1)  # Whatever a peer prints stays out of the tables.


def _run_lane(job: Callable[[int], T], lane: int) -> T:
    line_up()  # Holds this worker until every lane has one of its own.
    try:
        return job(lane)
    finally:
        system.release_memory()  # An idle worker should hold little.


class Workers:
    """Starts processes on first use and keeps them, as imports are slow."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self._teams: dict[tuple[str, int], tuple[ProcessPoolExecutor, Barrier]]
        self._teams = {}

    def close(self) -> None:
        """Ends every process."""
        for key in list(self._teams):
            self._dismiss(key)

    def run(
        self,
        name: str,
        job: Callable[[int], T],
        environment: Mapping[str, str],
        lanes: int = 1,
    ) -> list[T]:
        """Calls `job(lane)` in each of the contender's `lanes` processes.

        `job` must be picklable. If it fails, or its package is missing, the
        report is told and the list is empty.
        """
        key = (name, lanes)
        if key not in self._teams:
            context = multiprocessing.get_context("spawn")
            barrier = context.Barrier(lanes)
            pool = ProcessPoolExecutor(lanes, context, _join, (barrier,))
            self._teams[key] = (pool, barrier)
        pool, _ = self._teams[key]
        # Workers start inside `submit`, and glibc reads its settings only then.
        with mock.patch.dict(os.environ, environment, OPENBLAS_NUM_THREADS="1"):
            futures = [pool.submit(_run_lane, job, i) for i in range(lanes)]
        try:
            for future in as_completed(futures):
                future.result()
        except ModuleNotFoundError as error:
            self._report.skip(f"what needs {error.name}, which is missing")
        except Exception as error:  # A peer's failure must not end the run.
            self._report.fail(f"{name}: {type(error).__name__}: {error}")
        else:
            return [future.result() for future in futures]
        self._dismiss(key)
        return []

    def _dismiss(self, key: tuple[str, int]) -> None:
        pool, barrier = self._teams.pop(key)
        # Frees lanes that wait for a failed one. Aborting would itself wait
        # forever on a lane that was killed, hence the thread.
        threading.Thread(target=barrier.abort, daemon=True).start()
        pool.shutdown(cancel_futures=True)
