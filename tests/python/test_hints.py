"""Classes that come back without pickle, and files that lie about them."""

import collections
import itertools
import sys
import types
import typing

import ml_dtypes
import numpy as np
import pytest
from round_trip import assert_same, round_trip, run_python

import ndwire
from ndwire import _hints


class State(typing.NamedTuple):
    count_: int
    mean: object


Empty = collections.namedtuple("Empty", "")


def test_the_standard_containers_keep_their_class():
    tree = [
        State(1, {"w": np.arange(3)}),
        Empty(),
        collections.OrderedDict(w=np.ones(2)),
        collections.Counter({3: 1, 8: 2}),
        collections.defaultdict(list, loss=[0.5]),
        np.dtype("f2"),
        np.dtype(ml_dtypes.bfloat16),
    ]
    back = round_trip(tree)
    assert_same(back, tree)
    assert back[4]["new"] == []
    for item in tree:
        assert_same(round_trip(item), item)


def test_the_fields_of_a_named_tuple_name_its_arrays():
    out = {"adam/mean": np.zeros(2)}
    ndwire.loads(ndwire.dumps({"adam": State(1, np.ones(2))}), out=out)
    assert out["adam/mean"].tolist() == [1, 1]


def test_a_class_that_is_not_loaded_is_not_imported(tmp_path):
    cls = collections.namedtuple("Pair", "x y", module="colorsys")
    ndwire.save(tmp_path / "a.ndw", cls(1, 2))
    script = """
        import sys, ndwire
        pair = ndwire.load(sys.argv[1])
        ndwire.save(sys.argv[1] + "2", pair)
        print(pair, pair.y, "colorsys" in sys.modules)
    """
    assert run_python(script, tmp_path / "a.ndw") == "Pair(x=1, y=2) 2 False"
    assert (tmp_path / "a.ndw2").read_bytes() == (tmp_path / "a.ndw").read_bytes()


def test_no_code_of_the_named_class_runs(monkeypatch):
    class Watched(State):
        def __new__(cls, *values):
            raise AssertionError

    module = types.ModuleType("watched")
    module.Watched = Watched
    module.__getattr__ = pytest.fail
    module.function = pytest.fail
    monkeypatch.setitem(sys.modules, "watched", module)
    for name, cls in [("Watched", Watched), ("function", None), ("absent", None)]:
        saved = collections.namedtuple(name, State._fields, module="watched")(1, 2)
        back = round_trip(saved)
        assert (back.count_, back.mean) == (1, 2)
        assert (type(back) is Watched) == (cls is Watched)


def test_fields_are_matched_by_name():
    old = collections.namedtuple("State", "mean count_", module=__name__)
    back = round_trip(old(mean=0.5, count_=3))
    assert_same(back, State(3, 0.5))
    fewer = round_trip(collections.namedtuple("State", "mean", module=__name__)(0.5))
    assert fewer._asdict() == {"mean": 0.5}


def test_a_cycle_through_a_named_tuple_is_refused():
    state = State(1, [])
    state.mean.append(state)
    with pytest.raises(ValueError, match=r'"mean/0": .*State contains itself'):
        ndwire.dumps(state)


@pytest.mark.parametrize("dtype", [">f4", "U3", "i4,f4", "M8[s]", "O"])
def test_a_dtype_that_its_name_would_not_give_is_refused(dtype):
    with pytest.raises(TypeError, match='"a": cannot store'):
        ndwire.dumps({"a": np.dtype(dtype)})


JSON = [
    "",
    "[",
    "1",
    "null",
    '"x"',
    '["os","system"]',
    "[[],{}]",
    '["a",1]',
    "[" * 9999,
]


VALUES = [None, 1, "x", (1, "a"), {}, {1: 2}, {"a b": 1}, np.ones(1)]


@pytest.mark.parametrize("kind", [*_hints._KINDS, "newer"])
@pytest.mark.filterwarnings("ignore:.*is loaded as a plain")
def test_any_hint_gives_a_value(kind):
    for detail, value in itertools.product(JSON, VALUES):
        back = _hints.restore(value, f"{kind} {detail}")
        assert back is value or len(back) == len(value)
