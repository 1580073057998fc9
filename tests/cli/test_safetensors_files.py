"""Single files, judged by the safetensors library."""

import json
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import safetensors
from safetensors.numpy import save, save_file

import ndwire

# fmt: off
WIDTHS = {
    "BOOL": 1, "U8": 1, "I8": 1, "F8_E5M2": 1, "F8_E4M3": 1, "F8_E8M0": 1,
    "F8_E4M3FNUZ": 1, "F8_E5M2FNUZ": 1, "I16": 2, "U16": 2, "F16": 2, "BF16": 2,
    "I32": 4, "U32": 4, "F32": 4, "C64": 8, "F64": 8, "I64": 8, "U64": 8,
}
NUMPY_TYPES = [
    "bool", "uint8", "int8", "int16", "uint16", "float16", "int32", "uint32",
    "float32", "complex64", "float64", "int64", "uint64", ml_dtypes.bfloat16,
    ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2, ml_dtypes.float8_e8m0fnu,
    ml_dtypes.float8_e4m3fnuz, ml_dtypes.float8_e5m2fnuz,
]
# fmt: on


def entry(dtype, shape, begin, end):
    return {"dtype": dtype, "shape": shape, "data_offsets": [begin, end]}


def round_trip(cli, content, *options):
    Path("in.safetensors").write_bytes(content)
    cli("convert", "in.safetensors", "model.ndw", *options)
    cli("convert", "model.ndw", "out.safetensors")
    return Path("out.safetensors").read_bytes()


@pytest.mark.parametrize("codec", ["auto", "fast", "raw", "zstd:1"])
def test_any_bits_of_every_type_come_back(cli, by_hand, codec):
    header, end = {}, 0
    for dtype, width in WIDTHS.items():
        for shape in [], [0], [3, 0, 2], [1], [70, 33]:
            size = int(np.prod(shape)) * width
            header[f"{dtype}{shape}"] = entry(dtype, shape, end, end + size)
            end += size
    content = by_hand(header, np.random.default_rng(0).bytes(end))
    assert len(safetensors.deserialize(content)) == len(header)
    assert round_trip(cli, content, "--codec", codec) == content


A = '"a":{"dtype":"U8","shape":[3],"data_offsets":[0,3]}'
B = '"b":{"data_offsets":[3,7],"shape":[],"dtype":"F32"}'


@pytest.mark.parametrize(
    "header",
    [
        f"{{{B},{A}}}",
        f"{{{A},{B}}}".ljust(123),  # The file starts with "{".
        f"{{{A},{B}}}".ljust(5000),
        f"\n {{\n\t{A} ,\r\n{B}\n}}\n",
        f'{{{A},"__metadata__":{{"z":"1","a":"\\u00e9\\/\\ud83d\\ude00"}},{B}}}',
        f'{{"__metadata__":{{}},{A},{B}}}',
        f'{{"__metadata__":null,{A},{B}}}',
        f'{{{A[:-1]},"extra":[1.5,{{}}]}},{B}}}',
        f"{{{A},{B}}}".replace('"a"', '""').replace('"b"', '"\\u0000/../\\u0062"'),
    ],
    ids=range(9),
)
def test_odd_headers_come_back(cli, by_hand, header):
    content = by_hand(header, b"1234567")
    assert len(safetensors.deserialize(content)) == 2
    assert round_trip(cli, content) == content


def test_a_file_without_arrays_comes_back(cli):
    assert round_trip(cli, save({})) == save({})


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float64])
def test_a_new_header_is_the_one_that_the_library_writes(cli, dtype):
    rng = np.random.default_rng(1)
    names = ["z", "a", "é", 'q"\\/\n\x01\x7f', "\U0001f600", "B", ""]
    arrays = {
        f"{name}{np.dtype(each).name}": rng.uniform(1, 9, (2, 5)).astype(each)
        for each in NUMPY_TYPES
        for name in names
    }
    arrays["large"] = rng.standard_normal((700, 1001), np.float32)
    metadata = {"note\t": "é\x1f"}
    cast = {
        name: array.astype(np.float64).astype(dtype)
        if "float" in array.dtype.name
        else array
        for name, array in arrays.items()
    }
    expected = save(cast, metadata)
    option = ["--dtype", np.dtype(dtype).name]
    assert round_trip(cli, save(arrays, metadata), *option) == expected
    cli("convert", "in.safetensors", "direct.safetensors", *option)
    assert Path("direct.safetensors").read_bytes() == expected


@pytest.mark.parametrize(
    ("header", "size", "words"),
    [
        ('{"a":', 0, "not a JSON object"),
        (f"{{{A}}}x", 3, "not a JSON object"),
        ({"a": 1}, 0, 'array "a": its entry is 1'),
        ({"a": {"dtype": "U8", "shape": []}}, 1, '"data_offsets" is missing'),
        ({"a": entry("U8", [-1], 0, 1)}, 1, 'array "a": shape is [-1]'),
        ({"a": entry("U8", [1.0], 0, 1)}, 1, 'array "a": shape is [1.0]'),
        ({"a": entry("U8", [1], 1, 0)}, 1, "data_offsets is [1,0]"),
        ({"a": entry("F32", [2], 0, 4)}, 4, "span 4 bytes, but F32 of shape [2]"),
        ({"a": entry("F4", [3], 0, 2)}, 2, "do not fill whole bytes"),
        ({"a": entry("U8", [1], 1, 2)}, 2, "leave a gap"),
        ({"a": entry("U8", [2], 0, 2), "b": entry("U8", [2], 1, 3)}, 3, "overlap"),
        ({"a": entry("U8", [2], 0, 2)}, 3, "its last array ends at"),
        ({"a": entry("U8", [2], 0, 2)}, 1, 'cut short in array "a"'),
        ({"__metadata__": {"k": 1}}, 0, 'metadata "k" is 1'),
    ],
)
def test_refuses_what_the_library_refuses(cli, by_hand, header, size, words):
    content = by_hand(header, bytes(size))
    with pytest.raises(safetensors.SafetensorError):
        safetensors.deserialize(content)
    Path("bad.safetensors").write_bytes(content)
    error = cli("convert", "bad.safetensors", "out.ndw", status=1).stderr
    assert "bad.safetensors" in error
    assert words in error
    assert not Path("out.ndw").exists()


def test_the_format_is_told_by_content(cli):
    save_file({"w": np.arange(3)}, "misnamed.ndw")
    assert json.loads(cli("ls", "--json", "misnamed.ndw").stdout)["format"] == (
        "safetensors"
    )


def test_a_cast_spares_the_scalars_of_a_tree(cli):
    ndwire.save("in.ndw", {"lr": np.float64(1e-9), "w": np.ones(2)})
    cli("convert", "in.ndw", "out.safetensors", "--dtype", "float16")
    expected = {"lr": np.array(1e-9), "w": np.ones(2, np.float16)}
    assert Path("out.safetensors").read_bytes() == save(expected)
