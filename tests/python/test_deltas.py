import collections
import gzip
import io
import shutil
import subprocess

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from round_trip import CODECS, assert_same, random_array

import ndwire

DTYPES = [
    *("bool", "int8", "uint16", "int32", "int64", "float16", "float32", "float64"),
    *("complex64", "complex128", "datetime64[ms]", ">f4"),
    *(ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.int4),
]


def weights(shape, seed=0, dtype="float32"):
    return np.random.default_rng(seed).normal(0, 0.04, shape).astype(dtype)


def changed(array, share=0.01, seed=1):
    """A copy in which about `share` of the elements are others."""
    new = array.copy(order="K")
    places = np.random.default_rng(seed).random(array.shape) < share
    new[places] = random_array(array.dtype, array.shape, seed)[places]
    return new


def copied(tree):
    return {name: array.copy(order="K") for name, array in tree.items()}


@pytest.fixture
def pair():
    old = {"a": weights((700, 500)), "b": weights(300, 1), "c": np.arange(5)}
    return old, {name: changed(array) for name, array in old.items()}


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    dtype=st.sampled_from(DTYPES),
    shape=st.lists(st.integers(0, 24), max_size=3).map(tuple),
    share=st.sampled_from([0, 0.01, 0.3, 1]),
    codec=st.sampled_from(CODECS),
    orders=st.tuples(st.sampled_from("CF"), st.sampled_from("CF")),
)
def test_every_dtype_and_layout_is_exact(dtype, shape, share, codec, orders):
    old = random_array(dtype, shape).copy(order=orders[0])
    new = changed(old, share).copy(order=orders[1])
    delta = ndwire.dumps(new, base=old, codec=codec)
    assert_same(ndwire.loads(delta, base=old.copy(order=orders[1])), new)
    if old.dtype.isnative:
        assert ndwire.apply(old, delta) is old
        assert_same(old, new)


def test_one_percent_of_steps_is_a_hundred_times_smaller():
    old = weights((1024, 1024), dtype=ml_dtypes.bfloat16)
    new = old.copy()
    random = np.random.default_rng(0)
    places = random.choice(old.size, old.size // 100, replace=False)
    steps = random.choice([-2, -1, 1, 2], places.size).astype(np.uint16)
    new.reshape(-1).view(np.uint16)[places] += steps
    delta = ndwire.dumps(new, base=old)
    assert len(delta) < old.nbytes / 145
    assert delta == ndwire.dumps(new, base=old, threads=1)
    assert_same(ndwire.loads(delta, base=old), new)


def test_unchanged_arrays_cost_almost_nothing():
    text = np.array([f"word {i * i}" for i in range(20000)], np.dtypes.StringDType())
    tree = {"w": weights((2000, 500)), "text": text}
    delta = ndwire.dumps(tree, base=tree)
    assert len(delta) < 700
    found = ndwire.loads(delta, base=tree)
    assert_same(found["w"], tree["w"])
    assert found["text"].tolist() == text.tolist()
    assert not np.shares_memory(found["w"], tree["w"])


@pytest.mark.parametrize("word", ["xyz", "longer"])
def test_text_may_change(word):
    old = np.array(["abc", "def"] * 500, object)
    new = old.copy()
    new[7] = word
    delta = ndwire.dumps(new, base=old)
    assert_same(ndwire.loads(delta, base=old), new)
    assert_same(ndwire.apply(old, delta), new)


def test_other_arrays_are_stored_whole(pair):
    old, _ = pair
    new = {"a": old["a"].reshape(500, 700), "b": old["b"].astype("f8"), "d": old["c"]}
    assert_same(ndwire.loads(ndwire.dumps(new, base=old)), new)


def test_a_base_counts_by_content_alone(pair, tmp_path):
    old, new = pair
    paths = [tmp_path / name for name in ("auto", "big", "fortran", "b.safetensors")]
    ndwire.save(paths[0], old)
    ndwire.save(paths[1], old, codec="raw", byte_order="big")
    ndwire.save(paths[2], {name: np.asfortranarray(a) for name, a in old.items()})
    pytest.importorskip("safetensors.numpy").save_file(old, paths[3])
    backwards = {name: a[::-1].copy()[::-1] for name, a in reversed(old.items())}
    delta = ndwire.dumps(new, base=old)
    for base in (*paths, str(paths[0]), ndwire.dumps(old), backwards):
        assert ndwire.dumps(new, base=base) == delta
        assert_same(ndwire.loads(delta, base=base), new)
    assert_same(ndwire.loads(delta, base=io.BytesIO(paths[0].read_bytes())), new)


def test_a_base_whose_chunks_cross_the_deltas(tmp_path):
    old = weights((1500, 1000))
    new = changed(old)
    ndwire.save(tmp_path / "base", np.asfortranarray(old))
    delta = ndwire.dumps(new, base=tmp_path / "base")
    assert delta == ndwire.dumps(new, base=old)
    assert_same(ndwire.loads(delta, base=tmp_path / "base"), new)


def test_files_casts_and_outputs(pair, tmp_path):
    old, new = pair
    path = tmp_path / "delta.ndw"
    ndwire.save(path, new, base=old)
    file = io.BytesIO()
    ndwire.save(file, new, base=old)
    assert path.stat().st_size == file.tell() < old["a"].nbytes / 20
    assert_same(ndwire.load(io.BytesIO(file.getvalue()), base=old), new)
    wide = ndwire.load(path, base=old, dtype="float64")["a"]
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(wide, new["a"].astype("f8"))
    out = copied(old)
    assert_same(ndwire.load(path, base=out, out=out), new)
    assert_same(ndwire.apply(copied(old), path), new)
    room = bytearray(ndwire.encoded_size_bound(new, base=old))
    assert_same(ndwire.loads(ndwire.dumps(new, base=old, out=room), base=old), new)


def test_outputs_may_be_each_others_base():
    old = {"a": weights(1000), "b": weights(1000, 1)}
    new = {name: changed(array) for name, array in old.items()}
    out = {"a": old["b"], "b": old["a"]}
    assert_same(ndwire.loads(ndwire.dumps(new, base=old), base=old, out=out), new)


def wrong_bases(old):
    flipped = copied(old)
    flipped["a"].view("u4")[-1, -1] ^= 1
    yield flipped, r'array "a": .*another base.*chunk 1'
    yield copied(old) | {"c": old["c"][::-1].copy()}, r'array "c": .*another base'
    yield copied(old) | {"b": old["b"].view("i4")}, r"float32 \[300\].*int32 \[300\]"
    yield {"a": old["a"].copy()}, r'array "b": .*no such array'


def test_a_wrong_or_missing_base_changes_nothing(pair):
    old, new = pair
    delta = ndwire.dumps(new, base=old)
    with pytest.raises(ndwire.WrongBaseError, match="needs the base") as error:
        ndwire.loads(delta)
    assert isinstance(error.value, ndwire.Error)
    assert isinstance(error.value, ValueError)
    for base, message in wrong_bases(old):
        before = copied(base)
        out = {name: np.zeros_like(array) for name, array in new.items()}
        for call in (
            lambda base=base: ndwire.loads(delta, base=base),
            lambda base=base, out=out: ndwire.loads(delta, base=base, out=out),
            lambda base=base: ndwire.apply(base, delta),
        ):
            with pytest.raises(ndwire.WrongBaseError, match=message):
                call()
        assert_same(base, before)
        assert not any(array.any() for array in out.values())


def test_a_damaged_delta_changes_nothing(tmp_path):
    old = {"a": weights(400), "b": weights(400, 1)}
    new = {"a": changed(old["a"]), "b": changed(old["b"]), "c": np.ones(3), "step": 1}
    ndwire.save(tmp_path / "delta", new, base=old)
    tree = copied(old)
    for delta in (ndwire.dumps(new, base=old), (tmp_path / "delta").read_bytes()):
        for at in range(len(delta)):
            damaged = bytearray(delta)
            damaged[at] ^= 1 << at % 8
            for given_bytes in (damaged, bytearray(delta[:at])):
                with pytest.raises(ndwire.CorruptError):
                    ndwire.apply(tree, given_bytes)
        assert_same(tree, old)


def test_a_delta_cannot_be_applied_twice(pair):
    old, new = pair
    delta = ndwire.dumps(new, base=old)
    ndwire.apply(old, delta)
    with pytest.raises(ndwire.WrongBaseError):
        ndwire.apply(old, delta)
    assert_same(old, new)


Moments = collections.namedtuple("Moments", "mean count")


def test_apply_gives_the_whole_new_tree():
    def checkpoint(step):
        records = np.zeros(3, [("x", "f4"), ("y", "i1")])
        records["x"] = step
        return {
            "model": [weights((40, 60))[:, ::2] + step, (np.arange(9) * step,)],
            7: Moments(weights(50) * step, np.int32(step)),
            "log": np.arange(step),
            "records": records,
            "step": step,
        }

    tree, new = checkpoint(1), checkpoint(2)
    tree["model"][0] = np.repeat(tree["model"][0], 2, axis=1)[:, ::2]
    result = ndwire.apply(tree, ndwire.dumps(new, base=tree))
    assert_same(result, new)
    assert result["model"][0] is tree["model"][0]
    assert result["model"][1][0] is tree["model"][1][0]
    assert result[7].mean is tree[7].mean
    assert_same(tree["log"], np.arange(1))


@pytest.mark.parametrize("sender_ties", [True, False])
@pytest.mark.parametrize("receiver_ties", [True, False])
def test_tied_arrays_change_once(sender_ties, receiver_ties):
    def model(array, ties):
        own = array.copy()
        return {"embed": own, "head": own if ties else own.copy()}

    old = weights((600, 500))
    new = changed(old)
    delta = ndwire.dumps(model(new, sender_ties), base=model(old, sender_ties))
    tree = model(old, receiver_ties)
    ndwire.apply(tree, delta)
    assert_same(tree, model(new, False))


def test_views_of_one_buffer_change_once():
    def views(fused):
        return {"q": fused[:, :20], "k": fused[:, 20:], "top": fused[:5]}

    old = weights((30, 40))
    new = changed(old, 0.5)
    ndwire.apply(views(old), ndwire.dumps(views(new), base=views(old)))
    assert_same(old, new)


def test_what_cannot_change_in_place_is_refused(pair):
    old, new = pair
    delta = ndwire.dumps(new, base=old)
    tree = copied(old)
    tree["c"].flags.writeable = False
    with pytest.raises(ValueError, match=r'"c".*read-only'):
        ndwire.apply(tree, delta)
    assert_same(tree, old)

    tied = dict.fromkeys("xy", tree["b"])
    parted = ndwire.dumps({"x": old["b"] + 1, "y": old["b"] + 2}, base=tied)
    with pytest.raises(ValueError, match=r"differ, but .* same memory"):
        ndwire.apply(tied, parted)
    assert_same(tree, old)


def test_a_lossy_codec_is_refused(pair):
    old, new = pair
    for codec in ("q8_0", {"a": "bits:4"}):
        with pytest.raises(ValueError, match="delta is exact"):
            ndwire.dumps(new, base=old, codec=codec)


def test_a_torch_model_is_updated_in_place():
    torch = pytest.importorskip("torch")

    def model():
        torch.manual_seed(0)
        layers = torch.nn.Sequential(
            torch.nn.Embedding(90, 64), torch.nn.Linear(64, 90)
        )
        layers[1].weight = layers[0].weight
        return layers.bfloat16()

    trainer, server, other = model(), model(), model()
    with torch.no_grad():
        trainer[0].weight[3] += 1
    delta = ndwire.dumps(trainer.state_dict(), base=server.state_dict())
    ndwire.apply(server.state_dict(), delta)
    parameters = dict(other.named_parameters())
    assert ndwire.apply(parameters, delta)["0.weight"] is other[0].weight
    assert torch.equal(server[1].weight, trainer[1].weight)
    assert torch.equal(other[1].weight, trainer[1].weight)


def test_open_reads_writes_and_chains_deltas(pair, tmp_path):
    first, second = pair
    third = {name: changed(array, seed=2) for name, array in second.items()}
    paths = [tmp_path / f"{step}.ndw" for step in range(3)]
    ndwire.save(paths[0], first)
    with ndwire.open(paths[1], "w", base=paths[0]) as file:
        for name, array in second.items():
            file[name] = array
    with ndwire.open(paths[1]) as file, pytest.raises(ndwire.WrongBaseError):
        file["a"][0]
    with ndwire.open(paths[1], base=paths[0]) as file:
        assert_same(file["a"][::3, 100:200], second["a"][::3, 100:200].copy())
        ndwire.save(paths[2], third, base=file)
        with pytest.raises(ValueError, match="its own base"):
            ndwire.save(paths[0], third, base=file)
    assert paths[2].stat().st_size < first["a"].nbytes / 20
    with ndwire.open(paths[2], "a", base=second) as file:
        file["a"] = third["a"] = changed(third["a"], seed=3)
        assert_same(file["b"][...], third["b"])
    ndwire.compact(paths[2])
    ndwire.convert(paths[2], paths[1], base=second)
    assert_same(dict(sorted(ndwire.load(paths[1]).items())), third)


def test_a_delta_never_replaces_its_base(pair, tmp_path):
    old, new = pair
    path = tmp_path / "base\\x41.ndw"
    ndwire.save(path, old)
    with pytest.raises(ValueError, match="its own base"):
        ndwire.save(path, new, base=path)
    for mode in "wa":
        with pytest.raises(ValueError, match="its own base"):
            ndwire.open(path, mode, base=path)
    assert_same(ndwire.load(path), old)


def test_a_base_is_known_in_a_file_object(pair, tmp_path):
    old, new = pair
    path = tmp_path / "base.ndw"
    ndwire.save(path, old)
    before = path.read_bytes()
    refused = pytest.raises(ValueError, match="its own base")
    with path.open("rb") as file, refused:
        ndwire.save(path, new, base=file)
    with path.open("rb") as file, ndwire.open(file) as base, refused:
        ndwire.save(path, new, base=base)
    with path.open("r+b") as dest, refused:
        ndwire.save(dest, new, base=path)
    with path.open("r+b") as dest, refused:
        ndwire.open(dest, "w", base=path)
    with ndwire.open(path, "a") as base, refused:
        ndwire.save(path, new, base=base)
    assert path.read_bytes() == before

    path.write_bytes(gzip.compress(before))
    with gzip.open(path) as file, refused:
        ndwire.save(path, new, base=file)


def test_a_base_is_known_under_any_name(pair, tmp_path, monkeypatch):
    old, new = pair
    (tmp_path / "other").mkdir()
    monkeypatch.chdir(tmp_path)
    ndwire.save("x.ndw", old)
    shutil.copy("x.ndw", "other/x.ndw")
    refused = pytest.raises(ValueError, match="its own base")
    with ndwire.open("x.ndw") as base:
        monkeypatch.chdir("other")
        with refused:
            ndwire.save("../x.ndw", new, base=base)
        ndwire.save("x.ndw", new, base=base)  # Another file of the same name.
        shutil.move("../x.ndw", "moved.ndw")
        with refused:
            ndwire.save("moved.ndw", new, base=base)
    with ndwire.open("moved.ndw") as base:
        ndwire.compact("moved.ndw")  # It puts a new file in the place of the old.
        with refused:
            ndwire.save("moved.ndw", new, base=base)
    assert_same(ndwire.load("x.ndw", base="moved.ndw"), new)


@pytest.mark.parametrize("shard_bytes", [None, 1000])
def test_a_delta_replaces_no_file_of_a_folder(pair, tmp_path, shard_bytes):
    old, new = pair
    ndwire.export(tmp_path, old, shard_bytes=shard_bytes)
    paths = list(tmp_path.iterdir())
    assert len(paths) >= (3 if shard_bytes else 1)
    for path in paths:
        with pytest.raises(ValueError, match="its own base"):
            ndwire.save(path, new, base=tmp_path)


def test_a_base_in_memory_has_any_format_and_outlasts_its_file(pair, tmp_path):
    old, new = pair
    path = tmp_path / "base.npz"
    np.savez(path, **old)
    delta = ndwire.dumps(new, base=old)
    assert_same(ndwire.loads(delta, base=path.read_bytes()), new)
    with path.open("rb") as file:
        decoder = ndwire.Decoder(base=file)
    assert_same(decoder.feed(delta), [new])


def test_a_delta_cut_within_its_signature_is_no_path(pair):
    old, new = pair
    delta = ndwire.dumps(new, base=old)
    for size in range(10):
        with pytest.raises(ndwire.CorruptError):
            ndwire.apply(old, delta[:size])


def test_a_view_of_a_delta_does_not_blame_the_base(pair):
    old, new = pair
    file = ndwire.open(io.BytesIO(ndwire.dumps(new, base=old)), base=old)
    with pytest.raises(ValueError, match=r"not viewed: it is a delta$"):
        file["a"].view()


def test_a_capture_of_deltas_takes_a_list_of_bases(pair, tmp_path):
    old, new = pair
    with (tmp_path / "capture").open("wb") as file:
        sender = ndwire.Sender(file)
        sender.send(old)
        sender.send(new)
    assert_same(ndwire.load(tmp_path / "capture", base=[None, old]), [old, new])


def test_verify_with_a_base_checks_what_edits_have_left(pair, tmp_path):
    old, _ = pair
    base, path = tmp_path / "base.ndw", tmp_path / "edited.ndw"
    ndwire.save(base, old)
    ndwire.save(path, old, codec="raw")
    with ndwire.open(path, "a") as file:
        del file["a"]
    damaged = bytearray(path.read_bytes())
    damaged[100_000] ^= 1
    path.write_bytes(damaged)
    for arguments in [], ["--base", base]:
        command = ["ndwire", "verify", path, *arguments]
        assert subprocess.run(command, check=False).returncode == 1
