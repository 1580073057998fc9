"""Sending weights to another process over TCP on loopback, paced or not."""

import dataclasses
import multiprocessing
import pickle
import socket
import struct
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

import ndwire
from bench import models
from bench.models import Array, Arrays

_SO_MAX_PACING_RATE = 47  # Linux's; the socket module does not name it.


@dataclasses.dataclass(frozen=True)
class Transport:
    """`receiver(expected)` prepares, untimed, the call that receives."""

    send: Callable[[socket.socket, Arrays], None]
    receiver: Callable[[Arrays], Callable[[socket.socket], Any]]


def _fill(sock: socket.socket, buffer: Array) -> Array:
    if sock.recv_into(buffer.data, 0, socket.MSG_WAITALL) != buffer.size:
        raise EOFError("the sender has gone")
    return buffer


def _take(sock: socket.socket, size: int) -> Array:
    # NumPy asks for huge pages, which spares a peer most of its page faults.
    return _fill(sock, np.empty(size, np.uint8))


def _cut(block: Array, sizes: list[int]) -> list[Array]:
    return np.split(block, np.cumsum(sizes)[:-1])


def _send_raw(sock: socket.socket, arrays: Arrays) -> None:
    for array in arrays.values():
        sock.sendall(models.as_bytes(array).data)


def _raw_receiver(expected: Arrays) -> Callable[[socket.socket], Arrays]:
    block = np.ones(sum(a.nbytes for a in expected.values()), np.uint8)
    parts = _cut(block, [a.nbytes for a in expected.values()])
    arrays = {
        name: part.view(array.dtype).reshape(array.shape)
        for (name, array), part in zip(expected.items(), parts, strict=True)
    }

    def receive(sock: socket.socket) -> Arrays:
        _fill(sock, block)
        return arrays

    return receive


def _send_pickle(sock: socket.socket, arrays: Arrays) -> None:
    # NumPy would copy bfloat16 into the pickle, so it goes as integers.
    plain = {k: (v.view(f"u{v.itemsize}"), v.dtype) for k, v in arrays.items()}
    buffers: list[pickle.PickleBuffer] = []
    body = pickle.dumps(plain, 5, buffer_callback=buffers.append)
    head = pickle.dumps((body, [buffer.raw().nbytes for buffer in buffers]), 5)
    sock.sendall(struct.pack("<Q", len(head)) + head)
    for buffer in buffers:
        sock.sendall(buffer.raw())


def _receive_pickle(sock: socket.socket) -> Arrays:
    (size,) = struct.unpack("<Q", _take(sock, 8).data)
    body, sizes = pickle.loads(_take(sock, size).data)
    plain = pickle.loads(body, buffers=_cut(_take(sock, sum(sizes)), sizes))
    return {name: array.view(dtype) for name, (array, dtype) in plain.items()}


def _dump_pickle(sock: socket.socket, arrays: Arrays) -> None:
    with sock.makefile("wb") as file:
        pickle.dump(arrays, file, 5)


def _load_pickle(sock: socket.socket) -> Any:
    with sock.makefile("rb") as file:
        return pickle.load(file)


RAW = "raw bytes, into mapped memory"
TRANSPORTS = {
    RAW: Transport(_send_raw, _raw_receiver),
    "pickle 5, out of band": Transport(_send_pickle, lambda _: _receive_pickle),
    "pickle 5, dump and load": Transport(_dump_pickle, lambda _: _load_pickle),
    **{
        f"ndwire {codec}": Transport(
            partial(ndwire.send, codec=codec), lambda _: ndwire.recv
        )
        for codec in ("auto", "fast", "raw")
    },
}


def _receive_all(address: tuple[str, int], path: Path, orders: Connection) -> None:
    expected = ndwire.load(path)
    while name := orders.recv():
        receive = TRANSPORTS[name].receiver(expected)
        with socket.create_connection(address) as sock:
            found = receive(sock)
            end = time.perf_counter()  # On Linux all processes share this clock.
        models.check_same(found, expected)
        del found, receive
        orders.send(end)


@contextmanager
def link(path: Path) -> Iterator[Callable[[str, float | None], float]]:
    """Yields `seconds(transport, gbit_per_s)` for the arrays of `path`."""
    arrays = ndwire.load(path)
    context = multiprocessing.get_context("spawn")
    orders, theirs = context.Pipe()
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(120)
        process = context.Process(
            target=_receive_all, args=(server.getsockname(), path, theirs), daemon=True
        )
        process.start()
        theirs.close()

        def seconds(name: str, gbit_per_s: float | None) -> float:
            orders.send(name)
            with server.accept()[0] as sock:
                sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                if gbit_per_s:
                    rate = struct.pack("L", int(gbit_per_s * 1e9 / 8))
                    sock.setsockopt(socket.SOL_SOCKET, _SO_MAX_PACING_RATE, rate)
                start = time.perf_counter()
                TRANSPORTS[name].send(sock, arrays)
                return float(orders.recv() - start)

        try:
            yield seconds
        finally:
            process.terminate()
            process.join()
