"""An array in an open file."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from ndwire import _native
from ndwire._codes import Codes

if TYPE_CHECKING:
    from ndwire._open import File


class Array:
    """An array that stays in its file until it is read or indexed.

    Indexing follows NumPy's rules for integers, slices, `...` and `None`, and
    for one list of integers or mask of one axis. It decodes only the chunks
    that hold an element of the result, which owns its memory.
    """

    __slots__ = ("_file", "_info", "_name", "_snapshot")

    def __init__(self, file: File, name: str, snapshot: _native.Reader | None) -> None:
        self._file = file
        self._name = name
        # In a file that is being edited, the array stays what it was.
        self._snapshot = snapshot
        self._info: _native.ArrayInfo = self._call(
            _native.Reader.info, name, file._reading["dtype"]
        )

    @property
    def name(self) -> str:
        """Its path in the file's tree."""
        return self._name

    @property
    def shape(self) -> tuple[int, ...]:
        """The extent of each axis."""
        return self._info.shape

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def dtype(self) -> Any:
        """The dtype that it is read as, or its name if the framework has none."""
        name = self._info.type_name
        if self._file._reading["framework"] == "torch":
            return sys.modules["ndwire._torch"]._DTYPES.get(name, name)
        try:
            return self._info.empty().dtype
        except _native.UnsupportedError:
            return name

    @property
    def nbytes(self) -> int:
        """The bytes that it takes in memory."""
        return self._info.decoded_bytes

    @property
    def stored_bytes(self) -> int:
        """The bytes that its elements take in the file: none, if it is tied."""
        return self._info.stored_bytes

    @property
    def codec(self) -> str:
        """The spec that it is stored with."""
        return self._info.codec

    @property
    def max_error(self) -> float | None:
        """The most that quantizing moved a value. None if exact or not known."""
        return self._info.max_error

    @property
    def rms_error(self) -> float | None:
        """The root mean square of what quantizing moved the values by."""
        return self._info.rms_error

    @property
    def chunks(self) -> tuple[int, ...]:
        """The shape of the boxes that are read and checked as one."""
        return self._info.chunks

    @property
    def tied_to(self) -> str | None:
        """The name of the array whose elements it shares."""
        return self._info.tied_to

    def read(self, out: Any = None) -> Any:
        """Returns the whole array, in new memory or in `out`.

        Args:
            out: A writable array of the same shape, with any strides. The
                dtypes must match, or both be floats. After an error its values
                are unspecified.
        """
        if out is None:
            return self._slice((), self._file._reading)
        self._call(_native.Reader.fill, {self._name: out}, self._file._reading)
        return out

    def view(self, *, writable: bool = False) -> Any:
        """Maps an array that is stored raw, checks it, and returns it uncopied.

        The result stays valid after the file is closed, edited, replaced or
        deleted. Like any mapping, it does not survive another program cutting
        the file short in place.

        Args:
            writable: Whether it can be written to, as a torch tensor always
                can. What is written reaches neither the file nor other views.

        Raises:
            ValueError: The array is not raw, or the file was not given by path.
        """
        reading = self._file._reading
        return self._call(_native.Reader.view, self._name, bool(writable), reading)

    def codes(self) -> Codes:
        """Reads the codes and scales of a quantized array, without dequantizing.

        Raises:
            ValueError: The array is not in a fixed-rate format, such as q8_0.
        """
        reading = self._file._reading
        options = reading["framework"], reading["threads"]
        return Codes(**self._call(_native.codes, self._name, *options))

    def __getitem__(self, index: Any) -> Any:
        items = index if isinstance(index, tuple) else (index,)
        result = self._slice(_subscripts(items, self.shape), self._file._reading)
        # As in NumPy, one element comes as a scalar unless `...` asks otherwise.
        if isinstance(result, np.ndarray) and result.ndim == 0:
            return result if any(item is ... for item in items) else result[()]
        return result

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array without axes has no length")
        return self.shape[0]

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Any]:
        # A band at a time, so that no chunk is decoded twice.
        count = len(self)
        band = max(self.chunks[0], 1)
        return (row for at in range(0, count, band) for row in self[at : at + band])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        if copy is False:
            raise ValueError("reading the array copies it; view() does not")
        whole = self._slice(
            (), {**self._file._reading, "framework": "numpy", "device": None}
        )
        return whole if dtype is None else whole.astype(dtype, copy=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.getitem, (self._file, self._name)

    def __repr__(self) -> str:
        return f"<ndwire.Array {self._name!r}: {self._summary()}>"

    def _summary(self) -> str:
        text = f"{self._info.type_name} {list(self.shape)}"
        if self.tied_to is not None:
            return f"{text}, tied to {self.tied_to!r}"
        return f"{text}, {self.codec}, {format_bytes(self.stored_bytes)}"

    def _slice(self, index: tuple[object, ...], reading: dict[str, Any]) -> Any:
        return self._call(_native.Reader.slice, self._name, index, reading)

    def _call(self, method: Any, *args: object) -> Any:
        reader = self._file._reader()
        if self._snapshot is not None:
            reader = self._snapshot
        return self._file._calls(method, reader, *args)


def format_bytes(count: float) -> str:
    """Returns "269.1 MB", in powers of 1000."""
    if count < 1000:
        return f"{count} B"
    for prefix in "kMGTPE":  # noqa: B007
        count /= 1000
        if count < 999.95:
            break
    return f"{count:.1f} {prefix}B"


def _subscripts(items: tuple[Any, ...], shape: tuple[int, ...]) -> tuple[object, ...]:
    """Turns all that stands for integers into an int or an int64 vector."""
    subscripts = []
    for place, item in enumerate(items):
        if item is None or item is ... or type(item) in (int, slice):
            subscripts.append(item)
            continue
        array = np.asarray(item)
        if array.ndim == 1 and array.dtype == bool:
            _check_mask(len(array), items, place, shape)
            array = np.flatnonzero(array)
        if array.ndim > 1 or (array.dtype.kind not in "iu" and array.size):
            raise IndexError(
                f"found {type(item).__name__}, but need an integer, a slice, ..., "
                "None, or one axis of integers or bools; read() the array for more"
            )
        if array.dtype == np.uint64:
            array = np.minimum(array, np.iinfo(np.int64).max)
        subscripts.append(array.astype(np.int64) if array.ndim else int(array))
    return tuple(subscripts)


def _check_mask(
    size: int, items: tuple[Any, ...], place: int, shape: tuple[int, ...]
) -> None:
    if any(item is ... for item in items[:place]):
        axis = len(shape) - sum(item is not None for item in items[place:])
    else:
        axis = sum(item is not None for item in items[:place])
    if 0 <= axis < len(shape) and size != shape[axis]:
        raise IndexError(
            f"the mask has {size} elements, but axis {axis} has {shape[axis]}"
        )
