import contextlib
import io
import itertools
import os
import signal
import socket
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from frameworks import need
from hypothesis import given
from hypothesis import strategies as st
from round_trip import CODECS, assert_same

import ndwire

LOSSY = ["bits:4", "abs:0.001", "rel:0.01", "minmax8", "q8_0", "q4_0", "nf4"]
LOSSY += ["mxfp4", "nvfp4", "fp8", "int8", "fp8:tensor", "int8:tensor"]
W = np.random.default_rng(0).normal(0, 0.02, (1536, 1024)).astype(ml_dtypes.bfloat16)
SMALL = {"x": np.arange(5), "text": np.array(["a", "bc"]), "lr": np.float32(0.1)}
LARGE = {"w": W, "tied": W, "small": SMALL}


def stream_of(*trees, **options):
    return io.BytesIO(b"".join(ndwire.dumps(tree, **options) for tree in trees))


def tls_pair(near, far, folder):
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    command = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes"]
    command += ["-subj", "/CN=localhost", "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.load_cert_chain(certificate, key)
    server.num_tickets = 0  # Unread, they would turn the close into a reset.
    client = ssl.create_default_context(cafile=certificate)
    with ThreadPoolExecutor(1) as pool:
        accepted = pool.submit(server.wrap_socket, far, server_side=True)
        return client.wrap_socket(near, server_hostname="localhost"), accepted.result()


@pytest.fixture(params=["unix", "tcp", "timeout", "tls", "pipe", "unbuffered"])
def ends(request, tmp_path):
    """The end to write and the end to read."""
    kind = request.param
    with contextlib.ExitStack() as stack:
        if kind in ("pipe", "unbuffered"):
            out, into = os.pipe()
            buffering = -1 if kind == "pipe" else 0
            pair = os.fdopen(into, "wb", buffering), os.fdopen(out, "rb", buffering)
        elif kind == "tcp":
            with socket.create_server(("127.0.0.1", 0)) as server:
                near = socket.create_connection(server.getsockname())
                pair = near, server.accept()[0]
        else:
            pair = socket.socketpair()
        if kind == "tls":
            pair = tls_pair(*pair, tmp_path)
        for end in pair:
            stack.enter_context(end)
            if kind == "timeout":
                end.settimeout(300)
        yield pair


def test_messages_follow_one_another(ends):
    dest, src = ends
    trees = [LARGE, SMALL, None, W]

    def send_all():
        with dest:
            for tree in trees:
                ndwire.send(dest, tree, threads=3)

    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(send_all)
        found = [ndwire.recv(src, threads=3) for _ in trees]
        sending.result()
    with pytest.raises(EOFError):
        ndwire.recv(src)
    assert_same(found, trees)
    assert found[0]["w"] is found[0]["tied"]
    assert found[0]["w"].flags.writeable


def test_other_bytes_may_follow_and_a_cut_is_no_clean_end(ends):
    dest, src = ends
    message = ndwire.dumps(SMALL)
    with dest:
        write = dest.sendall if hasattr(dest, "sendall") else dest.write
        write(message + b"!" + message[:-1])
    assert_same(ndwire.recv(src), SMALL)
    assert (src.recv(1) if hasattr(src, "recv") else src.read(1)) == b"!"
    with pytest.raises(ndwire.CorruptError, match="cut short"):
        ndwire.recv(src)


@pytest.mark.parametrize("codec", CODECS + LOSSY)
def test_every_codec_arrives_as_it_loads(codec):
    stream = io.BytesIO()
    ndwire.send(stream, LARGE, codec=codec, metadata={"k": "v"})
    message = ndwire.dumps(LARGE, codec=codec, metadata={"k": "v"})
    assert stream.getvalue() == message
    for dtype in (None, "float64"):
        stream.seek(0)
        found = ndwire.recv(stream, dtype=dtype, with_metadata=True)
        assert_same(found, (ndwire.loads(message, dtype=dtype), {"k": "v"}))


def test_short_reads_and_writes():
    class Stingy(io.RawIOBase):
        def __init__(self):
            self.data = bytearray()

        def write(self, data):
            self.data += data[:7]
            return min(7, len(data))

        def readinto(self, out):
            size = min(5, len(out), len(self.data))
            out[:size], self.data = self.data[:size], self.data[size:]
            return size

    file = Stingy()
    ndwire.send(file, SMALL)
    assert_same(ndwire.recv(file), SMALL)


def test_a_receiver_goes_on_after_a_timeout():
    message = ndwire.dumps(SMALL)
    near, far = socket.socketpair()
    with near, far:
        far.settimeout(0.01)
        receiver = ndwire.Receiver(far)
        near.sendall(message[:100])
        with pytest.raises(TimeoutError):
            receiver.recv()
        near.sendall(message[100:])
        assert_same(receiver.recv(), SMALL)
        with pytest.raises(TimeoutError):
            ndwire.send(far, W)


@pytest.mark.parametrize("call", [ndwire.recv, lambda sock: ndwire.send(sock, W)])
def test_ctrl_c_ends_a_wait_for_the_peer(call):
    near, far = socket.socketpair()
    timer = threading.Timer(0.1, signal.raise_signal, [signal.SIGINT])
    with near, far, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        timer.start()
        call(near)
    timer.join()


def test_misuse_and_failures_name_their_cause():
    near, far = socket.socketpair()
    with near, far:
        with pytest.raises(TypeError, match='"bad"'):
            ndwire.send(near, {"good": W, "bad": object()})
        near.sendall(b"GET")
        with pytest.raises(ndwire.CorruptError, match='starts with "GET"'):
            ndwire.recv(far)
        far.setblocking(False)
        with pytest.raises(BlockingIOError, match="Decoder"):
            ndwire.recv(far)
        far.close()
        with pytest.raises(BrokenPipeError):
            ndwire.send(near, LARGE)
    near, far = socket.socketpair(type=socket.SOCK_DGRAM)
    with near, far, pytest.raises(TypeError, match="must be a stream"):
        ndwire.recv(far)
    with pytest.raises(TypeError, match="binary file"):
        ndwire.send(io.StringIO(), W)
    with pytest.raises(ndwire.LimitError, match='array "w"'):
        ndwire.recv(stream_of(LARGE), max_bytes=W.nbytes - 1)


@given(st.lists(st.integers(0, 3000), max_size=8))
def test_a_decoder_takes_any_pieces(cuts):
    trees = [SMALL, None, np.arange(300.0), {}]
    data = stream_of(*trees).getvalue()
    cuts = [0, *sorted(cuts), len(data) + 3000]
    decoder = ndwire.Decoder()
    pieces = [data[a:b] for a, b in itertools.pairwise(cuts)]
    assert_same([tree for piece in pieces for tree in decoder.feed(piece)], trees)
    decoder.close()


def test_a_decoder_loses_no_message_around_an_error():
    good, delta = ndwire.dumps(SMALL), ndwire.dumps(LARGE, base=LARGE)
    decoder = ndwire.Decoder()
    assert_same(decoder.feed(good + delta + good + b"junk"), [SMALL])
    with pytest.raises(ndwire.WrongBaseError):
        decoder.feed(b"")
    assert_same(decoder.feed(b""), [SMALL])
    for _ in range(2):
        with pytest.raises(ndwire.CorruptError, match="junk"):
            decoder.feed(good)

    decoder = ndwire.Decoder()
    decoder.feed(good[:-1])
    assert decoder.wanted == 1
    with pytest.raises(ndwire.CorruptError, match="cut short"):
        decoder.close()


def test_both_ends_of_a_pair_may_change_their_arrays():
    stream, w, sent = io.BytesIO(), W.copy(), []
    sender = ndwire.Sender(stream)
    for step in range(4):
        w[step] = step
        tree = {"w": w, "t": w.T if step % 2 else w, "new": np.arange(step * 500)}
        sender.send({**tree, "small": SMALL})
        sent.append({**{k: v.copy() for k, v in tree.items()}, "small": SMALL})
    stream.seek(0)
    for found, expected in zip(ndwire.Receiver(stream), sent, strict=True):
        assert_same(found, expected)
        found["w"][:] = 0

    stream = io.BytesIO()
    sender = ndwire.Sender(stream, base=W)
    sender.send(w)
    assert stream.tell() < w.nbytes / 100
    stream.seek(0)
    assert_same(ndwire.Receiver(stream, base=W).recv(), w)
    with pytest.raises(ValueError, match="lossy"):
        ndwire.Sender(stream, codec="q8_0").send(W)


def test_base_and_into():
    new, stream = W.copy(), io.BytesIO()
    new[-1] = 1
    ndwire.send(stream, {"w": new}, base={"w": W})
    delta = stream.getvalue()
    assert_same(ndwire.recv(io.BytesIO(delta), base={"w": W}), {"w": new})

    mine = W.copy()
    damaged = bytearray(delta)
    damaged[-40] ^= 1
    with pytest.raises(ndwire.CorruptError):
        ndwire.recv(io.BytesIO(damaged), into={"w": mine})
    assert_same(mine, W)
    ndwire.recv(io.BytesIO(delta), into={"w": mine})
    assert_same(mine, new)


def test_a_capture_reads_as_a_list_of_its_messages(tmp_path):
    trees = [SMALL, W[:9], {"": W[0]}, np.float32(2), None, {"a": W[:2]}, LARGE]
    path = tmp_path / "capture.ndw"
    data = stream_of(*trees, metadata={"k": "v"}).getvalue()
    path.write_bytes(data)
    assert_same(ndwire.load(path), trees)
    assert_same(ndwire.load(io.BytesIO(data)), trees)
    assert ndwire.metadata(path) == {f"{i}/k": "v" for i in range(len(trees))}
    with pytest.raises(ndwire.CorruptError, match="more follow"):
        ndwire.loads(data)
    path.write_bytes(data[:-1])
    with pytest.raises(ndwire.CorruptError, match=r"message 6.*cut short"):
        ndwire.load(path)


def test_segments_and_views_share_memory():
    segments = ndwire.dumps_segments(LARGE)
    message = b"".join(segments)
    assert message == ndwire.dumps(LARGE, codec="raw")
    assert sum(np.shares_memory(np.asarray(s), W) for s in segments) == 1

    buffer = bytearray(message)
    tree = ndwire.loads(buffer, copy=False)
    assert_same(tree, LARGE)
    assert np.shares_memory(tree["w"], np.frombuffer(buffer, np.uint8))
    assert not tree["w"].flags.writeable
    with pytest.raises(BufferError):
        buffer.clear()
    del tree
    buffer.clear()
    assert_same(ndwire.loads(memoryview(b"x" + message)[1:], copy=False), LARGE)


def test_into_makes_new_arrays_in_the_framework_asked_for():
    torch = need("torch")
    model = ndwire.recv(stream_of({"x": SMALL["x"]}), into={}, framework="torch")
    assert torch.equal(model["x"], torch.arange(5))
