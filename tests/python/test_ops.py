import itertools
import os

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_allclose, assert_array_equal

import ndwire
from ndwire import ops

REAL = [np.dtype(code) for code in "?bhilBHILefd"]
NUMERIC = [*REAL, np.dtype("c8"), np.dtype("c16")]
BINARY = ["add", "subtract", "multiply", "divide", "minimum", "maximum"]

# NumPy warns of the overflows and NaNs that these tests are about.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@st.composite
def views(draw, dtypes=REAL, shape=None, elements=None):
    """Arrays whose axes are permuted, sliced or reversed."""
    if shape is None:
        shape = draw(hnp.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=20))
    dtype = draw(st.sampled_from(dtypes))
    values = draw(hnp.arrays(dtype, shape, elements=elements))
    steps = [draw(st.sampled_from([1, 1, -1, 2])) for _ in shape]
    axes = draw(st.permutations(range(len(shape))))
    room = np.zeros([shape[axis] * abs(steps[axis]) for axis in axes], dtype)
    index = (*(slice(None, None, step) for step in steps), ...)
    view = room.transpose(np.argsort(axes))[index]
    view[...] = values
    return view


def assert_same(found, expected):
    assert_array_equal(found, np.asarray(expected), strict=True)


@pytest.mark.parametrize("name", BINARY)
@given(
    data=st.data(),
    shapes=hnp.mutually_broadcastable_shapes(num_shapes=2, min_side=0, max_side=9),
)
def test_arithmetic_matches_numpy(name, data, shapes):
    first = REAL[-3:] if name == "divide" else REAL[1:]
    a = data.draw(views(first, shapes.input_shapes[0]))
    b = data.draw(views([a.dtype] * 6 + REAL, shapes.input_shapes[1]))
    expected = getattr(np, name)(a, b)
    assert_same(getattr(ops, name)(a, b), expected)
    out = data.draw(views([expected.dtype, np.dtype("f8")], shapes.result_shape))
    assert getattr(ops, name)(a, b, out=out) is out
    assert_same(out, expected.astype(out.dtype))


@pytest.mark.parametrize("name", BINARY)
@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float8_e4m3fn"])
def test_narrow_arithmetic_matches_ml_dtypes(name, dtype):
    dtype = np.dtype(getattr(ml_dtypes, dtype, dtype))
    codes = np.random.default_rng(1).integers(0, 2**16, (2, 100_001))
    a, b = codes.astype(f"u{dtype.itemsize}").view(dtype)
    found = getattr(ops, name)(a, b)
    assert found.dtype == dtype
    assert_same(found.astype("f4"), getattr(np, name)(a, b).astype("f4"))


@pytest.mark.parametrize("dtype", ["c8", "c16"])
def test_complex_arithmetic_matches_numpy(dtype):
    parts = np.random.default_rng(1).normal(size=(2, 40, 202))
    a, b = parts.view("c16").astype(dtype)
    close = {"rtol": 100 * np.finfo(dtype).eps, "strict": True}
    for name in BINARY[:4]:
        assert_allclose(getattr(ops, name)(a, b), getattr(np, name)(a, b), **close)
    assert_same(ops.divide(a, 0), a / 0)
    for axis in (None, 0, 1):
        assert_allclose(ops.mean(a + 9, axis), np.mean(a + 9, axis), **close)


def test_promotion_matches_numpy():
    for a, b in itertools.product(NUMERIC, repeat=2):
        assert ops.add(np.ones(1, a), np.ones(1, b)).dtype == np.result_type(a, b)
    for a, number in itertools.product(NUMERIC, [True, 1, 0.1, 1j, np.float64(1)]):
        assert_same(ops.add(number, np.ones(1, a)), number + np.ones(1, a))


@given(st.data(), st.sampled_from(REAL[1:9]))
def test_integer_division_truncates(data, dtype):
    a = data.draw(hnp.arrays(dtype, 70))
    b = data.draw(hnp.arrays(dtype, 70))
    b[b == 0] = 1
    assert_same(ops.divide(a, b), (a - np.fmod(a, b)) // b)


@given(views(REAL[1:]), st.integers(0, 9), st.integers(9, 100) | st.floats(9, 100))
def test_clip_matches_numpy(x, low, high):
    assert_same(ops.clip(x, low, high), np.clip(x, low, high))
    assert_same(ops.clip(x, max=high), np.clip(x, None, high))


@given(views(NUMERIC), st.sampled_from("CF"))
def test_copy_and_byteswap_match_numpy(x, order):
    copy = ops.copy(x, order)
    assert copy.flags[order]
    assert copy.tobytes() == x.tobytes()
    assert ops.byteswap(x).tobytes() == x.byteswap().tobytes()


@given(st.data(), views(), st.booleans())
def test_reductions_match_numpy(data, x, keepdims):
    axis = data.draw(st.none() | hnp.valid_tuple_axes(x.ndim))
    if x.size:
        for name in ("min", "max"):
            found = getattr(ops, name)(x, axis, keepdims=keepdims)
            assert_same(found, getattr(np, name)(x, axis, keepdims=keepdims))
    if x.dtype.kind == "f":
        # Whole numbers add up exactly in any order.
        x = np.asarray(np.round(np.clip(x, -9, 9)))
        expected = np.sum(x, axis, "f8", keepdims=keepdims).astype(x.dtype)
    else:
        expected = np.sum(x, axis, keepdims=keepdims)
    assert_same(ops.sum(x, axis, keepdims=keepdims), expected)
    if x.itemsize < 8:
        expected = np.mean(x, axis, "f8").astype(
            x.dtype if x.dtype.kind == "f" else "f8"
        )
        assert_same(ops.mean(x, axis), expected)


@given(views(REAL[:-1]))
def test_stats_match_numpy(x):
    stats = ops.stats(x)
    counts = [x.size, np.isnan(x).sum(), np.isinf(x).sum(), (x == 0).sum()]
    assert [stats.count, stats.nan_count, stats.inf_count, stats.zero_count] == counts
    finite = x[np.isfinite(x)].astype("f8")
    if finite.size:
        assert (stats.min, stats.max) == (finite.min(), finite.max())
        error = np.abs(finite).max() * 1e-12
        assert_allclose(
            [stats.mean, stats.std], [finite.mean(), finite.std()], 0, error
        )


@given(st.data(), views(NUMERIC), st.booleans())
def test_comparisons_match_numpy(data, a, equal_nan):
    b = a.copy()
    if b.size and data.draw(st.booleans()):
        b.flat[data.draw(st.integers(0, b.size - 1))] = data.draw(
            hnp.from_dtype(b.dtype)
        )
    assert ops.equal(a, b, equal_nan=equal_nan) == np.array_equal(a, b, equal_nan)
    wide = np.result_type(a, np.float32)
    assert ops.allclose(a, b, 0.25, 1, equal_nan=equal_nan) == np.allclose(
        a.astype(wide), b.astype(wide), 0.25, 1, equal_nan
    )


def test_new_arrays_match_numpy():
    for value in (True, 7, 0.5, 1j, np.float16(3)):
        assert_same(ops.full((2, 3), value), np.full((2, 3), value))
    for shape in ((), 0, [3, 0, 2], np.array([300, 1000])):
        assert_same(ops.zeros(shape), np.zeros(shape))
    for arguments in ((5,), (-3, 100_000, 7), (9, 0, -2), (0.5, 9, 0.25), (3, 1)):
        assert_same(ops.arange(*arguments), np.arange(*arguments))
    for count, dtype in itertools.product((0, 1, 2, 50, 70_001), ("e", "f", "d")):
        assert_same(
            ops.linspace(-1, 0.3, count, np.dtype(dtype)),
            np.linspace(-1, 0.3, count, dtype=dtype),
        )


def test_results_keep_the_order_of_the_axes():
    x = np.ones((3, 4, 5), np.float32).transpose(1, 2, 0)
    assert ops.add(1, x).strides == ops.cast(x, "int32").strides == x.strides


@given(st.lists(st.integers(0, 40), min_size=3, max_size=3), st.sampled_from([1, -1]))
def test_overlapping_operands_match_numpy(starts, step):
    results = []
    for module in (ops, np):
        memory = np.arange(200.0)
        a, b, out = (memory[start : start + 150] for start in starts)
        module.subtract(a[::step], b, out=out)
        results.append(memory)
    assert_same(*results)


def test_other_byte_orders_and_dlpack_are_read():
    class Producer:
        def __dlpack__(self, **options):
            return memory.__dlpack__(**options)

        def __dlpack_device__(self):
            return memory.__dlpack_device__()

    memory = np.arange(4.0)
    ops.add(Producer(), memory.astype(">f4"), out=Producer())
    assert memory.tolist() == [0, 2, 4, 6]


def test_quantized_arrays_come_back_within_half_a_step():
    x = np.random.default_rng(1).uniform(-1, 1, (50, 3)).astype("f4")
    scales = np.array([0.01, 0.02, 0.5])
    codes = ops.quantize(x, "quint8", scales, 128, axis=1)
    assert_same(codes.values, (np.rint(x / scales) + 128).astype("u1"))
    assert_same(ops.dequantize(codes), codes.dequantize().astype("f4"))
    assert (abs(ops.dequantize(codes) - x) <= scales / 2).all()


def test_torch_tensors_give_torch_tensors():
    if os.environ.get("NDWIRE_REQUIRE_TORCH"):
        import torch
    else:
        torch = pytest.importorskip("torch")
    x = torch.linspace(-9, 9, 600).reshape(20, 30).T
    assert torch.equal(ops.cast(x, torch.bfloat16), x.to(torch.bfloat16))
    assert torch.equal(ops.max(x, 1), x.amax(1))
    assert torch.equal(ops.arange(4, framework="torch"), torch.arange(4))
    expected = x.clamp(-1, 1)
    assert ops.clip(x, -1, 1, out=x) is x
    assert torch.equal(x, expected)


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda x: ops.add(x, x[:2]), ValueError, r"\[3\] and \[2\] do not broadcast"),
        (lambda x: ops.divide(x, x), ValueError, "division by zero"),
        (lambda x: ops.clip(x, 2, 1), ValueError, r"\[2, 1\]"),
        (lambda x: ops.clip(x, "2"), TypeError, "found str"),
        (lambda x: ops.clip(x, x), TypeError, r"shape \[3\], but need one number"),
        (lambda x: ops.equal(x.view("M8[s]"), x.view("M8[h]")), ValueError, "1 s.*1 h"),
        (lambda x: ops.add(x, 2**64), ValueError, "64 bits"),
        (lambda x: ops.add(x, 0.5, out=x), ValueError, "output is int64"),
        (lambda x: ops.add(x, [1]), TypeError, "found list"),
        (lambda x: ops.sum(x, 1), ValueError, "below 1"),
        (lambda x: ops.copy(x, "K"), ValueError, '"C" or "F"'),
        (lambda x: ops.copy(x, out=np.broadcast_to(x, 3)), ValueError, "read-only"),
        (lambda x: ops.sum(x, threads=0), ValueError, "at least 1"),
        (lambda x: ops.zeros((2**40, 2**40)), ndwire.LimitError, "7776. of 8-byte"),
    ],
)
def test_bad_input_is_named(call, error, text):
    with pytest.raises(error, match=text):
        call(np.arange(3))
