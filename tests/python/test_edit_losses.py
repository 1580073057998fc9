"""Ways in which an edit could lose something without saying so."""

import itertools
import sys

import numpy as np
import pytest
from round_trip import assert_same

import ndwire

A = np.arange(1000.0)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.ndw"


@pytest.mark.parametrize("plain", [1, "long" * 1000])
def test_a_tree_that_becomes_flat_keeps_its_order(path, plain):
    ndwire.save(path, {"first": plain, "second": A})
    with ndwire.open(path, "a") as f:
        f["first"] = A
        f["first"] = 2
        f["first"] = A + 1
    assert_same(ndwire.load(path), {"first": A + 1, "second": A})
    ndwire.compact(path)
    assert_same(ndwire.load(path), {"first": A + 1, "second": A})


def test_a_refused_step_leaves_a_bare_array_bare(path):
    ndwire.save(path, A)
    with ndwire.open(path, "a") as f:
        with pytest.raises(ValueError, match="x/a/b"):
            f["x"] = {"a/b": A, "a": {"b": A}}
        f.metadata["step"] = "1"
    assert_same(ndwire.load(path), A)


def test_what_is_popped_outlasts_the_edit(path):
    ndwire.save(path, {"a": A, "b": A + 1})
    with ndwire.open(path, "a") as f:
        popped = [f.pop("a"), f.pop("a", None), f.popitem()]
        for call in f.popitem, lambda: f.pop("a"):
            with pytest.raises(KeyError):
                call()
    assert_same(popped, [A, None, ("b", A + 1)])
    assert ndwire.load(path) == {}


def test_setdefault_replaces_nothing(path):
    ndwire.save(path, {"model": {"w": A}})
    with ndwire.open(path, "a") as f, pytest.raises(TypeError, match="listed"):
        f.setdefault("model", {})
    assert_same(ndwire.load(path), {"model": {"w": A}})


@pytest.mark.parametrize("mode", "wa")
def test_bad_metadata_does_not_cost_the_commit(path, mode):
    with ndwire.open(path, mode) as f:
        f["a"] = A
        for change in (
            lambda: f.metadata.update(step=1),
            lambda: f.metadata.setdefault("step", 1),
            lambda: f.metadata.__ior__({"step": 1}),
            lambda: setattr(f, "metadata", {"step": 1}),
            lambda: f.metadata.update(step="\ud800"),
        ):
            with pytest.raises((TypeError, UnicodeError)):
                change()
        f.metadata |= {"step": "1"}
    assert ndwire.metadata(path) == {"step": "1"}


def test_the_rules_of_a_save_suit_an_edit(path):
    rules = {"codec": {"a": "raw", "b": "zstd"}, "tiles": {"b": (500,)}}
    ndwire.save(path, {"a": A, "b": A + 1}, **rules)
    with ndwire.open(path, "a", **rules) as f:
        f["a"] = A + 2
    assert_same(ndwire.open(path)["a"].view(), A + 2)
    with pytest.raises(ValueError, match="typo"):
        ndwire.open(path, "a", codec={"typo": "raw"}).close()


def test_a_delta_keeps_to_one_base(path):
    text = np.array(["a", "b"])
    base = {"a": A, "tied": A, "b": A + 1, "text": text}
    ndwire.save(path, base, base=base)
    for other in {"b": A}, {**base, "a": A + 5}:
        with ndwire.open(path, "a", base=other) as f:
            with pytest.raises(ndwire.WrongBaseError, match='"a"'):
                f["b"] = A
            f["new"] = A
    with ndwire.open(path, "a", base=base) as f:
        f["b"] = A + 2
    assert_same(ndwire.load(path, base=base), {**base, "b": A + 2, "new": A})


def test_ctrl_c_anywhere_in_a_step_ends_the_edit(path):
    def interrupt(frame, event, _):
        if event in ("call", "return", "c_return") and next(events) == place:
            raise KeyboardInterrupt

    for place in itertools.count():  # noqa: B007
        ndwire.save(path, {"a": A}, sync=False)
        events = itertools.count()
        try:
            with ndwire.open(path, "a", sync=False) as f:
                sys.setprofile(interrupt)
                f["a"] = A + 1
                sys.setprofile(None)
            break
        except KeyboardInterrupt:
            assert f.closed
            assert_same(ndwire.load(path), {"a": A})
    assert place > 5
