"""The ops that are timed, as each library spells them."""

import dataclasses

LIBRARIES = ("ndwire", "numpy", "torch")


@dataclasses.dataclass(frozen=True)
class Case:
    """Statements over matrices `a`, `b` and `same` (a copy of `a`), of `dtype`.

    They may also use `row` (one row of `b`), `n` (the size of `a`), `shape`,
    `dtype` (the result's, in the library's own terms) and `o`, the output.
    """

    name: str
    dtype: str
    result: str  # A type name.
    new: tuple[str, str, str]  # For LIBRARIES; empty if one lacks the op.
    into: tuple[str, str, str] | None = None
    must: float = 1.0  # The least ratio to the faster peer.
    rtol: float = 0.0  # How far results may be from NumPy's.


def _out(call: str) -> str:
    return f"{call[:-1]}, out=o)"


def _alike(name: str, dtype: str, call: str) -> Case:
    """An op that all three spell alike, also with `out`."""
    new = (f"ops.{call}", f"np.{call}", f"torch.{call}")
    into = (_out(new[0]), _out(new[1]), _out(new[2]))
    return Case(f"{name} {dtype}", dtype, dtype, new, into)


def _cast(dtype: str, result: str, must: float = 1.0) -> Case:
    new = ("ops.cast(a, dtype)", "a.astype(dtype)", "a.to(dtype)")
    into = (_out(new[0]), "np.copyto(o, a, 'unsafe')", "o.copy_(a)")
    if "float4" in dtype + result:
        new, into = (*new[:2], ""), (*into[:2], "")
    return Case(f"cast {dtype} to {result}", dtype, result, new, into, must)


def _copy(name: str, dtype: str, view: str, must: float = 1.0) -> Case:
    new = (f"ops.copy({view})", f"{view}.copy()", f"{view}.contiguous()")
    if view == "a":
        new = (*new[:2], "a.clone()")
    into = (_out(new[0]), f"np.copyto(o, {view})", f"o.copy_({view})")
    return Case(f"{name} {dtype}", dtype, dtype, new, into, must)


def _reduce(op: str, dtype: str, axis: int | None = None) -> Case:
    where = "" if axis is None else str(axis)
    method = f"a{op}" if op in ("min", "max") else op
    new = (f"ops.{op}(a, {axis})", f"a.{op}({where})", f"a.{method}({where})")
    name = f"{op} {dtype}" + (where and f" along axis {where}")
    return Case(name, dtype, dtype, new, rtol=1e-3)


def _make(op: str, result: str, new: tuple[str, str, str], fill: str = "") -> Case:
    into = (_out(new[0]), fill, _out(new[2]))
    return Case(f"{op} {result}", result, result, new, into, rtol=1e-6)


def _three(call: str) -> tuple[str, str, str]:
    return (f"ops.{call}", f"np.{call}", f"torch.{call}")


_F32 = "float32"

CASES = [
    _make("full", _F32, _three("full(shape, 1.5, dtype=dtype)"), "o.fill(1.5)"),
    _make("zeros", _F32, _three("zeros(shape, dtype=dtype)"), "o.fill(0)"),
    _make("arange", "int64", _three("arange(n, dtype=dtype)")),
    _make("linspace", _F32, _three("linspace(1, 2, n, dtype=dtype)")),
    _cast(_F32, "bfloat16"),
    _cast("bfloat16", _F32),
    _cast(_F32, "float16"),
    _cast("float16", _F32),
    _cast("float64", _F32),
    _cast(_F32, "int32"),
    _cast("uint8", _F32),
    _cast(_F32, "float8_e4m3fn", must=2),
    _cast("bfloat16", "float8_e4m3fn", must=2),
    _cast("float8_e4m3fn", _F32, must=2),
    _cast("float8_e5m2", "bfloat16", must=2),
    _cast(_F32, "float4_e2m1fn", must=2),
    _cast("float4_e2m1fn", _F32, must=2),
    _alike("clip", _F32, "clip(a, 2, 8)"),
    *(
        _alike(op, _F32, f"{op}(a, b)")
        for op in ("add", "subtract", "multiply", "divide", "minimum", "maximum")
    ),
    _alike("add", "bfloat16", "add(a, b)"),
    _alike("add", "float16", "add(a, b)"),
    _alike("add", "int64", "add(a, b)"),
    _alike("add a row to", _F32, "add(a, row)"),
    _alike("add a transposed", _F32, "add(a, turned)"),
    _alike("multiply by a number", _F32, "multiply(a, 3.0)"),
    _copy("copy", _F32, "a"),
    _copy("transposing copy", "uint8", "turned", must=2),
    _copy("transposing copy", "bfloat16", "turned", must=2),
    _copy("transposing copy", _F32, "turned", must=2),
    _copy("transposing copy", "float64", "turned", must=2),
    Case("byteswap int32", "int32", "int32", ("ops.byteswap(a)", "a.byteswap()", "")),
    Case(
        "equal float32",
        _F32,
        "bool",
        ("ops.equal(a, same)", "np.array_equal(a, same)", "torch.equal(a, same)"),
    ),
    Case("allclose float32", _F32, "bool", _three("allclose(a, same)")),
    *(_reduce(op, _F32) for op in ("min", "max", "sum", "mean")),
    _reduce("sum", "float64"),
    _reduce("sum", "int32"),
    _reduce("sum", _F32, 0),
    _reduce("sum", _F32, 1),
    _reduce("max", _F32, 0),
    _reduce("max", _F32, 1),
    Case(
        "stats float32",
        _F32,
        "float64",
        (
            "ops.stats(a).std",
            "(np.isnan(a).sum(), np.isinf(a).sum(), a.min(), a.max(), a.std())[-1]",
            "(a.isnan().sum(), a.isinf().sum(), a.aminmax(), torch.std_mean(a))",
        ),
        rtol=1e-3,
    ),
]
