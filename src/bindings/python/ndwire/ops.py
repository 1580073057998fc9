"""Vectorized, threaded ops on NumPy, torch and DLPack arrays, without a copy.

An op returns a new array, or fills and returns `out`, which may be an operand.
The new array is a torch tensor if the first array operand is one, and otherwise
a NumPy array. `threads` defaults to one for each core, and never changes a
result.
"""

from ndwire._native.ops import *  # noqa: F403
