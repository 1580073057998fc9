import asyncio
import contextlib
import socket
import threading

import numpy as np
import pytest
from round_trip import assert_same

import ndwire

LARGE = {"w": np.random.default_rng(0).normal(size=(2048, 1024)).astype(np.float32)}
SMALL = {"x": np.arange(5), "step": 1}


def run(test):
    """Gives the coroutine `test` the two ends of a connection."""

    async def connected():
        near, far = socket.socketpair()
        _, writer = await asyncio.open_connection(sock=near)
        reader, other = await asyncio.open_connection(sock=far)
        try:
            await test(writer, reader)
        finally:
            for end in (writer, other):
                end.transport.abort()
                with contextlib.suppress(ConnectionError):
                    await end.wait_closed()

    asyncio.run(connected())


def test_messages_and_other_bytes_share_a_stream():
    async def test(writer, reader):
        async def send_all():
            await ndwire.aio.send(writer, LARGE, codec="fast")
            await ndwire.aio.send(writer, SMALL)
            writer.write(b"!" + ndwire.dumps(SMALL)[:-1])
            writer.write_eof()

        sending = asyncio.create_task(send_all())
        assert_same(await ndwire.aio.recv(reader), LARGE)
        assert_same(await ndwire.aio.recv(reader), SMALL)
        assert await reader.readexactly(1) == b"!"
        with pytest.raises(ndwire.CorruptError, match="cut short"):
            await ndwire.aio.recv(reader)
        with pytest.raises(EOFError):
            await ndwire.aio.recv(reader)
        await sending

    run(test)


def test_a_pair_sends_deltas():
    async def test(writer, reader):
        trees = [{"w": LARGE["w"] + (np.arange(1024) == i)} for i in range(3)]

        async def send_all():
            sender = ndwire.aio.Sender(writer)
            for tree in trees:
                await sender.send(tree)
            writer.write_eof()

        sending = asyncio.create_task(send_all())
        assert_same([tree async for tree in ndwire.aio.Receiver(reader)], trees)
        await sending

    run(test)


def test_a_cancelled_receiver_goes_on():
    async def test(writer, reader):
        message, receiver = ndwire.dumps(SMALL), ndwire.aio.Receiver(reader)
        writer.write(message[:50])
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(receiver.recv(), 0.02)
        writer.write(message[50:])
        assert_same(await receiver.recv(), SMALL)

    run(test)


def test_a_send_waits_for_the_peer_and_can_be_cancelled():
    async def test(writer, _):
        before = set(threading.enumerate())
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(ndwire.aio.send(writer, LARGE), 0.2)
        assert writer.transport.get_write_buffer_size() < 2 << 20
        for thread in set(threading.enumerate()) - before:
            thread.join(60)
            assert not thread.is_alive()
        with pytest.raises(ValueError, match="nonsense"):
            await ndwire.aio.send(writer, LARGE, codec="nonsense")

    run(test)
