import json
import resource
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save, save_file

INDEX = "model.safetensors.index.json"


def make_model(name, shards=3, seed=0):
    """Writes a sharded model, and returns its arrays. Later shards are larger."""
    folder = Path(name)
    folder.mkdir()
    rng = np.random.default_rng(seed)
    arrays, weight_map = {}, {}
    for i in range(1, shards + 1):
        file = f"model-{i:05}-of-{shards:05}.safetensors"
        part = {
            f"layer{i}.w": rng.standard_normal((i, 100), np.float32),
            f"layer{i}.ids": rng.integers(0, 9, 5),
        }
        save_file(part, folder / file, {"format": "pt"})
        arrays |= part
        weight_map |= dict.fromkeys(part, file)
    index = {"weight_map": weight_map, "metadata": {"total_size": 1, "more": []}}
    (folder / INDEX).write_text(json.dumps(index, indent=3))
    return arrays


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def limit(kind, value):
    return lambda: resource.setrlimit(kind, (value, value))


@pytest.mark.parametrize("source", ["in", "in/", f"in/{INDEX}"])
def test_shards_and_index_come_back(cli, source):
    make_model("in")
    cli("convert", source, "model.ndw")
    cli("convert", "model.ndw", "out/")
    assert contents("out") == contents("in")


@pytest.mark.parametrize("source", ["in", f"in/{INDEX}"])
def test_an_index_saved_by_a_windows_editor_comes_back(cli, source):
    make_model("in")
    index = Path("in", INDEX)
    index.write_text(index.read_text(), "utf-8-sig", newline="\r\n")
    cli("convert", source, "model.ndw")
    cli("convert", "model.ndw", "out/")
    assert contents("out") == contents("in")


def test_shards_merge_into_the_file_that_the_library_writes(cli):
    arrays = make_model("in")
    cli("convert", "in", "model.ndw")
    cli("convert", "model.ndw", "one.safetensors")
    assert Path("one.safetensors").read_bytes() == save(arrays, {"format": "pt"})


def test_a_cast_keeps_the_shards(cli):
    arrays = make_model("in")
    cli("convert", "in", "out/", "--dtype", "float16")
    assert contents("out").keys() == contents("in").keys()
    index = json.loads(Path("out", INDEX).read_text())
    total = 0
    for name, array in arrays.items():
        got = load_file(Path("out", index["weight_map"][name]))[name]
        expected = array.astype(np.float16) if name.endswith("w") else array
        np.testing.assert_array_equal(got, expected, strict=True)
        total += got.nbytes
    assert index["metadata"]["total_size"] == total


@pytest.mark.parametrize("name", ["model.safetensors", "adapter.safetensors"])
def test_a_folder_with_one_file(cli, name):
    Path("in").mkdir()
    Path("in/config.json").write_text("{}")
    save_file({"w": np.ones(3)}, f"in/{name}")
    cli("convert", "in", "model.ndw")
    cli("convert", "model.ndw", "out/")
    assert contents("out") == {name: Path("in", name).read_bytes()}


def test_follows_the_links_of_a_hugging_face_cache(cli):
    make_model("snapshot")
    Path("blobs").mkdir()
    for i, path in enumerate(list(Path("snapshot").iterdir())):
        path.rename(f"blobs/{i}")
        path.symlink_to(f"../blobs/{i}")
    cli("convert", f"snapshot/{INDEX}", "out/")
    assert contents("out") == contents("snapshot")


def test_more_shards_than_descriptors(cli):
    make_model("in", shards=200)
    few = limit(resource.RLIMIT_NOFILE, 64)
    cli("convert", "in", "model.ndw", preexec_fn=few)
    cli("convert", "model.ndw", "out/", "--no-sync", preexec_fn=few)
    assert contents("out") == contents("in")


@pytest.mark.parametrize(
    ("name", "shard", "words"),
    [
        ("layer1.w", "../outside.safetensors", "a file in the model's folder"),
        ("layer1.w", "/outside.safetensors", "a file in the model's folder"),
        ("new", "lost.safetensors", '"lost.safetensors", which holds array "new"'),
        ("new", "model-00002-of-00003.safetensors", 'array "new" is not here'),
        ("layer1.w", None, 'array "layer1.w" is here, but the index'),
    ],
)
def test_an_index_that_disagrees(cli, name, shard, words):
    make_model("in")
    index = json.loads(Path("in", INDEX).read_text())
    index["weight_map"].pop(name, None)
    if shard:
        index["weight_map"][name] = shard
    Path("in", INDEX).write_text(json.dumps(index))
    assert words in cli("ls", "in", status=1).stderr


def test_a_shard_that_was_never_downloaded(cli):
    make_model("in")
    Path("in/model-00002-of-00003.safetensors").write_text(
        "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n"
    )
    error = cli("verify", "in", status=1).stderr
    assert "model-00002-of-00003.safetensors" in error
    assert "Git LFS pointer" in error


def test_shards_without_their_index_are_not_taken_for_a_model(cli):
    make_model("in", shards=1)
    Path("in", INDEX).unlink()
    assert "but no *.safetensors.index.json" in cli("ls", "in", status=1).stderr


def test_a_failure_in_the_last_shard_leaves_the_old_model(cli):
    make_model("in")
    make_model("out", seed=1)
    old = contents("out")
    largest = max(map(len, old.values()))
    full_disk = limit(resource.RLIMIT_FSIZE, largest - 1)
    cli("convert", "in", "out", status=2, preexec_fn=full_disk)
    assert contents("out") == old
    cli("convert", "in", "new/", status=2, preexec_fn=full_disk)
    assert not Path("new").exists()

    Path("out", INDEX).chmod(0o600)
    cli("convert", "in", "out")
    assert contents("out") == contents("in")
    assert Path("out", INDEX).stat().st_mode & 0o777 == 0o600


def test_an_old_model_may_not_hide_the_new_one(cli):
    make_model("out")
    save_file({"w": np.ones(3)}, "in.safetensors")
    assert INDEX in cli("convert", "in.safetensors", "out/", status=2).stderr


@pytest.mark.parametrize("out", ["in/", "in/model-00001-of-00003.safetensors"])
def test_does_not_replace_its_own_shards(cli, out):
    make_model("in")
    old = contents("in")
    assert "--in-place" in cli("convert", "in", out, status=2).stderr
    assert contents("in") == old
