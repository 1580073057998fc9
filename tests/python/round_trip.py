"""What the tests mean by "the same"."""

import struct
import subprocess
import sys
import textwrap

import numpy as np

import ndwire

CODECS = ["auto", "fast", "raw", "zstd"]


def round_trip(tree, **options):
    return ndwire.loads(ndwire.dumps(tree, **options))


def random_array(dtype, shape, seed=0):
    """Every bit pattern that is a value of `dtype` can occur, NaNs included."""
    dtype = np.dtype(dtype)
    kind = dtype.name.split("_")[0]
    bits = {"bool": 1, "float6": 6, "float4": 4}.get(kind, 8)
    if kind in ("int1", "uint1", "int2", "uint2", "int4", "uint4"):
        bits = int(kind[-1])
    size = int(np.prod(shape)) * dtype.itemsize
    data = np.random.default_rng(seed).integers(0, 2**bits, size, np.uint8)
    return data.view(dtype).reshape(shape)


def assert_same(got, want):
    """Equal types, order and bits. Arrays may change only their byte order."""
    assert type(got) is type(want)
    if isinstance(want, np.ndarray | np.generic):
        _assert_same_array(np.asarray(got), np.asarray(want))
    elif isinstance(want, dict):
        assert_same(list(got.items()), list(want.items()))
    elif isinstance(want, list | tuple):
        for got_item, want_item in zip(got, want, strict=True):
            assert_same(got_item, want_item)
    elif isinstance(want, float):
        assert struct.pack("d", got) == struct.pack("d", want)
    else:
        assert got == want


def _assert_same_array(got, want):
    if not want.dtype.isnative or want.dtype.names:
        want = want.astype(want.dtype.newbyteorder("="))
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    if want.dtype.names:
        for name in want.dtype.names:
            _assert_same_array(got[name], want[name])
    elif want.dtype.hasobject:
        assert got.tolist() == want.tolist()
    else:
        assert got.tobytes() == want.tobytes()


def run_python(script, *arguments):
    """Runs `script` in a new interpreter, and returns what it printed."""
    result = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(script), *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()
