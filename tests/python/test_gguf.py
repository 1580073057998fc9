"""GGUF files, against the gguf package in both directions."""

import io
import json
import struct

import gguf
import ml_dtypes
import numpy as np
import pytest
from gguf import GGMLQuantizationType as Type
from gguf import GGUFValueType as ValueType
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from round_trip import assert_same, random_array

import ndwire

pytestmark = pytest.mark.filterwarnings("error::ndwire.LossWarning")

BLOCKS = [type for type, (values, _) in gguf.GGML_QUANT_SIZES.items() if values > 1]
# The gguf package still has the size from when Q8_1 had float32 scales.
BLOCKS.remove(Type.Q8_1)
DECODED = "Q4_0 Q4_1 Q5_0 Q5_1 Q8_0 Q2_K Q3_K Q4_K Q5_K Q6_K IQ4_NL IQ4_XS MXFP4"
VALUES = {
    "u8": np.uint8(255),
    "i8": np.int8(-128),
    "u16": np.uint16(513),
    "i16": np.int16(-2),
    "u32": np.uint32(2**32 - 1),
    "i32": np.int32(-3),
    "u64": np.uint64(2**64 - 1),
    "i64": np.int64(-(2**63)),
    "f32": np.float32(1e-5),
    "f64": np.float64(0.1),
    "bool": np.True_,
}
TOKENS = ["", 'a"\n', "Ġ🙂"]


def write(path, tensors, *, big=False, alignment=None):
    """Each tensor is an array, or its bytes and its block type."""
    order = gguf.GGUFEndian.BIG if big else gguf.GGUFEndian.LITTLE
    writer = gguf.GGUFWriter(path, "test", endianess=order)
    if alignment:
        writer.add_custom_alignment(alignment)
    for key, value in VALUES.items():
        writer.add_key_value(key, value.item(), ValueType[value.dtype.name.upper()])
    writer.add_array("tokens", TOKENS)
    writer.add_array("scores", [0.5, -1.0])
    for name, tensor in tensors.items():
        array, type = tensor if isinstance(tensor, tuple) else (tensor, None)
        writer.add_tensor(name, array.copy(), raw_dtype=type)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def blocks(type, rows=3, per_row=2):
    return random_array("u1", (rows, per_row * gguf.GGML_QUANT_SIZES[type][1])), type


def through_ndw(path):
    ndwire.convert(path, path.with_suffix(".ndw"), sync=False)
    ndwire.convert(path.with_suffix(".ndw"), path.with_suffix(".2.gguf"), sync=False)
    return path.with_suffix(".2.gguf").read_bytes()


def tensors_of(path):
    return {tensor.name: tensor for tensor in gguf.GGUFReader(path).tensors}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("gguf")


TENSORS = st.dictionaries(
    st.text(st.characters(codec="utf-8"), max_size=8),
    st.builds(
        random_array,
        st.sampled_from(["f2", "f4", "f8", "i1", "i2", "i4", "i8"]),
        hnp.array_shapes(max_dims=4, min_side=0),
    ),
    max_size=4,
)


@settings(max_examples=60)
@given(tensors=TENSORS, big=st.booleans(), alignment=st.sampled_from([None, 8, 256]))
def test_plain_tensors_in_both_directions(folder, tensors, big, alignment):
    path = write(folder / "a.gguf", tensors, big=big, alignment=alignment)
    assert_same(ndwire.load(path), tensors)
    assert through_ndw(path) == path.read_bytes()

    ndwire.export(
        path,
        tensors,
        byte_order="big" if big else "little",
        metadata={"general.alignment": str(alignment)} if alignment else None,
        sync=False,
    )
    read = {name: np.array(t.data) for name, t in tensors_of(path).items()}
    assert_same(
        {name: x.astype(x.dtype.newbyteorder("=")) for name, x in read.items()}, tensors
    )


@pytest.mark.parametrize("big", [False, True])
def test_every_block_type_is_listed_and_carried(tmp_path, big):
    tensors = {type.name: blocks(type) for type in BLOCKS}
    tensors["rows"] = blocks(Type.Q4_K, rows=1200, per_row=3)
    tensors["one long row"] = blocks(Type.Q8_0, rows=1, per_row=30_001)
    path = write(tmp_path / "a.gguf", tensors, big=big)
    with ndwire.open(path) as file:
        for type in BLOCKS:
            assert file[type.name].codec.removeprefix("ggml_") == type.name.lower()
            assert file[type.name].shape == (3, 2 * gguf.GGML_QUANT_SIZES[type][0])
        with pytest.raises(ndwire.UnsupportedError, match=r'"IQ1_S": .*iq1_s'):
            file["IQ1_S"].read()
    assert through_ndw(path) == path.read_bytes()


@pytest.mark.parametrize("name", DECODED.split())
def test_dequantizes_as_gguf_does(tmp_path, name):
    tensor = blocks(Type[name], rows=1100, per_row=9 if "K" not in name else 1)
    path = write(tmp_path / "a.gguf", {"w": tensor})
    with np.errstate(all="ignore"):
        want = gguf.dequantize(*tensor)
    np.testing.assert_array_equal(ndwire.load(path)["w"], want, strict=True)
    with ndwire.open(path) as file:
        np.testing.assert_array_equal(file["w"][900:, 7:99], want[900:, 7:99])


@pytest.mark.parametrize(
    ("type", "halves"),
    [(Type.Q4_0, [0]), (Type.Q8_0, [0]), (Type.Q4_K, [0, 2]), (Type.Q6_K, [208])],
)
def test_big_endian_blocks_have_their_scales_swapped(tmp_path, type, halves):
    data, _ = blocks(type, per_row=1)
    swapped = data.copy()
    for at in halves:
        swapped[:, [at, at + 1]] = data[:, [at + 1, at]]
    path = write(tmp_path / "a.gguf", {"w": (swapped, type)}, big=True)
    np.testing.assert_array_equal(ndwire.load(path)["w"], gguf.dequantize(data, type))


@pytest.mark.parametrize("name", ["q8_0", "q4_0", "mxfp4"])
def test_quantized_arrays_go_in_as_they_are(tmp_path, name):
    w = np.random.default_rng(0).normal(size=(700, 512)).astype("f4")
    tree = {"w": w, "norm": w[0]}
    type = Type[name.upper()]
    ndwire.save(tmp_path / "a.ndw", tree, codec=name, tiles={"w": (99, 64)}, sync=False)
    ndwire.convert(tmp_path / "a.ndw", tmp_path / "a.gguf", sync=False)
    got = tensors_of(tmp_path / "a.gguf")
    assert (got["w"].tensor_type, got["norm"].tensor_type) == (type, Type.F32)
    np.testing.assert_array_equal(
        gguf.dequantize(got["w"].data, type), ndwire.load(tmp_path / "a.ndw")["w"]
    )
    ndwire.export(tmp_path / "b.gguf", tree, codec=name, sync=False)
    assert (tmp_path / "b.gguf").read_bytes() == (tmp_path / "a.gguf").read_bytes()


def test_typed_metadata(tmp_path):
    path = write(tmp_path / "a.gguf", {"w": np.ones(2, "f4")}, big=True)
    want = {"general.architecture": "test", **VALUES}
    want |= {"tokens": np.array(TOKENS, "T"), "scores": np.array([0.5, -1], "f4")}
    ndwire.convert(path, tmp_path / "a.ndw", dtype="float16")
    with ndwire.open(tmp_path / "a.ndw", "a") as file:
        file["new"] = np.ones(1, "f4")
    ndwire.convert(tmp_path / "a.ndw", tmp_path / "b.gguf")
    for source in [path, tmp_path / "a.ndw", tmp_path / "b.gguf"]:
        assert_same(ndwire.typed_metadata(source), want)
    text = ndwire.metadata(path)
    assert (text["u32"], text["f32"], text["bool"]) == ("4294967295", "1e-05", "true")
    assert json.loads(text["tokens"]) == TOKENS


def test_changed_metadata_keeps_its_type(tmp_path):
    path = write(tmp_path / "a.gguf", {})
    changes = {"u16": "7", "tokens": '["x"]', "n:int8[]": "[1, -2]", "note": "5"}
    ndwire.convert(path, tmp_path / "b.gguf", metadata=changes)
    fields = gguf.GGUFReader(tmp_path / "b.gguf").fields
    got = {k: (fields[k].types[-1], fields[k].contents()) for k in fields}
    assert got["u16"] == (ValueType.UINT16, 7)
    assert got["tokens"] == (ValueType.STRING, ["x"])
    assert got["n"] == (ValueType.INT8, [1, -2])
    assert got["note"] == (ValueType.STRING, "5")
    assert got["u64"] == (ValueType.UINT64, 2**64 - 1)
    with pytest.raises(ValueError, match=r'"u8" is "256", but must be .* uint8'):
        ndwire.convert(path, tmp_path / "b.gguf", metadata={"u8": "256"})


def by_hand(values=(), tensors=(), version=3):
    def string(text):
        return struct.pack("<Q", len(text)) + text

    header = b"GGUF" + struct.pack("<IQQ", version, len(tensors), len(values))
    for key, value in values:
        header += string(key) + value
    for name, extent, type, offset in tensors:
        header += string(name) + struct.pack("<IQIQ", 1, extent, type, offset)
    return header


def test_an_odd_file_comes_back_byte_for_byte(tmp_path):
    nested = struct.pack("<IIQ", 9, 9, 2) + struct.pack("<IQB", 0, 1, 7) * 2
    values = [(b"k", nested), (b"k", b"\7\0\0\0\2")]
    values.append((b"bytes", struct.pack("<IQB", 8, 1, 0xFF)))
    header = by_hand(values, [(b"b", 3, 24, 96), (b"a", 2, 24, 0)], version=2)
    path = tmp_path / "a.gguf"
    path.write_bytes(header.ljust(192, b"?") + bytes(range(110)))
    assert [x.tolist() for x in ndwire.load(path).values()] == [[96, 97, 98], [0, 1]]
    assert ndwire.metadata(path)["k"] == "[[7],[7]]"
    assert through_ndw(path) == path.read_bytes()


@pytest.mark.parametrize(
    ("header", "words"),
    [
        (by_hand(version=1), "version is 1"),
        (by_hand([(b"k", struct.pack("<IIQ", 9, 8, 2**60))]), '"k": cut short'),
        (by_hand([(b"k", struct.pack("<IB", 13, 0))]), "its type is 13"),
        (by_hand([(b"general.alignment", struct.pack("<II", 4, 3))]), "power of two"),
        (by_hand([], [(b"w", 33, 8, 0)]), "multiple of 32"),
        (by_hand([], [(b"w", 32, 8, 2**40)]), '"w": cut short'),
        (by_hand([], [(b"w", 2**63, 0, 0)]), "no file can hold"),
        (by_hand([], [(b"w", 1, 999, 0)]), "number 999"),
        (by_hand([], [(b"w", 1, 0, 0)] * 2), 'two arrays are named "w"'),
    ],
)
def test_bad_headers(header, words):
    with pytest.raises(ndwire.Error, match=words):
        ndwire.load(io.BytesIO(header + bytes(99)))


def test_every_cut_is_an_error(tmp_path):
    whole = write(tmp_path / "a.gguf", {"w": blocks(Type.Q8_0, 8)}).read_bytes()
    for size in range(4, len(whole)):
        with pytest.raises(ndwire.CorruptError, match="cut short"):
            ndwire.load(io.BytesIO(whole[:size]))


def test_says_what_is_lost_and_refuses_the_rest(tmp_path):
    path = tmp_path / "a.gguf"
    odd = np.linspace(0, 1, 66, dtype="f4").reshape(2, 33)
    tree = {"u": np.array([255], "u1"), "odd": odd, "x" * 64: np.array([True])}
    tree["h"] = np.ones(2, ml_dtypes.bfloat16)
    with pytest.warns(ndwire.LossWarning) as caught:
        ndwire.export(path, tree, codec="q8_0")
    text = "\n".join(str(warning.message) for warning in caught)
    assert 'uint8; written as int16, with the same values: "u"' in text
    assert 'q8_0 in rows that end within a block; kept exact: "odd"' in text
    assert "ggml does not load them" in text
    got = tensors_of(path)
    assert (got["u"].data.tolist(), got["h"].tensor_type) == ([255], Type.BF16)
    assert got["odd"].data.tolist() == odd.tolist()
    for array, codec, words in [
        (np.ones(1, "u8"), "auto", '"w": GGUF cannot hold the type uint64'),
        (odd, "nf4", "GGUF takes the codecs"),
        (np.full((2, 32), np.nan, "f4"), "q8_0", '"w": it has a NaN'),
    ]:
        with pytest.raises(ValueError, match=words):
            ndwire.export(path, {"w": array}, codec=codec)


@pytest.mark.parametrize("name", ["a.safetensors", "a.pb"])
def test_says_that_metadata_loses_its_types(tmp_path, name):
    metadata = {"n:uint32": "3", "text": "x"}
    ndwire.export(tmp_path / "a.gguf", {"w": np.ones(1)}, metadata=metadata)
    ndwire.convert(tmp_path / "a.gguf", tmp_path / "a.ndw")
    with pytest.warns(ndwire.LossWarning, match='types of metadata; .*: "n"$'):
        ndwire.convert(tmp_path / "a.ndw", tmp_path / name)
    assert ndwire.metadata(tmp_path / name) == {"n": "3", "text": "x"}


def test_a_key_of_the_file_may_end_like_a_type(tmp_path):
    ndwire.export(tmp_path / "a.gguf", {}, metadata={"c:uint32:string": "five"})
    ndwire.convert(tmp_path / "a.gguf", tmp_path / "b.gguf", metadata={"k": "v"})
    assert ndwire.typed_metadata(tmp_path / "b.gguf") == {"c:uint32": "five", "k": "v"}
