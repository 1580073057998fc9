"""ndwire.numpy and ndwire.torch, against the libraries that they stand in for."""

import inspect
import io

import ml_dtypes
import numpy as np
import pytest
import safetensors
import safetensors.numpy
from frameworks import need
from round_trip import assert_same, random_array

import ndwire
import ndwire.numpy

TYPES = ["?", "u1", "i2", "u4", "i8", "f2", "f4", "f8", "c8", ml_dtypes.bfloat16]
ARRAYS = {f"{9 - i}": random_array(t, (4, 6)) for i, t in enumerate(TYPES)}


@pytest.mark.parametrize("framework", ["numpy", "torch"])
def test_the_arguments_are_safetensors(framework):
    need(framework)
    ours, theirs = need(f"ndwire.{framework}"), need(f"safetensors.{framework}")
    names = ["save", "load", "save_file", "load_file"]
    for name in names + ["save_model", "load_model"] * (framework == "torch"):
        found = inspect.signature(getattr(ours, name)).parameters.values()
        wanted = inspect.signature(getattr(theirs, name)).parameters.values()
        wanted = [(p.name, p.kind, p.default) for p in wanted]
        assert [(p.name, p.kind, p.default) for p in found][: len(wanted)] == wanted


def observe(opener, path, framework):
    with opener(path, framework=framework, device="cpu", backend="pread") as file:
        names = file.keys()
        parts = [file.get_slice(name) for name in names]
        return [
            names,
            sorted(file.offset_keys()),
            file.metadata(),
            [file.get_tensor(name) for name in names],
            dict(sorted(file.get_tensors().items())),
            [(part.get_shape(), part.get_dtype(), part[1:3, :2]) for part in parts],
        ]


@pytest.mark.parametrize("metadata", [None, {"format": "np"}])
def test_safe_open_answers_as_safetensors_does(tmp_path, metadata):
    safetensors.numpy.save_file(ARRAYS, tmp_path / "theirs", metadata)
    ndwire.numpy.save_file(ARRAYS, tmp_path / "ours", metadata)
    wanted = observe(safetensors.safe_open, tmp_path / "theirs", "np")
    assert_same(observe(ndwire.safe_open, tmp_path / "ours", "np"), wanted)
    assert_same(observe(ndwire.safe_open, tmp_path / "theirs", "np"), wanted)
    assert_same(ndwire.numpy.load_file(tmp_path / "ours"), ARRAYS)


def test_bytes_go_both_ways():
    assert_same(ndwire.numpy.load(ndwire.numpy.save(ARRAYS, {"a": "b"})), ARRAYS)
    theirs = safetensors.numpy.save({"a": ARRAYS["3"]})
    assert_same(ndwire.numpy.load(theirs), {"a": ARRAYS["3"]})


def test_bad_arguments_are_explained(tmp_path):
    path = tmp_path / "a.ndw"
    ndwire.numpy.save_file({"encoder.weight": np.ones(1)}, path)
    with pytest.raises(KeyError, match=r"encoder\.weight"):
        ndwire.safe_open(path, "np").get_tensor("encoder.wieght")
    for options in [{"framework": "tf"}, {"device": "cuda"}, {"backend": "ftp"}]:
        with pytest.raises(ValueError, match=next(iter(options))):
            ndwire.safe_open(path, **{"framework": "np", **options})
    with pytest.raises(TypeError, match=r"ndwire\.save"):
        ndwire.numpy.save(path, np.ones(1))


@pytest.mark.parametrize("name", ["a", "a.npz"])
def test_savez_and_load_act_as_numpys(tmp_path, name):
    seen = []
    for module in [np, ndwire.numpy]:
        rows = np.array([(1, 2.5)], [("id", "i4"), ("x", "f8")])
        module.savez(tmp_path / name, [1, 2], 3.5, words=["a", "bc"], rows=rows)
        with module.load(tmp_path / "a.npz") as file:
            seen.append([file.files, dict(file), "words" in file, len(file)])
    assert_same(*seen)
    with ndwire.open(tmp_path / "a.npz") as file:
        assert file.format == "ndw"


def test_load_gives_a_bare_array_as_numpys_does(tmp_path):
    for array in [ARRAYS["3"], np.zeros(2, "i4,f4")]:
        ndwire.save(tmp_path / "a.ndw", array)
        assert_same(ndwire.numpy.load(tmp_path / "a.ndw"), array)


def test_torch_tensors_come_as_from_safetensors(tmp_path):
    torch, ours, theirs = map(need, ["torch", "ndwire.torch", "safetensors.torch"])
    values = torch.arange(24.0).reshape(4, 6)
    names = ["float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "bfloat16", "int8"]
    tensors = {name: values.to(getattr(torch, name)) for name in names}
    tensors["parameter"] = torch.nn.Parameter(values)
    ours.save_file(tensors, tmp_path / "ours")
    theirs.save_file(tensors, tmp_path / "theirs")
    found = observe(ours.safe_open, tmp_path / "ours", "pt")
    wanted = observe(safetensors.safe_open, tmp_path / "theirs", "pt")
    assert ndwire.dumps(found, codec="raw") == ndwire.dumps(wanted, codec="raw")
    for back in [ours.load_file(tmp_path / "ours"), ours.load(ours.save(tensors))]:
        assert ours.save(back) == ours.save(tensors)
        assert not back["parameter"].requires_grad
    assert ours.load_file(tmp_path / "ours", device="meta")["int8"].is_meta
    assert ours.safe_open(tmp_path / "ours", "pt", "meta").get_tensor("int8").is_meta
    with pytest.raises(ValueError, match="'step' is a int"):
        ours.save_file({"step": 1}, tmp_path / "ours")


def test_save_and_load_act_as_torchs(tmp_path):
    torch, ours = need("torch"), need("ndwire.torch")
    checkpoint = {"model": torch.nn.Linear(2, 2).state_dict(), "epoch": 3}
    memory = io.BytesIO()
    ours.save(checkpoint, tmp_path / "a.pt")
    ours.save(checkpoint, f=memory)
    memory.seek(0)
    for source in [tmp_path / "a.pt", str(tmp_path / "a.pt"), memory]:
        back = ours.load(source, map_location=torch.device("cpu"), weights_only=True)
        torch.testing.assert_close(back, checkpoint, rtol=0, atol=0)
    assert ours.load(tmp_path / "a.pt", "meta")["model"]["bias"].is_meta


def test_the_usual_keywords_of_torch_are_taken(tmp_path):
    torch, ours, path = need("torch"), need("ndwire.torch"), tmp_path / "a.pt"
    ours.save([torch.ones(1), torch.__version__], path, pickle_protocol=4)
    for where, device in [
        (lambda storage, _: storage, "cpu"),
        (lambda *_: torch.UntypedStorage(0, device="meta"), "meta"),
        ({"cuda:0": "cpu"}, "cpu"),
        ({"cpu": "meta"}, "meta"),
    ]:
        tensor, version = ours.load(path, map_location=where)
        assert tensor.device.type == device
        assert_same(version, torch.__version__)
    with pytest.raises(TypeError, match="codec"):
        ours.save({}, path, codec="raw")


def test_no_mmap_mode_promises_to_write_back(tmp_path):
    ndwire.numpy.savez(tmp_path / "a.npz", [1])
    assert ndwire.numpy.load(tmp_path / "a.npz", mmap_mode="r")["arr_0"] == [1]
    with pytest.raises(ValueError, match="cannot reach"):
        ndwire.numpy.load(tmp_path / "a.npz", "r+")
