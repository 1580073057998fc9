"""What every lossy spec promises."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from quantized import codes_of

import ndwire
from ndwire import _codes

FIXED = [
    "minmax8",
    "q8_0",
    "q4_0",
    "nf4",
    "mxfp4",
    "nvfp4",
    "fp8",
    "int8",
    "fp8:tensor",
    "int8:tensor",
]
GRID = ["bits:4.5", "abs:0.01", "rel:0.001"]
FLOATS = [np.float16, ml_dtypes.bfloat16, np.float32, np.float64]


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape).astype(np.float32)


def through(tree, codec):
    return ndwire.loads(ndwire.dumps(tree, codec=codec))


def dequantize(parts):
    """The formula of the docs."""
    codes = parts.codes
    levels = np.float32(parts.levels)[codes] if parts.levels else np.float32(codes)
    rows = levels.reshape(*parts.scales.shape[:-1], -1)
    block = np.arange(rows.shape[-1]) // parts.block
    values = rows * (np.float32(parts.tensor_scale) * parts.scales)[..., block]
    return values.reshape(codes.shape)


@pytest.fixture
def notes(caplog):
    _codes.tell.cache_clear()
    return caplog


@given(
    codec=st.sampled_from(FIXED),
    shape=hnp.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=5),
    row=st.sampled_from([(), (16,), (33,), (257,)]),
    dtype=st.sampled_from(FLOATS),
    order=st.sampled_from("CF"),
)
def test_any_shape_is_its_codes_and_scales(codec, shape, row, dtype, order):
    array = np.asarray(noise(*shape, *row), dtype, order)
    message = ndwire.dumps(array, codec=codec)
    back = ndwire.loads(message)
    assert (back.dtype, back.shape) == (array.dtype, array.shape)
    if array.size:
        peak = np.abs(np.float64(array)).max()
        assert np.abs(np.float64(back) - np.float64(array)).max() <= 0.26 * peak
        expected = dequantize(codes_of(message)).astype(dtype)
        # Its scale is rounded once more than its values are.
        slack = 0.01 if codec == "minmax8" else 0
        np.testing.assert_allclose(np.float64(back), np.float64(expected), slack)


@pytest.mark.parametrize(("row", "size"), [(33, 34 + 3), (257, 8 * 34 + 3)])
def test_a_row_ends_in_a_short_block(row, size):
    array = noise(800, row)
    message = ndwire.dumps(array, codec="q8_0")
    assert 0 < len(message) - 800 * size < 200
    assert codes_of(message).scales.shape == (800, row // 32 + 1)
    np.testing.assert_array_equal(ndwire.loads(message)[7], through(array[7], "q8_0"))


@pytest.mark.parametrize("codec", FIXED + GRID)
def test_zeros_constants_and_negative_values(codec):
    assert not through(np.zeros((9, 70), np.float32), codec).any()
    np.testing.assert_allclose(through(np.full((9, 70), -3.0), codec), -3, 0.01)
    negative = -1 - np.abs(noise(9, 70))
    np.testing.assert_allclose(through(negative, codec), negative, atol=1)
    assert np.abs(through(noise(9, 70) * 1e-42, codec)).max() < 0.011


@pytest.mark.parametrize("codec", FIXED)
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, 1e39])
def test_a_fixed_format_refuses_by_name_and_index(codec, bad, tmp_path):
    array = np.asfortranarray(np.float64(noise(600, 257)))
    array[531, 200] = bad
    with pytest.raises(ValueError, match=r'"a/w": .* cannot hold .* \[531, 200\]'):
        ndwire.save(tmp_path / "x.ndw", {"a": {"w": array}}, codec=codec)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("codec", FIXED)
def test_a_far_outlier_is_kept_or_refused(codec):
    array = noise(8, 64)
    array[5, 3] = 1e7
    if codec in ("q8_0", "q4_0"):  # Their scales are float16.
        with pytest.raises(ValueError, match=r"1e\+07 at index \[5, 3\]"):
            through(array, codec)
    else:
        back = through(array, codec)
        assert np.isfinite(back).all()
        assert back[5, 3] == pytest.approx(1e7, rel=0.25)


def rms(errors):
    return np.sqrt(np.mean(np.float64(errors) ** 2))


@pytest.mark.parametrize("codec", GRID)
@pytest.mark.parametrize(
    ("share", "fill"),
    [(1e-5, 1e7), (0.003, 1e7), (0.05, -1e30), (0.3, 9.97e36), (0.7, -9999), (0.01, 0)],
)
def test_far_values_do_no_harm_however_many(codec, share, fill):
    random = np.random.default_rng(3)
    array = np.float32(noise(700, 800))
    clean = rms(through(array, codec) - array)
    far = random.random(array.shape) < share
    array[far] = fill or random.uniform(1e6, 1e7, far.sum())
    back = through(array, codec)
    np.testing.assert_array_equal(back[far], array[far])
    assert rms((back - array)[~far]) < 1.3 * clean
    assert len(ndwire.dumps(array, codec=codec)) < 0.4 * array.nbytes


def test_rel_ignores_chunks_of_fill_but_not_a_long_tail():
    array = np.float32(np.exp(3 * np.float64(noise(1200, 800))))
    array[:700] = 1e30
    array[5, :9] = array[-1, :9]
    bound = 1e-3 * np.ptp(array[700:])
    assert 0.5 * bound < np.abs(through(array, "rel:1e-3") - array).max() <= bound


@pytest.mark.parametrize("dtype", FLOATS)
def test_rel_is_of_the_finite_range_of_the_whole_array(dtype):
    array = (noise(700, 800) * np.linspace(0.01, 9, 700)[:, None]).astype(dtype)
    array[3, :3] = np.nan, np.inf, -np.inf
    wide, back = np.float64(array), np.float64(through(array, "rel:0.01"))
    finite = np.isfinite(wide)
    np.testing.assert_array_equal(back[~finite], wide[~finite])
    bound = 0.01 * np.ptp(wide[finite])
    assert 0.5 * bound < np.abs(back[finite] - wide[finite]).max() <= bound


def test_a_bare_spec_spares_integers_and_small_vectors(notes):
    model = {
        "w": noise(64, 64),
        "long": noise(1 << 16),
        "bias": noise(4096),
        "gain": noise(1, 500, 1),
        "ids": np.arange(5000).reshape(50, 100),
        "lr": np.float32(0.1234),
    }
    back = through(model, "q4_0")
    assert [k for k in model if not np.array_equal(back[k], model[k])] == ["w", "long"]
    assert 'kept exact: 1 array ("ids")' in notes.text
    assert 'kept exact: 3 small vectors ("bias", ...)' in notes.text

    back = through(model, {"w": "raw", "*": "q4_0"})
    assert [k for k in model if not np.array_equal(back[k], model[k])] == ["long"]
    back = through(model, {"*": "q4_0"})
    changed = [k for k in model if not np.array_equal(back[k], model[k])]
    assert changed == ["w", "long", "bias", "gain"]


def test_a_lone_vector_is_quantized():
    values = np.arange(1, 11, dtype=np.float32)
    buffer = ndwire.minmax8.encode(values)
    assert len(buffer) == ndwire.minmax8.size(10) == 18
    assert buffer[:8] == np.array([1, 10], "<f4").tobytes()
    np.testing.assert_allclose(ndwire.minmax8.decode(buffer), values, atol=0.1)
    assert buffer in bytes(ndwire.dumps(values, codec="minmax8"))
    assert buffer in bytes(ndwire.dumps({"x": values}, codec="minmax8"))
    with pytest.raises(ndwire.CorruptError, match="holds 3 bytes"):
        ndwire.minmax8.decode(b"abc")


def test_tied_arrays_share_a_codec(notes):
    tied = dict.fromkeys("ab", noise(40, 40))
    back = through(tied, {"a": "q8_0"})
    assert back["a"] is back["b"]
    assert 'quantized too: 1 tied array ("b")' in notes.text
    for codec in ("raw", "abs:0.001"):
        with pytest.raises(ValueError, match=f'"b": a rule gives it {codec}, but'):
            through(tied, {"a": "q8_0", "b": codec})


@pytest.mark.parametrize(
    "codec",
    [
        "q4",
        "Q8_0",
        "q4_k",
        "bits",
        "bits:1.9",
        "bits:13",
        "bits:nan",
        "abs:0",
        "abs:-1",
        "rel:inf",
        "int8:row",
    ],
)
def test_a_wrong_spec_lists_the_valid_ones(codec):
    with pytest.raises(ValueError, match=r"valid ones are .*bits:B.*q8_0.*int8"):
        ndwire.dumps(noise(4), codec=codec)


def test_only_fixed_formats_have_codes(tmp_path):
    path = tmp_path / "x.ndw"
    rules = {"a": "bits:4", "b": "nf4"}
    ndwire.save(path, {"a": noise(9, 64), "b": noise(9, 64)}, codec=rules)
    assert codes_of(path, "b").codec == "nf4"
    with pytest.raises(ValueError, match='"a": its codec is bits:4'):
        codes_of(path, "a")


@pytest.mark.parametrize("codec", FIXED + GRID)
def test_an_edit_quantizes_and_later_edits_keep_it(codec, tmp_path):
    path, array = tmp_path / "x.ndw", noise(50, 100)
    ndwire.save(path, {"old": array})
    with ndwire.open(path, "a", codec=codec) as file:
        file["w"] = array
    with ndwire.open(path, "a") as file:
        assert file["old"].max_error is None
        del file["old"]
    ndwire.compact(path)
    expected = through(array, codec)
    error = np.float64(expected) - array
    with ndwire.open(path) as file:
        np.testing.assert_array_equal(file["w"][::3, 40:70], expected[::3, 40:70])
        assert file["w"].codec == codec
        assert file["w"].max_error == pytest.approx(np.abs(error).max())
        assert file["w"].rms_error == pytest.approx(np.sqrt(np.mean(error**2)), 1e-4)
