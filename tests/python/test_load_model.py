import copy
import re
import sys
from pathlib import Path

import pytest
from frameworks import need
from round_trip import run_python

import ndwire

torch = need("torch")
ours = need("ndwire.torch")
theirs = need("safetensors.torch")
Model = need("training").Model
nn = torch.nn


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.ndw"


def assert_equal(model, other):
    torch.testing.assert_close(model.state_dict(), other.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("writer", [ours, theirs])
def test_the_parameters_are_filled_where_they_are(path, writer):
    saved, model = Model(), Model()
    saved(torch.arange(8))
    writer.save_model(saved, path)
    places = [tensor.data_ptr() for tensor in model.state_dict().values()]
    assert ours.load_model(model, path) == (set(), [])
    assert_equal(model, saved)
    assert [tensor.data_ptr() for tensor in model.state_dict().values()] == places
    assert model.head.weight is model.embed.weight
    assert model.head.weight.requires_grad


def test_the_model_keeps_its_dtypes_and_strides(path):
    saved, model = nn.Conv2d(3, 4, 2), nn.Conv2d(3, 4, 2)
    saved.register_buffer("count", torch.tensor([7]))
    model.register_buffer("count", torch.tensor(0.0))
    model.to(torch.bfloat16, memory_format=torch.channels_last)
    ours.save_model(saved, path)
    ours.load_model(model, path)
    assert torch.equal(model.weight, saved.weight.bfloat16())
    assert model.weight.is_contiguous(memory_format=torch.channels_last)
    assert model.count == 7


def test_unaligned_parameters_are_filled(path):
    saved, model = nn.Embedding(5000, 1000), nn.Embedding(1, 1)
    memory = torch.frombuffer(bytearray(20_000_001), dtype=torch.float32, offset=1)
    model.weight = nn.Parameter(memory.view(5000, 1000))
    ours.save_model(saved, path, sync=False)
    ours.load_model(model, path)
    assert torch.equal(memory, saved.weight.flatten())


def test_other_names_are_reported_as_by_safetensors(path):
    tensors = {"weight": torch.ones(2, 2), "extra": torch.ones(1)}
    theirs.save_file(tensors, path)
    model = nn.Linear(2, 2)
    before = model.weight.clone()
    with pytest.raises(RuntimeError) as wanted:
        theirs.load_model(nn.Linear(2, 2), path)
    with pytest.raises(RuntimeError) as found:
        ours.load_model(model, path)
    assert str(found.value) == str(wanted.value)
    assert torch.equal(model.weight, before)
    wanted = theirs.load_model(nn.Linear(2, 2), path, strict=False)
    assert ours.load_model(model, path, strict=False) == wanted
    assert torch.equal(model.weight, tensors["weight"])


def test_a_model_that_cannot_take_the_file_is_left_alone(path):
    ours.save_file({"bias": torch.zeros(2), "weight": torch.ones(2, 3)}, path)
    model = nn.Linear(2, 2)
    with pytest.raises(RuntimeError, match=r"'weight'.*\(2, 3\).*\(2, 2\)"):
        ours.load_model(model, path, strict=False)
    assert model.bias.all()
    with pytest.raises(RuntimeError, match="to_empty"):
        ours.load_model(nn.Linear(3, 2, device="meta"), path)
    ndwire.save(path, torch.ones(1))
    with pytest.raises(RuntimeError, match="no state dict"):
        ours.load_model(model, path)


def test_ties_may_differ_between_file_and_model(path):
    tied, untied = Model(), Model()
    untied.head.weight = nn.Parameter(torch.zeros(50, 16))
    ours.save_model(untied, path)
    with pytest.raises(RuntimeError, match=r'Unexpected.*"head\.weight"'):
        ours.load_model(tied, path)
    ours.save_model(tied, path)
    ours.load_model(untied, path)
    assert_equal(untied, tied)
    ours.save_model(untied, path)
    assert ours.load_model(Model(), path) == (set(), [])


@pytest.mark.parametrize("writer", [ours, theirs])
def test_a_buffer_may_be_part_of_a_parameter(path, writer):
    saved, model = nn.Linear(4, 4), nn.Linear(4, 4)
    for module in (saved, model):
        module.register_buffer("rows", module.weight.detach()[1:3])
    writer.save_model(saved, path)
    assert ours.load_model(model, path) == (set(), [])
    assert_equal(model, saved)


class Versioned(nn.Linear):
    """Version 1 swapped the two."""

    _version = 2
    notes = None

    def __init__(self):
        super().__init__(2, 2)
        self.bias = nn.Parameter(torch.rand(2, 2))

    def _load_from_state_dict(self, state, prefix, metadata, *rest):
        if metadata.get("version", 1) < 2:
            weight, bias = prefix + "weight", prefix + "bias"
            state[weight], state[bias] = state[bias], state[weight]
        super()._load_from_state_dict(state, prefix, metadata, *rest)


class Noted(nn.Linear):
    notes = None

    def get_extra_state(self):
        return self.notes

    def set_extra_state(self, notes):
        self.notes = notes


def test_loaders_versions_extra_state_and_lazy_modules_work(path):
    saved = nn.Sequential(Versioned(), Noted(1, 1), nn.Linear(3, 2))
    saved[1].notes = {"seen": torch.arange(3), "by": "me"}
    model = nn.Sequential(Versioned(), Noted(1, 1), nn.LazyLinear(2))
    ours.save_model(saved, path)
    ours.load_model(model, path)
    assert (model[1].notes["seen"].tolist(), model[1].notes["by"]) == ([0, 1, 2], "me")
    assert_equal(model[::2], saved[::2])
    ours.save_file(saved[0].state_dict(), path)
    ours.load_model(model[0], path)
    assert torch.equal(model[0].weight, saved[0].bias)
    assert torch.equal(model[0].bias, saved[0].weight)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_no_second_copy_is_made(path):
    # 256 MiB, in a process that may allocate 96 MiB more than it has.
    script = """
        import resource, sys, torch, ndwire.torch
        model = torch.nn.Module()
        model.weight = torch.nn.Parameter(torch.ones(1 << 26))
        ndwire.torch.save_model(model, sys.argv[1], threads=2)
        model.weight.data.zero_()
        held = int(open("/proc/self/statm").read().split()[5]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_DATA, (held + (96 << 20),) * 2)
        ndwire.torch.load_model(model, sys.argv[1], threads=2)
        print(model.weight.min().item())
    """
    assert run_python(script, path) == "1.0"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("family", ["Llama", "GPT2"])
def test_the_documented_recipe_runs_a_transformers_model(tmp_path, monkeypatch, family):
    transformers = need("transformers")
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = getattr(transformers, f"{family}Config")(
        vocab_size=64, tie_word_embeddings=True, **sizes
    )
    original = transformers.AutoModelForCausalLM.from_config(config, dtype="bfloat16")
    # The published GPT-2 names its weights as the model without a head does.
    published = original.transformer if family == "GPT2" else original
    published.save_pretrained(tmp_path / "model")
    monkeypatch.chdir(tmp_path)
    ndwire.convert("model/model.safetensors", "model.ndw")
    wanted = transformers.AutoModelForCausalLM.from_pretrained("model")
    Path("model/model.safetensors").unlink()

    page = (Path(__file__).parents[2] / "docs/frameworks.md").read_text()
    recipe = re.search(r"## transformers.*?```python\n(.*?)```", page, re.DOTALL)[1]
    names = {}
    exec(recipe, names)
    tokens = torch.arange(9)[None]
    assert torch.equal(names["model"](tokens).logits, wanted(tokens).logits)


@pytest.mark.parametrize("in_place", [False, True])
def test_a_delta_is_loaded(path, in_place):
    saved = nn.Sequential(nn.Linear(300, 300), nn.BatchNorm1d(300))
    old = copy.deepcopy(saved)
    saved(torch.rand(4, 300))
    saved[0].weight.data[3] = 0
    ours.save_model(saved, path, base=old.state_dict())
    model = old if in_place else copy.deepcopy(old)
    ours.load_model(model, path, base=old.state_dict())
    assert_equal(model, saved)
