"""`abs` beside zfp and SZ3 on smooth fields."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

import ndwire
from bench import timing
from bench.array_kinds import KINDS, Maker
from bench.models import Array
from bench.options import Options
from bench.report import Report, speed
from bench.targets import Scorecard, Verdict, faster

_SHARES = (1e-2, 1e-3, 1e-4, 1e-5)  # Of the field's range.
_GOALS = {
    "size": "smaller than zfp",
    "size aim": "SZ3's size",
    "encode": "3x the faster of the two",
    "decode": "3x the faster of the two",
}

Coder = tuple[Callable[[], Any], Callable[[Any], Array]]


def _random_field(shape: tuple[int, ...], slope: float) -> Maker:
    """Noise whose amplitude falls with that power of the frequency."""

    def make(random: np.random.Generator) -> Array:
        steps = [np.fft.fftfreq(n, 1 / n) for n in shape[:-1]]
        steps.append(np.fft.rfftfreq(shape[-1], 1 / shape[-1]))
        squares = sum(k**2 for k in np.meshgrid(*steps, indexing="ij", sparse=True))
        spectrum = np.fft.rfftn(random.standard_normal(shape, np.float32))
        spectrum *= (1 + squares / 16) ** (-slope / 2)
        return np.fft.irfftn(spectrum, shape, range(len(shape))).astype(np.float32)

    return make


_FIELDS = {
    "waves 2-D float32": KINDS["smooth 2-D float32"],
    "waves 3-D float64": KINDS["smooth 3-D float64"],
    "random 2-D float32": _random_field((1500, 2400), 2.5),
    "random 3-D float32": _random_field((100, 200, 200), 3.5),
}


def _ndwire(field: Array, bound: float) -> Coder:
    return (
        lambda: ndwire.dumps(field, codec=f"abs:{bound}", threads=1),
        lambda coded: ndwire.loads(coded, threads=1),
    )


def _zfp(field: Array, bound: float) -> Coder:
    zfpy = import_module("zfpy")
    return lambda: zfpy.compress_numpy(field, tolerance=bound), zfpy.decompress_numpy


def _sz3(field: Array, bound: float) -> Coder:
    pysz = import_module("pysz")
    config = pysz.szConfig()
    config.errorBoundMode = pysz.szErrorBoundMode.ABS
    config.absErrorBound = bound
    return (
        lambda: pysz.sz.compress(field, config)[0],
        lambda coded: pysz.sz.decompress(coded, field.dtype.type, field.shape)[0],
    )


def _measure(coder: Coder, field: Array, bound: float, runs: int) -> list[float]:
    """Bits a value, and GB/s each way."""
    encode, decode = coder
    made = timing.repeat(encode, runs)
    read = timing.repeat(lambda: decode(made.result), runs)
    if np.abs(read.result.astype(np.float64) - field).max() > bound:
        raise ValueError("a value came back beyond the bound")
    speeds = [field.nbytes / timed.seconds / 1e9 for timed in (made, read)]
    return [8 * len(made.result) / field.size, *speeds]


def run(options: Options, report: Report) -> None:
    """Measures each field at each bound, on one thread and into new memory."""
    report.heading("Smooth fields within a bound", level=2)
    card = Scorecard(_GOALS)
    rows = []
    for name, make in _FIELDS.items():
        field = make(np.random.default_rng(0))
        for share in _SHARES:
            case, bound = f"{name}, {share:.0e}", share * float(np.ptp(field))
            ours, zfp, sz3 = (
                _measure(coder(field, bound), field, bound, options.runs)
                for coder in (_ndwire, _zfp, _sz3)
            )
            report.record("fields", case=case, ndwire=ours, zfp=zfp, sz3=sz3)
            bits, *speeds = zip(ours, zfp, sz3, strict=True)
            cells = [" / ".join(map(speed, figures)) for figures in speeds]
            rows.append([case, " / ".join(f"{b:.3f}" for b in bits), *cells])
            verdicts: dict[str, Verdict | None] = {
                "size": Verdict(f"{ours[0] / zfp[0]:.2f}x", ours[0] < zfp[0]),
                "size aim": Verdict(
                    f"{ours[0] / sz3[0]:.2f}x", None, ours[0] <= sz3[0]
                ),
            }
            for way, (own, *peers) in zip(("encode", "decode"), speeds, strict=True):
                verdicts[way] = faster(own, max(peers), None, must=3, aim=np.inf)
            card.add(case, verdicts)
    report.paragraph(
        "Each cell is ndwire / zfp / SZ3. A bound is a share of the range."
    )
    report.table(["Field, bound", "Bits a value", "Encode GB/s", "Decode GB/s"], rows)
    card.show("Targets for abs", report)
