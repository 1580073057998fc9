"""npy and npz files, against NumPy in both directions."""

import io
import os
import time
import zipfile

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from round_trip import assert_same, random_array

import ndwire

pytestmark = pytest.mark.filterwarnings("error::ndwire.LossWarning")

NAMES = st.text(st.characters(codec="utf-8", exclude_characters="/\0"), min_size=1)
SCALARS = st.one_of(
    hnp.scalar_dtypes(),
    hnp.byte_string_dtypes(),
    hnp.unicode_string_dtypes(),
    st.sampled_from(["V3", "g", "G", ">g", "m8[25s]", "M8"]).map(np.dtype),
)
DTYPES = st.recursive(
    SCALARS,
    lambda inner: st.builds(
        np.dtype,
        st.lists(
            st.tuples(NAMES, inner, st.sampled_from([(), (), (2,), (3, 1)])),
            min_size=1,
            max_size=3,
            unique_by=lambda field: field[0],
        ),
        st.booleans(),
    ),
    max_leaves=4,
)


def filled(dtype, shape):
    if dtype.names:
        array = np.zeros(shape, dtype)
        for name in dtype.names:
            array[name] = filled(dtype[name].base, array[name].shape)
        return array
    if dtype.kind == "U":
        words = np.array(["", "a\0b", "größe", "日本語", "🙂 x"])
        return np.resize(words, shape).astype(dtype)
    return random_array(dtype, shape)


@st.composite
def arrays(draw):
    shape = draw(hnp.array_shapes(min_dims=0, max_dims=3, min_side=0))
    array = filled(draw(DTYPES), shape)
    return array.T if draw(st.booleans()) else array


def npy_bytes(array, version=None):
    out = io.BytesIO()
    np.lib.format.write_array(out, array, version)
    return out.getvalue()


def by_hand(header, data=b""):
    return b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header + data


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("npy")


@pytest.mark.filterwarnings("ignore:Stored array in format")
@given(arrays(), st.sampled_from([None, (3, 0)]))
def test_reads_what_numpy_writes(array, version):
    got = ndwire.load(io.BytesIO(npy_bytes(array, version)))
    assert_same(got, array)
    if array.dtype.kind not in "V":
        assert got.flags.f_contiguous == array.flags.f_contiguous


@given(array=arrays(), order=st.sampled_from(["little", "big"]))
def test_numpy_reads_what_it_writes(folder, array, order):
    ndwire.export(folder / "a.npy", array, byte_order=order, sync=False)
    got = np.load(folder / "a.npy")
    assert_same(got.astype(got.dtype.newbyteorder("=")), array)


@pytest.mark.parametrize("dtype", ["<f4", "?", "<U5", "S2", "<M8[ms]", "<i2,<f8,S1"])
@pytest.mark.parametrize("shape", [(), (0,), (7,), (3, 4, 5)])
@pytest.mark.parametrize("version", [(1, 0), (2, 0)])
def test_comes_back_from_ndw_as_numpys_bytes(tmp_path, dtype, shape, version):
    array = filled(np.dtype(dtype), shape).T
    (tmp_path / "a.npy").write_bytes(npy_bytes(array, version))
    ndwire.convert(tmp_path / "a.npy", tmp_path / "a.ndw", sync=False)
    ndwire.convert(tmp_path / "a.ndw", tmp_path / "b.npy", byte_order="little")
    assert (tmp_path / "b.npy").read_bytes() == npy_bytes(array)


@pytest.fixture(scope="module")
def large():
    """Arrays of many chunks."""
    return {
        "c": random_array("<u2", (1500, 1001)) % 7,
        "fortran": random_array(">f4", (700, 901)).T,
        "text": filled(np.dtype("U9"), (300, 701)).T,
        "long": np.array(["é" * 300_000, "x", "y" * 700_000]),
        "record": filled(np.dtype("u1,>f8,(2,)U3,(3,)i2"), (500, 601)).T,
        "a/../b": np.float32(3)[...],
    }


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_reads_npz(tmp_path, large, save):
    save(tmp_path / "a.npz", **large)
    assert_same(ndwire.load(tmp_path / "a.npz", threads=3), large)
    with ndwire.open(tmp_path / "a.npz") as file:
        assert_same(file["c"][1400:2:-9, 5], large["c"][1400:2:-9, 5].copy())
        assert file["text"][600, 7:9].tolist() == large["text"][600, 7:9].tolist()


@pytest.mark.parametrize("codec", ["auto", "deflate"])
def test_writes_npz(tmp_path, large, codec):
    ndwire.save(tmp_path / "a.ndw", large, tiles={"c": (100, 300)}, sync=False)
    ndwire.convert(tmp_path / "a.ndw", tmp_path / "a.npz", codec=codec, sync=False)
    with np.load(tmp_path / "a.npz") as file:
        assert_same(dict(file), ndwire.load(tmp_path / "a.ndw"))
        assert {entry.compress_type for entry in file.zip.infolist()} == {
            zipfile.ZIP_DEFLATED if codec == "deflate" else zipfile.ZIP_STORED
        }


def test_reads_a_large_deflated_entry_in_any_order(tmp_path):
    array = np.arange(80 * 4, dtype="u4").repeat(1 << 16).reshape(80, -1)
    with zipfile.ZipFile(
        tmp_path / "a.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as file:
        file.writestr("x.npy", npy_bytes(array))
    with ndwire.open(tmp_path / "a.npz") as file:
        for row in [79, 0, 41, 17, 78, 8]:
            assert_same(file["x"][row], array[row])
        assert np.array_equal(file["x"].read(), array)


def test_zip64_of_many_entries(tmp_path):
    many = {str(i): np.array([i], "i4") for i in range(66_000)}
    ndwire.export(tmp_path / "a.npz", many, sync=False)
    with np.load(tmp_path / "a.npz") as file:
        assert len(file) == len(many)
        assert file["65999"] == 65999
    with ndwire.open(tmp_path / "a.npz") as file:
        assert file["65999"][0] == 65999


def test_npz_bytes_do_not_depend_on_the_time_zone(tmp_path, monkeypatch):
    written = set()
    for zone in ["AAA-13", "BBB11"]:
        with monkeypatch.context() as patch:
            patch.setenv("TZ", zone)
            time.tzset()
            ndwire.export(tmp_path / "a.npz", {"x": np.arange(3)}, sync=False)
        time.tzset()
        written.add((tmp_path / "a.npz").read_bytes())
    assert len(written) == 1


def test_empty_npz_and_nameless_array(tmp_path):
    ndwire.export(tmp_path / "a.npz", {})
    assert list(np.load(tmp_path / "a.npz")) == []
    assert ndwire.load(tmp_path / "a.npz") == {}
    ndwire.export(tmp_path / "a.npz", np.arange(3))
    assert list(np.load(tmp_path / "a.npz")) == ["arr_0"]


def test_other_entries_come_as_bytes(tmp_path):
    np.savez(tmp_path / "a.npz", x=np.arange(3))
    with zipfile.ZipFile(tmp_path / "a.npz", "a") as file:
        file.writestr("notes.txt", "hi")
        file.writestr("__MACOSX/._x.npy", "junk")
        file.writestr("folder/", "")
    want = {"x": np.arange(3), "notes.txt": np.frombuffer(b"hi", "u1")}
    assert_same(ndwire.load(tmp_path / "a.npz"), want)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_flipped_bit_never_gives_other_values(save):
    want = {"x": np.arange(40), "y": np.array(["ab", "c"])}
    out = io.BytesIO()
    save(out, **want)
    for position in range(len(out.getvalue())):
        damaged = bytearray(out.getvalue())
        damaged[position] ^= 4
        try:
            got = ndwire.load(io.BytesIO(damaged))
        except ndwire.Error:
            continue
        # No checksum covers the names.
        for name in got.keys() & want.keys():
            assert_same(got[name], want[name])


def test_crcs_of_every_length_agree_with_zlibs():
    sizes = [*range(1000, 1300), 70_001]
    want = {str(size): random_array("u1", (size,), size) for size in sizes}
    out = io.BytesIO()
    np.savez(out, **want)
    assert_same(ndwire.load(io.BytesIO(out.getvalue())), want)


def test_the_crc_is_checked_across_threads(tmp_path, large):
    np.savez(tmp_path / "a.npz", c=large["c"])
    with open(tmp_path / "a.npz", "r+b") as file:
        file.seek(2_000_000)
        file.write(b"\xff")
    with pytest.raises(ndwire.CorruptError, match=r'a\.npz: array "c": .*CRC'):
        ndwire.load(tmp_path / "a.npz", threads=3)
    with pytest.raises(ndwire.CorruptError, match="CRC"):
        ndwire.convert(tmp_path / "a.npz", tmp_path / "b.npz")
    assert os.listdir(tmp_path) == ["a.npz"]


@pytest.mark.parametrize("save", [np.save, np.savez])
def test_every_cut_is_an_error(save):
    out = io.BytesIO()
    save(out, np.arange(5))
    for size in range(6, len(out.getvalue())):
        with pytest.raises(ndwire.CorruptError, match="cut short"):
            ndwire.load(io.BytesIO(out.getvalue()[:size]))


def test_pickled_objects_are_refused_by_name(tmp_path):
    np.savez(tmp_path / "a.npz", x=np.arange(3), bad=np.array([{}], object))
    with pytest.raises(ndwire.UnsupportedError, match=r'"bad": .*pickled'):
        ndwire.load(tmp_path / "a.npz")
    with ndwire.open(tmp_path / "a.npz") as file:
        assert_same(file["x"].read(), np.arange(3))


def test_reads_the_headers_of_other_writers():
    header = b"""{"shape":(2L,),\n"fortran_order":False,"descr":[(u'\xe9\\n','<i2')]}"""
    got = ndwire.load(io.BytesIO(by_hand(header, b"\1\0\2\0")))
    assert got["é\n"].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("header", "words"),
    [
        (b"[]", "no valid shape"),
        (b"{'descr':'<f4','shape':()}", "no valid fortran_order"),
        (b"{'descr':'<f4','fortran_order':False,'shape':(-1,)}", "no valid shape"),
        (b"{'descr':'<f3','fortran_order':False,'shape':()}", '"<f3"'),
        (b"{'descr':'|S0','fortran_order':False,'shape':(9999999999,)}", "at most"),
        (b"{'descr':'<f4','fortran_order':False,'shape':(9999999999,)}", "cut short"),
        (b"{'descr':open('x')}", "needs a value"),
        (b"[" * 5000, "less nesting"),
    ],
)
def test_bad_headers(header, words):
    with pytest.raises(ndwire.Error, match=words):
        ndwire.load(io.BytesIO(by_hand(header)))


def test_arrays_saved_one_after_another_are_not_dropped():
    with pytest.raises(ndwire.UnsupportedError, match="several arrays"):
        ndwire.load(io.BytesIO(npy_bytes(np.arange(3)) * 2))


def test_says_what_is_lost(tmp_path):
    half = np.array([1.5, -(2.0**100), np.inf], ml_dtypes.bfloat16)
    tree = {"a": [half, half], "b": np.array(["x", "äbc"], "T"), "step": 8}
    with pytest.warns(ndwire.LossWarning) as caught:
        ndwire.export(tmp_path / "a.npz", tree, metadata={"k": "v"}, arrays_only=True)
    assert [str(w.message).removeprefix("npz cannot hold ") for w in caught] == [
        'values that are not arrays; left out: "step"',
        "a tree; only the paths of its arrays are kept, as their names",
        'the type bfloat16; written as float32, with the same values: "a/0", "a/1"',
        'ties; written as copies: "a/1"',
        'metadata; left out: "k"',
        'text of any length without pickle; padded to the longest element: "b"',
    ]
    assert caught[0].filename == __file__
    wide = half.astype("f4")
    want = {"a/0": wide, "a/1": wide, "b": np.array(["x", "äbc"])}
    assert_same(dict(np.load(tmp_path / "a.npz")), want)


@pytest.mark.parametrize(
    ("name", "tree", "error", "words"),
    [
        ("a.npy", {"x": np.ones(1), "y": np.ones(1)}, ValueError, "there are 2"),
        ("a.npy", {"x": np.ones(1)}, ndwire.LossWarning, 'the name "x"'),
        ("a.npy", np.ones(1, ml_dtypes.int4), ndwire.LossWarning, "as int8"),
        ("a.npz", {"step": 8}, ValueError, '"step", which is not an array'),
        ("a.npz", {"a\0": np.ones(1)}, ValueError, "the name"),
        ("a.pt", {}, ValueError, "does not write"),
        ("a.txt", {}, ValueError, "the ending chooses"),
    ],
)
def test_a_refusal_leaves_nothing(tmp_path, name, tree, error, words):
    with pytest.raises(error, match=words):
        ndwire.export(tmp_path / name, tree)
    assert os.listdir(tmp_path) == []


def test_text_that_numpy_would_shorten_is_refused(tmp_path):
    with pytest.warns(ndwire.LossWarning), pytest.raises(ValueError, match="NULs"):
        ndwire.export(tmp_path / "a.npy", np.array(["a\0"], "T"))
    assert os.listdir(tmp_path) == []


def test_a_name_like_those_of_macos_is_not_dropped(tmp_path):
    want = {"__MACOSX/x": np.arange(3)}
    np.savez(tmp_path / "a.npz", **want)
    assert_same(ndwire.load(tmp_path / "a.npz"), want)


@pytest.mark.filterwarnings("ignore:Stored array in format")
@given(array=arrays())
def test_text_and_records_read_alike_as_items_and_as_fields(folder, array):
    want = {"before": np.arange(3), "x": array, "x/after": np.array(["a"])}
    if "after" in (array.dtype.names or ()):
        del want["x/after"]
    np.savez(folder / "a.npz", **want)
    ndwire.convert(folder / "a.npz", folder / "a.ndw", sync=False)
    assert_same(ndwire.load(folder / "a.npz"), want)
    assert_same(ndwire.load(folder / "a.ndw"), want)


def test_loaded_items_are_numpys_own(tmp_path):
    # Such a name comes from os.listdir, and has no UTF-8.
    names, records = np.array(["a\udc80"]), np.ones(100, "i4,f8")
    np.savez(tmp_path / "a.npz", names=names, a=records, b=records)
    got = ndwire.load(tmp_path / "a.npz")
    assert got["names"].tolist() == names.tolist()
    with open(tmp_path / "a.npz", "rb") as file:
        assert ndwire.load(file)["names"].tolist() == names.tolist()
    got["a"]["f0"] = 7
    assert got["a"].dtype is not got["b"].dtype
    assert_same(got["b"], records)
    with pytest.raises(ndwire.LimitError):
        ndwire.load(tmp_path / "a.npz", max_bytes=2000)
    with pytest.raises(ndwire.CorruptError, match=r"U\+DC80"):
        ndwire.convert(tmp_path / "a.npz", tmp_path / "a.ndw")


def test_writes_records_of_many_bands_from_memory(tmp_path):
    whole = filled(np.dtype("f8,(2,3)i4,u8"), (300, 401))
    for array in [
        whole,
        whole.T,
        whole[::-1, 3::2],
        np.broadcast_to(whole[0], (9, 401)),
    ]:
        ndwire.export(tmp_path / "a.npy", array, sync=False)
        assert_same(np.load(tmp_path / "a.npy"), array)
