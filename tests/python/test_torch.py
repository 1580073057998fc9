import gc
import os

import ml_dtypes
import numpy as np
import pytest
from round_trip import assert_same, random_array, round_trip, run_python

import ndwire
from ndwire import _native

if os.environ.get("NDWIRE_REQUIRE_TORCH"):
    import torch
else:
    torch = pytest.importorskip("torch")

# torch warns on making many of the tensors that its users nevertheless hold.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

NAMES = [
    name
    for name in _native.dtype_names()
    if hasattr(torch, name) and not name.endswith(("int1", "int2", "int4"))
    if not name.startswith("q")
]


def through_torch(tree, **options):
    return ndwire.loads(ndwire.dumps(tree), framework="torch", **options)


def bits(tensor):
    integers = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
    if tensor.dtype == torch.complex128:
        return bits(torch.view_as_real(tensor))
    return tensor.view(integers[tensor.itemsize]).numpy()


@pytest.mark.parametrize("name", NAMES)
def test_every_type_and_layout_comes_back(name):
    dtype = getattr(torch, name)
    data = random_array("?" if name == "bool" else "u1", (6, 8 * dtype.itemsize))
    base = torch.from_numpy(data).view(dtype)
    views = [base, base.T, base[1:, ::3], base[2, 3], base[:0], base[0].expand(3, 8)]
    for got, want in zip(through_torch(views), views, strict=True):
        assert (type(got), got.dtype) == (torch.Tensor, dtype)
        assert_same(bits(got), bits(want))
    if hasattr(ml_dtypes, name) or hasattr(np, name):
        assert_same(round_trip(base), data.view(name))


def test_numpy_writers_reach_torch_readers():
    array = np.arange(6).astype(ml_dtypes.bfloat16).reshape(2, 3).T
    tensor, scalar = through_torch([array, np.float32(2)])
    assert (tensor.dtype, tensor.stride()) == (torch.bfloat16, (1, 3))
    assert tensor.tolist() == [[0, 3], [1, 4], [2, 5]]
    assert_same(scalar, np.float32(2))


def test_lazy_signs_and_gradients_are_resolved():
    z = torch.tensor([1 + 2j, 3 - 4j])
    parameter = torch.nn.Parameter(torch.ones(2))
    assert z.conj().imag.is_neg()
    back = through_torch([z.conj(), z.conj().imag, parameter, parameter * 2])
    assert [t.tolist() for t in back] == [[1 - 2j, 3 + 4j], [-2, 4], [1, 1], [2, 2]]


@pytest.mark.parametrize("codec", ["auto", "fast", "raw", "q8_0", "bits:4", "abs:0.1"])
def test_unaligned_tensors_are_stored_as_aligned_ones_are(codec):
    values = torch.randn(3000, 100, generator=torch.Generator().manual_seed(0))
    data = bytearray(1) + values.numpy().tobytes()
    tensor = torch.frombuffer(data, dtype=torch.float32, offset=1).view(3000, 100)
    for view in [lambda t: t, lambda t: t[::2, 1:], lambda t: t[0, :3].numpy()]:
        wanted = ndwire.dumps(view(values), codec=codec)
        assert ndwire.dumps(view(tensor), codec=codec) == wanted
    delta = ndwire.dumps(values * 1.001, base=tensor)
    assert torch.equal(
        ndwire.loads(delta, framework="torch", base=tensor), values * 1.001
    )
    assert torch.equal(ndwire.ops.add(tensor, 1), values + 1)


@pytest.mark.skipif(not hasattr(torch.Tensor, "names"), reason="no named tensors")
def test_names_of_axes_are_not_dropped():
    with pytest.raises(TypeError, match="rename"):
        ndwire.dumps(torch.zeros(2, names=("batch",)))


def test_a_state_dict_keeps_its_ties():
    model = torch.nn.Sequential(torch.nn.Embedding(5, 3), torch.nn.Linear(3, 5))
    model[1].weight = model[0].weight
    back = through_torch({"model": model.state_dict(), "size": torch.Size([5, 3])})
    torch.testing.assert_close(back["model"], dict(model.state_dict()), rtol=0, atol=0)
    assert back["model"]["0.weight"] is back["model"]["1.weight"]
    assert back["size"] == (5, 3)


def test_loaded_tensors_are_writable_and_keep_their_memory():
    view = through_torch(torch.arange(100_000))[5:]
    gc.collect()
    through_torch(torch.zeros(200_000))
    assert torch.equal(view.add_(1), torch.arange(6, 100_001))


def test_loads_fills_a_tensor_in_place():
    out = torch.zeros(3, 2, dtype=torch.bfloat16)
    message = ndwire.dumps(torch.arange(6.0).reshape(2, 3))
    ndwire.loads(message, out=out.T)
    assert out.tolist() == [[0, 3], [1, 4], [2, 5]]
    with pytest.raises(ValueError, match="detach"):
        ndwire.loads(message, out=torch.zeros(2, 3, requires_grad=True))
    with pytest.raises(ValueError, match="broadcast"):
        ndwire.loads(message, out=torch.zeros(3).expand(2, 3))


def test_dtype_may_be_torchs():
    assert through_torch(torch.ones(2), dtype=torch.half).dtype == torch.half


@pytest.mark.parametrize("name", ["qint8", "quint8", "qint32"])
def test_quantized_tensors_keep_their_parameters(name):
    dtype = getattr(torch, name)
    x = torch.linspace(-1, 2, 12).reshape(3, 4)
    whole = torch.quantize_per_tensor(x, 0.1, 10, dtype)
    scales = torch.tensor([0.1, 0.2, 0.3, 0.4], dtype=torch.float64)
    columns = torch.quantize_per_channel(x, scales, torch.arange(4), 1, dtype)
    for tensor in [whole, whole.T, whole[1:, ::2], whole[0, 0], whole[:0], columns]:
        back = through_torch(tensor)
        assert (back.dtype, back.qscheme()) == (dtype, tensor.qscheme())
        assert torch.equal(back.int_repr(), tensor.int_repr())
        assert torch.equal(back.dequantize(), tensor.dequantize())
        for_numpy = round_trip(tensor)
        assert_same(for_numpy.values, tensor.int_repr().numpy())
        np.testing.assert_allclose(for_numpy.dequantize(), tensor.dequantize(), 1e-6)


class Tagged(torch.Tensor):
    pass


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: torch.eye(2).to_sparse(), "sparse_coo"),
        (lambda: torch.eye(2).to_sparse_csr(), "sparse_csr"),
        (lambda: torch.nested.nested_tensor([torch.ones(1), torch.ones(2)]), "nested"),
        (lambda: torch.ones(2, device="meta"), "meta"),
        (lambda: torch.ones(2).as_subclass(Tagged), "Tagged"),
        (lambda: torch.empty(2, dtype=torch.uint3), "uint3"),
        (lambda: torch.empty(2, dtype=torch.uint4), "uint4"),
        (lambda: torch.quantize_per_tensor(torch.ones(2), 1, 0, torch.quint4x2), "4x2"),
        (
            lambda: torch.quantize_per_channel(
                torch.ones(1), torch.ones(1), torch.tensor([0.5]), 0, torch.quint8
            ),
            "zero points",
        ),
    ],
)
def test_what_cannot_be_kept_is_refused_by_name(make, cause):
    with pytest.raises(TypeError, match=f'"a/b": .*{cause}'):
        ndwire.dumps({"a": {"b": make()}})


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.array(["x"]), "string"),
        (np.zeros(1, "M8[s]"), "datetime64"),
        (np.zeros(1, ml_dtypes.int4), "int4"),
        (np.zeros(1, "i4,f4"), "structured"),
        (ndwire.Quantized(np.zeros(1, "i2"), 1.0), "qint16"),
        (ndwire.Quantized(np.zeros(1, "i1"), None), "scale"),
    ],
)
def test_a_type_that_torch_lacks_names_the_array(array, cause):
    with pytest.raises(ndwire.UnsupportedError, match=f'"a": .*{cause}'):
        through_torch({"a": array})


@pytest.mark.skipif("float4_e2m1fn_x2" not in NAMES, reason="needs torch 2.8")
def test_a_type_that_numpy_lacks_names_the_array():
    tensor = torch.zeros(2, dtype=torch.uint8).view(torch.float4_e2m1fn_x2)
    with pytest.raises(ndwire.UnsupportedError, match=r'"a": .*float4_e2m1fn_x2'):
        round_trip({"a": tensor})


@pytest.mark.parametrize("modules", ["ndwire, torch", "torch, ndwire"])
def test_either_may_be_imported_first(modules):
    script = f"""
        import {modules}
        print(ndwire.loads(ndwire.dumps(torch.ones(2)), framework="torch"))
    """
    assert run_python(script) == "tensor([1., 1.])"
