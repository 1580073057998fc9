import ml_dtypes
import numpy as np
import pytest

from ndwire import ops

BYTE_FLOATS = """float8_e3m4 float8_e4m3 float8_e4m3fn float8_e4m3fnuz
    float8_e4m3b11fnuz float8_e5m2 float8_e5m2fnuz float8_e8m0fnu float6_e2m3fn
    float6_e3m2fn float4_e2m1fn"""
NARROW = [np.dtype(getattr(ml_dtypes, name)) for name in BYTE_FLOATS.split()]
NARROW += [np.dtype(ml_dtypes.bfloat16), np.dtype(np.float16)]
INTEGERS = [np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)]
TINY_INTEGERS = [
    np.dtype(getattr(ml_dtypes, name)) for name in ("int2", "int4", "uint2", "uint4")
]
WIDE = [np.dtype(code) for code in ("?", "f4", "f8", "c8", "c16")]

# NumPy warns of the overflows and NaNs that these tests are about.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def every_value(dtype):
    bits = ml_dtypes.finfo(dtype).bits
    return np.arange(2**bits).astype(f"u{dtype.itemsize}").view(dtype)


def assert_same_bits(found, expected, source):
    assert found.dtype == expected.dtype
    codes = f"u{found.itemsize}"
    wrong = found.view(codes) != expected.view(codes)
    if np.float16 in (found.dtype, source.dtype):
        # NumPy's own NaN payloads differ between processors.
        wrong &= ~(np.isnan(found) & np.isnan(expected))
    assert not wrong.any(), (source[wrong], found[wrong], expected[wrong])


@pytest.mark.parametrize("dtype", NARROW, ids=str)
def test_every_narrow_value_becomes_every_float(dtype):
    values = every_value(dtype)
    single = values.astype(np.float32)
    assert_same_bits(ops.cast(values, np.float32), single, values)
    for other in [*NARROW, np.dtype(np.float64)]:
        if other != dtype:
            assert_same_bits(ops.cast(values, other), single.astype(other), values)


@pytest.mark.parametrize("dtype", NARROW, ids=str)
def test_float32_rounds_as_in_ml_dtypes(dtype):
    # Every tie of every type, and the floats on both sides of it.
    ties = np.arange(2**20, dtype=np.uint32) << 12
    values = np.concatenate([ties - 1, ties, ties + 1]).view(np.float32)
    assert_same_bits(ops.cast(values, dtype), values.astype(dtype), values)


@pytest.mark.parametrize("dtype", NARROW, ids=str)
def test_float64_rounds_once(dtype):
    steps = every_value(dtype).astype(np.float64)
    steps = np.unique(steps[np.isfinite(steps)])
    ties = (steps[:-1] + steps[1:]) / 2
    edges = [0, -0.0, 1e-300, -1e-300, 1e300, np.inf, -np.inf, np.nan]
    values = np.concatenate([ties, edges])
    assert_same_bits(ops.cast(values, dtype), values.astype(dtype), values)
    # Older ml_dtypes round twice, so these are not compared with it.
    for toward, expected in ((-np.inf, steps[:-1]), (np.inf, steps[1:])):
        found = ops.cast(np.nextafter(ties, toward), dtype)
        np.testing.assert_array_equal(found.astype(np.float64), expected)


@pytest.mark.parametrize("dtype", NARROW, ids=str)
def test_every_16_bit_integer_becomes_a_narrow_float(dtype):
    for source in ("i1", "u1", "i2", "u2", "i4", "i8"):
        values = np.arange(-(2**15), 2**15).astype(source)
        expected = values.astype(np.float32).astype(dtype)
        assert_same_bits(ops.cast(values, dtype), expected, values)


@pytest.mark.parametrize("dtype", INTEGERS + TINY_INTEGERS, ids=str)
def test_floats_truncate_and_saturate(dtype):
    limits = ml_dtypes.iinfo(dtype)
    for source in NARROW:
        values = every_value(source)
        distinct, places = np.unique(
            np.trunc(np.nan_to_num(values.astype("f8")).clip(-(2.0**65), 2.0**65)),
            return_inverse=True,
        )
        expected = [min(max(int(x), limits.min), limits.max) for x in distinct]
        np.testing.assert_array_equal(
            ops.cast(values, dtype), np.array(expected, dtype)[places]
        )


@pytest.mark.parametrize("source", INTEGERS + TINY_INTEGERS + WIDE[:1], ids=str)
def test_integers_cast_as_in_numpy(source):
    random = np.random.default_rng(1)
    wide = random.integers(-(2**63), 2**63, 999) >> random.integers(0, 64, 999)
    values = wide.astype(source)
    plain = values.astype("i1") if source in TINY_INTEGERS else values
    for dtype in INTEGERS + TINY_INTEGERS + WIDE:
        np.testing.assert_array_equal(
            ops.cast(values, dtype), plain.astype(dtype), strict=True
        )


def test_complex_numbers_keep_their_real_part():
    values = np.array([1.5 - 2j, 3j, 0, -0.0, 1e300])
    assert ops.cast(values, "bool").tolist() == [True, True, False, False, True]
    assert ops.cast(values, "int8").tolist() == [1, 0, 0, 0, 127]
    assert ops.cast(values, "complex64").tolist() == [1.5 - 2j, 3j, 0, 0, np.inf]


def test_an_unknown_type_name_lists_the_known_ones():
    with pytest.raises(ValueError, match=r"float33.*bfloat16"):
        ops.cast(np.zeros(1), "float33")
