"""Progress callbacks, and stopping a call."""

import io
import threading

import numpy as np
import pytest
from round_trip import run_python

import ndwire

TREE = {"a": np.arange(2_000_000.0), "b": np.ones(3)}
TOTAL = 8 * 2_000_003


@pytest.fixture
def calls(tmp_path):
    path = tmp_path / "a.ndw"
    ndwire.save(path, TREE, sync=False)
    return [
        lambda **options: ndwire.save(path, TREE, sync=False, **options),
        lambda **options: ndwire.save(io.BytesIO(), TREE, **options),
        lambda **options: ndwire.dumps(TREE, **options),
        lambda **options: ndwire.load(path, **options),
        lambda **options: ndwire.loads(path.read_bytes(), **options),
    ]


@pytest.mark.parametrize("threads", [1, 3])
def test_progress_rises_to_the_total_on_the_calling_thread(calls, threads):
    seen = []

    def note(done, total):
        seen.append((done, total, threading.get_ident()))

    for call in calls:
        seen.clear()
        call(threads=threads, progress=note)
        assert seen == sorted(set(seen))
        assert {rest[1:] for rest in seen} == {(TOTAL, threading.get_ident())}
        assert seen[-1][0] == TOTAL
        assert threads > 1 or seen[0][0] < TOTAL


def test_the_smallest_call_reports_its_end():
    seen = []
    message = ndwire.dumps(np.ones(1), progress=lambda *sizes: seen.append(sizes))
    ndwire.loads(message, progress=lambda *sizes: seen.append(sizes))
    assert seen == [(8, 8), (8, 8)]


@pytest.mark.parametrize("at", [0, TOTAL])
def test_an_exception_from_progress_stops_the_call(calls, tmp_path, at):
    def stop(done, total):
        if done >= at:
            raise ZeroDivisionError

    ndwire.save(tmp_path / "a.ndw", TREE, codec="raw", sync=False)
    before = (tmp_path / "a.ndw").read_bytes()
    for call in calls:
        with pytest.raises(ZeroDivisionError):
            call(progress=stop)
    assert [file.read_bytes() == before for file in tmp_path.iterdir()] == [True]


def test_progress_must_be_callable():
    with pytest.raises(TypeError, match="progress"):
        ndwire.dumps(TREE, progress=True)


def test_ctrl_c_stops_a_load(tmp_path):
    # The signal is sent from the first report, so it comes during the call.
    script = """
        import os, signal, sys, ndwire
        seen = []
        def report(done, total):
            seen.append(done / total)
            os.kill(os.getpid(), signal.SIGINT)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            ndwire.load(sys.argv[1], threads=1, progress=report)
        except KeyboardInterrupt:
            print(max(seen) < 1)
    """
    ndwire.save(tmp_path / "a.ndw", TREE, sync=False)
    assert run_python(script, tmp_path / "a.ndw") == "True"


def test_a_fork_during_other_threads_calls_leaves_a_working_child():
    script = """
        import os, signal, threading, ndwire, numpy
        array, running = numpy.arange(600_000.0), True
        def work():
            back = ndwire.loads(ndwire.dumps(array, threads=3), threads=3)
            return (back == array).all()
        def keep_busy():
            while running:
                work()
        threads = [threading.Thread(target=keep_busy) for _ in range(2)]
        [thread.start() for thread in threads]
        statuses = set()
        for _ in range(25):
            if os.fork() == 0:
                signal.alarm(120)
                os._exit(0 if work() else 1)
            statuses.add(os.wait()[1])
        running = False
        print(statuses)
    """
    assert run_python(script) == "{0}"
