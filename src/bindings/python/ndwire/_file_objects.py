"""File objects, for a library that reads and writes on many threads."""

from __future__ import annotations

import contextlib
import io
import os
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from ndwire import _native
from ndwire._files import _descriptor, _naming, _write_all

_T = TypeVar("_T")


class Calls:
    """Makes native calls on one file, and raises what they really met."""

    def __init__(self, path: Any = None) -> None:
        self._path = path
        # From the file object, perhaps on a worker thread.
        self._failure: BaseException | None = None

    def __call__(self, function: Callable[..., _T], *args: object) -> _T:
        try:
            return function(*args)
        except _native.Error:
            failure, self._failure = self._failure, None
            if failure is None:
                raise
            raise failure from None
        except OSError:
            with _naming(self._path) if self._path else contextlib.nullcontext():
                raise

    def reader(self, file: Any, name: str, *, whole: bool = False) -> _native.Reader:
        """Opens what `file` holds from its position on; if `whole`, a copy of it."""
        descriptor = _descriptor(file)
        if whole or not (hasattr(file, "seekable") and file.seekable()):
            file = io.BytesIO(file.read())
        start = file.tell()
        file.seek(0, os.SEEK_END)
        size = max(file.tell() - start, 0)
        file.seek(start)
        read = _positioned(file)

        def fetch(offset: int, count: int) -> bytes | None:
            try:
                pieces = []
                while count:
                    if not (piece := read(start + offset, count)):
                        raise _native.CorruptError(f"{name}: cut short while open")
                    pieces.append(piece)
                    offset += len(piece)
                    count -= len(piece)
                return b"".join(pieces)
            except BaseException as error:
                self._failure = error
                return None

        reader = self(_native.Reader.fetched, name, size, fetch)
        return reader if descriptor is None else _native.with_file(reader, descriptor)

    def output(self, file: Any) -> Callable[[bytes], bool]:
        """Returns what a native Writer needs in order to write to `file`."""

        def write(data: bytes) -> bool:
            try:
                _write_all(file, data)
            except BaseException as error:
                self._failure = error
                return False
            return True

        return write


def name_of(file: Any) -> str:
    """Returns what to call a file object in messages."""
    name = getattr(file, "name", None)
    if isinstance(name, str):
        return name.encode(errors="backslashreplace").decode()
    return type(file).__name__


def _positioned(file: Any) -> Callable[[int, int], bytes]:
    """Returns a thread-safe `read(offset, count)`."""
    # Threads, and children after a fork, need not share a real file's position.
    if type(getattr(file, "raw", file)) is io.FileIO:
        return lambda offset, count: os.pread(file.fileno(), count, offset)
    locks: dict[int, threading.Lock] = {}

    def read(offset: int, count: int) -> bytes:
        # A child's copy of its parent's lock may be held for ever.
        with locks.setdefault(os.getpid(), threading.Lock()):
            file.seek(offset)
            return bytes(file.read(count) or b"")

    return read
