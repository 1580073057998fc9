import gc
import tracemalloc

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.dtypes import StringDType
from round_trip import CODECS, assert_same, random_array, round_trip

import ndwire
from ndwire import _native

NUMPY_TYPES = [np.dtype(code) for code in "?bBhHiIlLqQefdgFDG"]
ML_TYPES = [
    np.dtype(getattr(ml_dtypes, name))
    for name in _native.dtype_names()
    if hasattr(ml_dtypes, name)
]
TIME_TYPES = [np.dtype(code) for code in ["M8[ns]", "m8[25us]"]]
FIXED_TYPES = NUMPY_TYPES + ML_TYPES + TIME_TYPES
TEXTS = ["", "alpha", "a\0b", "\0x", "é", "日本語", "🙂" * 40]


def test_the_table_has_the_types_of_ml_dtypes():
    assert {"bfloat16", "int2", "uint4", "float4_e2m1fn"} <= set(map(str, ML_TYPES))
    assert sum(t.name.startswith(("float8", "float6")) for t in ML_TYPES) >= 10


@pytest.mark.parametrize("dtype", FIXED_TYPES, ids=str)
def test_every_type_and_shape_comes_back_through_every_codec(dtype):
    shapes = [(), (0,), (1,), (3, 0, 2), (1,) * 63 + (2,), (67, 129)]
    arrays = [random_array(dtype, shape) for shape in shapes]
    for codec in CODECS:
        assert_same(round_trip(arrays, codec=codec), arrays)
    assert_same(round_trip(arrays, codec="raw", byte_order="big"), arrays)


@pytest.mark.parametrize("kind", "Mm")
def test_times_keep_their_unit_and_count(kind):
    units = ["Y", "M", "W", "D", "h", "m", "s", "ms", "us", "ns", "ps", "fs", "as"]
    ticks = np.array([0, -5, 2**62, np.iinfo(np.int64).min])
    arrays = [ticks.view(f"{kind}8[{n}{unit}]") for unit in units for n in (1, 7)]
    arrays.append(np.array(["NaT"], f"{kind}8"))
    assert_same(round_trip(arrays), arrays)


@st.composite
def views(draw, dtypes):
    shape = draw(hnp.array_shapes(min_dims=0, max_dims=5, min_side=0, max_side=5))
    array = random_array(draw(dtypes), shape)
    array = array.transpose(draw(st.permutations(range(array.ndim))))
    array = array[(*[draw(st.slices(n)) for n in array.shape], ...)]
    leading = draw(hnp.array_shapes(min_dims=0, max_dims=1, max_side=3))
    return np.broadcast_to(array, leading + array.shape)


@given(views(st.sampled_from(FIXED_TYPES)), st.sampled_from(CODECS))
def test_any_view_keeps_its_values(array, codec):
    assert_same(round_trip(array, codec=codec), array)


@pytest.mark.parametrize("axes", [(0, 1, 2), (2, 1, 0), (1, 2, 0)])
def test_dense_layouts_keep_their_strides(axes):
    array = random_array("f4", (3, 4, 5)).transpose(axes)
    assert round_trip(array).strides == array.strides


def test_views_are_not_copied():
    base = np.zeros((1000, 1000), "f4")
    for view in [base.T, base[::-1, ::2], np.broadcast_to(base[0], base.shape)]:
        out = bytearray(ndwire.encoded_size_bound(view))
        tracemalloc.start()
        ndwire.dumps(view, out=out)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < view.nbytes / 100


def test_a_small_view_costs_its_own_elements():
    base = random_array("f4", (1_000_000,))
    assert ndwire.dumps(base[5:15]) == ndwire.dumps(base[5:15].copy())


@pytest.mark.parametrize("dtype", [*"hIqefdFD", "M8[s]", "U3", ml_dtypes.bfloat16])
def test_swapped_bytes_give_the_same_values(dtype):
    native = np.arange(12).reshape(3, 4).astype(dtype).T
    # byteswap() does nothing to the types of ml_dtypes 0.5.
    bits = native.view("u2") if dtype is ml_dtypes.bfloat16 else native
    swapped = bits.byteswap().view(native.dtype.newbyteorder())
    assert_same(round_trip(swapped), native)


def test_unaligned_elements_and_odd_strides():
    data = random_array("u1", (200,))
    arrays = [
        np.ndarray((20,), "f8", data, offset=1),
        np.ndarray((20,), "i4", data, strides=(5,)),
        np.ndarray((10,), "c8", data, strides=(12,)),
    ]
    assert_same(round_trip(arrays), arrays)


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("dtype", ["U", "U50", StringDType(), object, "S", "V200"])
def test_text_keeps_its_form(dtype, codec):
    texts = [t.encode() for t in TEXTS] if dtype in ("S", "V200") else TEXTS
    grid = np.array([texts, texts[::-1]], dtype)
    arrays = [grid, grid.T, grid[:, ::-2], grid[0, 1, ...], grid[:0]]
    back = round_trip(arrays, codec=codec)
    assert_same(back, arrays)
    assert back[1].flags.f_contiguous


@pytest.mark.parametrize("width", [1, 3, 8, 15, 16, 17, 63, 64, 65, 130, 20_000])
@pytest.mark.parametrize(
    ("kind", "codes"),
    [
        ("S1", [0, 1, 0x61, 0x80, 0xFF]),
        ("U1", [0, 0x61]),
        ("U1", [0xFEFF, 0, 0x61, 0xE9, 0x100, 0x65E5, 0x10000, 0x10FFFF]),
    ],
)
def test_padded_text_of_every_length_comes_back(kind, codes, width):
    random = np.random.default_rng(width)
    count = 100_000 // width
    unit = np.dtype(f"u{np.dtype(kind).itemsize}")
    characters = random.choice(codes, (count, width)).astype(unit)
    characters[np.arange(width) >= random.integers(0, width + 1, (count, 1))] = 0
    characters[0, 0] = codes[0]
    array = characters.view(f"{kind[0]}{width}")[:, 0]
    message = ndwire.dumps(array, codec="raw")
    assert_same(ndwire.loads(message), array)
    texts = array.tolist()
    assert (b"".join(texts) if kind == "S1" else "".join(texts).encode()) in message


def test_objects_and_voids_keep_trailing_nuls():
    arrays = [
        np.array([b"\xff\0", b""], object),
        np.array(["a\0", ""], object),
        np.array(["a\0", ""], StringDType()),
        np.array([b"a\0\0", b"\0\0\0"], "V3"),
        np.zeros(3, "V0"),
        np.zeros(3, [("u", "U0"), ("s", "S0"), ("n", "i2")]),
    ]
    assert_same(round_trip(arrays), arrays)


ANY_SHAPE = hnp.array_shapes(min_dims=0, min_side=0, max_side=4)
ANY_TYPE = hnp.nested_dtypes(
    hnp.scalar_dtypes() | hnp.byte_string_dtypes() | hnp.unicode_string_dtypes(),
    max_leaves=5,
)


def has_titles(dtype):
    fields = (dtype.base.fields or {}).values()
    return any(len(field) > 2 or has_titles(field[0]) for field in fields)


@given(hnp.arrays(ANY_TYPE, ANY_SHAPE))
def test_any_array_comes_back_unless_it_has_titles(array):
    if has_titles(array.dtype):
        with pytest.raises(TypeError, match="title"):
            ndwire.dumps(array)
    else:
        assert_same(round_trip(array), array)


INNER = np.dtype([("x", ">f4", (2, 3)), ("tag", "S3")], align=True)


@pytest.mark.parametrize(
    "dtype",
    [
        [("a", "u1"), ("b", "f8"), ("when", "M8[D]"), ("h", ml_dtypes.bfloat16)],
        [("one", INNER), ("many", INNER, (2,)), ("none", "i2", (0,))],
        {"names": ["z", "a"], "formats": ["i2", "f8"], "offsets": [21, 3]},
        {"names": ["a"], "formats": ["i2"], "offsets": [2], "itemsize": 64},
        {"names": ["all", "low"], "formats": ["u4", "u1"], "offsets": [0, 0]},
    ],
)
def test_records_keep_their_layout(dtype):
    arrays = [random_array(dtype, shape) for shape in [(), (0,), (4, 3)]]
    arrays.append(arrays[-1].T[::-1])
    assert_same(round_trip(arrays), arrays)


def test_records_hold_text():
    array = np.array([(1, "é", "b")], [("n", "u1"), ("u", "U2"), ("o", object)])
    assert_same(round_trip(array), array)


def test_casting_a_record_does_not_overlap_its_fields():
    array = np.array([(1.5, 2.5, 3)], [("a", "f2"), ("b", "f2"), ("n", "i1")])
    back = ndwire.loads(ndwire.dumps(array), dtype="float64")
    assert back.tolist() == array.tolist()


def test_memmap_and_recarray_are_plain_arrays(tmp_path):
    mapped = np.memmap(tmp_path / "data", "i4", "w+", shape=(3,))
    records = np.rec.array([(1, b"a")], [("n", "i4"), ("s", "S2")])
    back = round_trip([mapped, records])
    assert_same(back[0], np.asarray(mapped))
    assert_same(back[1], np.array([(1, b"a")], [("n", "i4"), ("s", "S2")]))


class WithUnit(np.ndarray):
    unit = "m"


@pytest.mark.parametrize(
    ("array", "error", "cause"),
    [
        (np.ma.array([1, 2], mask=[0, 1]), TypeError, "MaskedArray"),
        (np.ma.array(np.zeros(2, "i4,f4")), TypeError, "MaskedArray"),
        (np.zeros(2).view(WithUnit), TypeError, "WithUnit"),
        (np.zeros(2, np.dtype("f4", metadata={"a": 1})), TypeError, "metadata"),
        (np.array(["a", None], object), TypeError, "element 1 has type NoneType"),
        (np.array([b"a", "b"], object), TypeError, "element 1 has type str"),
        (np.array(["a"], StringDType(na_object=None)), TypeError, "na_object"),
        (np.array(["\ud800"], object), ValueError, "surrogate"),
        (np.array(["\ud800"]), ValueError, "surrogate"),
        (np.array([0x110000], "u4").view("U1"), ValueError, "code point"),
        (np.eye(2).view(np.matrix), TypeError, "matrix"),
        (np.zeros(2, ("i2", "i1,i1")), TypeError, "number and a struct"),
        (np.zeros(2, []), TypeError, "must have a field"),
    ],
)
def test_meaning_that_cannot_be_kept_is_refused(array, error, cause):
    with pytest.raises(error, match=f'"a/0": .*({cause})'):
        ndwire.dumps({"a": [array]})


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4"])
def test_quantized_arrays_keep_their_parameters(dtype):
    values = np.array([[1, 2, 3], [4, 5, 6]], dtype)
    whole, columns, unknown = round_trip(
        [
            ndwire.Quantized(values, 0.1, 3),
            ndwire.Quantized(values, np.array([1, 2, 0.5]), np.array([0, 1, 2]), 1),
            ndwire.Quantized(values, None),
        ]
    )
    assert_same([whole.values, columns.values, unknown.values], [values] * 3)
    assert (whole.scale, whole.zero_point, whole.axis) == (0.1, 3, None)
    assert columns.dequantize().tolist() == [[1, 2, 0.5], [4, 8, 2]]
    assert unknown.scale is None


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (ndwire.Quantized(np.zeros(2, "f4"), 1.0), "float32"),
        (ndwire.Quantized(np.zeros(2, "i1"), 1.0, 0.5), "float64"),
        (ndwire.Quantized(np.zeros(2, "i1"), np.ones(3), 0, 0), "3 scales"),
        (ndwire.Quantized(np.zeros(2, "i1"), 1.0, 0, "x"), "integer"),
    ],
)
def test_unsuitable_quantization_is_refused(array, cause):
    with pytest.raises((TypeError, ValueError), match=f'"q": .*{cause}'):
        ndwire.dumps({"q": array})


class Producer:
    """An array of some other library."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


@pytest.mark.skipif(np.__version__[:4] == "2.0.", reason="exports no read-only view")
@given(views(st.sampled_from([*"?bBhHiIlLefdFD"])))
def test_dlpack_producers_are_arrays(array):
    assert_same(round_trip(Producer(array)), array)


def test_loaded_arrays_are_writable_and_keep_their_memory():
    tree = {"a": np.arange(100_000), "b": np.arange(7), "s": np.array(["x"])}
    message = bytearray(ndwire.dumps(tree, codec="raw"))
    back = ndwire.loads(message)
    assert all(array.flags.writeable for array in back.values())
    view = back["a"][5:]
    message[:] = bytes(len(message))
    del back, message
    gc.collect()
    round_trip(np.zeros(100_000))
    view += 1
    assert_same(view, np.arange(6, 100_001))
