import errno
import gzip
import io
import os
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import safetensors.numpy
from round_trip import assert_same, random_array

import ndwire

TREE = {"w": random_array("f4", (300, 200)), "step": 8}
METADATA = {"author": "é", "": "\0"}


@pytest.mark.parametrize("form", [str, os.fsencode, lambda path: path])
def test_paths_take_every_form(tmp_path, form):
    path = form(tmp_path / os.fsdecode(b"caf\xe9.ndw"))
    ndwire.save(path, TREE, metadata=METADATA)
    assert_same(ndwire.load(path), TREE)
    assert ndwire.metadata(path) == METADATA
    assert os.listdir(os.fsencode(tmp_path)) == [b"caf\xe9.ndw"]


def test_files_and_messages_read_as_each_other(tmp_path):
    path = tmp_path / "a.ndw"
    ndwire.save(path, TREE, sync=False)
    assert_same(ndwire.loads(path.read_bytes()), TREE)
    path.write_bytes(ndwire.dumps(TREE))
    assert_same(ndwire.load(path), TREE)


@pytest.mark.parametrize("deleted", [False, True])
def test_the_path_of_a_descriptor_names_the_open_file(tmp_path, deleted):
    path = tmp_path / "a.ndw"
    path.write_bytes(bytes(1 << 20))
    with path.open("r+b") as file:
        if deleted:
            path.unlink()
        ndwire.save(f"/dev/fd/{file.fileno()}", TREE)
        assert_same(ndwire.load(file), TREE)
    assert os.listdir(tmp_path) == ([] if deleted else ["a.ndw"])


def test_metadata_of_a_message():
    message = ndwire.dumps(TREE, metadata=METADATA)
    for source in [message, bytearray(message), io.BytesIO(message)]:
        assert ndwire.metadata(source) == METADATA


@pytest.mark.parametrize("opener", [open, gzip.open, io.FileIO])
def test_file_objects(tmp_path, opener):
    with opener(tmp_path / "a", "wb") as file:
        file.write(b"before")
        ndwire.save(file, TREE)
    with opener(tmp_path / "a", "rb") as file:
        assert file.read(6) == b"before"
        assert_same(ndwire.load(file), TREE)


def test_an_open_file_is_loaded_in_pieces(tmp_path):
    tree = {"big": random_array("f4", (8_000_000,)), **TREE}
    ndwire.save(tmp_path / "a.ndw", tree, sync=False)
    with open(tmp_path / "a.ndw", "rb") as file:
        # It sees Python's memory, and not that of the arrays returned.
        tracemalloc.start()
        back = ndwire.load(file, threads=2)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert file.read() == b""
    assert_same(back, tree)
    assert peak < tree["big"].nbytes / 4


def test_an_open_file_takes_the_options_of_a_path(tmp_path):
    tree = {"w": TREE["w"].view("i4").astype("f4"), "rate": np.float32(0.1)}
    ndwire.save(tmp_path / "a.ndw", tree, base=tree)
    with open(tmp_path / "a.ndw", "rb") as file:
        back = ndwire.load(file, base=tree, dtype="float64")
    assert_same(back, {**tree, "w": tree["w"].astype("f8")})


def test_what_a_file_object_gets_is_a_file(tmp_path):
    tree = {"big": random_array("f4", (2_000_000,)), **TREE}
    file = io.BytesIO()
    ndwire.save(file, tree, codec="raw", threads=3)
    (tmp_path / "a.ndw").write_bytes(file.getvalue())
    assert_same(ndwire.load(tmp_path / "a.ndw"), tree)


def test_a_refused_tree_writes_nothing():
    file = io.BytesIO()
    with pytest.raises(ValueError, match="a/b"):
        ndwire.save(file, {"a/b": np.zeros(1), "a": {"b": np.ones(1)}})
    assert file.getvalue() == b""


def test_a_pipe():
    read_end, write_end = os.pipe()

    def write():
        with open(write_end, "wb", buffering=0) as file:
            ndwire.save(file, TREE)

    with ThreadPoolExecutor() as pool, open(read_end, "rb", buffering=0) as file:
        written = pool.submit(write)
        assert_same(ndwire.load(file), TREE)
        written.result()


class Trickle(io.RawIOBase):
    def __init__(self, room):
        self.data = bytearray()
        self.room = room

    def write(self, data):
        if len(self.data) > self.room:
            raise OSError(errno.ENOSPC, "full")
        self.data += data[:1000]
        return min(len(data), 1000)


def test_short_writes_are_finished():
    file = Trickle(room=10**9)
    ndwire.save(file, TREE)
    assert_same(ndwire.loads(file.data), TREE)


def test_the_error_of_a_file_object_is_passed_on():
    with pytest.raises(OSError, match="full") as raised:
        ndwire.save(Trickle(room=5000), TREE)
    assert raised.value.errno == errno.ENOSPC


def test_what_is_not_a_file_is_explained():
    for wrong in [io.StringIO(), 3, None]:
        with pytest.raises(TypeError, match="binary file"):
            ndwire.save(wrong, TREE)
        with pytest.raises(TypeError, match="binary file"):
            ndwire.load(wrong)
    with pytest.raises(ValueError, match="loads"):
        ndwire.load(ndwire.dumps(TREE))


def test_system_failures_are_the_usual_exceptions(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(FileNotFoundError, match="absent") as raised:
        ndwire.load(tmp_path / "absent")
    assert raised.value.errno == errno.ENOENT
    with pytest.raises(FileNotFoundError, match="absent"):
        ndwire.save(tmp_path / "absent" / "a.ndw", TREE)
    with pytest.raises(NotADirectoryError):
        ndwire.save(tmp_path / "file" / "a.ndw", TREE)
    with pytest.raises(IsADirectoryError):
        ndwire.save(tmp_path, TREE)


@pytest.mark.parametrize(
    "call", [open, ndwire.load, ndwire.metadata, lambda path: ndwire.save(path, 1)]
)
def test_a_system_failure_has_the_filename(tmp_path, call):
    path = tmp_path / "absent" / "a.ndw"
    with pytest.raises(FileNotFoundError) as raised:
        call(path)
    assert raised.value.filename == str(path)
    assert str(raised.value).count(str(path)) == 1


def test_damage_names_the_file_and_the_array(tmp_path):
    path = tmp_path / "model.ndw"
    ndwire.save(path, {"weight": TREE["w"]})
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)
    with pytest.raises(ndwire.CorruptError, match=r"model\.ndw.*weight"):
        ndwire.load(path)


def test_load_takes_the_options_of_loads(tmp_path):
    path = tmp_path / "a.ndw"
    ndwire.save(path, np.arange(1000.0))
    assert_same(ndwire.load(path, dtype="float16"), np.arange(1000, dtype="f2"))
    with pytest.raises(ndwire.LimitError):
        ndwire.load(path, max_bytes=100)


def test_safetensors_files_load(tmp_path):
    path = tmp_path / "model.safetensors"
    tree = {"ids": np.arange(3), "w": TREE["w"]}
    safetensors.numpy.save_file(tree, path, metadata={"format": "np"})
    assert_same(dict(sorted(ndwire.load(path).items())), tree)
    assert ndwire.metadata(path) == {"format": "np"}
