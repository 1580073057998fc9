from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeAlias, overload

from _typeshed import ReadableBuffer, WriteableBuffer

_Codec: TypeAlias = str | Mapping[str, str]
_ByteOrder: TypeAlias = Literal["little", "big"]
_Framework: TypeAlias = Literal["numpy", "torch", "jax"]
_Progress: TypeAlias = Callable[[int, int], object] | None

__version__: str

class Error(Exception): ...
class CorruptError(Error): ...
class UnsupportedError(Error): ...
class LimitError(Error): ...

@overload
def dumps(
    tree: object,
    *,
    codec: _Codec = "auto",
    metadata: Mapping[str, str] | None = None,
    byte_order: _ByteOrder = "little",
    threads: int | None = None,
    progress: _Progress = None,
    out: None = None,
) -> bytes: ...
@overload
def dumps(
    tree: object,
    *,
    codec: _Codec = "auto",
    metadata: Mapping[str, str] | None = None,
    byte_order: _ByteOrder = "little",
    threads: int | None = None,
    progress: _Progress = None,
    out: WriteableBuffer,
) -> memoryview: ...
def encoded_size_bound(
    tree: object,
    *,
    codec: _Codec = "auto",
    metadata: Mapping[str, str] | None = None,
    byte_order: _ByteOrder = "little",
) -> int: ...
def loads(
    buffer: ReadableBuffer,
    *,
    framework: _Framework = "numpy",
    dtype: object = None,
    max_bytes: int | None = None,
    threads: int | None = None,
    progress: _Progress = None,
    out: object = None,
) -> Any: ...
def simd() -> str: ...
def save(
    dest: bytes,
    tree: object,
    codec: _Codec,
    metadata: Mapping[str, str] | None,
    byte_order: _ByteOrder,
    threads: int | None,
    progress: _Progress,
    sync: bool,
) -> None: ...
def save_to_stream(
    write: Callable[[bytes], None],
    tree: object,
    codec: _Codec,
    metadata: Mapping[str, str] | None,
    byte_order: _ByteOrder,
    threads: int | None,
    progress: _Progress,
) -> None: ...
def load(
    src: bytes,
    framework: _Framework,
    dtype: object,
    max_bytes: int | None,
    threads: int | None,
    progress: _Progress,
    out: object,
) -> Any: ...
def file_metadata(src: bytes, /) -> dict[str, str]: ...
def message_metadata(message: object, /) -> dict[str, str]: ...
def convert(src: bytes, dest: bytes, keywords: dict[str, Any], /) -> None: ...
def export(dest: bytes, tree: object, keywords: dict[str, Any]) -> None: ...
def dtype_names() -> list[str]: ...
