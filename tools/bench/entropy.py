"""The order-0 entropy of the values: the floor for a coder without context."""

import numpy as np

from bench.models import Array, Weights

_BLOCK = 1 << 20

# Counting frequencies alone would put the entropy of a small float16 array
# most of a point too low. Grassberger's estimator removes that bias by using
# G(n) for log(n); entry m holds G(2m) = G(2m + 1). Past the table they agree.
_G = np.cumsum([-np.euler_gamma - np.log(2), *(2 / np.arange(1, 4096, 2))])


def percent(weights: Weights) -> float:
    """Each array's own entropy, summed, as a share of the raw size."""
    unsigned = f"<u{weights.width}"
    bits = sum(_array_bits(raw.view(unsigned)) for raw in weights.raw_arrays())
    return 100 * bits / 8 / weights.nbytes


def _array_bits(values: Array) -> float:
    if values.itemsize == 2:
        return _field_bits(values, 0, 16)
    # No array is large enough to sample 32-bit symbols.
    fields = ((16, 16), (8, 8), (0, 8))
    return sum(_field_bits(values, shift, width) for shift, width in fields)


def _field_bits(values: Array, shift: int, width: int) -> float:
    counts = np.zeros(1 << width, np.int64)
    for start in range(0, values.size, _BLOCK):
        field = (values[start : start + _BLOCK] >> shift) & (counts.size - 1)
        counts += np.bincount(field, minlength=counts.size)
    counts = counts[counts > 0]
    if counts.size < 2:
        return 0.0
    logs = np.log(counts)
    rare = counts // 2 < _G.size
    logs[rare] = _G[counts[rare] // 2]
    return float(counts @ (np.log(values.size) - logs) / np.log(2))
