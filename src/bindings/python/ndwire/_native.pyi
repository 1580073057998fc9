from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeAlias, overload

from _typeshed import ReadableBuffer, WriteableBuffer

_Codec: TypeAlias = str | Mapping[str, str]
_ByteOrder: TypeAlias = Literal["little", "big"]
_Framework: TypeAlias = Literal["numpy", "torch", "jax", "dlpack"]
_Progress: TypeAlias = Callable[[int, int], object] | None
# A socket's descriptor and timeout, or a function that gives or takes bytes.
_End: TypeAlias = tuple[int, float | None] | Callable[[Any], object]
_Message: TypeAlias = tuple[Any, dict[str, str]]

__version__: str

class Error(Exception): ...
class CorruptError(Error): ...
class UnsupportedError(Error): ...
class LimitError(Error): ...
class WrongBaseError(Error, ValueError): ...

@overload
def dumps(
    tree: object,
    *,
    codec: _Codec = "auto",
    metadata: Mapping[str, str] | None = None,
    base: object = None,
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
    base: object = None,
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
    base: object = None,
    byte_order: _ByteOrder = "little",
) -> int: ...
def can_use(device: str, /) -> bool: ...
def loads(
    buffer: ReadableBuffer,
    *,
    framework: _Framework = "numpy",
    device: object = None,
    dtype: object = None,
    base: object = None,
    max_bytes: int | None = None,
    threads: int | None = None,
    progress: _Progress = None,
    out: object = None,
    copy: bool = True,
) -> Any: ...
def dumps_segments(
    tree: object,
    *,
    codec: _Codec = "raw",
    metadata: Mapping[str, str] | None = None,
    byte_order: _ByteOrder = "little",
    threads: int | None = None,
) -> list[memoryview]: ...
def simd() -> str: ...
def save(
    dest: bytes,
    tree: object,
    codec: _Codec,
    metadata: Mapping[str, str] | None,
    base: object,
    byte_order: _ByteOrder,
    threads: int | None,
    progress: _Progress,
    sync: bool,
    tiles: object,
) -> None: ...
def save_to_stream(
    write: Callable[[bytes], None],
    tree: object,
    codec: _Codec,
    metadata: Mapping[str, str] | None,
    base: object,
    byte_order: _ByteOrder,
    threads: int | None,
    progress: _Progress,
    tiles: object,
) -> None: ...
def load(
    src: bytes | memoryview,
    framework: _Framework,
    device: object,
    dtype: object,
    base: object,
    max_bytes: int | None,
    threads: int | None,
    progress: _Progress,
    out: object,
) -> Any: ...

class CudaArray:
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> str: ...
    @property
    def device(self) -> str: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...
    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object: ...

class Base:
    @overload
    def __init__(self, base: object, /) -> None: ...
    @overload
    def __init__(self, reader: Reader, base: object) -> None: ...

def apply(
    delta: object,
    is_path: bool,
    tree: object,
    arrays: dict[str, Any],
    framework: str,
    max_bytes: int | None,
    threads: int | None,
    progress: _Progress,
    adopt: Callable[[object, list[str]], tuple[object, bool]],
) -> Any: ...
def file_metadata(src: bytes, /) -> dict[str, str]: ...
def message_metadata(message: object, /) -> dict[str, str]: ...
def convert(src: bytes, dest: bytes, keywords: dict[str, Any], /) -> None: ...
def export(dest: bytes, tree: object, keywords: dict[str, Any]) -> None: ...
def typed_metadata(reader: Reader, /) -> dict[str, Any]: ...
def dtype_names() -> list[str]: ...

class ArrayInfo:
    shape: tuple[int, ...]
    chunks: tuple[int, ...]
    codec: str
    type_name: str
    tied_to: str | None
    decoded_bytes: int
    stored_bytes: int
    max_error: float | None
    rms_error: float | None
    def empty(self) -> Any: ...

class Reader:
    format: str
    stored_bytes: int
    @staticmethod
    def open(src: bytes, /) -> Reader: ...
    @staticmethod
    def fetched(
        name: str, size: int, fetch: Callable[[int, int], bytes | None], /
    ) -> Reader: ...
    def __len__(self) -> int: ...
    def __contains__(self, name: str, /) -> bool: ...
    def names(self) -> list[str]: ...
    def name_at(self, index: int, /) -> str: ...
    def metadata(self) -> dict[str, str]: ...
    def info(self, name: str, dtype: object) -> ArrayInfo: ...
    def slice(
        self, name: str, index: tuple[object, ...], keywords: dict[str, Any], /
    ) -> Any: ...
    def view(self, name: str, writable: bool, keywords: dict[str, Any], /) -> Any: ...
    def tree(self, names: list[str], keywords: dict[str, Any], /) -> Any: ...
    def fill(self, out: dict[str, Any], keywords: dict[str, Any], /) -> None: ...

class Writer:
    @staticmethod
    def create(dest: bytes, keywords: dict[str, Any], /) -> Writer: ...
    @staticmethod
    def to_stream(keywords: dict[str, Any], /) -> Writer: ...
    def set(self, name: str, value: object) -> None: ...
    def begin(self, name: str, shape: tuple[int, ...], dtype: object, /) -> None: ...
    def add_rows(self, rows: object, /) -> int: ...
    def commit(self, metadata: Mapping[str, str], /) -> None: ...
    def discard(self) -> None: ...

class Editor:
    @staticmethod
    def open(src: bytes, keywords: dict[str, Any], wait: bool, /) -> Editor: ...
    def arrays(self) -> Reader: ...
    def metadata(self) -> dict[str, str]: ...
    def set(self, name: str, value: object) -> None: ...
    def remove(self, name: str, /) -> None: ...
    def rename(self, old: str, new: str, /) -> None: ...
    def commit(self, metadata: Mapping[str, str], /) -> None: ...
    def discard(self) -> None: ...

def check_reading(keywords: dict[str, Any], /) -> None: ...
def compact(
    path: bytes, threads: int | None, progress: object, sync: bool, wait: bool
) -> None: ...
def default_receive_limit() -> int: ...
def send(
    end: _End,
    tree: object,
    codec: _Codec,
    metadata: Mapping[str, str] | None,
    base: object,
    byte_order: _ByteOrder,
    threads: int | None,
) -> None: ...
def receive_bytes(end: _End, max_bytes: int | None) -> memoryview: ...

class Decoder:
    def __init__(
        self,
        framework: _Framework,
        dtype: object,
        base: object,
        max_bytes: int | None,
        threads: int | None,
        chained: bool,
    ) -> None: ...
    def feed(self, data: ReadableBuffer, /) -> _Message | None: ...
    def used(self) -> int: ...
    def receive(self, end: _End, /) -> _Message: ...
    def wanted(self) -> int: ...
    def finish(self) -> None: ...

class Sender:
    def __init__(self, codec: _Codec, base: object, threads: int | None) -> None: ...
    def send(
        self, end: _End, tree: object, metadata: Mapping[str, str] | None
    ) -> None: ...
    def reset(self) -> None: ...

def codes(
    reader: Reader, name: str, framework: str, threads: int | None, /
) -> dict[str, Any]: ...
def minmax8_size(count: int, /) -> int: ...
def minmax8_encode(values: object, out: object, /) -> None: ...
def minmax8_decode(buffer: object, out: object, /) -> None: ...
