"""What torch's checkpoints hold comes back usable."""

import subprocess
import sys

import numpy as np
import pytest
from frameworks import need
from round_trip import assert_same, run_python

import ndwire

torch = need("torch")
training = need("training")
schedules = torch.optim.lr_scheduler


def through_torch(tree):
    return ndwire.loads(ndwire.dumps(tree), framework="torch")


def with_numpy(tree):
    """The same classes around arrays that `assert_same` can compare."""
    if isinstance(tree, torch.Tensor):
        return type(tree), tree.requires_grad, tree.detach().numpy()
    if isinstance(tree, dict):
        return type(tree), {key: with_numpy(item) for key, item in tree.items()}
    if isinstance(tree, list | tuple):
        return type(tree), [with_numpy(item) for item in tree]
    return tree


def test_a_run_resumed_in_a_new_process_matches_bit_for_bit(tmp_path):
    run = training.Run(seed=1)
    run.train(5)
    ndwire.save(tmp_path / "step5.ndw", run.state())
    run.train(12)
    command = [sys.executable, training.__file__, tmp_path / "end.pt", "12"]
    subprocess.run([*command, tmp_path / "step5.ndw"], check=True)
    resumed = torch.load(tmp_path / "end.pt", weights_only=False)
    assert_same(with_numpy(resumed), with_numpy(run.state()))


def test_a_state_dict_keeps_the_versions_of_its_modules():
    state = training.Model().state_dict()
    back = through_torch(state)
    assert_same(with_numpy(back), with_numpy(state))
    assert back._metadata == state._metadata
    assert back._metadata["mix.1"] == {"version": 2}
    assert back["head.weight"] is back["embed.weight"]
    state._metadata["mix"] = {1: (2,)}
    with pytest.raises(TypeError, match=r'"model": .*_metadata'):
        ndwire.dumps({"model": state})


def test_parameters_sizes_dtypes_and_devices_keep_their_class():
    weight = torch.nn.Parameter(torch.arange(3.0))
    tree = {
        "weight": weight,
        "data": weight.detach(),
        "again": weight,
        "frozen": torch.nn.Parameter(torch.arange(2), requires_grad=False),
        "plain": [torch.Size([2, 3]), torch.bfloat16, torch.device("cuda:1")],
    }
    back = through_torch(tree)
    assert_same(with_numpy(back), with_numpy(tree))
    assert back["weight"] is back["again"]
    assert back["weight"].data_ptr() == back["data"].data_ptr()
    assert_same(ndwire.loads(ndwire.dumps(weight)), np.arange(3, dtype="f4"))


def test_a_named_tuple_that_could_not_be_made_again_is_refused():
    with pytest.raises(TypeError, match=r'"best": .*max'):
        ndwire.dumps({"best": torch.ones(2).max(0)})


def test_a_reader_without_torch_gets_plain_values(tmp_path):
    tree = [torch.nn.Parameter(torch.ones(1)), torch.Size([2]), torch.half]
    ndwire.save(tmp_path / "a.ndw", tree)
    script = (
        "import sys, ndwire; print(ndwire.load(sys.argv[1]), 'torch' in sys.modules)"
    )
    printed = run_python(script, tmp_path / "a.ndw")
    assert printed == "[array([1.], dtype=float32), (2,), 'float16'] False"


@pytest.mark.parametrize(
    ("optimizer", "scheduler"),
    [
        ("SGD", lambda o: schedules.OneCycleLR(o, 0.1, total_steps=9)),
        ("RMSprop", lambda o: schedules.CyclicLR(o, 0.01, 0.1)),
        ("NAdam", lambda o: schedules.LambdaLR(o, lambda step: 0.9**step)),
        ("Adagrad", lambda o: schedules.CosineAnnealingWarmRestarts(o, 3)),
        ("LBFGS", schedules.ReduceLROnPlateau),
    ],
)
def test_other_optimizers_and_schedulers_come_back(optimizer, scheduler):
    weight = torch.nn.Parameter(torch.arange(4.0))
    optimizer = getattr(torch.optim, optimizer)([weight], lr=0.01)
    scheduler = scheduler(optimizer)

    def closure():
        loss = weight.pow(4).sum()
        loss.backward()
        return loss.detach()

    optimizer.step(closure)
    state = [optimizer.state_dict(), scheduler.state_dict()]
    assert_same(with_numpy(through_torch(state)), with_numpy(state))


@pytest.mark.parametrize("name", ["MT19937", "PCG64", "Philox", "SFC64"])
def test_numpy_generators_take_their_state_from_a_torch_reader(name):
    bits = getattr(np.random, name)
    first, second = bits(1), bits(2)
    second.state = through_torch(first.state)
    assert_same(second.random_raw(9), first.random_raw(9))


@pytest.mark.filterwarnings("ignore:.*fork", "ignore:This DataLoader will create")
def test_data_loader_workers_share_a_file_opened_before_they_forked(tmp_path):
    table = np.arange(2**21, dtype="f4").reshape(8, -1)
    ndwire.save(tmp_path / "a.ndw", {"table": table}, threads=4)
    with ndwire.open(tmp_path / "a.ndw", framework="torch", threads=4) as file:

        class Rows(torch.utils.data.Dataset):
            def __len__(self):
                return 4

            def __getitem__(self, i):
                return file["table"][2 * i : 2 * i + 2]

        file["table"].read()
        loader = torch.utils.data.DataLoader(
            Rows(), None, num_workers=2, multiprocessing_context="fork", timeout=120
        )
        assert_same(torch.cat(list(loader)).numpy(), table)
