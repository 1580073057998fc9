from collections.abc import Sequence
from typing import Any, Literal, SupportsIndex, TypeAlias

# A NumPy array or scalar, a torch tensor or any other DLPack producer.
_Array: TypeAlias = Any
# An ndwire type name, or a dtype of NumPy, ml_dtypes or torch.
_DType: TypeAlias = object
_Dims: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
_Framework: TypeAlias = Literal["numpy", "torch", "dlpack"] | None

class Statistics:
    @property
    def count(self) -> int: ...
    @property
    def nan_count(self) -> int: ...
    @property
    def inf_count(self) -> int: ...
    @property
    def zero_count(self) -> int: ...
    @property
    def min(self) -> float: ...
    @property
    def max(self) -> float: ...
    @property
    def mean(self) -> float: ...
    @property
    def std(self) -> float: ...

def full(
    shape: _Dims,
    value: complex,
    dtype: _DType = None,
    *,
    out: _Array = None,
    framework: _Framework = None,
    device: object = None,
    threads: int | None = None,
) -> Any: ...
def zeros(
    shape: _Dims,
    dtype: _DType = None,
    *,
    out: _Array = None,
    framework: _Framework = None,
    device: object = None,
    threads: int | None = None,
) -> Any: ...
def arange(
    start: float,
    stop: float | None = None,
    step: float = 1,
    dtype: _DType = None,
    *,
    out: _Array = None,
    framework: _Framework = None,
    device: object = None,
    threads: int | None = None,
) -> Any: ...
def linspace(
    start: float,
    stop: float,
    num: int = 50,
    dtype: _DType = None,
    *,
    out: _Array = None,
    framework: _Framework = None,
    device: object = None,
    threads: int | None = None,
) -> Any: ...
def copy(
    x: _Array,
    order: Literal["C", "F"] = "C",
    *,
    out: _Array = None,
    device: object = None,
    threads: int | None = None,
) -> Any: ...
def byteswap(x: _Array, *, out: _Array = None, threads: int | None = None) -> Any: ...
def cast(
    x: _Array, dtype: _DType, *, out: _Array = None, threads: int | None = None
) -> Any: ...
def quantize(
    x: _Array,
    dtype: _DType,
    scale: float | _Array,
    zero_point: int | _Array = 0,
    axis: int | None = None,
    *,
    threads: int | None = None,
) -> Any: ...
def dequantize(
    x: _Array, dtype: _DType = None, *, out: _Array = None, threads: int | None = None
) -> Any: ...
def clip(
    x: _Array,
    min: float | None = None,
    max: float | None = None,
    *,
    out: _Array = None,
    threads: int | None = None,
) -> Any: ...
def add(
    a: _Array, b: _Array, *, out: _Array = None, threads: int | None = None
) -> Any: ...
def subtract(
    a: _Array, b: _Array, *, out: _Array = None, threads: int | None = None
) -> Any: ...
def multiply(
    a: _Array, b: _Array, *, out: _Array = None, threads: int | None = None
) -> Any: ...
def divide(
    a: _Array, b: _Array, *, out: _Array = None, threads: int | None = None
) -> Any: ...
def minimum(
    a: _Array, b: _Array, *, out: _Array = None, threads: int | None = None
) -> Any: ...
def maximum(
    a: _Array, b: _Array, *, out: _Array = None, threads: int | None = None
) -> Any: ...
def min(
    x: _Array,
    axis: _Dims | None = None,
    *,
    keepdims: bool = False,
    out: _Array = None,
    threads: int | None = None,
) -> Any: ...
def max(
    x: _Array,
    axis: _Dims | None = None,
    *,
    keepdims: bool = False,
    out: _Array = None,
    threads: int | None = None,
) -> Any: ...
def sum(
    x: _Array,
    axis: _Dims | None = None,
    *,
    keepdims: bool = False,
    out: _Array = None,
    threads: int | None = None,
) -> Any: ...
def mean(
    x: _Array,
    axis: _Dims | None = None,
    *,
    keepdims: bool = False,
    out: _Array = None,
    threads: int | None = None,
) -> Any: ...
def equal(
    a: _Array, b: _Array, *, equal_nan: bool = False, threads: int | None = None
) -> bool: ...
def allclose(
    a: _Array,
    b: _Array,
    rtol: float = 1e-5,
    atol: float = 1e-8,
    *,
    equal_nan: bool = False,
    threads: int | None = None,
) -> bool: ...
def stats(x: _Array, *, threads: int | None = None) -> Statistics: ...
