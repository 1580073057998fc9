"""npy, npz, GGUF and PyTorch checkpoints against their own libraries."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np

from bench import format_race, system
from bench.format_race import Array, Arrays, Peer, Times, only
from bench.options import Options
from bench.report import Report


def _torch() -> Any:
    os.environ.update(system.HUGE_PAGES)
    import torch

    return torch


def _into(write: Callable[..., object]) -> Callable[[Path, Arrays], None]:
    """Keeps NumPy from adding an ending to the path."""

    def write_file(path: Path, arrays: Arrays) -> None:
        with path.open("wb") as file:
            write(file, arrays)

    return write_file


def _read_npz(path: Path) -> Arrays:
    with np.load(path) as file:
        return dict(file)


def _write_gguf(path: Path, arrays: Arrays) -> None:
    writer = gguf.GGUFWriter(path, "bench")
    for name, array in arrays.items():
        writer.add_tensor(name, array)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _read_gguf(path: Path) -> list[Array]:
    return [np.array(tensor.data) for tensor in gguf.GGUFReader(path).tensors]


def _write_torch(path: Path, arrays: Arrays, *, zipped: bool = True) -> None:
    torch = _torch()
    tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
    torch.save(tensors, path, _use_new_zipfile_serialization=zipped)


def _read_torch(path: Path) -> object:
    # Its safe unpickler is written in Python, and is slower.
    return _torch().load(path, weights_only=False)


_PEERS = (
    Peer(
        "npy",
        "npy",
        _into(lambda file, arrays: np.save(file, only(arrays))),
        np.load,
        one_array=True,
    ),
    Peer("npz", "npz", _into(lambda file, arrays: np.savez(file, **arrays)), _read_npz),
    Peer(
        "npz deflated",
        "npz",
        _into(lambda file, arrays: np.savez_compressed(file, **arrays)),
        _read_npz,
        codec="deflate",
    ),
    Peer("GGUF", "gguf", _write_gguf, _read_gguf),
    Peer("PyTorch", None, _write_torch, _read_torch),
    Peer(
        "PyTorch before 1.6",
        None,
        lambda path, arrays: _write_torch(path, arrays, zipped=False),
        _read_torch,
    ),
)


def _items() -> dict[str, Array]:
    rng = np.random.default_rng(0)
    fields = [(f"f{i}", np.float32) for i in range(16)]
    return {
        "npy, 1M U10 strings": rng.integers(10**9, size=10**6).astype("U10"),
        "npy, 1M records": rng.random(16 * 10**6, np.float32).view(fields),
    }


def _races(options: Options) -> Iterator[tuple[str, Times]]:
    for case, array in _items().items() if options.wants("npy items") else ():
        yield case, format_race.race(_PEERS[0], {"w": array}, options)
    cases = format_race.cases()
    for peer in _PEERS:
        for case, arrays in cases.items() if options.wants(peer.name) else ():
            yield f"{peer.name}, {case}", format_race.race(peer, arrays, options)


def _conversion_peak(options: Options) -> int:
    """Of the command, from a checkpoint and a deflated npz through each format."""
    array = format_race.streamed_array()
    first = options.scratch / "large.pt"
    _write_torch(first, {"w": array.copy()})
    return format_race.conversion_peak(
        first, (".npz --codec deflate", ".gguf", ".ndw", ".npz", ".npy")
    )


def run(options: Options, report: Report) -> None:
    """Times each reader and writer, and judges the targets."""
    report.heading("npy, npz, GGUF and PyTorch")
    format_race.show(
        "foreign", _races(options), lambda: _conversion_peak(options), options, report
    )
