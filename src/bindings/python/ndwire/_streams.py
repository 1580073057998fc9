"""Messages over sockets, pipes and file objects."""

from __future__ import annotations

import errno
import functools
import io
import socket
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal

from ndwire import _native
from ndwire._delta import apply
from ndwire._files import _write_all

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer, SupportsRead, SupportsWrite

    from ndwire._native import _Codec, _End, _Framework

# TLS gives no more at a time, but `recv` allocates all that it is asked for.
_SOCKET_PIECE = 1 << 16


def send(
    dest: socket.socket | SupportsWrite[bytes],
    tree: object,
    *,
    codec: _Codec = "auto",
    metadata: Mapping[str, str] | None = None,
    base: object = None,
    byte_order: Literal["little", "big"] = "little",
    threads: int | None = None,
) -> None:
    """Writes the message of `dumps` to a socket or binary file, and flushes it.

    Chunks are coded while others travel, and the message is never held whole.
    A tree that cannot be stored is refused before anything is written. A
    socket's timeout bounds each wait for the peer, not the whole call.
    """
    _native.send(_writer(dest), tree, codec, metadata, base, byte_order, threads)
    _flush(dest)


def recv(
    src: socket.socket | SupportsRead[bytes],
    *,
    framework: _Framework = "numpy",
    dtype: object = None,
    base: object = None,
    into: object = None,
    max_bytes: int | None = None,
    threads: int | None = None,
    with_metadata: bool = False,
) -> Any:
    """Reads one message from a socket or binary file, and not a byte more.

    Args:
        src: Where to read.
        framework, dtype, base, threads: As for `load`.
        into: A tree of arrays to update in place, as by `apply`. It is the base
            of a delta. The message is then held whole, to be checked first.
        max_bytes: A message that decodes to more is refused before the array
            that passes it is allocated. By default 4 GiB.
        with_metadata: Whether to return (tree, metadata).

    Raises:
        EOFError: The stream has ended between two messages.
        CorruptError: It has ended within one, or the message is damaged.
        LimitError: The message passes `max_bytes`.
        WrongBaseError: It is a delta against other arrays. It has been skipped.
        TimeoutError: The socket's timeout has passed. The part of the message
            that has come is lost; `Receiver` would keep it.
    """
    if into is None:
        decoder = _native.Decoder(framework, dtype, base, max_bytes, threads, False)
        message = decoder.receive(_reader(src))
        return message if with_metadata else message[0]
    if dtype is not None or base is not None:
        raise ValueError("into is the base and has dtypes, so those must be None")
    if max_bytes is None:
        max_bytes = _native.default_receive_limit()
    encoded = _native.receive_bytes(_reader(src), max_bytes)
    tree = apply(
        into, encoded, framework=framework, max_bytes=max_bytes, threads=threads
    )
    return (tree, _native.message_metadata(encoded)) if with_metadata else tree


class Decoder:
    """Decodes a stream that it is given in pieces of any size. It never waits.

    With `chained`, it reads what a `Sender` writes. The other arguments are
    those of `recv`.
    """

    def __init__(
        self,
        *,
        framework: _Framework = "numpy",
        dtype: object = None,
        base: object = None,
        max_bytes: int | None = None,
        threads: int | None = None,
        with_metadata: bool = False,
        chained: bool = False,
    ) -> None:
        self._native = _native.Decoder(
            framework, dtype, base, max_bytes, threads, bool(chained)
        )
        self._with_metadata = with_metadata
        # An error that followed whole messages in one piece, and the bytes
        # that followed an error.
        self._error: Exception | None = None
        self._unread = b""

    @property
    def wanted(self) -> int:
        """So many bytes can be read without passing the end of a message."""
        return self._native.wanted()

    def feed(self, data: ReadableBuffer) -> list[Any]:
        """Returns the trees of the messages that `data` completes.

        If an error follows some, they are returned and the next call raises it.
        After `WrongBaseError` the decoder goes on with the next message.
        """
        rest = memoryview(data).cast("B")
        if self._unread:
            rest, self._unread = memoryview(self._unread + rest), b""
        trees: list[Any] = []
        while self._error is None and (rest or not trees):
            try:
                message = self._native.feed(rest)
            except (_native.Error, ValueError) as error:
                message, self._error = None, error
            rest = rest[self._native.used() :]
            if message is None:
                break
            trees.append(message if self._with_metadata else message[0])
        if self._error is not None:
            # A decoder that has failed for good uses no more bytes.
            self._unread = bytes(rest) if self._native.used() else b""
            if not trees:
                pending, self._error = self._error, None
                raise pending
        return trees

    def close(self) -> list[Any]:
        """Says that the stream has ended: CorruptError if within a message.

        Returns the trees, if any, that were fed after an error.
        """
        trees = self.feed(b"")
        if not trees:
            self._native.finish()
        return trees


class Sender:
    """Sends each tree as a delta against the one before, to a `Receiver`.

    It keeps a copy of the arrays, so the caller may change them in place. The
    first message is whole, unless both ends are given the same `base`.
    """

    def __init__(
        self,
        dest: socket.socket | SupportsWrite[bytes],
        *,
        codec: _Codec = "auto",
        base: object = None,
        threads: int | None = None,
    ) -> None:
        self._dest = dest
        self._native = _native.Sender(codec, base, threads)

    def send(self, tree: object, *, metadata: Mapping[str, str] | None = None) -> None:
        """As the function `send`."""
        self._native.send(_writer(self._dest), tree, metadata)
        _flush(self._dest)

    def reset(self) -> None:
        """Makes the next message whole."""
        self._native.reset()


class Receiver:
    """Reads messages, each with the one before as its base.

    It keeps a copy of the arrays, so the caller may change them. Iterating
    gives every tree up to the end of the stream. The arguments are those of
    `recv`.
    """

    def __init__(
        self,
        src: socket.socket | SupportsRead[bytes],
        *,
        framework: _Framework = "numpy",
        base: object = None,
        max_bytes: int | None = None,
        threads: int | None = None,
        with_metadata: bool = False,
    ) -> None:
        self._src = src
        self._native = _native.Decoder(framework, None, base, max_bytes, threads, True)
        self._with_metadata = with_metadata

    def recv(self) -> Any:
        """As the function `recv`. After a timeout it goes on where it was."""
        message = self._native.receive(_reader(self._src))
        return message if self._with_metadata else message[0]

    def __iter__(self) -> Iterator[Any]:
        while True:
            try:
                tree = self.recv()
            except EOFError:
                # A file object, such as a cut gzip file, may raise it too.
                self._native.finish()
                return
            yield tree


def _plain_socket(end: Any) -> tuple[int, float | None] | None:
    """The descriptor and timeout of a socket that no Python code stands before."""
    if not isinstance(end, socket.SocketType):
        return None
    if end.getsockopt(socket.SOL_SOCKET, socket.SO_TYPE) != socket.SOCK_STREAM:
        raise TypeError("the socket must be a stream; use dumps and loads on others")
    timeout = end.gettimeout()
    if timeout == 0:
        raise _would_block()
    kind, plain = type(end), socket.SocketType
    if kind.recv is plain.recv and kind.sendall is plain.sendall:
        return end.fileno(), timeout
    return None


def _reader(src: Any) -> _End:
    if plain := _plain_socket(src):
        return plain
    if hasattr(src, "recv"):
        return lambda size: src.recv(min(size, _SOCKET_PIECE))
    _require_stream(src, "read")
    return functools.partial(_read_some, src.read)


def _writer(dest: Any) -> _End:
    if plain := _plain_socket(dest):
        return plain
    if hasattr(dest, "sendall"):
        return functools.partial(dest.sendall)
    _require_stream(dest, "write")
    return functools.partial(_write_all, dest)


def _read_some(read: Callable[[int], bytes | None], size: int) -> bytes:
    if (data := read(size)) is None:
        raise _would_block()
    return data


def _flush(dest: Any) -> None:
    if hasattr(dest, "flush"):
        dest.flush()


def _would_block() -> BlockingIOError:
    return BlockingIOError(
        errno.EAGAIN, "the stream must be in blocking mode; see Decoder and ndwire.aio"
    )


def _require_stream(end: object, method: str) -> None:
    if isinstance(end, io.TextIOBase) or not hasattr(end, method):
        raise TypeError(
            f"found {type(end).__name__}, but need a socket or a binary file to "
            f"{method}"
        )
