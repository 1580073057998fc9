"""The `checkpoints` suite: a training run's whole state, against torch.save."""

import contextlib
import dataclasses
import random
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from bench import models, system, timing
from bench.formats import as_numpy
from bench.options import Options
from bench.report import Report, mebibytes, speed, thread_count
from bench.targets import Scorecard, Verdict, faster
from bench.workers import Workers

_METHOD = """
Each trained model takes three more steps of AdamW on seeded random tokens, so
that the optimizer's moments are real. One call saves the model, the optimizer,
the scheduler and the generators, and ends with fsync. Loads come from the page
cache, into fresh memory; torch's is the faster of a plain load and of a mapping
that is cloned. Speeds are GB/s of tensors. Extra is the peak memory beyond the
tensors, when saving and when loading.
"""
_GOALS = {
    "save": "vs the faster torch.save with fsync; must 1.3x, aim 2x",
    "load": "vs the faster torch.load; must 1x, aim 2x",
    "load, plain": "the same vs torch as installed",
    "memory": "extra, saving or loading; must be under 128 MiB",
    "load_model": "memory added by filling the model; must be under 128 MiB",
}
_LANGUAGE_MODELS = ("smollm2", "gpt2")
_CONTENDERS = {
    "ndwire": system.AS_INSTALLED,
    "torch": system.AS_INSTALLED,
    "torch, huge pages": system.HUGE_PAGES,
}


@dataclasses.dataclass(frozen=True)
class _Result:
    percent: float
    save: float  # GB/s.
    load: float
    save_extra: int  # Bytes.
    load_extra: int


def run(options: Options, report: Report) -> None:
    """Measures every contender, then judges the targets."""
    report.heading("Checkpoints", level=2)
    report.paragraph(_METHOD)
    scorecard = Scorecard(_GOALS)
    source = options.scratch / "trained.pt"
    with contextlib.closing(Workers(report)) as workers:
        for model in (m for m in _LANGUAGE_MODELS if m in options.models):
            job = partial(_train, models.DEFAULTS[model], source, options.scratch)
            for filling in workers.run("training", job, system.AS_INSTALLED):
                for threads in options.threads:
                    case = f"{model}, {thread_count(threads)}"
                    report.heading(f"{case}, {source.stat().st_size / 1e6:.0f} MB")
                    results = _run_case(case, source, threads, options, workers, report)
                    scorecard.add(case, _judge(results, filling))
                source.unlink()
    scorecard.show("Checkpoint targets", report)


def _run_case(
    case: str,
    source: Path,
    threads: int,
    options: Options,
    workers: Workers,
    report: Report,
) -> dict[str, _Result]:
    results = {}
    for name in filter(options.wants, _CONTENDERS):
        job = partial(_measure, name == "ndwire", source, threads, options)
        for result in workers.run(name, job, _CONTENDERS[name]):
            results[name] = result
            figures = dataclasses.asdict(result)
            report.record("checkpoints", case=case, name=name, **figures)
    report.table(
        ["Contender", "Size %", "Save", "Load", "Extra MiB"],
        [
            [
                *(name, f"{r.percent:.1f}", speed(r.save), speed(r.load)),
                f"{mebibytes(r.save_extra)}, {mebibytes(r.load_extra)}",
            ]
            for name, r in results.items()
        ],
    )
    return results


def _judge(results: dict[str, _Result], filling: int) -> dict[str, Verdict | None]:
    def memory(nbytes: int) -> Verdict:
        return Verdict(f"{mebibytes(nbytes)} MiB", must=nbytes < 128 << 20)

    if "ndwire" not in results:
        return {}
    ours = results["ndwire"]
    peers = [result for name, result in results.items() if name != "ndwire"]
    save = max((peer.save for peer in peers), default=None)
    load = max((peer.load for peer in peers), default=None)
    plain = results["torch"].load if "torch" in results else None
    return {
        "save": faster(ours.save, save, None, must=1.3, aim=2),
        "load": faster(ours.load, load, None, must=1, aim=2),
        "load, plain": faster(ours.load, plain, None, must=1, aim=2),
        "memory": memory(max(ours.save_extra, ours.load_extra)),
        "load_model": memory(filling),
    }


def _train(name: str, dest: Path, scratch: Path, _lane: int) -> int:
    """Writes a checkpoint. Returns the memory that load_model adds."""
    torch, ndwire_torch = import_module("torch"), import_module("ndwire.torch")
    import_module("ml_dtypes")  # Teaches NumPy the name "bfloat16".
    torch.manual_seed(0)
    model = import_module("transformers").AutoModelForCausalLM.from_pretrained(name)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 100)
    for _ in range(3):
        tokens = torch.randint(model.config.vocab_size, (1, 64))
        model(tokens, labels=tokens).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        scheduler.step()
    state = {
        "model": model.state_dict(),
        "optimizer": optimizer.state_dict(),
        "scheduler": scheduler.state_dict(),
        "rng": [torch.get_rng_state(), random.Random(0).getstate()],
    }
    torch.save(state, dest)
    system.sync(dest)

    path = scratch / "model.ndw"
    ndwire_torch.save_model(model, path)
    expected = {key: tensor.clone() for key, tensor in state["model"].items()}
    for tensor in state["model"].values():
        tensor.zero_()
    memory = system.PeakMemory()
    ndwire_torch.load_model(model, path)
    added = memory.growth()
    path.unlink()
    _check(dict(model.state_dict()), expected)
    return added


def _measure(
    ours: bool, source: Path, threads: int, options: Options, _lane: int
) -> _Result:
    system.share_one_heap()
    torch = import_module("torch")
    torch.set_num_threads(threads)
    import_module("ml_dtypes")
    state = torch.load(source)
    nbytes = sum({t.data_ptr(): t.nbytes for t in _tensors(state)}.values())
    path = options.scratch / "checkpoint"
    save: Callable[[], object]
    loads: list[Callable[[], object]]
    if ours:
        ndwire = import_module("ndwire")
        save = partial(ndwire.save, path, state, threads=threads)
        loads = [partial(ndwire.load, path, framework="torch", threads=threads)]
    else:
        save = partial(_torch_save, state, path)
        loads = [partial(torch.load, path), partial(_torch_map_and_clone, path)]

    def remove() -> None:
        path.unlink(missing_ok=True)
        system.sync(path.parent)  # Or the next fsync would pay for it.

    memory = system.PeakMemory()
    save_seconds = timing.repeat(save, options.runs, remove).seconds
    save_extra = memory.growth()
    size = path.stat().st_size
    system.cache(path)
    tries = []
    for load in loads:
        memory = system.PeakMemory()
        timed = timing.repeat(load, options.runs, system.release_memory)
        tries.append((timed.seconds, max(0, memory.growth() - nbytes)))
        _check(timed.result, state)
        del timed
    remove()
    load_seconds, load_extra = min(tries)
    save_speed, load_speed = nbytes / 1e9 / save_seconds, nbytes / 1e9 / load_seconds
    return _Result(100 * size / nbytes, save_speed, load_speed, save_extra, load_extra)


def _torch_save(state: object, path: Path) -> None:
    import_module("torch").save(state, path)
    system.sync(path)


def _torch_map_and_clone(path: Path) -> object:
    state = import_module("torch").load(path, mmap=True)
    clones: dict[int, Any] = {}  # Tied tensors are copied once.
    for tensor in _tensors(state):
        if tensor.data_ptr() not in clones:
            clones[tensor.data_ptr()] = tensor.clone()
        tensor.data = clones[tensor.data_ptr()]
    return state


def _tensors(tree: Any) -> list[Any]:
    if isinstance(tree, dict | list | tuple):
        items = tree.values() if isinstance(tree, dict) else tree
        return [tensor for item in items for tensor in _tensors(item)]
    return [tree] if hasattr(tree, "data_ptr") else []


def _check(found: Any, expected: Any) -> None:
    """Raises unless classes, order and every bit agree."""
    if type(found) is not type(expected):
        raise ValueError(f"a {type(expected)} came back as a {type(found)}")
    if isinstance(expected, dict):
        _check(list(found.items()), list(expected.items()))
    elif isinstance(expected, list | tuple):
        for pair in zip(found, expected, strict=True):
            _check(*pair)
    elif hasattr(expected, "data_ptr"):
        models.check_same({"": as_numpy(found)}, {"": as_numpy(expected)})
    elif found != expected:
        raise ValueError(f"{expected!r} came back as {found!r}")
