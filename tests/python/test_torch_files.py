"""The files of torch.save. Those under golden/torch need no torch to test."""

import argparse
import collections
import io
import json
import os
import pickle
import random
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from round_trip import assert_same

import ndwire

GOLDEN = Path(__file__).parent.parent / "golden" / "torch"
# torch.save's keywords for each golden file.
FORMS = {
    "zip.pt": {},
    "protocol5.pt": {"pickle_protocol": 5},
    "old.pt": {"_use_new_zipfile_serialization": False},
}


def checkpoint(tensor, half):
    """The golden files hold checkpoint(torch.from_numpy, torch.Tensor.bfloat16)."""
    base = tensor(np.arange(24, dtype="f4").reshape(4, 6))
    return {
        "model": collections.OrderedDict(
            w=base, tied=base, t=base.T, part=base[1:, ::2], h=half(base[0])
        ),
        "optimizer": {0: {"step": base[2, 3, ...], "betas": (0.9, 0.999)}, 1: {}},
        "types": [tensor(np.ones(2, dtype)) for dtype in "?bBhiqedFD"],
        "empty": tensor(np.zeros((3, 0, 2), "i8")),
        "plain": [None, True, -(2**31), 2**40, -(2**100), "größe", b"\0\xff", b""],
        "numpy": [
            np.float64(0.25),
            np.arange(6, dtype=">u4").reshape(2, 3).T,
            np.array(["a", "bé"]),
            np.array([5], "m8[3ms]"),
        ],
    }


def expected():
    tree = checkpoint(np.asarray, lambda array: array.astype(ml_dtypes.bfloat16))
    tree["types"] = [array.view(array.dtype.name) for array in tree["types"]]
    return tree


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


def saved(torch, tree, **options):
    out = io.BytesIO()
    torch.save(tree, out, **options)
    return io.BytesIO(out.getvalue())


def zipped(content, **storages):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as file:
        file.writestr("x/data.pkl", content)
        for name, data in storages.items():
            file.writestr(f"x/{name}", data)
    return io.BytesIO(out.getvalue())


@pytest.mark.parametrize("name", FORMS)
def test_golden_files(tmp_path, name):
    ndwire.convert(GOLDEN / name, tmp_path / "a.ndw", sync=False)
    for path in [GOLDEN / name, tmp_path / "a.ndw"]:
        tree = ndwire.load(path)
        assert_same(tree, expected())
        assert tree["model"]["tied"] is tree["model"]["w"]


@pytest.mark.parametrize("name", FORMS)
def test_every_cut_is_an_error(name):
    whole = (GOLDEN / name).read_bytes()
    for size in range(0, len(whole), 7):
        with pytest.raises(ndwire.CorruptError):
            ndwire.load(io.BytesIO(whole[:size]))


def test_a_checkpoint_that_was_zipped_again_big_endian():
    with zipfile.ZipFile(GOLDEN / "zip.pt") as file:
        entries = {name.split("/", 1)[1]: file.read(name) for name in file.namelist()}
    entries["byteorder"] = b"big"
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as file:
        for name, data in entries.items():
            file.writestr(f"other/{name}", data)
    got = ndwire.load(io.BytesIO(out.getvalue()))["model"]["part"]
    assert_same(got, expected()["model"]["part"].byteswap())


def test_a_view_cannot_leave_its_storage():
    with zipfile.ZipFile(GOLDEN / "zip.pt") as file:
        content = file.read("zip/data.pkl")
    with pytest.raises(ndwire.CorruptError, match=r'"model/w": .* 4 bytes past'):
        ndwire.load(zipped(content, **{"data/0": bytes(92)}))
    with pytest.raises(ndwire.CorruptError, match="not in the file"):
        ndwire.load(zipped(content))


PLAIN = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.binary(),
    lambda inner: (
        st.lists(inner)
        | st.lists(inner).map(tuple)
        | st.dictionaries(st.text() | st.integers(-(2**63), 2**63 - 1), inner)
    ),
    max_leaves=12,
)


@given(PLAIN, st.integers(2, 5))
def test_plain_values_of_every_protocol(value, protocol):
    tree = [value, value]
    assert_same(ndwire.load(zipped(pickle.dumps(tree, protocol))), tree)


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_the_standard_classes(protocol):
    tree = [
        collections.Counter({3: 1}),
        collections.defaultdict(dict, a={}),
        random.Random(1).getstate(),
        np.random.default_rng(1).bit_generator.state,
    ]
    assert_same(ndwire.load(zipped(pickle.dumps(tree, protocol))), tree)
    others = [{5}, frozenset([6]), bytearray(b"\xe9"), 1 + 2j]
    got = ndwire.load(zipped(pickle.dumps(others, protocol)))
    assert got == [[5], [6], b"\xe9", 1 + 2j]


class MakesFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize("protocol", [2, 5])
def test_objects_are_refused_by_name_and_never_run(tmp_path, protocol):
    for value, words in [
        (MakesFolder(tmp_path / "ran"), r"pickled object \(posix.mkdir\)"),
        (argparse.Namespace(lr=1), r"pickled object \(argparse.Namespace\)"),
        (print, r"pickled object \(builtins.print\)"),
        (np.array([None]), "pickled Python objects"),
        (np.ma.array([1]), "pickled object"),
        ({(1, 2): 3}, "neither str nor int"),
    ]:
        content = pickle.dumps({"a": [value]}, protocol)
        with pytest.raises(ndwire.UnsupportedError, match=f'"a/0".*{words}'):
            ndwire.load(zipped(content))
    with pytest.raises(ndwire.CorruptError, match="pickled Python object"):
        ndwire.load(io.BytesIO(pickle.dumps(MakesFolder(tmp_path / "ran"), protocol)))
    assert os.listdir(tmp_path) == []


def test_cycles_and_endless_sharing_are_refused():
    cycle = []
    cycle.append(cycle)
    doubled = "x" * 10_000
    for _ in range(60):
        doubled = [doubled, doubled]
    for value, words in [(cycle, "depth"), (doubled, "size")]:
        with pytest.raises(ndwire.LimitError, match=f"the {words} of the tree"):
            ndwire.load(zipped(pickle.dumps(value)))


@pytest.mark.parametrize("options", FORMS.values())
def test_this_torch_writes_what_the_golden_files_hold(torch, options):
    tree = checkpoint(torch.from_numpy, torch.Tensor.bfloat16)
    assert_same(ndwire.load(saved(torch, tree, **options)), expected())


@settings(max_examples=60)
@given(data=st.data(), options=st.sampled_from(list(FORMS.values())))
def test_any_view(torch, data, options):
    rank = data.draw(st.integers(0, 3))
    shape = data.draw(st.tuples(*[st.sampled_from([0, 1, 2, 5, 70])] * rank))
    strides = data.draw(st.tuples(*[st.sampled_from([0, 1, 3, 70, 2100])] * rank))
    storage = torch.arange(450_000, dtype=torch.float32)
    view = storage.as_strided(shape, strides, data.draw(st.integers(0, 9)))
    assert_same(ndwire.load(saved(torch, view, **options)), view.numpy())


def test_a_checkpoint_without_crcs(torch):
    torch.serialization.set_crc32_options(False)
    try:
        file = saved(torch, torch.arange(3))
    finally:
        torch.serialization.set_crc32_options(True)
    assert ndwire.load(file).tolist() == [0, 1, 2]


def test_every_dtype(torch):
    names = "uint16 uint32 uint64 float8_e4m3fn float8_e5m2 float8_e8m0fnu complex32"
    raw = torch.arange(48, dtype=torch.uint8)
    tree = {name: raw.clone().view(getattr(torch, name))[2:] for name in names.split()}
    for name, got in ndwire.load(saved(torch, tree), framework="torch").items():
        assert got.dtype == tree[name].dtype
        assert got.view(torch.uint8).tolist() == tree[name].view(torch.uint8).tolist()


def test_lazy_conjugates_and_negations(torch):
    z = torch.tensor([1 + 2j, -3 - 4j, 5j])
    got = ndwire.load(saved(torch, [z, z.conj(), z.clone().conj().imag]))
    assert [x.tolist() for x in got] == [z.tolist(), z.conj().tolist(), [-2, 4, -5]]


@pytest.mark.filterwarnings("ignore:.*quantize")
def test_quantized_tensors(torch):
    x = torch.arange(6.0).reshape(2, 3)
    scales, zeros = torch.tensor([0.5, 0.1, 2]), torch.tensor([1, 2, 3])
    tree = [
        torch.quantize_per_tensor(x, 0.5, 3, torch.quint8),
        torch.quantize_per_channel(x, scales, zeros, 1, torch.qint8),
    ]
    got = ndwire.load(saved(torch, tree), framework="torch")
    assert all(torch.equal(a, b) for a, b in zip(got, tree, strict=True))


def test_a_training_checkpoint_resumes(torch):
    def make():
        model = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.BatchNorm1d(4))
        optimizer = torch.optim.AdamW(model.parameters())
        return model, optimizer, torch.optim.lr_scheduler.MultiStepLR(optimizer, [1])

    def step(model, optimizer, scheduler):
        optimizer.zero_grad()
        model(torch.arange(6.0).reshape(2, 3)).pow(3).sum().backward()
        optimizer.step()
        scheduler.step()
        return model[0].weight.tolist()

    parts, resumed = make(), make()
    step(*parts)
    file = saved(torch, [part.state_dict() for part in parts])
    states = ndwire.load(file, framework="torch")
    assert states[0]._metadata == parts[0].state_dict()._metadata
    for part, state in zip(resumed, states, strict=True):
        part.load_state_dict(state)
    assert step(*resumed) == step(*parts)


def test_torchs_own_classes(torch):
    tagged = torch.ones(1)
    tagged.note = "left out"
    tree = [torch.Size([2]), torch.float16, torch.device("cuda", 1), tagged]
    tree.append(torch.nn.Parameter(torch.ones(1)))
    got = ndwire.load(saved(torch, tree), framework="torch")
    assert [repr(item) for item in got] == [repr(item) for item in tree]
    for value, words in [
        (torch.nn.Linear(1, 1), "torch.nn.modules.linear.Linear"),
        (torch.eye(2).to_sparse(), "sparse"),
        (torch.empty(2, device="meta"), "meta device"),
    ]:
        with pytest.raises(ndwire.UnsupportedError, match=words):
            ndwire.load(saved(torch, value))


@pytest.mark.parametrize("protocol", [2, 5])
def test_numpy_keys_become_plain_ones(protocol):
    keys = {np.str_("é"): 0, np.int64(-(2**40)): 1, np.int32(7): 2}
    got = ndwire.load(zipped(pickle.dumps(keys, protocol)))
    assert_same(got, {"é": 0, -(2**40): 1, 7: 2})
    with pytest.raises(ndwire.UnsupportedError, match="neither str nor int"):
        ndwire.load(zipped(pickle.dumps({np.float64(1): 0}, protocol)))


def test_the_version_of_torch_is_a_string(torch):
    got = ndwire.load(saved(torch, {"version": torch.__version__}))
    assert_same(got, {"version": str(torch.__version__)})


@pytest.mark.parametrize("form", ["zip.pt", "old.pt"])
def test_shards_with_their_index(tmp_path, torch, form):
    a, c = torch.arange(6.0), torch.ones(2, dtype=torch.int8)
    torch.save({"a": a, "b": a}, tmp_path / "1.bin", **FORMS[form])
    torch.save({"c": c}, tmp_path / "2.bin", **FORMS[form])
    torch.save({"c": c, "step": 8}, tmp_path / "3.bin", **FORMS[form])
    index = tmp_path / "pytorch_model.bin.index.json"

    def load(**places):
        index.write_text(json.dumps({"metadata": {}, "weight_map": places}))
        return ndwire.load(index)

    got = load(a="1.bin", b="1.bin", c="2.bin")
    assert_same(got, {"a": a.numpy(), "b": a.numpy(), "c": c.numpy()})
    assert got["a"] is got["b"]
    with ndwire.open(index) as file:
        assert file["c"].view().tolist() == [1, 1]
    for places, words in [
        ({"a": "1.bin"}, "1.bin: it has 2 arrays"),
        ({"d": "2.bin"}, '2.bin: array "d" is not here'),
        ({"c": "3.bin"}, "3.bin: it is not .* one dict of tensors"),
        ({"c": "2.bin", "d": "4.bin"}, '"4.bin", .* is missing'),
        ({"c": "2.bin", "d": index.name}, "JSON"),
        ({"c": f"../{tmp_path.name}/2.bin"}, "folder"),
    ]:
        with pytest.raises(ndwire.CorruptError, match=words):
            load(**places)
