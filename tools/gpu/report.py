"""Measures the peers beside gpu_benchmark's figures, and judges the targets.

Usage: report.py FIGURES FOLDER. It needs nothing but the peers, and leaves out
those that are not installed.
"""

import importlib
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

Figures = dict[tuple[str, str], float]

# The types of the input and the result, the number of whole inputs, and the call.
TORCH_OPS: dict[str, tuple[str, str, int, Callable[[Any, Any, Any, Any], Any]]] = {
    "copy": ("float32", "float32", 1, lambda t, a, b, o: o.copy_(a)),
    **{
        f"clip {name}": (name, name, 1, lambda t, a, b, o: t.clip(a, -1, 1, out=o))
        for name in ("float32", "bfloat16")
    },
    **{
        f"add {name}": (name, name, 2, lambda t, a, b, o: t.add(a, b, out=o))
        for name in ("float32", "bfloat16", "int8")
    },
    "multiply float16": (
        "float16",
        "float16",
        2,
        lambda t, a, b, o: t.mul(a, b, out=o),
    ),
    "divide float32": ("float32", "float32", 2, lambda t, a, b, o: t.div(a, b, out=o)),
    "add a row to float32": (
        "float32",
        "float32",
        1,
        lambda t, a, b, o: t.add(a, a[0], out=o),
    ),
    **{
        f"cast {old} to {new}": (old, new, 1, lambda t, a, b, o: o.copy_(a))
        for old, new in (
            ("float32", "bfloat16"),
            ("bfloat16", "float32"),
            ("float32", "float16"),
            ("float64", "float32"),
            ("float32", "int32"),
            ("bfloat16", "float8_e4m3fn"),
        )
    },
    **{
        f"transposing copy {name}": (name, name, 1, lambda t, a, b, o: o.copy_(a.T))
        for name in ("float32", "bfloat16")
    },
    "full float32": ("float32", "float32", 0, lambda t, a, b, o: o.fill_(1.5)),
    "fused: clip float32 into bfloat16": (
        "float32",
        "bfloat16",
        1,
        lambda t, a, b, o: o.copy_(a.clip(-1, 1)),
    ),
    "fused: dequantize int8 to bfloat16": (
        "int8",
        "bfloat16",
        1,
        lambda t, a, b, o: t.mul(a.to(o.dtype).sub_(3), 0.02, out=o),
    ),
}
DECODE_TARGETS = {"fast": (900, 1500), "auto": (300, 1200)}


def optional(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        print(f"Not measured: {name} is not installed.")
        return None


def seconds(torch: Any, call: Callable[[], object], batch: int) -> float:
    """As gpu_benchmark takes them."""
    times = []
    for _ in range(5):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(batch):
            call()
        torch.cuda.synchronize()
        times.append((time.perf_counter() - start) / batch)
    return min(times)


def torch_op(torch: Any, name: str, side: int) -> float:
    dtype, result, inputs, call = TORCH_OPS[name]
    ramp = torch.linspace(-100, 101, side * side, device="cuda").reshape(side, side)
    a = ramp.to(getattr(torch, dtype))
    b = a.flip(0)
    out = torch.empty_like(a, dtype=getattr(torch, result))
    taken = seconds(torch, lambda: call(torch, a, b, out), 10)
    return float((inputs * a.nbytes + out.nbytes) / taken / 1e9)


def nvcomp_ans(torch: Any, nvcomp: Any, weights: Any) -> float:
    codec = nvcomp.Codec(algorithm="ANS", data_type="<f2")
    coded = codec.encode(nvcomp.as_array(weights.view(torch.float16)))
    # With a configuration, decoding does not wait to read the header.
    config = codec.decompression_config(coded)
    decoded = torch.from_dlpack(codec.decode(coded, decompression_config=config))
    if not torch.equal(decoded.view(torch.uint8), weights.view(torch.uint8)):
        raise ValueError("nvCOMP gave other values")
    taken = seconds(torch, lambda: codec.decode(coded, decompression_config=config), 5)
    return float(weights.nbytes / taken / 1e9)


def measure_peers(side: int, folder: Path) -> Figures:
    torch = optional("torch")
    if torch is None or not torch.cuda.is_available():
        print("No peer was measured: they need torch with CUDA.")
        return {}
    peers = {("ops", name): torch_op(torch, name, side) for name in TORCH_OPS}
    safetensors = optional("safetensors.torch")
    if safetensors is None:
        return peers

    def load() -> Any:
        return safetensors.load_file(folder / "model.safetensors", device="cuda")

    weights = torch.cat([tensor.flatten() for tensor in load().values()])
    speed = weights.nbytes / seconds(torch, load, 1) / 1e9
    peers |= {
        ("load", name): speed for name in ("auto", "fast", "raw", "safetensors file")
    }
    if nvcomp := optional("nvidia.nvcomp"):
        try:
            ans = nvcomp_ans(torch, nvcomp, weights)
            peers |= {("decode", name): ans for name in DECODE_TARGETS}
        except (AttributeError, RuntimeError, TypeError, ValueError) as error:
            print(f"Not measured: nvCOMP failed: {error}")
    return peers


def verdict(key: tuple[str, str], ours: Figures, peer: float | None) -> str:
    section, name = key
    speed = ours[key]
    if section == "decode" and name in DECODE_TARGETS:
        must, aim = (speed >= target for target in DECODE_TARGETS[name])
    elif section == "load" and name in DECODE_TARGETS and peer:
        must, aim = speed >= 2 * peer, speed >= 4 * peer
    elif section == "ops" and name != "copy":
        share = speed / ours["ops", "copy"]
        # Two kernels at the memory's speed differ by the noise of the clock.
        must = share >= 0.85 and speed >= 0.99 * (peer or 0)
        aim = must and name.startswith("fused") and bool(peer and speed >= 2 * peer)
        return f"{share:.0%} of copy, {word(must, aim)}"
    else:
        return ""
    return word(must, aim)


def word(must: bool, aim: bool) -> str:
    return "aim met" if aim else "met" if must else "MISSED"


def main(figures: Path, folder: Path) -> None:
    (_, data, side), *rows = (
        line.split("\t") for line in figures.read_text().splitlines()
    )
    ours = {(section, name): float(speed) for section, name, speed in rows}
    peers = measure_peers(int(side), folder)
    print(f"\nGB/s on {data} weights. Peers: torch, nvCOMP's ANS and safetensors.\n")
    print("| Part | Case | ndwire | Peer | Target |\n|---|---|---:|---:|---|")
    for key in sorted(ours, key=lambda key: key[0]):
        peer = f"{peers[key]:.4g}" if key in peers else "-"
        judged = verdict(key, ours, peers.get(key))
        print(f"| {key[0]} | {key[1]} | {ours[key]:.4g} | {peer} | {judged} |")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
