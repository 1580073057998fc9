import contextlib
import json
import os
import pty
import re
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file


@pytest.fixture
def model():
    rng = np.random.default_rng(0)
    arrays = {
        "a.weight": rng.standard_normal((600, 500), np.float32),
        "a.bias": np.arange(500, dtype=np.int32),
        "b.weight": rng.standard_normal((300, 500)).astype(np.float16),
    }
    save_file(arrays, "in.safetensors", {"step": "7"})
    return arrays


def listing(cli, path):
    return json.loads(cli("ls", path, "--json").stdout)


def test_convert_prints_one_line_and_no_bar_into_a_pipe(cli, model):
    result = cli("convert", "in.safetensors", "out.ndw")
    assert re.fullmatch(
        r"out\.ndw: 3 arrays, 1\.5 MB -> 1\.\d MB \(\d\d\.\d%\), .* s, .*B/s\n",
        result.stdout,
    )
    assert result.stderr == ""


def test_ls(cli, model):
    cli("convert", "in.safetensors", "out.ndw")
    found = listing(cli, "out.ndw")
    assert found["metadata"] == {"step": "7"}
    assert found["stored_bytes"] == Path("out.ndw").stat().st_size
    assert {
        array["name"]: (array["dtype"], tuple(array["shape"]), array["decoded_bytes"])
        for array in found["arrays"]
    } == {name: (x.dtype.name, x.shape, x.nbytes) for name, x in model.items()}
    table = cli("ls", "out.ndw").stdout
    assert re.search(r"float16 +\[300, 500\] +300\.0 kB .* b\.weight\n", table)


def test_the_first_matching_codec_rule_wins(cli, model):
    rules = ["--codec", "a.w*=raw", "--codec", "fast", "--codec", "a.*=zstd:5"]
    cli("convert", *rules, "in.safetensors", "out.ndw")
    codecs = {each["name"]: each["codec"] for each in listing(cli, "out.ndw")["arrays"]}
    assert codecs == {"a.weight": "raw", "a.bias": "zstd:5", "b.weight": "fast"}


def test_a_glob_counts_characters_not_bytes(cli):
    save_file({"é": np.ones(1), "ab": np.ones(1)}, "in")
    cli("convert", "in", "out.ndw", "--codec", "?=zstd:1")
    codecs = {each["name"]: each["codec"] for each in listing(cli, "out.ndw")["arrays"]}
    assert codecs == {"é": "zstd:1", "ab": "raw"}


def test_byte_order(cli, model):
    cli("convert", "in.safetensors", "out.ndw", "--codec=raw", "--byte-order=big")
    assert model["a.bias"].astype(">i4").tobytes() in Path("out.ndw").read_bytes()


def test_names_stay_text(cli):
    name = '\x1b[2J\n"\x9b\u202eé'
    save_file({name: np.ones(1)}, "in.safetensors", {name: name})
    for options in [], ["--json"]:
        shown = cli("ls", "in.safetensors", *options).stdout
        assert shown.replace("\n", "").isprintable()
    assert listing(cli, "in.safetensors")["arrays"][0]["name"] == name
    assert "\x1b" not in cli("ls", name, status=2).stderr
    assert "\x1b" not in cli(name, status=2).stderr


def test_verify_names_each_damaged_array(cli, model):
    cli("convert", "in.safetensors", "out.ndw", "--codec", "raw")
    assert "ok" in cli("verify", "out.ndw").stdout
    content = bytearray(Path("out.ndw").read_bytes())
    for name in "a.weight", "b.weight":
        content[content.index(model[name][0].tobytes())] ^= 1
    Path("out.ndw").write_bytes(content)
    error = cli("verify", "out.ndw", status=1).stderr
    assert re.findall(r'out\.ndw: array "(.*?)"', error) == ["a.weight", "b.weight"]
    cli("convert", "out.ndw", "back.safetensors", status=1)
    assert not Path("back.safetensors").exists()


@pytest.mark.parametrize("offset", [24, 28, 31, 40])
def test_a_damaged_frame_is_damage_to_its_array(cli, offset):
    # Large enough to hold a descriptor that passes the limit.
    save_file({"w": np.zeros(65 << 20 if offset == 28 else 1, np.uint8)}, "in")
    cli("convert", "in", "out.ndw", "--codec=raw", "--no-sync")
    with Path("out.ndw").open("r+b") as file:
        flipped = os.pread(file.fileno(), 1, offset)[0] ^ 4
        os.pwrite(file.fileno(), bytes([flipped]), offset)
    for command in "verify out.ndw", "convert out.ndw back.safetensors":
        error = cli(*command.split(), status=1).stderr
        assert re.match(r'ndwire: out\.ndw: array "w": .* is damaged', error)


def test_more_arrays_than_are_open_at_once_come_back(cli):
    save_file({str(i): np.full(i % 3, i) for i in range(9000)}, "in")
    cli("convert", "in", "out.ndw")
    cli("convert", "out.ndw", "back.safetensors")
    assert Path("back.safetensors").read_bytes() == Path("in").read_bytes()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("", "command is required"),
        ("frobnicate", "frobnicate"),
        ("convert in.safetensors", "OUT is required"),
        ("ls absent", "No such file"),
        ("convert in.safetensors out.txt", "must be .ndw, "),
        ("convert in.safetensors out.ndw --codec lzma", "zstd"),
        ("convert in.safetensors out.ndw --codec typo*=raw", "typo*"),
        ("convert in.safetensors out.ndw --codec raw --codec fast", "GLOB=SPEC"),
        ("convert in.safetensors out.ndw --dtype int8", "another float type"),
        ("convert in.safetensors out.ndw --dtype f16", "float16"),
        ("convert in.safetensors out.ndw --threads -1", "--threads"),
        ("convert in.safetensors out.safetensors --codec fast", "always raw"),
        ("convert in.safetensors ./in.safetensors", "--in-place"),
    ],
)
def test_misuse_changes_nothing(cli, model, arguments, words):
    assert words in cli(*arguments.split(), status=2).stderr
    assert os.listdir() == ["in.safetensors"]


def test_in_place(cli, model):
    cli("convert", "in.safetensors", "in.safetensors", "--dtype=float64", "--in-place")
    dtypes = {each["dtype"] for each in listing(cli, "in.safetensors")["arrays"]}
    assert dtypes == {"float64", "int32"}


def test_version_names_the_vector_path(cli):
    shown = cli("--version", env=os.environ | {"NDWIRE_SIMD": "scalar"}).stdout
    assert re.fullmatch(r"ndwire [\d.]+ \(vector path: scalar\)\n", shown)


def test_ctrl_c_at_the_progress_bar_leaves_the_old_file(by_hand):
    size = 1 << 36  # Sparse, and far more than is converted before the signal.
    header = {"w": {"dtype": "U8", "shape": [size], "data_offsets": [0, size]}}
    Path("in").write_bytes(by_hand(header))
    os.truncate("in", len(by_hand(header)) + size)
    Path("out.ndw").write_text("old")
    screen, terminal = pty.openpty()
    with (
        contextlib.closing(os.fdopen(screen, "rb", buffering=0)) as shown,
        subprocess.Popen(
            ["ndwire", "convert", "in", "out.ndw"], stderr=terminal
        ) as job,
    ):
        os.close(terminal)
        bar = shown.read(1000)
        job.send_signal(signal.SIGINT)
        job.wait()
    assert re.search(rb"\[#* *\] +\d+% .* of 68\.7 GB .*B/s +\d+:\d\d left", bar)
    assert job.returncode == -signal.SIGINT
    assert sorted(os.listdir()) == ["in", "out.ndw"]
    assert Path("out.ndw").read_text() == "old"
