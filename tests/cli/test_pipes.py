import io
import json
import socket
import subprocess

import numpy as np
import safetensors.numpy

import ndwire

TREE = {"w": np.arange(300_000, dtype=np.float32), "b": np.ones(3, np.int8)}


def piped(*arguments, **options):
    options.setdefault("stdout", subprocess.PIPE)
    return subprocess.run(["ndwire", *arguments], check=True, **options).stdout


def test_a_dash_is_a_pipe_both_ways():
    original = safetensors.numpy.save(TREE)
    coded = piped("convert", "-", "-", input=original)
    assert len(coded) < len(original)
    assert np.array_equal(ndwire.recv(io.BytesIO(coded))["w"], TREE["w"])
    assert b"ok, 2 arrays" in piped("verify", "-", input=coded)
    back = piped("convert", "-", "-", "--format", "safetensors", input=coded)
    assert back == original


def test_a_dash_may_be_a_socket():
    near, far = socket.socketpair()
    with near, far:
        ndwire.send(near, {"b": TREE["b"]})
        near.shutdown(socket.SHUT_WR)
        piped("convert", "-", "-", stdin=far, stdout=far)
        assert ndwire.recv(near)["b"].tolist() == [1, 1, 1]


def test_output_that_is_appended_makes_a_capture(cli):
    ndwire.save("in.ndw", TREE)
    ndwire.save("log.ndw", {"first": TREE["b"]})
    with open("log.ndw", "ab") as log:
        piped("convert", "in.ndw", "-", stdout=log)
        ndwire.send(log, TREE["b"])
    with open("log.ndw", "rb") as log:
        listed = json.loads(cli("ls", "-", "--json", stdin=log).stdout)
    assert [a["name"] for a in listed["arrays"]] == ["0/first", "1/w", "1/b", "2"]
    assert "ok, 4 arrays" in cli("verify", "log.ndw").stdout
    cli("convert", "log.ndw", "copy.ndw")
    assert np.array_equal(ndwire.load("copy.ndw")[1]["w"], TREE["w"])


def test_input_that_ends_early_is_damage():
    result = subprocess.run(
        ["ndwire", "convert", "-", "out.ndw"],
        input=ndwire.dumps(TREE)[:-9],
        capture_output=True,
    )
    assert result.returncode == 1
    assert b"cut short" in result.stderr


def test_compact_leaves_standard_input_as_it_was(cli, tmp_path):
    path = tmp_path / "in.ndw"
    ndwire.save(path, TREE)
    before = path.read_bytes()
    with path.open("rb") as file:
        assert "own path" in cli("compact", "-", stdin=file, status=2).stderr
    assert path.read_bytes() == before
