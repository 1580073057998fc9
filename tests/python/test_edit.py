"""ndwire.open for writing and editing, and compact."""

import collections
import io
import multiprocessing
import os
import signal
import threading

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import ndwire

BIG = np.random.default_rng(1).standard_normal((900, 700)).astype("f4")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.ndw"


def edit(path, **options):
    return ndwire.open(path, "a", sync=False, **options)


def assert_holds(path, tree, metadata=None):
    """A message tells order, types, values and ties apart."""
    assert ndwire.dumps(ndwire.load(path)) == ndwire.dumps(tree)
    assert ndwire.metadata(path) == (metadata or {})


def set_and_fail(file):
    file["a"] = BIG
    file["x"] = object()


def in_child(work):
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    return child


def test_bands_give_the_bytes_of_save(path):
    times = np.arange(6).astype("M8[s]")
    for dest in path, io.BytesIO():
        with ndwire.open(dest, "w", tiles={"w": (64, 64)}, metadata={"a": "1"}) as f:
            f["first"] = BIG[0]
            rows = f.create("w", BIG.shape, BIG.dtype)
            for band in np.split(BIG, [1, 1, 70, 500]):
                rows.append(band)
            f.create("times", [6], times.dtype).append(times)
            with pytest.raises(ValueError, match="has all its 900 rows"):
                rows.append(BIG[:1])
            f.metadata["b"] = "2"
    tree, metadata = {"first": BIG[0], "w": BIG, "times": times}, {"a": "1", "b": "2"}
    expected = io.BytesIO()
    ndwire.save(expected, tree, tiles={"w": (64, 64)}, metadata=metadata)
    assert dest.getvalue() == expected.getvalue()
    assert_holds(path, tree, metadata)


def test_a_writer_that_fails_leaves_the_old_file(path):
    ndwire.save(path, {"old": BIG[0]})
    with pytest.raises(TypeError, match='"x"'), ndwire.open(path, "w") as f:
        set_and_fail(f)
    with (
        pytest.raises(ValueError, match="2 rows so far"),
        ndwire.open(path, "w") as f,
    ):
        f.create("w", BIG.shape, "float32").append(BIG[:2])
    with pytest.warns(RuntimeWarning, match="never closed"):
        ndwire.open(path, "w")["w"] = BIG
    assert_holds(path, {"old": BIG[0]})
    assert os.listdir(path.parent) == [path.name]


def test_an_edit_shows_at_once_to_its_editor_alone(path):
    ndwire.save(path, {"a": BIG, "b": BIG[1], "c": BIG[2]}, metadata={"x": "1"})
    before = ndwire.open(path)
    with edit(path) as f:
        old = f["a"]
        f["a"] = f["a"][:2] + 1
        f["d"] = f["b"]
        del f["b"]
        f.rename("c", "e")
        f.metadata["step"] = "8"
        del f.metadata["x"]
        assert list(f) == ["a", "d", "e"]
        assert list(ndwire.open(path)) == list("abc")
        assert (old.shape, f["a"].shape) == (BIG.shape, (2, 700))
        assert (old.read() == BIG).all()
        assert (f["d"].read() == BIG[1]).all()
    assert_holds(path, {"a": BIG[:2] + 1, "d": BIG[1], "e": BIG[2]}, {"step": "8"})
    ndwire.compact(path)
    assert (before["a"].read() == BIG).all()
    assert before.metadata == {"x": "1"}


NAMES = st.sampled_from(["", "a", "b", "c", "d", "a/b", "x0", "x1", "x2", "x3"])
STEPS = st.tuples(st.sampled_from(["set", "del", "rename"]), NAMES, NAMES)


@settings(max_examples=60, suppress_health_check=list(HealthCheck))
@given(st.sampled_from([0, 60]), st.booleans(), st.lists(st.lists(STEPS, max_size=6)))
def test_edits_act_as_on_a_dict(path, others, nested, commits):
    tied = BIG[0].copy()
    model = {f"x{i}": np.arange(i) for i in range(others)}
    model |= dict.fromkeys("abc", tied)
    tree, prefix = ({"step": 1, "m": model}, "m/") if nested else (model, "")
    ndwire.save(path, tree, sync=False)
    for number, steps in enumerate(commits):
        with edit(path) as f:
            for verb, name, other in steps:
                if verb == "set":
                    f[prefix + name] = model[name] = np.full(len(other), number)
                elif name not in model:
                    with pytest.raises(KeyError):
                        del f[prefix + name]
                elif verb == "del":
                    del f[prefix + name], model[name]
                elif other not in model:
                    f.rename(prefix + name, prefix + other)
                    model[other] = model.pop(name)
                assert list(f) == [prefix + key for key in model]
        assert_holds(path, tree)
    ndwire.compact(path, sync=False)
    fresh = io.BytesIO()
    ndwire.save(fresh, tree)
    assert path.read_bytes()[24:] == fresh.getvalue()[24:]


@pytest.mark.parametrize("others", [0, 300])
def test_edits_of_a_tree(path, others):
    a, b = BIG[0].copy(), BIG[1].copy()
    tree = {
        "model": collections.OrderedDict(w=a, tied=a),
        "state": {0: {"mean": b}},
        "list": [b, b + 1, b + 2],
        "pair": (a + 1, 2),
        "rate": np.float32(0.5),
        "step": 7,
        "others": list(range(others)),
    }
    ndwire.save(path, tree)
    with edit(path) as f:
        f["step"] = tree["step"] = 8
        f["state/1"] = tree["state"][1] = {"mean": b, "again": b, "n": None}
        f["model/new/w"] = tree["model"]["new/w"] = a + 2
        f["list/3"] = b + 3
        f.rename("rate", "model/rate")
    with edit(path) as f:
        del f["model/w"], f["list/1"], f["list/3"], f["pair/0"], f["state/0"]
    del tree["model"]["w"], tree["state"][0]
    tree["model"]["rate"] = tree.pop("rate")
    tree |= {"list": [b.copy(), None, b + 2], "pair": (None, 2)}
    assert_holds(path, tree)


def test_a_refused_step_changes_nothing(path):
    tree = {"a/b": BIG[0], "l": [1], "t": (1,), "r": np.zeros(2, [("x", "i4")])}
    ndwire.save(path, tree)

    def stop(done, _):
        if done > 10_000:
            raise KeyboardInterrupt

    with edit(path, progress=stop) as f:
        for name, value, cause in (
            ("a", {"b": BIG[1]}, "already an array"),
            ("l/5", BIG[1], "next item is 1"),
            ("t/1", BIG[1], "cannot grow"),
            ("r/x", BIG[1], "structured"),
            ("new", {"x": object()}, "new/x"),
        ):
            with pytest.raises((TypeError, ValueError), match=cause):
                f[name] = value
        with pytest.raises(KeyboardInterrupt):
            f["a/b"] = BIG
        with pytest.raises(ValueError, match="taken"):
            f.rename("a/b", "l")
        with pytest.raises(TypeError, match="need a str"):
            f.metadata["step"] = 8
        f["new"] = tree["new"] = BIG[2]
    assert_holds(path, tree)


def test_all_or_nothing(path):
    with pytest.raises(TypeError), edit(path) as f:
        set_and_fail(f)
    assert not path.exists()
    with ndwire.open(path, "a") as f:
        f["a"] = BIG[0]
    before = path.read_bytes()
    with edit(path):
        pass
    with pytest.raises(TypeError), edit(path) as f:
        set_and_fail(f)
    assert path.read_bytes() == before

    def crash():
        f = edit(path)
        f["a"] = BIG
        os.kill(os.getpid(), signal.SIGKILL)

    in_child(crash).join()
    assert path.stat().st_size > BIG.nbytes / 2
    assert_holds(path, {"a": BIG[0]})
    with edit(path) as f:
        f["b"] = BIG[1]
    assert_holds(path, {"a": BIG[0], "b": BIG[1]})
    assert path.stat().st_size < 3 * len(before)


@pytest.mark.parametrize("nested", [False, True])
def test_edits_cost_their_own_size(path, nested):
    arrays = {f"w{i}": np.full(2, i) for i in range(5000)}
    tree, prefix = ({"m": arrays}, "m/") if nested else (arrays, "")
    ndwire.save(path, tree, sync=False)
    sizes = [path.stat().st_size]
    for i in range(100 if nested else 1000):
        with edit(path) as f:
            f[f"{prefix}n{i}"] = arrays[f"n{i}"] = np.full(2, -i)
            del f[f"{prefix}w{i}"], arrays[f"w{i}"]
            f.metadata["step"] = "last"
        sizes.append(path.stat().st_size)
    assert sizes[1] - sizes[0] < 1000
    assert np.diff(sizes).mean() < 1500
    assert_holds(path, tree, {"step": "last"})


def test_a_second_writer_is_refused_or_waits(path):
    ndwire.save(path, {"a": BIG[0]})
    with edit(path) as f:
        with pytest.raises(BlockingIOError, match="another writer"):
            edit(path)
        with pytest.raises(BlockingIOError):
            ndwire.compact(path)
        waiting = threading.Thread(target=lambda: ndwire.compact(path, wait=True))
        waiting.start()
        kept = f["a"].read(), f["a"]
        f["b"] = BIG[1]
    waiting.join()
    assert_holds(path, {"a": kept[0], "b": BIG[1]})


def test_racing_writers_compaction_and_readers(path):
    ndwire.save(path, {"count": np.zeros(1), "twin": np.zeros(1)})

    def count():
        for _ in range(100):
            with edit(path, wait=True) as f:
                f["count"] = f["twin"] = f["count"].read() + 1

    def compact():
        for _ in range(40):
            ndwire.compact(path, wait=True, sync=False)

    children = [in_child(work) for work in (count, compact, count)]
    while any(child.is_alive() for child in children):
        tree = ndwire.load(path)
        assert tree["count"] == tree["twin"]
    assert [child.exitcode for child in children] == [0] * 3
    assert ndwire.load(path)["count"] == 200


def test_threads_share_an_editor_and_a_child_does_not(path):
    def add(thread):
        for i in range(50):
            f[f"{thread}.{i}"] = BIG[i]

    def meddle():
        with pytest.raises(ValueError, match="process"):
            f["child"] = BIG
        f.discard()

    with edit(path) as f:
        threads = [threading.Thread(target=add, args=[n]) for n in range(3)]
        for thread in threads:
            thread.start()
        child = in_child(meddle)
        for worker in *threads, child:
            worker.join()
        with pytest.raises(BlockingIOError):
            edit(path)
    assert child.exitcode == 0
    assert len(ndwire.load(path)) == 150


def test_an_edit_of_a_file_that_was_replaced_fails(path):
    ndwire.save(path, {"a": BIG[0]})
    f = edit(path)
    f["b"] = BIG[1]
    ndwire.save(path, {"c": BIG[2]})
    with pytest.raises(ndwire.Error, match="replaced"):
        f.close()
    assert_holds(path, {"c": BIG[2]})


def test_only_an_ndw_file_is_edited(path):
    file, foreign = io.BytesIO(), io.BytesIO()
    ndwire.save(file, {"a": BIG[0]})
    np.save(foreign, BIG[0])
    path.write_bytes(file.getvalue())  # It does not have its length in its header.
    with edit(path) as f:
        f["b"] = BIG[1]
    assert_holds(path, {"a": BIG[0], "b": BIG[1]})
    for data in foreign.getvalue(), ndwire.dumps(BIG[0]), path.read_bytes() * 2:
        path.write_bytes(data)
        for call in edit, ndwire.compact:
            with pytest.raises(ValueError, match="convert it first"):
                call(path)
        assert path.read_bytes() == data


def test_an_uncommitted_array_is_not_mapped(path):
    with edit(path, codec="raw") as f:
        f["w"] = BIG
        with pytest.raises(ValueError, match="not been committed"):
            f["w"].view()


@pytest.mark.parametrize("codec", ["zstd:9", "q4_0", "int8", "bits:5", "abs:0.1"])
def test_rename_and_compact_keep_chunks(path, codec):
    rows = np.tile(BIG[:3], (200, 1))
    tree = {"gone": BIG + 1, "w": BIG, "rows": rows, "text": np.array(["a"] * 999)}
    ndwire.save(path, tree, codec={"w": codec}, sync=False)
    path.chmod(0o640)
    with edit(path) as f:
        del f["gone"], tree["gone"]
        for name in list(tree):
            f.rename(name, name + "2")
    ndwire.compact(path)
    fresh = io.BytesIO()
    ndwire.save(fresh, {k + "2": v for k, v in tree.items()}, codec={"w2": codec})
    assert path.read_bytes()[24:] == fresh.getvalue()[24:]
    assert path.stat().st_mode & 0o777 == 0o640


def test_a_delta_stays_one(path):
    base = {"w": BIG, "v": BIG + 1}
    new = {name: array.copy() for name, array in base.items()}
    new["w"][5] = 0
    ndwire.save(path, new, base=base)
    with edit(path) as f:
        del f["v"]
        with pytest.raises(ValueError, match="delta"):
            f.rename("w", "x")
    ndwire.compact(path)
    assert path.stat().st_size < 10_000
    assert (ndwire.open(path, base=base)["w"][::5] == new["w"][::5]).all()


def test_compact_refuses_damage(path):
    ndwire.save(path, {"w": BIG})
    data = bytearray(path.read_bytes())
    data[5000] ^= 1
    path.write_bytes(data)
    with pytest.raises(ndwire.CorruptError, match='array "w"'):
        ndwire.compact(path)
    assert path.read_bytes() == data
