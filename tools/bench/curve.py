"""Error against size for every lossy codec on one model, and its chart."""

from importlib import import_module
from pathlib import Path

from bench import ggml, models
from bench.bits import Result, matrices, through_ggml, through_ndwire
from bench.options import Options
from bench.report import Report

_SIZES = (2, 2.5, 3, 3.5, 4, 4.5, 5, 6, 7, 8, 9)
_FIXED = ("nf4", "nvfp4", "fp8", "int8")
_VALUES = 2**22
# Where a label stands, in points from its mark.
_CROWDED = {
    "nvfp4": (22, 34),
    "nf4": (40, 24),
    "q4_0": (56, 16),
    "iq4_nl": (70, -12),
    "q4_k": (-30, -42),
    "iq4_xs": (-56, -26),
}
CHART = Path("build/error-size.svg")


def _draw(title: str, series: dict[str, dict[str, Result]]) -> None:
    matplotlib = import_module("matplotlib")
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "ndwire"})
    figure = import_module("matplotlib.figure").Figure((7.5, 5), layout="tight")
    axes = figure.subplots()
    for (label, results), style in zip(series.items(), ("-", "o", "s"), strict=True):
        points = {name: (r.bits, r.error**0.5) for name, r in results.items()}
        axes.semilogy(*zip(*points.values(), strict=True), style, label=label, ms=4)
        for name, point in points.items() if style != "-" else ():
            axes.annotate(
                name,
                point,
                _CROWDED.get(name, (6, 0)),
                textcoords="offset points",
                arrowprops={"arrowstyle": "-", "lw": 0.4} if name in _CROWDED else None,
                va="center",
                size=8,
            )
    axes.set_title(title, parse_math=False)
    axes.set(xlabel="Bits a value", ylabel="RMS error over RMS value")
    axes.grid(which="both", alpha=0.25)
    axes.legend()
    CHART.parent.mkdir(exist_ok=True)
    figure.savefig(CHART, metadata={"Date": None, "Creator": None})


def run(options: Options, report: Report) -> None:
    """Measures the first model, and writes CHART."""
    report.heading("Error against size", level=2)
    weights = next(models.each(options, narrower=False))
    arrays = matrices(weights, _VALUES)
    try:
        peers = {name: through_ggml(arrays, name, 1)[0] for name in ggml.TYPES}
    except OSError as error:
        report.skip(f"curve, for want of ggml: {error}")
        return
    ours = [f"bits:{size}" for size in _SIZES], _FIXED
    curve, fixed = ({s: through_ndwire(arrays, s, 1)[0] for s in some} for some in ours)
    series = {"ndwire bits:B": curve, "ggml": peers, "other fixed formats": fixed}
    report.table(
        ["Codec", "Bits", "Squared error"],
        [
            [name, f"{result.bits:.3f}", f"{result.error:.3e}"]
            for name, result in (curve | peers | fixed).items()
        ],
    )
    _draw(f"{weights.model}: lower is better", series)
    report.paragraph(f"The chart is {CHART}.")
