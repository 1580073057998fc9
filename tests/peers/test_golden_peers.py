"""Files that real ND4J and TensorFlow wrote, for runs without them."""

from pathlib import Path

import numpy as np
import pytest
from peer_cases import (
    CUBE,
    GOLDEN,
    ND4J,
    STRINGS,
    TENSORFLOW,
    assert_same,
    export,
    load_bytes,
    random_array,
)

import ndwire

VIEWS = {
    "permuted": CUBE.transpose(1, 0, 2),
    "view": CUBE[::2, ::2, ::2],
    "rankless": np.zeros(0, "i4"),
}
FROM_TENSORFLOW = {
    **TENSORFLOW,
    "filled": np.array([[1, -2, -2], [-2, -2, -2]], "i2"),
    "filled_strings": np.array([b"a", b"bc", b"bc", b"bc"], object),
    "strings_content": STRINGS,
}
ENDINGS = [".fb", ".nd4j", ".pb", ".tf.pb"]


def golden(name):
    return (GOLDEN / name).read_bytes()


@pytest.mark.parametrize("ending", [".fb", ".nd4j"])
@pytest.mark.parametrize("name", [*ND4J, *VIEWS])
def test_nd4j_arrays(name, ending):
    data = golden(f"nd4j/{name}{ending}")
    if name + ending == "strings.nd4j":
        with pytest.raises(ndwire.CorruptError, match="whose text saveBinary leaves"):
            load_bytes(data)
        return
    found = load_bytes(data)
    assert_same(found, {**ND4J, **VIEWS}[name])
    assert np.isfortran(found) == (name == "f_order")


def test_a_samediff_graph_gives_its_variables_and_constants():
    found = load_bytes(golden("nd4j/graph.fb"))
    assert sorted(found) == sorted(ND4J)
    for name, array in ND4J.items():
        assert_same(found[name], array)


@pytest.mark.parametrize("name", sorted(set(ND4J) - {"strings", "empty"}))
def test_binary_files_are_written_as_nd4j_writes_them(name):
    assert export("a.nd4j", ND4J[name]) == golden(f"nd4j/{name}.nd4j")


def test_a_stream_of_nd4j_arrays_is_a_list():
    names = ["float", "rankless", "f_order"]
    found = load_bytes(b"".join(golden(f"nd4j/{name}.nd4j") for name in names))
    ndwire.export("again.nd4j", found)
    for name, array in zip(names, ndwire.load("again.nd4j"), strict=True):
        assert_same(array, {**ND4J, **VIEWS}[name])


@pytest.mark.parametrize("mode", [b"DIRECT", b"HEAP", b"JAVACPP"])
def test_binary_files_of_older_nd4j(mode):
    def record(kind, values):
        head = [bytes([0, len(mode)]), mode, len(values).to_bytes(4, "big")]
        return b"".join([*head, bytes([0, len(kind)]), kind, values.tobytes()])

    info = record(b"INT", np.array([2, 2, 3, 1, 2, 0, -1, 102], ">i4"))
    found = load_bytes(info + record(b"FLOAT", np.arange(6, dtype=">f4")))
    assert_same(found, np.arange(6, dtype="f4").reshape(2, 3, order="F"))


@pytest.mark.parametrize("name", FROM_TENSORFLOW)
def test_tensorflow_tensors(name):
    assert_same(load_bytes(golden(f"tensorflow/{name}.pb")), FROM_TENSORFLOW[name])


@pytest.mark.parametrize("name", ["content", "strings"])
def test_tensors_are_written_as_tensorflow_writes_them(name):
    assert export("a.tf.pb", TENSORFLOW[name]) == golden(f"tensorflow/{name}.pb")


def test_a_few_bytes_cannot_ask_for_endless_filling():
    shape = b"\x12\x09\x12\x07\x08\x80\x80\x80\x80\x80\x20"  # 2**40
    for dtype in b"\x08\x01", b"\x08\x07":
        with pytest.raises(ndwire.LimitError, match="stands for"):
            load_bytes(dtype + shape)


@pytest.mark.parametrize("ending", ENDINGS)
def test_arrays_of_many_chunks_and_any_layout(ending):
    array = random_array("f4", (70, 90, 110))
    for view in array, array.T, array.transpose(1, 0, 2), array[::-2, 3:, ::7]:
        assert_same(load_bytes(export("a" + ending, view)), view)
        ndwire.save("a.ndw", view, sync=False)
        ndwire.convert("a.ndw", "b" + ending, sync=False)
        with ndwire.open("b" + ending) as file:
            assert_same(file[""][5:30:3, -1], view[5:30:3, -1])


@pytest.mark.parametrize("ending", [".fb", ".pb", ".tf.pb"])
def test_strings_of_many_chunks(ending):
    texts = random_array("T", (150_000,))
    texts[7] = "é" * 1_200_000
    export("a" + ending, texts)
    ndwire.convert("a" + ending, "a.ndw", sync=False)
    found = ndwire.load("a.ndw").tolist()
    assert [t.decode() if ending == ".tf.pb" else t for t in found] == texts.tolist()


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_cut_download_gives_both_sizes(ending):
    data = export("a" + ending, np.arange(1000))
    with pytest.raises(ndwire.CorruptError, match=rf"cut short.* 999 .*{len(data)}"):
        load_bytes(data[:999])


@pytest.mark.parametrize(
    "name", ["c_order.fb", "strings.fb", "double.nd4j", "graph.fb"]
)
def test_no_cut_of_an_nd4j_file_is_read(name):
    data = golden(f"nd4j/{name}")
    for size in range(len(data) - 8):  # The last bytes may be padding.
        with pytest.raises(ndwire.CorruptError):
            load_bytes(data[:size])


def test_unrelated_bytes_are_not_taken_for_a_format():
    rng = np.random.default_rng(0)
    texts = [b"\n\nA text file\n" * 9, b"\x08\x01", bytes(100), b"a,b\n1,2\n"]
    starts = [b"\x08\x01", b"\x08\x01\x12", b"\x10\0\0\0", b"\x08\x08\x3a\x05", b""]
    noise = [start + rng.bytes(300) for start in starts for _ in range(200)]
    for data in texts + noise:
        with pytest.raises(ndwire.CorruptError):
            load_bytes(data)


@pytest.mark.parametrize(
    ("name", "tree", "words"),
    [
        ("a.fb", {"w": np.ones(1)}, 'the name "w"'),
        ("a.tf.pb", {"w": np.ones(1)}, 'the name "w"'),
        ("a.tf.pb", np.array(["a"], "T"), "written as its UTF-8 bytes"),
        ("a.fb", np.array([b"a"], object), "written as string"),
        ("a.nd4j", random_array("int4", (2,)), "written as int8"),
    ],
)
def test_losses_are_told(name, tree, words):
    with pytest.warns(ndwire.LossWarning, match=words):
        ndwire.export(name, tree)


@pytest.mark.parametrize(
    ("name", "tree", "words"),
    [
        ("a.fb", np.ones(1, "c8"), "complex64"),
        ("a.fb", np.ones((1,) * 33), "rank is 33"),
        ("a.fb", np.array([b"\xff"], object), "UTF-8"),
        ("a.pb", np.array([b"\xff"], object), "UTF-8"),
        ("a.nd4j", np.array(["a"], "T"), "the type string"),
        ("a.pb", {"v": np.ones(1), "w": np.ones(1)}, "exactly one array"),
        ("a.tf.pb", np.ones(1, "M8[s]"), "datetime64"),
        ("a.onnx", np.ones(1), "does not write"),
    ],
)
def test_what_would_change_is_refused(name, tree, words):
    with pytest.raises(ValueError, match=words):
        export(name, tree)
    assert not list(Path().iterdir())


@pytest.mark.parametrize("ending", [".fb", ".pb", ".tf.pb"])
def test_more_than_the_formats_2_gib_is_refused(ending):
    with pytest.raises(ndwire.LimitError, match="at most 2147"):
        export("a" + ending, np.broadcast_to(np.float32(0), 2**29))
