"""F4 and F6, whose elements share bytes, and shards of a chosen size."""

import json
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import safetensors
from safetensors.numpy import load_file, save_file

import ndwire

PACKED = {
    "F4": (ml_dtypes.float4_e2m1fn, 4),
    "F6_E2M3": (ml_dtypes.float6_e2m3fn, 6),
    "F6_E3M2": (ml_dtypes.float6_e3m2fn, 6),
}


@pytest.mark.parametrize("name", PACKED)
@pytest.mark.parametrize("shape", [(4,), (0, 3), (4, 3), (4, 700_001)])
def test_packed_types_are_one_run_of_bits(cli, name, shape):
    dtype, bits = PACKED[name]
    codes = np.random.default_rng(0).integers(1 << bits, size=shape, dtype="u1")
    run = np.unpackbits(codes.reshape(-1, 1), axis=1, count=bits, bitorder="little")
    arrays = {"w": np.asfortranarray(codes).view(dtype), "b": np.array([True])}
    ndwire.export("a.safetensors", {**arrays, "v": np.arange(3)})

    data = Path("a.safetensors").read_bytes()
    stored = dict(safetensors.deserialize(data))
    assert (stored["w"]["dtype"], stored["w"]["shape"]) == (name, list(shape))
    assert stored["w"]["data"] == np.packbits(run, bitorder="little").tobytes()
    assert stored["b"]["data"] == b"\1"
    found = ndwire.load("a.safetensors")["w"]
    assert found.dtype == dtype
    assert np.array_equal(found.view("u1"), codes)

    cli("convert", "a.safetensors", "a.ndw")
    cli("convert", "a.ndw", "back.safetensors")
    assert Path("back.safetensors").read_bytes() == data


def test_elements_that_end_within_a_byte_are_refused():
    with pytest.raises(ValueError, match=r'"w".* 3 values of float4_e2m1fn'):
        ndwire.export("a.safetensors", {"w": np.ones(3, ml_dtypes.float4_e2m1fn)})


def test_torch_has_f4_in_pairs():
    torch = pytest.importorskip("torch")
    pairs = torch.arange(0, 240, 40, dtype=torch.uint8).reshape(2, 3)
    tensors = {"w": pairs.view(torch.float4_e2m1fn_x2)}
    pytest.importorskip("safetensors.torch").save_file(tensors, "a.safetensors")
    assert ndwire.load("a.safetensors")["w"].shape == (2, 6)
    found = ndwire.load("a.safetensors", framework="torch")["w"]
    assert found.dtype == torch.float4_e2m1fn_x2
    assert torch.equal(found.view(torch.uint8), pairs)
    with pytest.warns(ndwire.LossWarning, match="twice as long"):
        ndwire.export("b.safetensors", tensors)
    assert Path("b.safetensors").read_bytes() == Path("a.safetensors").read_bytes()


@pytest.mark.parametrize(
    ("size", "counts"), [("2kB", [1, 1, 1, 1]), ("2KiB", [2, 1, 1]), ("1", [1] * 4)]
)
def test_shard_size(cli, size, counts):
    sizes = {"a": 1024, "b": 1024, "c": 5000, "d": 1}
    arrays = {name: np.full(n, ord(name), "u1") for name, n in sizes.items()}
    save_file(arrays, "in.safetensors")
    cli("convert", "in.safetensors", "out/", "--shard-size", size)
    index = json.loads(Path("out/model.safetensors.index.json").read_text())
    shards = [load_file(path) for path in sorted(Path("out").glob("*.safetensors"))]
    assert [len(shard) for shard in shards] == counts
    for name, array in arrays.items():
        assert np.array_equal(
            load_file(f"out/{index['weight_map'][name]}")[name], array
        )

    # A size overrides the shards that the model came in.
    cli("convert", "out/", "joined/", "--shard-size", "1GB")
    assert [path.name for path in Path("joined").iterdir()] == ["model.safetensors"]


@pytest.mark.parametrize(
    ("out", "size", "words"),
    [
        ("out.safetensors", "1MB", "must end in /"),
        ("out.ndw", "1MB", "needs a folder"),
        ("out/", "0", "--shard-size"),
        ("out/", "-1", "--shard-size"),
        ("out/", "5XB", "--shard-size"),
    ],
)
def test_shard_size_misuse(cli, out, size, words):
    save_file({"w": np.ones(1)}, "in.safetensors")
    result = cli("convert", "in.safetensors", out, f"--shard-size={size}", status=2)
    assert words in result.stderr
    assert not Path(out).exists()
