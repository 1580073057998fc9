"""Files that are open for reading."""

from __future__ import annotations

import functools
import os
import types
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from ndwire import _native
from ndwire._array import Array, format_bytes
from ndwire._file_objects import Calls, name_of
from ndwire._files import _PATH_TYPES, _require_binary_file

if TYPE_CHECKING:
    from typing_extensions import Self

_LISTED = 10


def with_open_base(options: dict[str, Any]) -> dict[str, Any]:
    """Opens the base once, for all the calls on a file."""
    base = options["base"]
    return options if base is None else {**options, "base": _native.Base(base)}


class File(Mapping[str, Array]):
    """A mapping from names to arrays, as the file was when it was opened.

    Any thread may use it, and so may a child after `fork`. If it was opened by
    path, a pickled copy opens that path again.
    """

    mode = "r"

    def __init__(self, src: Any, reading: dict[str, Any]) -> None:
        self._prepare(src, reading)
        if self._path is None:
            _require_binary_file(src, "read")
            self._native: _native.Reader | None = self._calls.reader(src, self._name)
        else:
            self._native = self._calls(_native.Reader.open, os.fsencode(src))

    def _prepare(self, src: Any, reading: dict[str, Any]) -> None:
        self._given = reading
        self._reading = with_open_base(reading)
        _native.check_reading(self._reading)
        by_path = isinstance(src, _PATH_TYPES)
        self._name = os.fsdecode(src) if by_path else name_of(src)
        self._path = os.path.abspath(src) if by_path else None
        self._calls = Calls(src if by_path else None)

    @property
    def name(self) -> str:
        """The path as it was given, or the file object's name."""
        return self._name

    @property
    def format(self) -> str:
        """Such as "ndw" or "safetensors"."""
        return self._reader().format

    @functools.cached_property
    def metadata(self) -> Mapping[str, str]:
        """The text that is stored beside the arrays."""
        return types.MappingProxyType(self._reader().metadata())

    @property
    def closed(self) -> bool:
        """Whether `close` has been called."""
        return self._native is None

    def close(self) -> None:
        """Lets go of the file. What was read or viewed stays valid."""
        self._native = None

    def read_into(self, out: Mapping[str, Any]) -> None:
        """Fills many arrays at once, by name, as `Array.read` fills one."""
        self._calls(self._reader().fill, dict(out), self._reading)

    def __getitem__(self, name: str) -> Array:
        if not isinstance(name, str):
            raise KeyError(f"names are str, not {type(name).__name__}: {name!r}")
        return Array(self, name, self._snapshot())

    def get(self, name: str, default: Any = None) -> Any:
        """Returns the array of that name if there is one, else `default`."""
        return self[name] if name in self else default  # noqa: SIM401

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name in self._reader()

    def __iter__(self) -> Iterator[str]:
        return iter(self._calls(self._reader().names))

    def __len__(self) -> int:
        return len(self._reader())

    # Unlike a dict, a file is equal only to itself.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        if self._path is None or self.mode != "r" or self.closed:
            raise TypeError('only a file that is open by path, as "r", can be pickled')
        return File, (self._path, self._given)

    def __repr__(self) -> str:
        title = f"<ndwire.{type(self).__name__} {self._name!r}"
        if self.closed:
            return f"{title}, closed>"
        reader = self._reader()
        count = len(reader)
        lines = [
            f"{title}: {reader.format}, {count} array{'s' * (count != 1)}, "
            f"{format_bytes(reader.stored_bytes)}"
        ]
        try:
            for index in range(min(count, _LISTED)):
                name = self._calls(reader.name_at, index)
                lines.append(f"  {name!r}: {self[name]._summary()}")
        except _native.Error as error:
            lines.append(f"  {error}")
        if count > _LISTED:
            lines.append(f"  and {count - _LISTED} more")
        return "\n".join(lines) + ">"

    def _reader(self) -> _native.Reader:
        reader = self._native
        if reader is None:
            raise ValueError(f"{self._name!r} is closed")
        return reader

    def _read_whole_tree(self) -> Any:
        return self._calls(self._reader().whole_tree, self._reading)

    def _read_tree(self, names: Iterable[str]) -> Any:
        """Returns the tree, with an empty array for each that is not named."""
        return self._calls(self._reader().tree, list(names), self._reading)

    def _snapshot(self) -> _native.Reader | None:
        return None
