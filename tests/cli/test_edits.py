"""meta, compact and --tile."""

import json
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

import ndwire

W = np.random.default_rng(0).standard_normal((300, 200)).astype("f4")


def test_meta_shows_sets_and_deletes(cli):
    ndwire.save("a.ndw", {"w": W}, metadata={"old": "1", "kept": "\x1b[2J"})
    size = Path("a.ndw").stat().st_size
    assert cli("meta", "a.ndw", "step=8", "sum=1+1=2", "--delete", "old").stdout == ""
    assert ndwire.metadata("a.ndw") == {"kept": "\x1b[2J", "step": "8", "sum": "1+1=2"}
    assert Path("a.ndw").stat().st_size < size + 1000
    lines = cli("meta", "a.ndw").stdout.splitlines()
    assert lines[1:] == ["step=8", "sum=1+1=2"]
    assert "\x1b" not in lines[0]
    cli("verify", "a.ndw")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["a.ndw", "k=v", "step"], "KEY=VALUE"),
        (["a.ndw", "k=v", "--delete", "step"], "no key"),
        (["missing.ndw", "k=v"], "No such file"),
        (["a.safetensors", "k=v"], "convert it first"),
    ],
)
def test_meta_refuses_and_changes_nothing(cli, arguments, cause):
    ndwire.save("a.ndw", {"w": W})
    save_file({"w": W}, "a.safetensors")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert cause in cli("meta", *arguments, status=2).stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_an_edited_model_goes_back_to_safetensors(cli):
    save_file({"w": W, "v": W + 1}, "a.safetensors", {"k": "old"})
    cli("convert", "a.safetensors", "a.ndw")
    cli("meta", "a.ndw", "k=new")
    cli("convert", "a.ndw", "b.safetensors")
    assert cli("meta", "b.safetensors").stdout == "k=new\n"
    with ndwire.open("a.ndw", "a") as f:
        f.rename("v", "u")
    cli("convert", "a.ndw", "b.safetensors")
    assert (ndwire.load("b.safetensors")["u"] == W + 1).all()


def test_compact(cli):
    ndwire.save("a.ndw", {"w": W, "v": W + 1})
    ndwire.save("fresh.ndw", {"w": W})
    with ndwire.open("a.ndw", "a") as f:
        del f["v"]
        assert "another writer" in cli("compact", "a.ndw", status=2).stderr
    assert " -> " in cli("compact", "a.ndw").stdout
    assert Path("a.ndw").read_bytes() == Path("fresh.ndw").read_bytes()


def test_verify_checks_what_an_edit_left_behind(cli):
    ndwire.save("a.ndw", {"v": W + 1, "w": W})
    with ndwire.open("a.ndw", "a") as f:
        del f["v"]
    with Path("a.ndw").open("r+b") as file:
        file.seek(5000)
        file.write(b"damage")
    assert 'compact drops: array "v"' in cli("verify", "a.ndw", status=1).stderr
    cli("compact", "a.ndw")
    cli("verify", "a.ndw")


def test_tiles(cli):
    ndwire.save("a.ndw", {"w": W, "v": W + 1, "b": W[0]})
    cli("convert", "a.ndw", "b.ndw", "--tile", "v=300,8", "--tile", "64x32")
    arrays = json.loads(cli("ls", "b.ndw", "--json").stdout)["arrays"]
    chunks = [ndwire.open("b.ndw")[array["name"]].chunks for array in arrays]
    assert chunks == [(64, 32), (300, 8), (200,)]
    assert "64,64" in cli("convert", "a.ndw", "b.ndw", "--tile", "big", status=2).stderr
