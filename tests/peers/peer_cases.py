"""Arrays to exchange, and what the golden files that the peers wrote hold."""

import warnings
from pathlib import Path

import ml_dtypes
import numpy as np

import ndwire

GOLDEN = Path(__file__).parents[1] / "golden"
SHAPES = [(), (1,), (0,), (3, 0, 2), (7,), (3, 5), (2, 3, 1, 4)]

SQUARE = np.linspace(1, 25, 25, dtype="f4").reshape(5, 5)
ND4J = {
    "ones": np.ones(2, "f4"),
    "c_order": SQUARE,
    "f_order": np.asfortranarray(SQUARE),
    "scalar": np.array(2, "f4"),
    "float": np.arange(1, 6, dtype="f4"),
    "double": np.arange(1, 6, dtype="f8"),
    "bfloat16": np.array([0.5, -3], ml_dtypes.bfloat16),
    "empty": np.zeros((3, 0, 2), "i4"),
    "strings": np.array(["alpha", "beta", "gamma"], "T"),
}
# Saved as permute(1, 0, 2) and as every other element of it.
CUBE = np.arange(24, dtype="i2").reshape(2, 3, 4)

STRINGS = np.array([[b"", b"\xff\x00"], [b"x" * 200, b"z"]], object)
TENSORFLOW = {
    "content": np.arange(6, dtype="f4").reshape(2, 3),
    "scalar": np.array(-5, "i8"),
    "empty": np.zeros((2, 0), "i4"),
    "bool": np.array([True, False, True]),
    "complex": np.array([1 + 2j, 3 - 4j], "c8"),
    "half": np.array(1.5, "f2"),
    "strings": STRINGS,
}


def random_array(dtype, shape, seed=0):
    """Any bits that the type has, NaNs included."""
    rng = np.random.default_rng(seed)
    dtype = np.dtype(dtype)
    count = int(np.prod(shape))
    if dtype.kind in "TO":
        words = ["", "a", "é中", "nul\0inside", "long" * 60]
        texts = [words[i] for i in rng.integers(len(words), size=count)]
        return np.array(texts, dtype).reshape(shape)
    narrow = {"bool": 1, "int2": 2, "int4": 4, "float4": 4, "float6": 6}
    bits = narrow.get(dtype.name.removeprefix("u").split("_")[0], 8)
    codes = rng.integers(1 << bits, size=count * dtype.itemsize, dtype="u1")
    return codes.view(dtype).reshape(shape)


def without_nans(array):
    """For a way through Python's floats, which would change a NaN's bits."""
    with np.errstate(invalid="ignore"):
        return np.where(np.equal(array, array), array, np.ones_like(array))


def assert_same(found, wanted):
    found, wanted = np.asarray(found), np.asarray(wanted)
    assert found.shape == wanted.shape
    if wanted.dtype.kind in "TOUS":
        assert found.tolist() == wanted.tolist()
    else:
        assert found.dtype == wanted.dtype
        assert found.tobytes() == wanted.tobytes()


def export(path, tree, **options):
    """Returns the bytes written. Losses are tested on their own."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ndwire.LossWarning)
        ndwire.export(path, tree, sync=False, **options)
    return Path(path).read_bytes()


def load_bytes(data):
    """Under a name that tells nothing."""
    Path("unnamed").write_bytes(data)
    return ndwire.load("unnamed")
