import json
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file


@pytest.fixture(autouse=True)
def _three_steps(_work_in_a_new_folder):
    random = np.random.default_rng(0)
    w = random.normal(size=(900, 400)).astype("float32")
    for step in (1, 2, 3):
        w[random.random(w.shape) < 0.01] += 1e-3
        arrays = {"w": w, "log": np.arange(step)}
        save_file(arrays, f"{step}.safetensors", {"step": str(step)})


def test_a_model_comes_back_byte_for_byte(cli):
    cli("convert", "2.safetensors", "delta.ndw", "--base", "1.safetensors")
    assert Path("delta.ndw").stat().st_size < Path("2.safetensors").stat().st_size / 50
    cli("convert", "1.safetensors", "1.ndw")
    cli("convert", "delta.ndw", "back.safetensors", "--base", "1.ndw")
    assert Path("back.safetensors").read_bytes() == Path("2.safetensors").read_bytes()
    cli("convert", "delta.ndw", "whole.ndw", "--base", "1.ndw")
    assert "delta" not in cli("ls", "whole.ndw").stdout


def test_a_chain_of_bases(cli):
    chain = ("--base", "1.safetensors", "--base", "2.ndw")
    cli("convert", "2.safetensors", "2.ndw", *chain[:2])
    cli("convert", "3.safetensors", "3.ndw", *chain)
    cli("convert", "3.ndw", "back.safetensors", *chain)
    expected = load_file("3.safetensors")["w"]
    assert np.array_equal(load_file("back.safetensors")["w"], expected)
    assert "2.ndw" in cli("verify", "3.ndw", *chain[2:], status=2).stderr


def test_ls_and_verify(cli):
    cli("convert", "2.safetensors", "d.ndw", "--base", "1.safetensors")
    arrays = json.loads(cli("ls", "d.ndw", "--json").stdout)["arrays"]
    assert {a["name"]: a["delta"] for a in arrays} == {"w": True, "log": False}
    table = cli("ls", "d.ndw").stdout
    assert "delta" in table
    assert "unreadable" not in table
    shown = cli("cat", "d.ndw", "w[7]", "--base", "1.safetensors").stdout
    assert shown == cli("cat", "2.safetensors", "w[7]").stdout
    assert "--base" in cli("verify", "d.ndw").stdout
    assert "ok," in cli("verify", "d.ndw", "--base", "1.safetensors").stdout
    wrong = cli("verify", "d.ndw", "--base", "3.safetensors", status=2)
    assert 'array "w": it was made against another base' in wrong.stderr

    damaged = bytearray(Path("d.ndw").read_bytes())
    damaged[len(damaged) // 2] ^= 1
    Path("d.ndw").write_bytes(damaged)
    cli("verify", "d.ndw", status=1)
    cli("verify", "d.ndw", "--base", "1.safetensors", status=1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("d.ndw out.ndw", "needs the base"),
        ("d.ndw out.safetensors", "needs the base"),
        ("d.ndw out.ndw --base 3.safetensors", "another base"),
        ("d.ndw out.ndw --base none.ndw", "none.ndw"),
        ("2.safetensors out.safetensors --base 1.safetensors", ".ndw"),
        ("2.safetensors out.ndw --base 1.safetensors --codec q8_0", "delta is exact"),
    ],
)
def test_a_refusal_writes_nothing(cli, arguments, cause):
    cli("convert", "2.safetensors", "d.ndw", "--base", "1.safetensors")
    assert cause in cli("convert", *arguments.split(), status=2).stderr
    assert not list(Path().glob("out*"))


def test_a_delta_never_replaces_its_base(cli):
    cli("convert", "1.safetensors", "1.ndw")
    arguments = ("convert", "2.safetensors", "1.ndw", "--base", "1.ndw")
    for extra in ((), ("--in-place",)):
        assert "its own base" in cli(*arguments, *extra, status=2).stderr
    cli("verify", "1.ndw", "--base", "3.safetensors")
