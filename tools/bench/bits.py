"""`bits` beside ggml on trained weights: error, speed and a model's output."""

import dataclasses
from importlib import import_module

import numpy as np

import ndwire
from bench import ggml, models, timing
from bench.models import Arrays
from bench.options import Options
from bench.report import Report, speed
from bench.targets import Scorecard, Verdict, faster

_LEAST_VALUES = 2**18  # 1 MiB as float32.
# ggml's Q4_K would take minutes over whole models.
_MOST_VALUES = 2**24
_PEERS = {"q4_0": (2.5, 3.5), "q4_k": (1.8, 2.4), "q8_0": (2.5, 3.5)}
_SIZES = (2, 3, 4.5, 6, 8.5, 12)
_LANGUAGE_MODELS = ("smollm2", "gpt2")
_TOPICS = ("execmodel", "exceptions", "objects", "import")
_TOKENS = 256

_GOALS = {
    "size": "every array within 1% of B, or smaller and exact, for B from 2 to 12",
    "q4_0": "2.5x less squared error (aim 3.5x)",
    "q4_k": "1.8x less (aim 2.4x)",
    "q8_0": "2.5x less (aim 3.5x)",
    "encode": "20x Q4_K's speed",
    "encode aim": "2x Q8_0's",
    "decode": "half of memcpy (aim memcpy)",
}


@dataclasses.dataclass(frozen=True)
class Result:
    """One codec on some arrays."""

    bits: float
    error: float  # Squared, as a share of the values' squares.
    encode: float
    decode: float


def matrices(weights: models.Weights, most: int = _MOST_VALUES) -> Arrays:
    """Rows from all over a model's large trained matrices, as float32."""
    found = {
        name: array.reshape(len(array), -1)
        for name, array in weights.arrays()
        if array.ndim > 1 and array.size >= _LEAST_VALUES
    }
    # A mask is not trained.
    found = {k: v for k, v in found.items() if len(np.unique(v[-1])) > 2}
    every = max(1, len(found) * 2 * _LEAST_VALUES // most)
    share = most // len(list(found)[::every])
    return {
        name: np.array(array[: -(-share // array.shape[1] // 8) * 8], np.float32)
        for name, array in list(found.items())[::every]
    }


def _result(
    arrays: Arrays, back: Arrays, size: int, encode: float, decode: float
) -> Result:
    def squares(values: models.Array) -> float:
        return float(np.square(values).sum(dtype=np.float64))

    count = sum(array.size for array in arrays.values())
    error = sum(squares(array - back[name]) for name, array in arrays.items())
    return Result(
        8 * size / count,
        error / sum(map(squares, arrays.values())),
        4e-9 * count / encode,
        4e-9 * count / decode,
    )


def through_ndwire(arrays: Arrays, codec: str, runs: int) -> tuple[Result, Arrays]:
    """One thread, into memory that is already touched. Includes all overhead."""
    rules = {"*": codec}
    room = np.ones(ndwire.encoded_size_bound(arrays, codec=rules), np.uint8).data
    back = {name: np.ones_like(array) for name, array in arrays.items()}
    made = timing.repeat(
        lambda: ndwire.dumps(arrays, codec=rules, threads=1, out=room), runs
    )
    message = made.result
    read = timing.repeat(lambda: ndwire.loads(message, threads=1, out=back), runs)
    return _result(arrays, back, len(message), made.seconds, read.seconds), back


def through_ggml(arrays: Arrays, name: str, runs: int) -> tuple[Result, Arrays]:
    """Each array as one row, so that any width fills blocks of 256."""
    peer = ggml.Format(name)
    blocks = {key: peer.room(array) for key, array in arrays.items()}
    back = {key: np.ones_like(array) for key, array in arrays.items()}

    def encode() -> None:
        for key, array in arrays.items():
            peer.encode(array, blocks[key])

    def decode() -> None:
        for key, array in back.items():
            peer.decode(blocks[key], array)

    made = timing.repeat(encode, runs if name.endswith("_0") else 1)
    read = timing.repeat(decode, runs)
    size = sum(array.size for array in blocks.values())
    return _result(arrays, back, size, made.seconds, read.seconds), back


def _memcpy(arrays: Arrays, runs: int) -> float:
    pairs = [(np.ones_like(array), array) for array in arrays.values()]

    def copy() -> None:
        for to, array in pairs:
            np.copyto(to, array)

    return sum(a.nbytes for _, a in pairs) / timing.repeat(copy, runs).seconds / 1e9


def _worst_size(arrays: Arrays) -> float:
    def off(array: models.Array, bits: float) -> float:
        message = ndwire.dumps(array, codec=f"bits:{bits}")
        share = 8 * len(message) / array.size / bits - 1
        # Weights of 16 bits fit in fewer than 12 without any loss.
        exact = share < -0.01 and np.array_equal(ndwire.loads(message), array)
        return 0 if exact else abs(share)

    return max(off(array, bits) for bits in _SIZES for array in arrays.values())


def _measure(
    weights: models.Weights, runs: int, report: Report
) -> dict[str, Verdict | None]:
    arrays = matrices(weights)
    results = {name: through_ggml(arrays, name, runs)[0] for name in _PEERS}
    for spec in ("bits:4.5", "bits:8.5"):
        results[spec] = through_ndwire(arrays, spec, 2 * runs)[0]
    memcpy = _memcpy(arrays, runs)
    report.heading(f"{weights.model}: {len(arrays)} matrices as float32, 1 thread")
    rows = []
    for name, result in results.items():
        report.record("bits", model=weights.model, codec=name, **vars(result))
        figures = f"{result.bits:.3f}", f"{result.error:.3e}"
        rows.append([name, *figures, speed(result.encode), speed(result.decode)])
    report.table(
        ["Codec", "Bits", "Squared error", "Encode GB/s", "Decode GB/s"],
        [*rows, ["memcpy", "32", "0", speed(memcpy), speed(memcpy)]],
    )

    worst = _worst_size(arrays)
    verdicts: dict[str, Verdict | None] = {
        "size": Verdict(f"{worst:.2%}", worst <= 0.01)
    }
    for name, (must, aim) in _PEERS.items():
        peer = results[name]
        ours = results[f"bits:{peer.bits}"]
        # Any bits beyond the peer's are charged at their worth.
        times = peer.error / ours.error / 4 ** max(ours.bits - peer.bits, 0)
        verdicts[name] = Verdict(f"{times:.2f}x", times >= must, times >= aim)
    ours = results["bits:4.5"]
    slow, quick = results["q4_k"].encode, results["q8_0"].encode
    return verdicts | {
        "encode": Verdict(f"{ours.encode / slow:.0f}x", ours.encode >= 20 * slow),
        "encode aim": faster(ours.encode, quick, None, must=None, aim=2),
        "decode": faster(ours.decode, memcpy, None, must=0.5, aim=1),
    }


def _divergences(name: str) -> dict[str, float]:
    """KL divergence of the next token, with every matrix quantized."""
    torch, transformers = import_module("torch"), import_module("transformers")
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    manual = import_module("pydoc_data.topics").topics
    texts = [" ".join(manual[topic].split()) for topic in _TOPICS]
    tokens = tokenizer(texts, truncation=True, max_length=_TOKENS, return_tensors="pt")
    parameters = {k: v for k, v in model.named_parameters() if v.dim() == 2}
    arrays = {key: value.detach().numpy() for key, value in parameters.items()}
    found = {}
    with torch.no_grad():
        exact = model(tokens.input_ids).logits.log_softmax(-1)
        for codec in ("q4_k", "bits:4.5", "q8_0", "bits:8.5"):
            through = through_ggml if codec in _PEERS else through_ndwire
            for key, array in through(arrays, codec, 1)[1].items():
                parameters[key].data = torch.from_numpy(array)
            ours = model(tokens.input_ids).logits.log_softmax(-1)
            found[codec] = float((exact.exp() * (exact - ours)).sum(-1).mean())
    return found


def _judge_models(names: list[str], report: Report) -> None:
    card = Scorecard(dict.fromkeys(("q4_k", "q8_0"), "below its KL (aim half)"))
    for name in names:
        found = _divergences(models.DEFAULTS[name])
        report.record("divergence", model=name, **found)
        verdicts: dict[str, Verdict | None] = {}
        for peer, spec in (("q4_k", "bits:4.5"), ("q8_0", "bits:8.5")):
            ours, theirs = found[spec], found[peer]
            figure = f"{ours:.5f} against {theirs:.5f}"
            verdicts[peer] = Verdict(figure, ours < theirs, ours <= theirs / 2)
        card.add(name, verdicts)
    card.show("KL divergence of the logits, at equal size", report)


def run(options: Options, report: Report) -> None:
    """Measures each model in the dtype that it was trained in."""
    report.heading("Quantized weights", level=2)
    try:
        ggml.Format("q4_0")
    except OSError as error:
        report.skip(f"bits, for want of ggml: {error}")
        return
    card = Scorecard(_GOALS)
    for weights in models.each(options, narrower=False):
        card.add(weights.model, _measure(weights, options.runs, report))
    card.show("Targets for bits", report)
    if options.wants("divergence"):
        _judge_models([m for m in options.models if m in _LANGUAGE_MODELS], report)
