"""ndwire.open for reading: the mapping, slices, views and file objects."""

import concurrent.futures
import gzip
import io
import multiprocessing
import os
import pickle

import numpy as np
import pytest
from frameworks import need
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import ndwire

CUBE = np.random.default_rng(1).standard_normal((11, 13, 17)).astype("f4")
WIDE = np.random.default_rng(2).integers(0, 99, (1000, 700), "i4")  # 3 chunks.


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.ndw"


def saved(tree, **options):
    file = io.BytesIO()
    ndwire.save(file, tree, **options)
    file.seek(0)
    return file


def assert_same(found, expected):
    assert type(found) is type(expected)
    np.testing.assert_array_equal(found, expected, strict=True)


def test_is_a_mapping_of_names(path):
    tree = {"m": {"w": WIDE, "again": WIDE}, "step": 8, "t": np.zeros(2, "M8[ms]")}
    ndwire.save(path, tree, metadata={"k": "v"})
    with ndwire.open(path) as f:
        assert list(f) == ["m/w", "m/again", "t"]
        assert (len(f), f.format, f.metadata) == (3, "ndw", {"k": "v"})
        assert "t" in f
        assert "step" not in f
        assert 0 not in f
        assert f.get("step", 5) == 5
        w = f["m/w"]
        assert (w.shape, w.ndim, w.size, len(w)) == (WIDE.shape, 2, WIDE.size, 1000)
        assert (w.dtype, w.nbytes, w.codec) == (WIDE.dtype, WIDE.nbytes, "auto")
        assert (f["m/again"].tied_to, f["t"].dtype) == ("m/w", np.dtype("M8[ms]"))
        assert_same(np.asarray(w), WIDE)
        assert_same(np.stack(list(w)), WIDE)
        assert "3 arrays" in repr(f)
        assert "'m/w': int32 [1000, 700], auto" in repr(f)
        with pytest.raises(TypeError):
            f.metadata["k"] = "lost"
    assert f.closed
    assert "closed" in repr(f)
    with pytest.raises(ValueError, match="is closed"):
        w.read()


def test_repr_is_short_and_steers_no_terminal():
    text = repr(ndwire.open(saved({f"\x1b[{i}m": CUBE[0, 0] + i for i in range(99)})))
    assert "\x1b" not in text
    assert text.endswith("and 89 more>")


@pytest.mark.parametrize(
    ("name", "near"),
    [
        ("model/layer.1.wieght", "model/layer.1.weight"),
        ("model.layer.2.weight", "model/layer.2.weight"),
        ("layer.0.weight", "model/layer.0.weight"),
        ("BIAS", "bias"),
        ("nothing like them", None),
    ],
)
def test_a_missing_name_suggests_near_ones(name, near):
    layers = {f"layer.{i}.weight": CUBE[i] for i in range(9)}
    with pytest.raises(KeyError) as caught:
        ndwire.open(saved({"model": layers, "bias": CUBE}))[name]
    if near:
        assert f'did you mean "{near}"' in caught.value.args[0]
    else:
        assert "did you mean" not in caught.value.args[0]


def layouts():
    words = np.char.mod("w%.3f", CUBE)
    arrays = {"c": CUBE, "f": np.asfortranarray(CUBE), "text": words}
    arrays["permuted"] = CUBE.transpose(1, 2, 0).copy().transpose(2, 0, 1)
    return arrays, ndwire.open(saved(arrays, tiles=(4, 5, 3)), threads=2)


ARRAYS, TILED = layouts()


@given(hnp.basic_indices(CUBE.shape, allow_newaxis=True), st.sampled_from(list(ARRAYS)))
def test_slices_follow_numpy(index, name):
    found, expected = TILED[name][index], ARRAYS[name][index]
    assert_same(found, expected)
    assert np.isscalar(found) or found.flags.writeable


@given(
    hnp.basic_indices(CUBE.shape[1:], allow_newaxis=True),
    st.lists(st.integers(-11, 10), max_size=9),
    st.integers(0, 4),
    st.sampled_from(list(ARRAYS)),
)
def test_one_list_follows_numpy(index, chosen, place, name):
    items = list(index) if isinstance(index, tuple) else [index]
    items.insert(place, np.array(chosen, int))
    try:
        expected = ARRAYS[name][tuple(items)]
    except IndexError:
        with pytest.raises(IndexError):
            TILED[name][tuple(items)]
    else:
        assert_same(TILED[name][tuple(items)], expected)


@pytest.mark.parametrize("codec", ["auto", "raw", "zstd", "q8_0", "bits:6"])
def test_slices_of_bands_equal_those_of_a_load(codec):
    file = saved(WIDE.astype("f4"), codec=codec)
    array, whole = ndwire.open(file)[""], ndwire.loads(file.getvalue())
    s = np.s_
    mask = WIDE[0] > 50
    for index in (
        *(s[::2], s[::-1], s[-3:], s[5], s[..., 0], s[990:5000], s[7, 9], s[()]),
        *(s[:: 10**30], s[[999, 0, 0], ::-7], s[..., mask], s[np.int8(3)], s[[]]),
    ):
        assert_same(array[index], whole[index])


@pytest.mark.parametrize(
    "index",
    [11, -12, 10**30, (0, 0, 0, 0), (..., ...), [11], 1.5, "w", True, [True], [[0]]],
)
def test_a_bad_index_is_an_index_error(index):
    with pytest.raises(IndexError):
        TILED["c"][index]


def test_scalars_and_empty_arrays():
    f = ndwire.open(saved({"s": np.array(2.5), "e": np.zeros((3, 0, 2))}))
    assert_same(f["s"][()], np.float64(2.5))
    assert_same(f["s"][...], np.array(2.5))
    assert_same(f["s"].read(), np.array(2.5))
    assert f["e"][::-2, :, [1]].shape == (2, 0, 1)


def test_scales_follow_a_slice():
    values = np.arange(12, dtype="i1").reshape(4, 3)
    array = ndwire.Quantized(values, np.arange(1.0, 5), np.arange(4), axis=0)
    part = ndwire.open(saved(array))[""][::-2, 1]
    assert (part.values.tolist(), part.scale.tolist()) == ([10, 4], [4, 2])


class Counting(io.BytesIO):
    count = 0

    def read(self, size=-1):
        self.count += size
        return super().read(size)


def test_only_the_chunks_touched_are_read():
    file = Counting(saved({"w": WIDE}, tiles={"w": (100, 70)}).getvalue())
    w = ndwire.open(file)["w"]
    tile = w.stored_bytes / 100
    assert w.chunks == (100, 70)
    assert file.count < 2 * tile
    for index, tiles in (np.s_[:, 3], 10), (np.s_[::500, ::-350], 4), ([0, 999], 20):
        file.count = 0
        assert_same(w[index], WIDE[index])
        assert round(file.count / tile) == tiles


def test_read_fills_the_callers_arrays():
    f = ndwire.open(saved({"c": CUBE, "w": WIDE}))
    out = np.zeros((17, 13, 22))[..., ::2].T
    assert f["c"].read(out=out) is out
    assert_same(out, CUBE.astype("f8"))
    both = {"c": np.empty_like(CUBE), "w": np.empty_like(WIDE)}
    f.read_into(both)
    assert_same(both["w"], WIDE)
    with pytest.raises(ValueError, match="its shape is"):
        f["w"].read(out=WIDE[1:].copy())


def test_a_cast_applies_to_floats():
    f = ndwire.open(saved({"c": CUBE, "w": WIDE}), dtype="float16")
    assert (f["c"].dtype, f["w"].dtype) == (np.float16, np.int32)
    assert_same(f["c"][::2], CUBE[::2].astype("f2"))


def test_a_view_outlives_its_file(path):
    ndwire.save(path, {"w": WIDE, "f": WIDE.T}, codec="raw")
    with ndwire.open(path) as f:
        view, again, turned = f["w"].view(), f["w"].view(), f["f"].view()
        private = f["w"].view(writable=True)
    assert np.shares_memory(view, again)
    assert not view.flags.writeable
    private[:] = 0
    with ndwire.open(path, "a") as f:
        del f["w"]
    ndwire.compact(path)
    ndwire.save(path, {})
    path.unlink()
    assert_same(view, WIDE)
    assert_same(turned, WIDE.T)


def test_a_view_is_checked(path):
    ndwire.save(path, {"w": WIDE}, codec="raw")
    f = ndwire.open(path)
    with path.open("r+b") as file:
        file.seek(2_000_000)
        file.write(b"\xff")
    with pytest.raises(ndwire.CorruptError, match=r'a\.ndw: array "w": chunk 2'):
        f["w"].view()
    os.truncate(path, 1000)
    with pytest.raises(ndwire.CorruptError, match="cut short"):
        f["w"].view()


def test_a_view_is_never_a_copy(path):
    tree = {"coded": WIDE, "text": np.array(["a"]), "swapped": WIDE[0, :9]}
    ndwire.save(path, tree, byte_order="big")
    for name, cause in zip(tree, ("codec is auto", "text", "byte order"), strict=True):
        with pytest.raises(ValueError, match=cause):
            ndwire.open(path)[name].view()
    with pytest.raises(ValueError, match="by path"):
        ndwire.open(saved(WIDE, codec="raw"))[""].view()


def test_torch_may_write_to_a_view(path):
    torch = need("torch")
    w = torch.from_numpy(CUBE).bfloat16()
    ndwire.save(path, {"w": w}, codec="raw")
    array = ndwire.open(path, framework="torch")["w"]
    array.view().zero_()
    assert array.dtype is torch.bfloat16
    assert array.view().equal(w)
    assert array[::-1, 2].equal(w[:, 2].flip(0))


@pytest.mark.parametrize("ending", ["safetensors", "npz"])
def test_other_formats(tmp_path, ending):
    path = tmp_path / f"a.{ending}"
    if ending == "npz":
        np.savez_compressed(path, w=WIDE)
    else:
        need("safetensors.numpy").save_file({"w": WIDE}, path)
        assert_same(ndwire.open(path)["w"].view(), WIDE)
    for src in path, io.BytesIO(path.read_bytes()):
        with ndwire.open(src) as f:
            assert f.format == ending
            assert_same(f["w"][::-300, 5:9], WIDE[::-300, 5:9])


def test_file_objects_are_read_from_their_position(path):
    data = saved({"w": WIDE}).getvalue()
    path.write_bytes(b"head" + data)
    zipped = gzip.GzipFile(fileobj=io.BytesIO(gzip.compress(b"head" + data, 1)))
    with path.open("rb") as real:
        for file in real, zipped:
            file.read(4)
            with ndwire.open(file) as f:
                assert_same(f["w"].read(), WIDE)
            assert not file.closed


def test_a_file_objects_error_is_passed_on():
    file = saved({"w": WIDE})
    w = ndwire.open(file)["w"]
    file.close()
    with pytest.raises(ValueError, match="closed file"):
        w.read()


def test_bad_arguments(path):
    with pytest.raises(FileNotFoundError) as caught:
        ndwire.open(path)
    assert caught.value.filename == str(path)
    with pytest.raises(ValueError, match="mode is 'rb'"):
        ndwire.open(path, "rb")
    with pytest.raises(TypeError, match="but not codec"):
        ndwire.open(path, codec="raw")
    with pytest.raises(ValueError, match="framework"):
        ndwire.open(path, framework="pt")


def check_rows(array, first):
    for row in range(first, 1000, 97):
        assert_same(array[row], WIDE[row])


@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_children_and_pickles_share_a_file(path):
    ndwire.save(path, {"w": WIDE})
    with path.open("rb") as real:
        for src in path, real, saved({"w": WIDE}):
            w = ndwire.open(src)["w"]
            with concurrent.futures.ThreadPoolExecutor(3) as pool:
                results = pool.map(check_rows, [w] * 3, range(3))
                child = multiprocessing.get_context("fork").Process(
                    target=check_rows, args=(w, 5)
                )
                child.start()
                list(results)
            child.join()
            assert child.exitcode == 0
    check_rows(pickle.loads(pickle.dumps(ndwire.open(path)["w"])), 0)


def test_many_small_arrays_among_large_ones(path):
    tree = {f"a{i}": np.full(i % 5, i, "f4") for i in range(9000)}
    tree |= {"w": WIDE, "tie": tree["a1"], "text": np.array(["x", "yz"])}
    seen = []
    ndwire.save(path, tree, progress=lambda *sizes: seen.append(sizes))
    loaded = ndwire.load(path, progress=lambda *sizes: seen.append(sizes))
    assert list(loaded) == list(tree)
    assert loaded["tie"] is loaded["a1"]
    assert all(np.array_equal(loaded[name], tree[name]) for name in tree)
    assert len({total for done, total in seen if done == total}) == 1
    # A stream is planned all at once, and a path in batches.
    assert saved(tree).getvalue()[24:] == path.read_bytes()[24:]
    with pytest.raises(ndwire.LimitError):
        ndwire.load(path, max_bytes=WIDE.nbytes + 1000)
    with pytest.raises(ValueError, match="matches no array"):
        ndwire.save(path, tree, codec={"b*": "raw"})
    assert len(ndwire.open(path)) == len(tree)


def test_a_pickled_file_keeps_its_base(path):
    base = path.with_name("base.ndw")
    ndwire.save(base, {"w": WIDE})
    ndwire.save(path, {"w": WIDE}, base=base)
    copy = pickle.loads(pickle.dumps(ndwire.open(path, base=base)))
    assert (copy["w"].read() == WIDE).all()
