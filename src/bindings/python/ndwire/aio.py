"""`send` and `recv` for the streams of asyncio.

>>> await ndwire.aio.send(writer, tree)
>>> tree = await ndwire.aio.recv(reader)
"""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextlib
from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any

from ndwire import _native, _streams

__all__ = ["Receiver", "Sender", "recv", "send"]

# A smaller tree is encoded sooner than a thread would start.
_MOST_ON_LOOP = 1 << 20
_MOST_READ = 1 << 20


async def send(writer: asyncio.StreamWriter, tree: object, **options: Any) -> None:
    """As `ndwire.send`, whose keywords it takes, and drains the writer.

    A large tree is coded on another thread, no faster than the peer reads, and
    must not change meanwhile. One task at a time may send to a writer.
    """
    if _native.encoded_size_bound(tree, codec="raw") <= _MOST_ON_LOOP:
        writer.write(_native.dumps(tree, **options))
        await writer.drain()
        return
    bridge = _Bridge(writer)
    await bridge.run(lambda: _streams.send(bridge, tree, **options))


async def recv(reader: asyncio.StreamReader, **options: Any) -> Any:
    """As `ndwire.recv`, with the keywords of `Decoder`.

    If it is cancelled, the part of the message that has come is lost;
    `Receiver` would keep it.
    """
    return await _next(reader, _streams.Decoder(**options))


class Sender:
    """As `ndwire.Sender`, whose keywords it takes."""

    def __init__(self, writer: asyncio.StreamWriter, **options: Any) -> None:
        self._bridge = _Bridge(writer)
        self._sender = _streams.Sender(self._bridge, **options)

    async def send(
        self, tree: object, *, metadata: Mapping[str, str] | None = None
    ) -> None:
        """Sends what differs from the tree before."""
        await self._bridge.run(lambda: self._sender.send(tree, metadata=metadata))

    def reset(self) -> None:
        """Makes the next message whole."""
        self._sender.reset()


class Receiver:
    """As `ndwire.Receiver`, with the keywords of `Decoder`; use `async for`."""

    def __init__(self, reader: asyncio.StreamReader, **options: Any) -> None:
        self._reader = reader
        self._decoder = _streams.Decoder(**{"chained": True, **options})

    async def recv(self) -> Any:
        """The next tree. If it is cancelled, the next call goes on from there."""
        return await _next(self._reader, self._decoder)

    async def __aiter__(self) -> AsyncIterator[Any]:
        with contextlib.suppress(EOFError):
            while True:
                yield await self.recv()


async def _next(reader: asyncio.StreamReader, decoder: _streams.Decoder) -> Any:
    while data := await reader.read(min(decoder.wanted, _MOST_READ)):
        if trees := decoder.feed(data):
            return trees[0]
    decoder.close()
    raise EOFError("the stream has ended")


class _Bridge:
    """A file for a worker thread, whose writes the event loop carries out."""

    def __init__(self, writer: asyncio.StreamWriter) -> None:
        self._writer = writer
        self._hand_over: Callable[[bytes], None] | None = None

    def write(self, data: bytes) -> None:
        assert self._hand_over is not None
        self._hand_over(data)

    async def run(self, call: Callable[[], None]) -> None:
        """Runs `call`, which writes to this. No write happens once it ends."""
        if self._hand_over is not None:
            raise RuntimeError("another task is sending")
        loop = asyncio.get_running_loop()
        # Each piece with the future that the worker waits for; None at the end.
        pieces: asyncio.Queue[tuple[bytes, concurrent.futures.Future[None]] | None]
        pieces = asyncio.Queue()
        stop: concurrent.futures.Future[None] = concurrent.futures.Future()

        def hand_over(data: bytes) -> None:
            taken: concurrent.futures.Future[None] = concurrent.futures.Future()
            loop.call_soon_threadsafe(pieces.put_nowait, (data, taken))
            concurrent.futures.wait((taken, stop), return_when="FIRST_COMPLETED")
            if stop.done():
                raise ConnectionAbortedError("the task has stopped sending")

        self._hand_over = hand_over
        # Not the loop's own pool, which a few slow peers would fill.
        pool = concurrent.futures.ThreadPoolExecutor(1)
        work = loop.run_in_executor(pool, call)
        pool.shutdown(wait=False)
        work.add_done_callback(lambda _: pieces.put_nowait(None))
        try:
            while piece := await pieces.get():
                self._writer.write(piece[0])
                piece[1].set_result(None)
                await self._writer.drain()
        except BaseException:
            # The worker stops at its next write; until then it reads the tree.
            stop.set_result(None)
            await asyncio.gather(work, return_exceptions=True)
            raise
        finally:
            self._hand_over = None
        await work
