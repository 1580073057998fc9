"""The calls that take a path or a file object."""

from __future__ import annotations

import contextlib
import errno
import functools
import io
import os
import stat
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeGuard, cast

from ndwire import _native

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer, StrOrBytesPath, SupportsRead, SupportsWrite

_PATH_TYPES = (str, bytes, os.PathLike)
_SIGNATURE = b"\x89NDW"


def save(
    dest: StrOrBytesPath | SupportsWrite[bytes],
    tree: object,
    *,
    codec: str | Mapping[str, str] = "auto",
    tiles: Sequence[int] | Mapping[str, Sequence[int]] | None = None,
    metadata: Mapping[str, str] | None = None,
    base: object = None,
    byte_order: Literal["little", "big"] = "little",
    threads: int | None = None,
    sync: bool = True,
    progress: Callable[[int, int], object] | None = None,
) -> None:
    """Writes `tree` to a path or a binary file object.

    A path is replaced atomically: after an error, Ctrl-C or a crash, the old
    file is as it was.

    Args:
        dest: Where to write.
        tree: An array, or dicts, lists and tuples of arrays and plain values.
        codec: A spec ("auto", "fast", "raw", "zstd", "zstd:LEVEL"; or a lossy
            one such as "bits:4.5", "abs:1e-3" or "q8_0"), or a dict from globs
            of array names to specs. The first match wins, and arrays that match
            nothing get "auto".
        tiles: Boxes to cut arrays into instead of bands of rows, so that columns
            can be read alone: a shape for all arrays of its rank, or a dict from
            globs to shapes.
        metadata: Text to store beside the tree.
        base: A tree, a message, or anything that `load` takes. Arrays that it
            has too are stored as exact differences from those: a delta.
        byte_order: That of arrays stored raw.
        threads: By default, every core that the process may use.
        sync: Whether to wait until the data is on the disk.
        progress: Called now and then, on this thread, with the bytes of arrays
            done and their total. An exception from it stops the call.

    Raises:
        TypeError, ValueError: Something cannot be stored. The message gives its
            path, and `dest` has not been touched.
        OSError: The system refused.
    """
    if isinstance(dest, _PATH_TYPES):
        path = os.fsencode(dest)
        with _naming(dest):
            _native.save(
                path,
                tree,
                codec,
                metadata,
                base,
                byte_order,
                threads,
                progress,
                bool(sync),
                tiles,
            )
        return
    _require_binary_file(dest, "write")
    base = _kept(base, dest)
    write = functools.partial(_write_all, dest)
    _native.save_to_stream(
        write, tree, codec, metadata, base, byte_order, threads, progress, tiles
    )
    if sync:
        _sync(dest)


def load(
    src: StrOrBytesPath | SupportsRead[bytes],
    *,
    framework: Literal["numpy", "torch", "jax", "dlpack"] = "numpy",
    device: object = None,
    dtype: object = None,
    base: object = None,
    max_bytes: int | None = None,
    threads: int | None = None,
    progress: Callable[[int, int], object] | None = None,
    out: object = None,
) -> Any:
    """Reads a tree. Its arrays are verified, writable and own their memory.

    Args:
        src: A path, or a binary file object, which is read to its end. Its format
            is told by content: .ndw, safetensors (or a folder of shards), npy,
            npz, GGUF, a PyTorch checkpoint and more.
        framework: Whose arrays to return. "dlpack" gives NumPy's on the host,
            and a `CudaArray` on a GPU.
        device: "cpu", "cuda" or "cuda:N", a torch.device or the number of a GPU.
            Coded bytes are sent to a GPU, and decoded there.
        dtype: A float type, to which float arrays are cast as they are decoded.
            Scalars keep their type.
        base: What a delta was made against, in any form that `save` takes.
        max_bytes: Input that decodes to more is refused before it is decoded.
            By default, the machine's memory.
        threads: By default, every core that the process may use.
        progress: As for `save`.
        out: Arrays to fill and return, in place of new ones: a dict from names
            to arrays, or one array if `src` is one. No others are read. Shapes
            must match, and dtypes must match or both be floats. After an error
            its values are unspecified.

    Raises:
        CorruptError: The input is damaged, cut short or of no known format.
        UnsupportedError: It needs a newer ndwire, `framework` lacks a dtype, or
            `device` cannot be used.
        LimitError: It passes `max_bytes`.
        WrongBaseError: It is a delta, and `base` is missing or another.
        OSError: The system refused.
    """
    arguments = (framework, device, dtype, base, max_bytes, threads, progress, out)
    if isinstance(src, _PATH_TYPES):
        with _naming(src):
            return _native.load(os.fsencode(src), *arguments)
    _require_binary_file(src, "read")
    if out is not None or not _is_on_disk(src):
        return _native.load(memoryview(src.read()), *arguments)
    from ndwire._modes import open  # It imports this module.

    # In pieces, so that the coded bytes are never all in memory.
    with open(
        src,
        framework=framework,
        device=device,
        dtype=dtype,
        base=base,
        max_bytes=max_bytes,
        threads=threads,
        progress=progress,
    ) as file:
        tree = file._read_whole_tree()
    cast("io.IOBase", src).seek(0, os.SEEK_END)
    return tree


def metadata(
    src: StrOrBytesPath | SupportsRead[bytes] | ReadableBuffer,
) -> dict[str, str]:
    """Returns the metadata of a message, or of anything that `load` takes.

    No array is decoded.
    """
    if _is_path(src):
        with _naming(src):
            return _native.file_metadata(os.fsencode(src))
    if hasattr(src, "read"):
        _require_binary_file(src, "read")
        return _native.message_metadata(src.read())
    return _native.message_metadata(src)


@contextlib.contextmanager
def _naming(path: StrOrBytesPath) -> Iterator[None]:
    """Gives an OSError the `filename` that it would have from `open`."""
    try:
        yield
    except OSError as error:
        if error.filename is None and error.strerror is not None:
            error.filename = os.fspath(path)
            error.strerror = error.strerror.removeprefix(f"{os.fsdecode(path)}: ")
        raise


def _is_path(source: object) -> TypeGuard[StrOrBytesPath]:
    # A message holds a null byte, unless it is cut off near its signature.
    if isinstance(source, bytes):
        return 0 not in source and not _SIGNATURE.startswith(source[:4])
    return isinstance(source, _PATH_TYPES)


def _require_binary_file(file: object, method: str) -> None:
    if isinstance(file, io.TextIOBase) or not hasattr(file, method):
        raise TypeError(
            f"found {type(file).__name__}, but need a path or a binary file to {method}"
        )


def _is_on_disk(file: Any) -> bool:
    return type(getattr(file, "raw", file)) is io.FileIO and stat.S_ISREG(
        os.fstat(file.fileno()).st_mode
    )


def _write_all(file: Any, data: bytes) -> None:
    if not isinstance(file, io.RawIOBase):
        file.write(data)
        return
    # An unbuffered file may take less than it is given.
    rest = memoryview(data)
    while rest:
        written = file.write(rest)
        if written is None:
            raise BlockingIOError(errno.EAGAIN, "the file must be in blocking mode")
        rest = rest[written:]


def _descriptor(file: Any) -> int | None:
    """Returns that of the real file beneath a file object, if there is one."""
    try:
        return cast("int", file.fileno())
    except (AttributeError, NotImplementedError, OSError):
        return None


def _kept(base: object, dest: object) -> _native.Base | None:
    """Opens `base`, and refuses it if it is in the file object `dest`."""
    if base is None:
        return None
    opened = _native.Base(base)
    if (descriptor := _descriptor(dest)) is not None:
        opened.check_kept(descriptor)
    return opened


def _sync(file: Any) -> None:
    if hasattr(file, "flush"):
        file.flush()
    descriptor = _descriptor(file)
    if descriptor is not None and stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.fsync(descriptor)
