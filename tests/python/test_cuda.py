"""Arrays on a GPU.

Without one, `tools/dev cuda` runs the tests that need no torch on the stand-in.
"""

import io
import socket

import ml_dtypes
import numpy as np
import pytest
from frameworks import need

import ndwire
from ndwire import _native, ops

needs_gpu = pytest.mark.skipif(not _native.can_use("cuda"), reason="there is no GPU")
THERE = {"framework": "dlpack", "device": "cuda"}


def weights(*shape, dtype=ml_dtypes.bfloat16):
    return np.random.default_rng(0).normal(0, 0.05, shape).astype(dtype)


def up(array):
    return ops.copy(array, device="cuda")


def assert_holds(array, expected):
    assert isinstance(array, ndwire.CudaArray)
    np.testing.assert_array_equal(ops.copy(array, device="cpu"), expected, strict=True)


class Producer:
    """Another library's array, which ndwire knows only through DLPack."""

    def __init__(self, array):
        self.array = array
        self.streams = []

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, *, stream):
        self.streams.append(stream)
        return self.array.__dlpack__(stream=stream)


def test_the_cpu_is_a_device(tmp_path):
    x = weights(3, 4)
    ndwire.save(tmp_path / "x.ndw", x)
    for options in ({"device": "cpu"}, {"device": "cpu", "framework": "dlpack"}):
        np.testing.assert_array_equal(ndwire.load(tmp_path / "x.ndw", **options), x)
    torch = need("torch")
    loaded = ndwire.loads(
        ndwire.dumps(x), framework="torch", device=torch.device("cpu")
    )
    assert loaded.is_cpu


def test_a_device_that_cannot_be_used_is_named(tmp_path):
    ndwire.save(tmp_path / "x.ndw", weights(3))
    for call in (
        lambda device: ndwire.load(tmp_path / "x.ndw", device=device),
        lambda device: ndwire.open(tmp_path / "x.ndw", device=device)[""].read(),
        lambda device: ops.zeros(3, device=device),
    ):
        with pytest.raises(ndwire.UnsupportedError, match="cannot use cuda:99: "):
            call(99)
        with pytest.raises(ValueError, match="cpu, cuda and cuda:NUMBER"):
            call("gpu")


def test_an_array_on_such_a_device_is_refused_alike():
    class Far:
        def __dlpack_device__(self):
            return (2, 99)

        def __dlpack__(self, **_):
            raise AssertionError("asked for memory that cannot be used")

    for call in (ndwire.dumps, ops.sum):
        with pytest.raises(ndwire.UnsupportedError, match="cannot use cuda:99: "):
            call(Far())


@needs_gpu
@pytest.mark.parametrize("codec", ["auto", "fast", "raw", "zstd", "bits:4", "q8_0"])
def test_loads_and_saves_as_on_the_host(tmp_path, codec):
    w = weights(300, 256)
    tree = {"w": w, "tied": w, "step": 8, "lr": np.float32(0.5), "s": np.array(["a"])}
    ndwire.save(tmp_path / "x.ndw", tree, codec=codec)
    here = ndwire.load(tmp_path / "x.ndw")
    there = ndwire.load(tmp_path / "x.ndw", **THERE)
    assert_holds(there["w"], here["w"])
    assert there["tied"] is there["w"]
    assert (there["step"], there["lr"], there["s"][0]) == (8, 0.5, "a")
    assert ndwire.dumps(there, codec="fast") == ndwire.dumps(here, codec="fast")


@needs_gpu
def test_every_way_in_and_out_takes_them(tmp_path):
    x = weights(200, 100, dtype=np.float32)
    ndwire.export(tmp_path / "x.safetensors", {"x": up(x)})
    with ndwire.open(tmp_path / "x.safetensors", **THERE) as file:
        assert_holds(file["x"][5:9], x[5:9])
        assert_holds(file["x"][::-3, 7], x[::-3, 7])
        np.testing.assert_array_equal(np.asarray(file["x"]), x)
    out = ops.zeros(x.shape, "float16", device="cuda")
    ndwire.load(tmp_path / "x.safetensors", out={"x": out})
    assert_holds(out, x.astype(np.float16))
    with ndwire.open(tmp_path / "x.ndw", "w", codec="raw") as writer:
        writer["x"] = up(x)
    assert_holds(
        ndwire.load(io.BytesIO((tmp_path / "x.ndw").read_bytes()), **THERE)["x"], x
    )
    segments = ndwire.dumps_segments(up(x), codec="raw")
    np.testing.assert_array_equal(ndwire.loads(b"".join(segments)), x)
    near, far = socket.socketpair()
    with near, far:
        ndwire.send(near, up(x[:9]))
        np.testing.assert_array_equal(ndwire.recv(far), x[:9])
    base = {"x": up(x)}
    ndwire.apply(base, ndwire.dumps({"x": up(x + 1)}, base=base))
    assert_holds(base["x"], x + 1)


@needs_gpu
def test_ops_run_where_their_operands_are():
    x = weights(30, 7, dtype=np.float32)
    there = up(x)
    assert (there.shape, there.dtype, there.device) == ((30, 7), "float32", "cuda:0")
    assert_holds(ops.add(2, there), x + 2)
    assert_holds(ops.max(there, 0), x.max(0))
    assert_holds(ops.linspace(1, 25, 25, device="cuda"), np.linspace(1, 25, 25))
    assert ops.stats(there).max == x.max()
    assert ops.equal(there, x)
    codes = ops.quantize(there, "qint8", 0.01)
    assert_holds(ops.dequantize(codes), ops.dequantize(ops.quantize(x, "qint8", 0.01)))
    assert ops.clip(there, 0, 1, out=there) is there
    assert_holds(there, x.clip(0, 1))
    with pytest.raises(ValueError, match="both cuda:0 and cpu"):
        ops.add(there, x)


@needs_gpu
def test_shares_memory_through_dlpack():
    there = up(np.arange(6, dtype=np.int32))
    producer = Producer(there)
    ops.multiply(producer, 3, out=producer)
    assert producer.streams == [1, 1]
    assert_holds(there, np.arange(6, dtype=np.int32) * 3)
    with pytest.raises(BufferError, match="only shared where it is"):
        there.__dlpack__(dl_device=(1, 0))
    with pytest.raises(BufferError, match="no type for int4"):
        ops.cast(there, "int4").__dlpack__()
    with pytest.raises(ValueError, match='need framework="torch"'):
        ndwire.loads(ndwire.dumps(there), device="cuda")


@needs_gpu
def test_torch_on_a_stream_of_its_own(tmp_path):
    torch = need("torch")
    if not torch.cuda.is_available():
        pytest.skip("torch has no GPU")
    with torch.cuda.stream(torch.cuda.Stream()):
        x = torch.randn(4096, 4096, device="cuda")
        # Long enough that a call on another stream would come too early.
        w = (x @ x @ x).bfloat16()
        clipped = ops.clip(w, -1, 1)
        ndwire.save(tmp_path / "w.ndw", {"w": w}, codec="fast")
        loaded = ndwire.load(tmp_path / "w.ndw", framework="torch", device="cuda")
        assert torch.equal(clipped, w.clip(-1, 1))
        assert loaded["w"].is_cuda
        assert torch.equal(loaded["w"], w)


@needs_gpu
def test_a_consumer_waits_for_a_write_on_another_stream():
    torch = need("torch")
    if not torch.cuda.is_available():
        pytest.skip("torch has no GPU")
    out = ops.zeros((4096, 4096), "float32", **THERE)
    with torch.cuda.stream(torch.cuda.Stream()):
        x = torch.ones(4096, 4096, device="cuda")
        ops.clip(x @ x @ x, -1, 1, out=out)
    assert torch.from_dlpack(out).min() == 1
