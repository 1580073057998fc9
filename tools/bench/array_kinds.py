"""Arrays that are not weights. Text and photographs are real, the rest seeded."""

import sysconfig
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Maker = Callable[[np.random.Generator], Array]

_COUNT = 1 << 22


def _text() -> str:
    """Python's own documentation and library source."""
    library = Path(sysconfig.get_path("stdlib"))
    files = [library / "pydoc_data/topics.py", *sorted(library.glob("*.py"))]
    return "\n".join(file.read_text() for file in files)


def _tokens(_: np.random.Generator) -> Array:
    hub = import_module("huggingface_hub")
    file = hub.hf_hub_download("openai-community/gpt2", "tokenizer.json")
    tokenizer = import_module("tokenizers").Tokenizer.from_file(file)
    tokenizer = tokenizer.compile()
    text = " ".join(_text().split())
    return np.array(tokenizer.encode(text).ids, np.int64)


def _photograph(name: str) -> Maker:
    """One of the public-domain images that scikit-image ships."""
    return lambda _: np.array(getattr(import_module("skimage.data"), name)())


def _field(shape: tuple[int, ...], dtype: str) -> Maker:
    def make(random: np.random.Generator) -> Array:
        axes = np.meshgrid(*(np.linspace(0, 1, n) for n in shape), sparse=True)
        waves = (
            np.sin(sum(random.uniform(2, 30) * x for x in axes) + random.random())
            for _ in range(4)
        )
        return np.asarray(sum(waves), dtype)

    return make


def _sparse(share: float) -> Maker:
    def make(random: np.random.Generator) -> Array:
        values = random.standard_normal(_COUNT, np.float32)
        return np.where(random.random(_COUNT) < share, values, 0)

    return make


def _rows(distinct: int) -> Maker:
    def make(random: np.random.Generator) -> Array:
        table = random.standard_normal((distinct, 768), np.float32)
        return table[random.integers(distinct, size=16384)]

    return make


def _dead_bits(random: np.random.Generator) -> Array:
    values = random.standard_normal(_COUNT, np.float32)
    return (values.view(np.uint32) & 0xFFFF0000).view(np.float32)


def _timestamps(jitter: int) -> Maker:
    def make(random: np.random.Generator) -> Array:
        steps = 10**9 + random.integers(-jitter, jitter + 1, _COUNT)
        return np.asarray(17 * 10**17 + steps.cumsum(), "datetime64[ns]")

    return make


KINDS: dict[str, Maker] = {
    "token ids, text": _tokens,
    "token ids, Zipf": lambda r: (r.zipf(1.2, _COUNT) % 50257).astype(np.int32),
    "sorted ids": lambda r: np.sort(r.integers(1 << 32, size=_COUNT)),
    "timestamps, regular": _timestamps(0),
    "timestamps, jittered": _timestamps(10**6),
    "mask, random 50%": lambda r: r.random(4 * _COUNT) < 0.5,
    "mask, random 5%": lambda r: r.random(4 * _COUNT) < 0.05,
    "mask, padding": lambda r: np.arange(2048) < r.integers(2048, size=(8192, 1)),
    "mask, causal": lambda _: np.tri(2048, dtype=np.float32),
    "image, colour": _photograph("astronaut"),
    "image, grey": _photograph("camera"),
    "mostly zero, 1% set": _sparse(0.01),
    "mostly zero, 30% set": _sparse(0.3),
    "strings, words": lambda _: np.array([w[:24] for w in _text().split()]),
    "strings, lines": lambda _: np.array(_text().splitlines(), np.dtypes.StringDType()),
    "smooth 2-D float32": _field((2048, 2048), "float32"),
    "smooth 3-D float64": _field((128, 128, 128), "float64"),
    "dead low bits": _dead_bits,
    "repeated rows, 64": _rows(64),
    "repeated rows, 2000": _rows(2000),
}
