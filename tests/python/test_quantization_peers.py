"""The fixed formats against the libraries that define them."""

import gguf
import ml_dtypes
import numpy as np
import pytest
from frameworks import need
from quantized import codes_of

import ndwire


@pytest.fixture(params=[np.float32, ml_dtypes.bfloat16], ids=["fine", "with ties"])
def weights(request):
    """Several chunks, with rows of many sizes and one of zeros."""
    random = np.random.default_rng(0)
    array = random.standard_normal((700, 448)) * np.logspace(-4, 1, 700)[:, None]
    array[5] = 0
    return array.astype(request.param).astype(np.float32)


def quantize(array, codec):
    message = ndwire.dumps(array, codec=codec)
    return codes_of(message), ndwire.loads(message)


def same_bits(found, expected):
    found, expected = np.asarray(found), np.asarray(expected)
    np.testing.assert_array_equal(found.view(np.uint32), expected.view(np.uint32))


@pytest.mark.parametrize("codec", ["q8_0", "q4_0", "mxfp4"])
def test_ggml_has_the_same_bytes_and_values(weights, codec):
    kind = gguf.GGMLQuantizationType[codec.upper()]
    blocks = gguf.quantize(weights, kind)
    message = bytes(ndwire.dumps(weights, codec=codec))
    for chunk in np.split(blocks, 2):
        assert chunk.tobytes() in message
    same_bits(ndwire.loads(message), gguf.dequantize(blocks, kind))


@pytest.mark.parametrize(
    "name",
    [
        "Q4_0",
        "Q4_1",
        "Q5_0",
        "Q5_1",
        "Q8_0",
        "Q2_K",
        "Q3_K",
        "Q4_K",
        "Q5_K",
        "Q6_K",
        "IQ4_NL",
        "IQ4_XS",
        "MXFP4",
    ],
)
def test_any_ggml_block_reads_as_in_ggml(name, tmp_path):
    kind = gguf.GGMLQuantizationType[name]
    size = gguf.GGML_QUANT_SIZES[kind][1]
    blocks = np.random.default_rng(0).integers(0, 256, (40, 3 * size), np.uint8)
    writer = gguf.GGUFWriter(tmp_path / "x.gguf", "test")
    writer.add_tensor("w", blocks, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    ndwire.convert(tmp_path / "x.gguf", tmp_path / "x.ndw")
    assert blocks.tobytes() in (tmp_path / "x.ndw").read_bytes()

    with np.errstate(all="ignore"):
        expected = gguf.dequantize(blocks, kind)
        for path in tmp_path.iterdir():
            np.testing.assert_array_equal(ndwire.load(path)["w"], expected)
            parts = codes_of(path, "w")
            codes = parts.codes
            levels = np.float32(parts.levels)[codes] if parts.levels else codes
            scales = parts.scales.repeat(parts.block, 1)
            values = levels * scales
            if parts.offsets is not None:
                values += parts.offsets.repeat(parts.block, 1)
            finite = np.isfinite(scales)
            np.testing.assert_array_equal(values[finite], expected[finite])


def test_nf4_is_that_of_bitsandbytes(weights):
    torch, bnb = need("torch"), need("bitsandbytes.functional")
    with torch.compiler.set_stance("force_eager"):  # Compiling is slow.
        packed, state = bnb.quantize_4bit(
            torch.from_numpy(weights), blocksize=64, quant_type="nf4"
        )
        expected = bnb.dequantize_4bit(packed, state)
    parts, values = quantize(weights, "nf4")
    codes = parts.codes.ravel()
    np.testing.assert_array_equal(codes[::2] << 4 | codes[1::2], packed.ravel())
    same_bits(parts.scales.ravel(), state.absmax)
    same_bits(np.float32(parts.levels), state.code)
    np.testing.assert_array_equal(values, expected)


def test_nvfp4_is_that_of_torchao(weights):
    torch, ao = need("torch"), need("torchao.prototype.mx_formats.nvfp4_tensor")
    tensor = torch.from_numpy(weights)
    scale = ao.per_tensor_amax_to_scale(tensor.abs().max())
    theirs = ao.NVFP4Tensor.to_nvfp4(tensor, per_tensor_scale=scale)
    parts, values = quantize(weights, "nvfp4")
    packed = parts.codes[:, ::2] | parts.codes[:, 1::2] << 4
    np.testing.assert_array_equal(packed, theirs.qdata.view(torch.uint8))
    same_bits(parts.scales, theirs.scale.float())
    assert parts.tensor_scale == scale.item()
    same_bits(values, theirs.dequantize(torch.float32))


def test_mxfp4_is_that_of_torchao_but_for_ties(weights):
    torch, ao = need("torch"), need("torchao.prototype.mx_formats.mx_tensor")
    theirs = ao.MXTensor.to_mx(torch.from_numpy(weights), torch.float4_e2m1fn_x2)
    parts, values = quantize(weights, "mxfp4")
    same_bits(parts.scales, theirs.scale.float())
    expected = theirs.dequantize(torch.float32).numpy()
    same_bits(np.abs(values - weights), np.abs(expected - weights))


@pytest.mark.parametrize("scope", ["channel", "tensor"])
def test_fp8_is_that_of_torchao(weights, scope):
    torch, ao = need("torch"), need("torchao.quantization.quant_primitives")
    weights = np.delete(weights, 5, 0)  # torchao divides zeros by zero.
    tensor = torch.from_numpy(weights)
    block = [1, tensor.shape[1]] if scope == "channel" else list(tensor.shape)
    scale = ao._choose_scale_float8(tensor, block)
    codes = ao._quantize_affine_float8(tensor, scale)
    parts, values = quantize(weights, f"fp8:{scope}")
    np.testing.assert_array_equal(parts.codes.view(np.uint8), codes.view(torch.uint8))
    same_bits(parts.scales.ravel(), scale.ravel())
    same_bits(values, ao._dequantize_affine_float8(codes, scale))


@pytest.mark.parametrize("scope", ["channel", "tensor"])
def test_int8_is_that_of_torchao(weights, scope):
    torch, ao = need("torch"), need("torchao.quantization.quant_primitives")
    tensor = torch.from_numpy(weights)
    block = (1, tensor.shape[1]) if scope == "channel" else tuple(tensor.shape)
    limits = (torch.int8, -127, 127)
    scale, zero = ao.choose_qparams_affine(
        tensor, ao.MappingType.SYMMETRIC, block, *limits, np.finfo("f").tiny.item()
    )
    codes = ao.quantize_affine(tensor, block, scale, zero, *limits)
    parts, values = quantize(weights, f"int8:{scope}")
    np.testing.assert_array_equal(parts.codes, codes)
    same_bits(parts.scales.ravel(), scale.ravel())
    same_bits(values, ao.dequantize_affine(codes, block, scale, zero, *limits))
