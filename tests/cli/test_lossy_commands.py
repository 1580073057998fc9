"""Quantizing with convert, the errors in ls, and diff."""

import json
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

import ndwire


@pytest.fixture
def model():
    random = np.random.default_rng(0)
    arrays = {
        "w": random.standard_normal((300, 1000)).astype(np.float32),
        "norm": random.standard_normal(1000).astype(np.float32),
        "ids": np.arange(100),
    }
    save_file(arrays, "m.safetensors")
    return arrays


def listing(cli, path):
    arrays = json.loads(cli("ls", path, "--json").stdout)["arrays"]
    return {array["name"]: array for array in arrays}


@pytest.mark.parametrize("codec", ["bits:4.5", "abs:0.001", "q4_0", "fp8"])
def test_ls_and_diff_show_the_true_errors(cli, model, codec):
    told = cli("convert", "m.safetensors", "q.ndw", "--codec", codec).stderr
    assert 'kept exact: 1 small vector ("norm")' in told
    assert 'kept exact: 1 array ("ids")' in told
    error = np.float64(ndwire.load("q.ndw")["w"]) - model["w"]
    largest, rms = np.abs(error).max(), np.sqrt(np.mean(error**2))
    arrays = listing(cli, "q.ndw")
    assert arrays["w"]["codec"] == codec
    assert arrays["w"]["max_error"] == pytest.approx(largest, 1e-6)
    assert arrays["w"]["rms_error"] == pytest.approx(rms, 1e-4)
    assert "max_error" not in arrays["norm"]
    table = cli("ls", "q.ndw").stdout.splitlines()
    assert "MAX ERROR" in table[0]
    assert any(
        line.split()[-3:] == [f"{largest:.3g}", f"{rms:.3g}", "w"] for line in table
    )

    report = cli("diff", "m.safetensors", "q.ndw", status=1).stdout
    assert report.startswith(f"w: max {largest:.6g}, rms ")
    cli("diff", "q.ndw", "m.safetensors", "--atol", str(largest * 1.001))
    cli("diff", "q.ndw", "m.safetensors", "--atol", str(largest * 0.999), status=1)


@pytest.mark.usefixtures("model")
def test_convert_quantizes_again_only_when_asked(cli):
    cli("convert", "m.safetensors", "q.ndw", "--codec", "bits:6")
    for options in [], ["--codec", "bits:6"]:
        cli("convert", "q.ndw", "copy.ndw", *options)
        assert Path("copy.ndw").read_bytes() == Path("q.ndw").read_bytes()
    cli("convert", "q.ndw", "plain.ndw", "--codec", "raw")
    cli("convert", "q.ndw", "plain.safetensors")
    assert cli("diff", "plain.ndw", "q.ndw").stdout == "equal: 3 arrays\n"
    cli("diff", "plain.safetensors", "q.ndw")
    told = cli("convert", "q.ndw", "less.ndw", "--codec", "w=q4_0").stderr
    assert 'quantized again: 1 array ("w")' in told
    assert listing(cli, "less.ndw")["w"]["codec"] == "q4_0"


@pytest.mark.usefixtures("model")
def test_a_wrong_rule_writes_nothing(cli):
    for codec, cause in ("x*=q8_0", "matches no array"), ("w=q8", "valid ones"):
        result = cli("convert", "m.safetensors", "q.ndw", "--codec", codec, status=2)
        assert cause in result.stderr
        assert not Path("q.ndw").exists()


def test_diff_tells_each_kind_of_difference(cli):
    same = np.array([[np.nan, np.inf], [0, 1]])
    pairs = {
        "same": (same, np.asfortranarray(same)),
        "nan": (np.float32([1, np.nan]), np.float32([1, 2])),
        "type": (np.float16([1, 2]), np.float32([1, 2])),
        "shape": (np.zeros(2), np.zeros(3)),
        "long": (np.int64([2**62]), np.uint64([2**62 + 1])),
        "complex": (np.complex64([1j]), np.complex64([3j])),
        "text": (np.array(["a", "b"]), np.array(["a", "c"])),
        "time": (np.array([1], "M8[s]"), np.array([1], "M8[ms]")),
        "step": (8, 9),
    }
    ndwire.save("a.ndw", {k: a for k, (a, _) in pairs.items()} | {"a\x1b": same * 2})
    ndwire.save("b.ndw", {k: b for k, (_, b) in pairs.items()} | {"b": same * 2})
    assert cli("diff", "a.ndw", "b.ndw", status=1).stdout.splitlines() == [
        "nan: max inf, rms inf",
        "type: float16 [2] against float32 [2], max 0, rms 0",
        "shape: float64 [2] against float64 [3]",
        "long: int64 [1] against uint64 [1], max 1, rms 1",
        "complex: max 2, rms 2",
        "text: other values",
        "time: datetime64[1s] [1] against datetime64[1ms] [1]",
        "a\\x1b: float64 [2, 2] against nothing",
        "b: nothing against float64 [2, 2]",
        "step: 8 against 9",
        "10 differences; values are at most inf apart",
    ]
    within = cli("diff", "a.ndw", "b.ndw", "--atol", "2", status=1).stdout
    assert "7 differences" in within


def test_diff_tells_plain_values_apart(cli):
    same = {"a": {"b": 2}}
    ndwire.save("a.ndw", {"a/b": 1, "lr": 0.1, "n": 1, "x": {}, "y": []} | same)
    ndwire.save("b.ndw", {"a/b": 3, "lr": 0.2, "n": 1.0, "y": {}} | same)
    assert cli("diff", "a.ndw", "b.ndw", status=1).stdout.splitlines() == [
        "a/b: 1 and 2 against 3 and 2",
        "lr: 0.1 against 0.2",
        "n: 1 against 1.0",
        "x: {} against nothing",
        "y: [] against {}",
        "5 differences",
    ]


def test_diff_takes_a_base(cli, model):
    ndwire.save("delta.ndw", model, base="m.safetensors")
    cli("diff", "delta.ndw", "m.safetensors", "--base", "m.safetensors")
    assert "base" in cli("diff", "delta.ndw", "m.safetensors", status=2).stderr


def test_diff_pairs_a_bare_array_and_fails_on_bad_input(cli):
    array = np.arange(3000.0)
    ndwire.save("bare.ndw", array, codec="raw")
    save_file({"x": array}, "named.safetensors")
    cli("diff", "bare.ndw", "named.safetensors")
    cli("diff", "bare.ndw", "missing.ndw", status=2)
    cli("diff", "bare.ndw", "bare.ndw", "--atol", "-1", status=2)
    damaged = bytearray(Path("bare.ndw").read_bytes())
    damaged[5000] ^= 1
    Path("bad.ndw").write_bytes(damaged)
    assert "bad.ndw: " in cli("diff", "bare.ndw", "bad.ndw", status=1).stderr
