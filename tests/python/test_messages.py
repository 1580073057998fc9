import pickle
import socket

import ml_dtypes
import numpy as np
import pytest
from round_trip import CODECS, assert_same, random_array

import ndwire

TREE = {"w": np.linspace(0, 1, 600, dtype="f4").reshape(20, 30), "ids": np.arange(9)}


def test_a_message_is_bytes():
    message = ndwire.dumps(TREE)
    assert type(message) is bytes
    assert pickle.loads(pickle.dumps(message)) == message
    left, right = socket.socketpair()
    with left, right:
        left.sendall(message)
        assert_same(ndwire.loads(right.recv(len(message), socket.MSG_WAITALL)), TREE)


def test_any_contiguous_buffer_loads():
    message = ndwire.dumps(TREE)
    unaligned = memoryview(b"x" + message)[1:]
    for buffer in [bytearray(message), unaligned, np.frombuffer(message, "u1")]:
        assert_same(ndwire.loads(buffer), TREE)


@pytest.mark.parametrize("codec", CODECS)
def test_the_bytes_do_not_depend_on_threads(codec):
    array = np.random.default_rng(0).normal(size=1_500_000).astype("f4")
    message = ndwire.dumps(array, codec=codec, threads=1)
    assert ndwire.dumps(array, codec=codec, threads=3) == message
    assert_same(ndwire.loads(message, threads=3), array)


@pytest.mark.parametrize(("order", "stored"), [("little", "<i4"), ("big", ">i4")])
def test_raw_arrays_lie_in_the_order_asked_for(order, stored):
    array = np.arange(100, dtype="i4")
    message = ndwire.dumps(array, codec="raw", byte_order=order)
    assert array.astype(stored).tobytes() in message
    assert_same(ndwire.loads(message), array)


def test_the_first_matching_rule_wins():
    tree = {"a": {"bias": np.arange(5000), "w": np.arange(1, 5001) * 3}}
    message = ndwire.dumps(tree, codec={"*/bias": "raw", "a/*": "zstd:5"})
    assert tree["a"]["bias"].astype("<i8").tobytes() in message
    assert tree["a"]["w"].astype("<i8").tobytes() not in message


@pytest.mark.parametrize("codec", CODECS)
def test_dumps_fills_a_buffer_of_the_bound(codec):
    tree = {"noise": random_array("f4", (70_000,)), "text": np.array(["a", "bc"])}
    options = {"codec": codec, "metadata": {"note": "x" * 5000}}
    out = bytearray(ndwire.encoded_size_bound(tree, **options))
    used = ndwire.dumps(tree, out=out, **options)
    assert used.obj is out
    assert used == ndwire.dumps(tree, **options)


def test_dumps_counts_bytes_in_a_typed_buffer():
    assert ndwire.dumps(TREE, out=np.zeros((99, 99))) == ndwire.dumps(TREE)
    assert ndwire.dumps(TREE, out=np.zeros(9999).data) == ndwire.dumps(TREE)


def test_dumps_refuses_an_unsuitable_buffer():
    with pytest.raises(ValueError, match="10"):
        ndwire.dumps(TREE, out=bytearray(10))
    with pytest.raises(BufferError):
        ndwire.dumps(TREE, out=bytes(10_000))
    with pytest.raises(TypeError, match="objects"):
        ndwire.dumps(TREE, out=np.empty(10_000, object))


def test_dumps_refuses_a_buffer_that_overlaps_the_tree():
    memory = np.arange(4000)
    out = memory[1000:3000]
    for array in [memory[:1001], memory[2999:], memory[:2998:-1], out[5, ...]]:
        with pytest.raises(ValueError, match='overlaps the array "a/0"'):
            ndwire.dumps({"a": [array]}, out=out)
    assert_same(memory, np.arange(4000))
    beside = [memory[:1000:9], memory[999:990:-1], memory[3000:3010], out[5:5]]
    assert_same(ndwire.loads(ndwire.dumps(beside, out=out)), beside)


def test_loads_refuses_an_array_that_overlaps_the_message():
    array = np.arange(9, dtype="u1")
    message = ndwire.dumps(array)
    memory = np.frombuffer(bytearray(bytes(9) + message + bytes(9)), "u1")
    for out in [memory[1:10], memory[-10:-1], memory[-2:-11:-1]]:
        with pytest.raises(ValueError, match="overlaps the message"):
            ndwire.loads(memory[9:-9], out=out)
    for out in [memory[:9], memory[8::-1], memory[-9:]]:
        assert_same(ndwire.loads(memory[9:-9], out=out), array)
    assert memory[9:-9].tobytes() == message


def test_loads_fills_an_array_with_any_strides():
    out = np.zeros((30, 40), "f4").T[::-2]
    assert ndwire.loads(ndwire.dumps(TREE["w"]), out=out) is out
    assert_same(out, TREE["w"])


def test_loads_fills_the_arrays_named():
    out = {"model/w": np.zeros((20, 30), "f2"), 3: np.zeros(2, "i8")}
    message = ndwire.dumps({"model": TREE, 3: np.array([4, 5])})
    assert ndwire.loads(message, out=out) is out
    assert_same(out, {"model/w": TREE["w"].astype("f2"), 3: np.array([4, 5])})


@pytest.mark.parametrize(
    ("out", "error", "cause"),
    [
        ({"ids": np.zeros(8, "i8")}, ValueError, "ids"),
        ({"ids": np.zeros(9, "f8")}, ValueError, "ids"),
        ({"ids": np.zeros(9, np.dtype("i8").newbyteorder())}, ValueError, "order"),
        ({"ids": np.frombuffer(bytes(72), "i8")}, ValueError, "ids.*read-only"),
        ({"ids": [0] * 9}, TypeError, "list"),
        ({"absent": np.zeros(9)}, KeyError, "absent"),
        (np.zeros(9), ValueError, "dict"),
    ],
)
def test_loads_refuses_an_unsuitable_out(out, error, cause):
    with pytest.raises(error, match=cause):
        ndwire.loads(ndwire.dumps(TREE), out=out)


def test_loads_does_not_change_the_unit_of_a_time():
    message = ndwire.dumps(np.array([1], "M8[s]"))
    with pytest.raises(ValueError, match="unit"):
        ndwire.loads(message, out=np.zeros(1, "M8[ms]"))


@pytest.mark.parametrize("dtype", ["bfloat16", np.float16, ml_dtypes.float8_e5m2])
def test_dtype_casts_floats_only(dtype):
    back = ndwire.loads(ndwire.dumps(TREE), dtype=dtype)
    assert_same(back, {"w": TREE["w"].astype(dtype), "ids": TREE["ids"]})


def test_dtype_spares_scalars():
    scalars = {"lr": np.float64(1e-9), "betas": (np.float32(0.999), 0.1)}
    message = ndwire.dumps({**scalars, "w": np.array(0.1)})
    back = ndwire.loads(message, dtype="float16")
    assert_same(back, {**scalars, "w": np.array(0.1, "f2")})


def test_every_flipped_bit_and_cut_is_noticed():
    message = ndwire.dumps({"w": np.arange(5.0), "n": 1}, metadata={"a": "b"})
    for at in range(len(message)):
        flipped = bytearray(message)
        flipped[at] ^= 1 << at % 8
        for damaged in [flipped, message[:at]]:
            with pytest.raises(ndwire.CorruptError):
                ndwire.loads(damaged)


@pytest.mark.parametrize(
    "dtype",
    [
        "V1000",
        "U250",
        "i1,(999,)i1",
        {"names": ["a"], "formats": ["i1"], "itemsize": 1000},
    ],
)
def test_max_bytes_counts_what_numpy_will_hold(dtype):
    array = np.zeros(1000, dtype)
    message = ndwire.dumps({"big": array})
    with pytest.raises(ndwire.LimitError, match="500000"):
        ndwire.loads(message, max_bytes=500_000)
    assert_same(ndwire.loads(message, max_bytes=2_000_000)["big"], array)


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"codec": "zip"}, ValueError, "zip.*auto"),
        ({"codec": {"typo*": "raw"}}, ValueError, "typo"),
        ({"codec": 3}, TypeError, "codec: found int"),
        ({"metadata": {"step": 8}}, TypeError, "metadata: found int"),
        ({"byte_order": "middle"}, ValueError, "middle"),
        ({"threads": 0}, ValueError, "at least 1"),
        ({"threads": 1.5}, TypeError, "float"),
    ],
)
def test_bad_write_options_are_explained(options, error, cause):
    with pytest.raises(error, match=cause):
        ndwire.dumps(TREE, **options)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"framework": "keras"}, "keras.*numpy"),
        ({"dtype": "float33"}, "float33.*float32"),
        ({"dtype": "int8"}, "int8"),
        ({"max_bytes": -1}, "at least 0"),
        ({"dtype": "float16", "out": {}}, "must be None"),
    ],
)
def test_bad_read_options_are_explained(options, cause):
    with pytest.raises(ValueError, match=cause):
        ndwire.loads(ndwire.dumps(TREE), **options)


def test_errors_share_a_base_and_cross_processes():
    for error in [ndwire.CorruptError, ndwire.UnsupportedError, ndwire.LimitError]:
        assert issubclass(error, ndwire.Error)
        assert type(pickle.loads(pickle.dumps(error("why")))) is error
