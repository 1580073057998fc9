"""How the package behaves among threads, signals, children and other modules."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from round_trip import assert_same, round_trip, run_python

import ndwire
from ndwire import _native


def test_importing_and_using_it_imports_no_framework():
    script = """
        import sys, ndwire, numpy
        ndwire.loads(ndwire.dumps({"a": numpy.zeros(3), "b": [1]}))
        print(sorted({"torch", "jax", "ml_dtypes"} & set(sys.modules)))
    """
    assert run_python(script) == "[]"


def test_a_reader_need_not_import_ml_dtypes(tmp_path):
    import ml_dtypes

    ndwire.save(tmp_path / "a.ndw", np.ones(1, ml_dtypes.bfloat16))
    script = "import sys, ndwire; print(ndwire.load(sys.argv[1]).dtype)"
    assert run_python(script, tmp_path / "a.ndw") == "bfloat16"


@pytest.mark.skipif(sys.platform != "linux", reason="reads ELF symbols")
def test_only_the_init_symbol_is_exported():
    symbols = subprocess.check_output(
        [shutil.which("nm"), "-D", "--defined-only", _native.__file__], text=True
    )
    assert [line.split()[-1] for line in symbols.splitlines()] == ["PyInit__native"]


@pytest.mark.parametrize("modules", ["ndwire, pyarrow", "pyarrow, ndwire"])
def test_it_lives_beside_another_copy_of_abseil(modules):
    pytest.importorskip("pyarrow")
    script = f"""
        import {modules}
        print(ndwire.loads(ndwire.dumps({{"a": pyarrow.array([1, 2]).to_numpy()}})))
    """
    assert run_python(script) == "{'a': array([1, 2])}"


def test_the_simd_path_can_be_chosen(monkeypatch):
    assert ndwire.simd() in ("avx512", "avx2", "neon", "scalar")
    monkeypatch.setenv("NDWIRE_SIMD", "scalar")
    assert run_python("import ndwire; print(ndwire.simd())") == "scalar"


def test_many_threads_at_once(tmp_path):
    def work(seed):
        tree = {"w": np.random.default_rng(seed).normal(size=300_000), "s": "x" * seed}
        assert_same(round_trip(tree), tree)
        ndwire.save(tmp_path / f"{seed}.ndw", tree, sync=False)
        assert_same(ndwire.load(tmp_path / f"{seed}.ndw"), tree)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(24)))


def test_other_threads_run_during_a_call():
    # With switching off, the watcher can start only if a call gives up the GIL.
    script = """
        import sys, threading, ndwire, numpy
        array = numpy.arange(1_000_000.0)
        message = ndwire.dumps(array)
        sys.setswitchinterval(1000)
        for call in [lambda: ndwire.dumps(array), lambda: ndwire.loads(message)]:
            go, ran = threading.Event(), []
            threading.Thread(target=lambda: (go.wait(), ran.append(1))).start()
            go.set()
            print(any(call() is None or ran for _ in range(1000)))
    """
    assert run_python(script).split() == ["True", "True"]


def test_a_child_forked_after_use_works():
    script = """
        import multiprocessing, ndwire, numpy
        array = numpy.arange(2_000_000.0)
        def work(_):
            back = ndwire.loads(ndwire.dumps(array, threads=4), threads=4)
            return bool((back == array).all())
        work(0)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(pool.map(work, range(3)), work(0))
    """
    assert run_python(script) == "[True, True, True] True"


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_a_save_and_keeps_the_old_file(tmp_path, threads):
    # 512 GiB from 8 MiB of memory, so that the signal comes during the call.
    script = """
        import signal, sys, ndwire, numpy
        endless = numpy.broadcast_to(numpy.zeros(2**20), (2**16, 2**20))
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        try:
            ndwire.save(sys.argv[1], endless, codec="zstd", threads=int(sys.argv[2]))
        except KeyboardInterrupt:
            print("stopped")
    """
    path = tmp_path / "old.ndw"
    path.write_bytes(b"old")
    assert run_python(script, path, threads) == "stopped"
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]
