"""Files that are open for writing or editing."""

from __future__ import annotations

import operator
import os
import threading
import warnings
from collections.abc import Callable, MutableMapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from ndwire import _native
from ndwire._array import Array
from ndwire._file_objects import Calls, name_of
from ndwire._files import _PATH_TYPES, _kept, _require_binary_file, _sync
from ndwire._open import File, with_open_base

if TYPE_CHECKING:
    from typing_extensions import Self

_T = TypeVar("_T")


class _Metadata(dict[str, str]):
    """Refuses what is not text when it is set, long before the commit."""

    def __init__(self, items: Any) -> None:
        self.update(items)

    # Those of dict would go around __setitem__.
    def update(self, items: Any = (), /, **more: str) -> None:
        for key, value in dict(items, **more).items():
            self[key] = value

    def setdefault(self, key: str, default: Any = None, /) -> str:
        self[key] = self.get(key, default)
        return self[key]

    def __ior__(self, items: Any) -> Self:  # type: ignore[override, misc]
        self.update(items)
        return self

    def __setitem__(self, key: str, value: str) -> None:
        for text in key, value:
            if not isinstance(text, str):
                raise TypeError(
                    f"metadata[{key!r}]: found {type(text).__name__}, but need a str"
                )
            text.encode()  # A lone surrogate has no UTF-8.
        super().__setitem__(key, value)


class _Transaction:
    """What Writer and Editor share: all of their work counts, or none."""

    _name: str
    _calls: Calls
    _output: Any = None

    def _begin(self, output: Any, metadata: Any) -> None:
        self._metadata = _Metadata(metadata or {})
        self._process = os.getpid()
        self._lock = threading.RLock()
        self._busy = False
        self._output = output

    @property
    def metadata(self) -> dict[str, str]:
        """The text to store beside the arrays. It can be changed until `close`."""
        return self._metadata

    @metadata.setter
    def metadata(self, metadata: dict[str, str]) -> None:
        self._metadata = _Metadata(metadata)

    @property
    def closed(self) -> bool:
        """Whether `close` or `discard` has been called."""
        return self._output is None

    def close(self) -> None:
        """Commits. If that fails, the file stays as it was."""
        self._end(commit=True)

    def discard(self) -> None:
        """Closes, and leaves the file as it was."""
        self._end(commit=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._end(commit=error[0] is None)

    def __del__(self) -> None:
        if not self.closed and self._process == os.getpid():
            self.discard()
            warnings.warn(
                f"{self._name!r} was never closed, so its changes are discarded",
                RuntimeWarning,
                stacklevel=2,
            )

    def _end(self, commit: bool) -> None:
        # A child after fork leaves its parent's work alone.
        if self.closed or self._process != os.getpid():
            return

        def end(output: Any) -> None:
            try:
                if commit:
                    self._commit(output)
            finally:
                self._output = None
                output.discard()

        with self._lock:
            if not self.closed:
                self._exclusively(end)

    def _commit(self, output: Any) -> None:
        self._calls(output.commit, self._metadata)

    # Not a context manager, which Ctrl-C can stop between entering and leaving.
    def _exclusively(self, work: Callable[[Any], _T]) -> _T:
        if self._process != os.getpid():
            raise ValueError(f"{self._name!r} belongs to the process that opened it")
        with self._lock:
            if self.closed:
                raise ValueError(f"{self._name!r} is closed")
            if self._busy:
                raise RuntimeError(f"{self._name!r} is in the middle of a call")
            try:
                self._busy = True
                return work(self._output)
            finally:
                self._busy = False

    def _run(self, method: str, *args: object) -> None:
        self._exclusively(lambda output: self._calls(getattr(output, method), *args))


class Writer(_Transaction):
    """A new file, written an array or a band of rows at a time.

    No array is kept, so it may hold more than fits in memory. A path is
    replaced only by `close`, or on leaving `with` without an exception.
    """

    mode = "w"

    def __init__(self, dest: Any, writing: dict[str, Any]) -> None:
        by_path = isinstance(dest, _PATH_TYPES)
        self._name = os.fsdecode(dest) if by_path else name_of(dest)
        self._calls = Calls(dest if by_path else None)
        self._to_sync = dest if writing["sync"] and not by_path else None
        self._count = 0
        writing = with_open_base(writing)
        if by_path:
            output = self._calls(_native.Writer.create, os.fsencode(dest), writing)
        else:
            _require_binary_file(dest, "write")
            base = _kept(writing["base"], dest)
            writing = {**writing, "base": base, "write": self._calls.output(dest)}
            output = self._calls(_native.Writer.to_stream, writing)
        self._begin(output, writing["metadata"])

    def __setitem__(self, name: str, array: Any) -> None:
        """Writes an array under a name that is not taken."""
        value = array.read() if isinstance(array, Array) else array
        self._run("set", name, value)
        self._count += 1

    def create(self, name: str, shape: Sequence[int], dtype: object) -> Rows:
        """Starts an array whose rows follow. All must come before the next array.

        Args:
            name: One that is not taken.
            shape: Of the whole array, with one axis or more.
            dtype: A type of NumPy or torch, or its name. Not text.
        """
        extents = tuple(map(operator.index, shape))
        self._run("begin", name, extents, dtype)
        self._count += 1
        return Rows(self, name, extents)

    def __repr__(self) -> str:
        state = "closed" if self.closed else f"{self._count} arrays so far"
        return f"<ndwire.Writer {self._name!r}, {state}>"

    def _commit(self, output: Any) -> None:
        super()._commit(output)
        if self._to_sync is not None:
            _sync(self._to_sync)


class Rows:
    """An array that `Writer.create` has started."""

    def __init__(self, writer: Writer, name: str, shape: tuple[int, ...]) -> None:
        self._writer = writer
        self.name = name
        self.shape = shape
        self.written = 0

    def append(self, rows: Any) -> None:
        """Writes the next rows: any number, in an array of the same rank and type."""

        def add(output: Any) -> None:
            # The writer would take them for those of a later array.
            if self.written == self.shape[0] and len(rows):
                raise ValueError(f"array {self.name!r} has all its {self.written} rows")
            if self.written < self.shape[0]:
                self.written += self._writer._calls(output.add_rows, rows)

        self._writer._exclusively(add)

    def __repr__(self) -> str:
        return f"<ndwire.Rows {self.name!r}: {self.written} of {list(self.shape)}>"


class Editor(_Transaction, File, MutableMapping[str, Array]):
    """A file that is changed in place, at the cost of the changes alone.

    Reading shows the changes at once. Others see all of them after `close`, or
    after leaving `with` without an exception, and otherwise none.
    """

    mode = "a"

    def __init__(
        self, path: Any, reading: dict[str, Any], writing: dict[str, Any], wait: bool
    ) -> None:
        if not isinstance(path, _PATH_TYPES):
            raise TypeError(f'found {type(path).__name__}, but mode "a" needs a path')
        self._prepare(path, reading)
        writing = {**writing, "base": self._reading["base"]}
        output = self._calls(_native.Editor.open, os.fsencode(path), writing, wait)
        self._begin(output, output.metadata())

    def __setitem__(self, name: str, value: Any) -> None:
        """Adds or replaces an array, or anything else that `save` takes.

        A name is a path in the file's tree. A new one joins the deepest dict or
        list on its way. Arrays that were tied to the old value keep it.
        """
        self._run("set", name, value.read() if isinstance(value, Array) else value)

    def __delitem__(self, name: str) -> None:
        """Removes an array, or any other part of the tree.

        An item of a tuple, or of a list unless it is the last, becomes None, so
        that the others keep their names.
        """
        self._run("remove", name)

    def rename(self, old: str, new: str) -> None:
        """Gives an array a name that is not taken, without copying it."""
        self._run("rename", old, new)

    def pop(self, name: str, *default: Any) -> Any:
        """Removes an array and returns its elements, which outlast the edit."""
        if default and name not in self:
            return default[0]
        value = self[name].read()
        del self[name]
        return value

    def popitem(self) -> tuple[str, Any]:
        """Removes the last array, and returns its name and its elements."""
        if not self:
            raise KeyError(f"{self._name!r} has no arrays")
        name = self._calls(self._reader().name_at, len(self) - 1)
        return name, self.pop(name)

    def setdefault(self, name: str, default: Any = None) -> NoReturn:
        """Refuses, since a name that is not listed may still be in use."""
        raise TypeError(
            "setdefault could replace a dict, a list or a plain value, as only arrays "
            "are listed; assign to the name instead"
        )

    def clear(self) -> None:
        """Removes every array."""
        for name in reversed(list(self)):
            del self[name]

    def _reader(self) -> _native.Reader:
        reader: _native.Reader = self._exclusively(lambda output: output.arrays())
        return reader

    _snapshot = _reader
