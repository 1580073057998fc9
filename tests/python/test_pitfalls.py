"""Inputs and events that other array formats get wrong, one test for each."""

import io
import os
import random
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from frameworks import need
from round_trip import CODECS, assert_same, random_array, round_trip, run_python

import ndwire

BLOCK_CODECS = ["q8_0", "q4_0", "nf4", "mxfp4", "nvfp4", "fp8", "int8", "minmax8"]
LOSSY_CODECS = [*BLOCK_CODECS, "bits:6", "abs:0.01", "rel:0.01"]
GRID = np.arange(60.0).reshape(3, 4, 5)
WEIGHTS = np.random.default_rng(0).normal(size=(1024, 1024)).astype("f4")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.ndw"


@pytest.fixture
def through_file(path):
    def save_and_load(tree, **options):
        ndwire.save(path, tree, sync=False, **options)
        return ndwire.load(path)

    return save_and_load


def io_counts():
    lines = Path("/proc/self/io").read_text().splitlines()
    return {line.split(":")[0]: int(line.split()[1]) for line in lines}


@pytest.mark.parametrize("codec", CODECS)
def test_every_layout_keeps_its_logical_values(through_file, codec):
    views = [np.asfortranarray(GRID), GRID.transpose(1, 2, 0), GRID[::-1, :, ::-2]]
    views += [np.broadcast_to(GRID[0, 0], (3, 2, 5)), GRID.astype(">f8")]
    assert_same(through_file(views, codec=codec), views)


@pytest.mark.parametrize("codec", CODECS + LOSSY_CODECS)
def test_tiny_and_empty_shapes_stay_distinct(through_file, codec):
    shapes = [(), (0,), (1,), (3, 0, 2)]
    back = through_file([np.ones(shape, "f4") for shape in shapes], codec=codec)
    assert [(type(a), a.shape) for a in back] == [(np.ndarray, s) for s in shapes]


def test_the_dtype_comes_back(through_file):
    import ml_dtypes

    types = ["?", "c8", "c16", ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn]
    types += ["M8[ms]", "M8[D]", [("id", "i2"), ("at", "f4", (2,))]]
    arrays = [random_array(dtype, (5,)) for dtype in types]
    assert_same(through_file(arrays), arrays)


def test_strings_are_exact(through_file):
    texts = ["", "naïve 😀", "a\0b"]
    arrays = [np.array(texts, dtype) for dtype in ("U", "T", object)]
    arrays += [np.array([text.encode() for text in texts]), np.array("one")]
    assert_same(through_file(arrays), arrays)


def test_a_mask_is_not_dropped():
    with pytest.raises(TypeError, match=r'"a": .*Masked'):
        ndwire.dumps({"a": np.ma.array([1, 2], mask=[0, 1])})


def test_a_lazy_conjugate_is_applied():
    assert round_trip(need("torch").tensor([1 + 2j]).conj()).tolist() == [1 - 2j]


@pytest.mark.parametrize("leaf", [print, {1}, np.array([1, "a"], object)])
def test_a_leaf_that_cannot_be_stored_is_refused_by_path(path, leaf):
    with pytest.raises(TypeError, match='"state/1"'):
        ndwire.save(path, {"state": [GRID, leaf]})
    assert os.listdir(path.parent) == []


def test_two_names_for_one_array_are_stored_once(through_file, path):
    back = through_file({"embed": WEIGHTS, "head": WEIGHTS[:]}, codec="raw")
    assert back["embed"] is back["head"]
    assert path.stat().st_size < 1.01 * WEIGHTS.nbytes


def test_a_small_view_of_a_large_array_is_small(through_file, path):
    assert_same(through_file(WEIGHTS[5, :10]), WEIGHTS[5, :10])
    assert path.stat().st_size < 1000


def test_a_checkpoint_comes_back_whole_and_in_order(through_file):
    tree = {
        "state": {7: {"step": np.float32(3)}, 0: {}},
        "betas": (0.9, 0.999),
        "foreach": None,
        "rng": [np.random.RandomState(0).get_state(), random.Random(0).getstate()],
    }
    assert_same(through_file(tree), tree)


def test_names_are_kept_and_never_become_paths(through_file, path):
    names = ["metadata", "a/b", "../x", "", "n" * 1000]
    tree = {name: np.array([i]) for i, name in enumerate(names)}
    assert_same(through_file(tree), tree)
    with ndwire.open(path) as file:
        assert_same({name: file[name].read() for name in file}, tree)
    assert os.listdir(path.parent) == [path.name]
    assert not (path.parent.parent / "x").exists()


def test_slices_follow_numpys_rules(path):
    ndwire.save(path, {"w": WEIGHTS}, sync=False)
    s = np.s_
    with ndwire.open(path) as file:
        for index in [s[::2], s[::-1], s[-3:], s[5], s[..., 0], s[1000:5000]]:
            assert_same(file["w"][index], WEIGHTS[index])


def test_saving_twice_gives_the_same_bytes(path):
    saved = set()
    for threads in (1, 3):
        ndwire.save(path, {"w": WEIGHTS.copy(), "step": 1}, threads=threads)
        saved.add(path.read_bytes())
    assert len(saved) == 1


def test_any_flipped_bit_is_an_error_that_names_the_file(path):
    ndwire.save(path, {"w": WEIGHTS[0, :8], "step": 1}, metadata={"a": "b"})
    sound = path.read_bytes()
    with path.open("r+b", buffering=0) as file:
        for bit in range(8 * len(sound)):
            os.pwrite(file.fileno(), bytes([sound[bit // 8] ^ 1 << bit % 8]), bit // 8)
            with pytest.raises(ndwire.CorruptError, match=path.name):
                ndwire.load(path)
            os.pwrite(file.fileno(), sound, 0)


@pytest.mark.parametrize("lost", [1, 1 << 20])
@pytest.mark.parametrize("codec", CODECS)
def test_a_damaged_or_missing_chunk_names_file_and_array(path, codec, lost):
    ndwire.save(path, {"bias": GRID, "weight": WEIGHTS}, codec=codec, sync=False)
    data = bytearray(path.read_bytes())
    start = data.index(b"\x55", 1 << 20)
    data[start : start + lost] = b"\x54" * lost
    path.write_bytes(data)
    with pytest.raises(ndwire.CorruptError, match=rf'{path.name}.*"weight"'):
        ndwire.load(path)


@linux_only
@pytest.mark.parametrize("event", ["kill", "full disk"])
def test_a_save_that_cannot_end_leaves_the_old_file_alone(path, event):
    script = """if True:
        import os, resource, sys, ndwire, numpy
        def kill(done, total):
            os.kill(os.getpid(), 9)
        if sys.argv[2] == "full disk":
            resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
            kill = None
        ndwire.save(sys.argv[1], numpy.ones(1 << 20), codec="raw", progress=kill)
    """
    path.write_bytes(b"old")
    done = subprocess.run([sys.executable, "-c", script, path, event], stderr=-1)
    assert done.returncode == -signal.SIGKILL or b"File too large" in done.stderr
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"old"]


def test_readers_keep_the_old_data_of_a_replaced_file(path):
    ndwire.save(path, {"w": WEIGHTS}, codec="raw", sync=False)
    with ndwire.open(path) as file:
        mapped = file["w"].view()
        ndwire.save(path, {"w": mapped[::-1]}, sync=False)
        assert_same(file["w"].read(), WEIGHTS)
    assert_same(mapped, WEIGHTS)
    assert_same(ndwire.load(path)["w"], WEIGHTS[::-1])


def test_a_new_file_respects_the_umask_and_an_old_one_keeps_its_mode(path):
    before = os.umask(0o027)
    try:
        ndwire.save(path, GRID)
        assert path.stat().st_mode & 0o777 == 0o640
        path.chmod(0o604)
        ndwire.save(path, GRID)
        assert path.stat().st_mode & 0o777 == 0o604
    finally:
        os.umask(before)


@pytest.mark.parametrize("call", [ndwire.load, ndwire.open])
def test_what_was_downloaded_instead_is_named(path, call):
    ndwire.save(path, WEIGHTS, sync=False)
    whole = path.read_bytes()
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\n"
    for content, cause in [
        (f"{pointer}size 5\n".encode(), "Git LFS"),
        (b"<!DOCTYPE html>\n<html><title>404</title></html>", "HTML"),
        (b"", "empty"),
        (whole[:123456], f"123456.*{len(whole)}|{len(whole)}.*123456"),
    ]:
        path.write_bytes(content)
        with pytest.raises(ndwire.CorruptError, match=cause):
            call(path)


@linux_only
def test_changing_metadata_costs_as_much_as_the_edit(path):
    ndwire.save(path, {"w": WEIGHTS}, metadata={"step": "1"}, sync=False)
    with ndwire.open(path, "a"):
        pass  # So that whatever is imported on first use is not counted.
    before = io_counts()
    with ndwire.open(path, "a") as file:
        file.metadata["step"] = "2"
    after = io_counts()
    assert after["wchar"] - before["wchar"] < 4096
    assert after["rchar"] - before["rchar"] < WEIGHTS.nbytes / 10
    assert ndwire.metadata(path) == {"step": "2"}


@linux_only
def test_more_than_memory_is_written_from_a_generator(path):
    # 1 GiB, in a process that may allocate 256 MiB more than it has.
    script = """
        import resource, sys, ndwire, numpy
        held = int(open("/proc/self/statm").read().split()[5]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_DATA, (held + (256 << 20),) * 2)
        arrays = (numpy.full(1 << 20, i, "i8") for i in range(128))
        with ndwire.open(sys.argv[1], "w", threads=2) as file:
            for i, array in enumerate(arrays):
                file[str(i)] = array
    """
    run_python(script, path)
    with ndwire.open(path) as file:
        assert [file[name][-1] for name in file] == list(range(128))


def test_pipes_sockets_and_memory_carry_messages_back_to_back():
    trees = [{"a": GRID}, [1, GRID[0]]]
    left, right = socket.socketpair()
    read_end, write_end = os.pipe()
    memory = io.BytesIO()
    with left, right, open(read_end, "rb") as source, open(write_end, "wb", 0) as sink:
        for tree in trees:
            for dest in (left, sink, memory):
                ndwire.send(dest, tree)
        memory.seek(0)
        for src in (right, source, memory):
            assert_same([ndwire.recv(src), ndwire.recv(src)], trees)


@linux_only
def test_loading_takes_large_reads_and_no_mapping(path):
    def look(done, total):
        assert str(path) not in Path("/proc/self/maps").read_text()

    ndwire.save(path, {"w": WEIGHTS}, codec="raw", sync=False)
    ndwire.load(path, progress=look)
    before = io_counts()
    ndwire.load(path)
    after = io_counts()
    assert after["rchar"] - before["rchar"] >= WEIGHTS.nbytes
    assert after["syscr"] - before["syscr"] <= WEIGHTS.nbytes >> 16


def test_loaded_arrays_are_writable_and_views_are_not(through_file, path):
    through_file({"w": GRID}, codec="raw")["w"][0] = -1
    with ndwire.open(path) as file:
        file["w"].read()[0] = -1
        file["w"][1:][0] = -1
        assert not file["w"].view().flags.writeable
        assert_same(file["w"].view(), GRID)


@pytest.mark.parametrize("length", [33, 257])
@pytest.mark.parametrize("codec", BLOCK_CODECS)
def test_a_row_ends_in_a_short_block(through_file, path, codec, length):
    rows = WEIGHTS[:64, :length]
    back = through_file({"w": rows}, codec=codec)["w"]
    with ndwire.open(path) as file:
        assert file["w"].codec == codec
    assert np.square(back - rows).mean() < 0.02
    assert np.square(back - rows)[:, -1].mean() < 0.03


@pytest.mark.parametrize("outlier", [np.nan, np.inf, -np.inf, 1e7])
@pytest.mark.parametrize("codec", LOSSY_CODECS)
def test_an_outlier_is_kept_or_refused_by_name(codec, outlier):
    values = WEIGHTS[:64, :64].copy()
    values[3, 5] = outlier
    try:
        back = round_trip({"weight": values}, codec=codec)["weight"]
    except ValueError as error:
        back = str(error)
    if isinstance(back, str):
        assert '"weight"' in back
    else:
        np.testing.assert_array_equal(np.isfinite(back), np.isfinite(values))
        np.testing.assert_allclose(back[3, 5], outlier, rtol=0.25)


@pytest.mark.parametrize("codec", LOSSY_CODECS)
def test_zeros_constants_and_negative_values_are_quantized(codec):
    zeros, constant = np.zeros((8, 64), "f4"), np.full((8, 64), 3, "f4")
    negative = -np.abs(WEIGHTS[:64, :64])
    back = round_trip([zeros, constant, negative], codec=codec)
    np.testing.assert_array_equal(back[0], zeros)
    np.testing.assert_allclose(back[1], constant, rtol=0.04)
    assert np.square(back[2] - negative).mean() < 0.02
