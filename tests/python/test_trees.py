import collections
import enum
import random
import sys
import types

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from round_trip import assert_same, round_trip

import ndwire

LEAVES = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text()
    | st.binary()
    | hnp.arrays(hnp.scalar_dtypes(), hnp.array_shapes(min_dims=0, max_side=3))
    | hnp.scalar_dtypes().flatmap(lambda t: hnp.arrays(t, ())).map(lambda a: a[()])
)
# Keys that cannot give two arrays one name.
KEYS = st.text("abé \0.") | st.integers(-(2**63), 2**63 - 1)
TREES = st.recursive(
    LEAVES,
    lambda trees: (
        st.lists(trees) | st.lists(trees).map(tuple) | st.dictionaries(KEYS, trees)
    ),
    max_leaves=12,
)


@given(TREES)
def test_any_tree_comes_back(tree):
    assert_same(round_trip(tree), tree)


def test_a_checkpoint_comes_back_whole_and_in_order():
    tree = {
        "state": {1: {"step": np.float32(3)}, 0: {}},
        "groups": [{"betas": (0.9, 0.999), "foreach": None, "amsgrad": False}],
        "legacy_rng": np.random.RandomState(1).get_state(),
        "rng": np.random.default_rng(1).bit_generator.state,
        "python_rng": random.Random(1).getstate(),
        "scalars": [np.str_("é\0"), np.bytes_(b"a\0"), np.void(b"a\0"), np.str_("")],
        "more": [np.float64(1), np.True_, ml_dtypes.bfloat16(2), np.longdouble(0)],
    }
    back = round_trip(tree)
    # The padding of a long double is not part of its value.
    assert back["more"].pop() == tree["more"].pop()
    assert_same(back, tree)


@pytest.mark.parametrize("bits", [62, 63, 64, 1920, 1921, 2127, 20_000, 100_000])
def test_integers_have_any_size(bits):
    numbers = [
        2**bits,
        2**bits - 1,
        10 ** (bits // 3),
        random.Random(1).getrandbits(bits),
    ]
    numbers += [-number for number in numbers]
    assert round_trip(numbers) == numbers


def test_a_complex_comes_back_as_numpys():
    number = complex(-0.0, 0.1)
    assert_same(round_trip({"z": number}), {"z": np.complex128(number)})


def test_names_are_only_names(tmp_path):
    names = ["metadata", "__metadata__", "a/b", "../x", "", "n" * 1000, "\0", "\n"]
    tree = {name: np.array([i]) for i, name in enumerate(names)}
    ndwire.save(tmp_path / "names.ndw", tree)
    assert_same(ndwire.load(tmp_path / "names.ndw"), tree)


def test_two_arrays_cannot_share_a_name():
    with pytest.raises(ValueError, match="a/b"):
        ndwire.dumps({"a/b": np.zeros(1), "a": {"b": np.ones(1)}})


def test_mappings_come_back_in_their_order():
    ordered = collections.OrderedDict(a=1, b=2)
    ordered.move_to_end("a")
    tree = [ordered, types.MappingProxyType({np.str_("c"): 3, np.int8(4): 5})]
    assert_same(round_trip(tree), [collections.OrderedDict(b=2, a=1), {"c": 3, 4: 5}])


@pytest.mark.parametrize("dtype", ["f4", ">f4", "U8", "i4,f8"])
def test_tied_arrays_are_stored_once_and_come_back_tied(dtype):
    array = np.arange(10_000).astype(dtype)
    tree = {"a": array, "b": [array], "copy": array.copy()}
    back = round_trip(tree, codec="raw")
    assert_same(back, tree)
    assert back["a"] is back["b"][0]
    assert not np.shares_memory(back["a"], back["copy"])
    once = len(ndwire.dumps(array, codec="raw"))
    assert len(ndwire.dumps([array, array], codec="raw")) < once + 1000


def test_other_views_of_one_array_are_not_ties():
    array = np.arange(9, dtype="i8").reshape(3, 3)
    tree = [array, array.T, array[:2], array.view("f8"), array.view("M8[s]")]
    tree.append(array.view("M8[ms]"))
    assert_same(round_trip(tree), tree)


Color = enum.IntEnum("Color", "RED")


@pytest.mark.parametrize(
    ("leaf", "cause"),
    [
        (object(), "object"),
        ({1, 2}, "set"),
        (bytearray(1), "bytearray"),
        (sys.version_info, "version_info"),
        (Color.RED, "Color"),
        (np.zeros(1, "i4,f4")[0], "structured scalar"),
        ({1.5: 0}, "key has type float"),
        ({True: 0}, "key has type bool"),
        ({2**63: 0}, "64 bits"),
        ("\ud800", "surrogate"),
    ],
)
def test_a_bad_leaf_is_refused_before_the_file_is_touched(tmp_path, leaf, cause):
    path = tmp_path / "old.ndw"
    path.write_bytes(b"old")
    with pytest.raises((TypeError, ValueError), match=f'^"a/1/7": .*{cause}'):
        ndwire.save(path, {"a": [np.zeros(3), {7: leaf}]})
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_a_path_in_an_error_stays_text():
    with pytest.raises(TypeError) as raised:
        ndwire.dumps({"\x1b[2J": object()})
    assert "\x1b" not in str(raised.value)


def test_a_cycle_is_refused():
    tree = {"a": []}
    tree["a"].append(tree)
    with pytest.raises(ValueError, match='"a/0": a dict contains itself'):
        ndwire.dumps(tree)


def test_whatever_depth_is_saved_also_loads():
    tree = np.zeros(1)
    for _ in range(256):
        tree = [tree]
    assert_same(round_trip(tree), tree)
    with pytest.raises(ndwire.LimitError, match="256"):
        ndwire.dumps([tree])


def test_no_reference_is_left_behind():
    arrays = [np.zeros(3, t) for t in ("f4", ">f4", "U2", "i4,f4", "M8[s]", "bfloat16")]
    watched = arrays + [array.dtype for array in arrays]
    round_trip(arrays)
    before = [sys.getrefcount(item) for item in watched]
    for _ in range(10):
        round_trip(arrays)
        with pytest.raises(TypeError):
            ndwire.dumps([arrays, object()])
    assert [sys.getrefcount(item) for item in watched] == before
