"""The classes that checkpoints hold, as plain values with a hint.

A hint is a kind, then perhaps a space and JSON; docs/format.md lists them. Input
is untrusted, so restoring imports nothing that it names, and looks a class up
only among the modules that are loaded. A value whose hint is unknown, or no
longer fits it, stays plain.
"""

from __future__ import annotations

import collections
import functools
import json
import sys
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

_FACTORIES = {cls.__name__: cls for cls in (dict, float, int, list)}


def lower(value: Any) -> tuple[object, str] | None:
    """Returns a plain value and its hint, or None for a class that has none."""
    cls = type(value)
    if cls is collections.OrderedDict:
        # Where torch keeps the version of each module of a state dict.
        if hasattr(value, "_metadata"):
            return value, _hint("OrderedDict", value._metadata)
        return value, "OrderedDict"
    if cls is collections.Counter:
        return value, "Counter"
    if cls is collections.defaultdict and value.default_factory in _FACTORIES.values():
        return value, _hint("defaultdict", value.default_factory.__name__)
    if isinstance(value, tuple) and _fields(cls) is not None:
        if getattr(value, "__dict__", None):
            raise TypeError(f"the attributes of this {cls.__name__} would be lost")
        names = _fields(cls) or ()
        return dict(zip(names, value, strict=True)), _hint("namedtuple", _name(cls))
    if isinstance(value, np.dtype) and value.isbuiltin and not value.hasobject:
        return value.name, "numpy.dtype"
    return _lower_torch(value) or _lower_jax(value)


def restore(value: Any, hint: str) -> object:
    """The reverse of `lower`."""
    kind, _, text = hint.partition(" ")
    plain, make = _KINDS.get(kind, (None, None))
    if plain is None or make is None or not isinstance(value, plain):
        return value
    try:
        return make(value, json.loads(text) if text else None)
    except Exception as error:
        # To raise would put the rest of the file out of reach too.
        warnings.warn(
            f"a {kind} is loaded as a plain {type(value).__name__}: {error!r}",
            RuntimeWarning,
            stacklevel=2,
        )
        return value


def _hint(kind: str, detail: object) -> str:
    text = json.dumps(detail, separators=(",", ":"))
    if json.loads(text) != detail:
        raise TypeError(f"the _metadata of this {kind} would not come back the same")
    return f"{kind} {text}"


def _lower_torch(value: Any) -> tuple[object, str] | None:
    torch: Any = sys.modules.get("torch")
    if torch is None:
        return None
    if type(value) is torch.nn.Parameter:
        return value.detach(), _hint("torch.Parameter", value.requires_grad)
    if type(value) is torch.Size:
        return tuple(value), "torch.Size"
    if type(value) is torch.dtype:
        return str(value).removeprefix("torch."), "torch.dtype"
    if type(value) is torch.device:
        return str(value), "torch.device"
    if type(value) is type(torch.__version__):
        return str(value), "torch.version"
    return None


def _lower_jax(value: Any) -> tuple[object, str] | None:
    if "jax" not in sys.modules:
        return None
    from ndwire import _jax

    if _jax.is_key(value):
        data, name = _jax.lower_key(value)
        return data, _hint("jax.key", name)
    # These are stored alike, whether or not jax has been imported.
    if (
        isinstance(value, dict | list | tuple)
        and type(value).__module__ == "collections"
    ):
        return None
    items = _jax.lower_node(value)
    if items is None:
        return None
    name_parts = _name(type(value))
    if _loaded_class(*name_parts) is not type(value):
        raise TypeError(
            f"a reader could not find the class {type(value).__qualname__}; define it "
            "at the top of a module, or pass jax.tree.leaves of it"
        )
    return items, _hint("jax.pytree", name_parts)


def _name(cls: type) -> list[str]:
    return [cls.__module__, cls.__qualname__]


def _fields(cls: type | None) -> tuple[str, ...] | None:
    fields = getattr(cls, "_fields", None)
    # Tuples that are defined in C have no _make, and cannot be made as these are.
    is_named_tuple = cls and issubclass(cls, tuple) and hasattr(cls, "_make")
    return fields if is_named_tuple and isinstance(fields, tuple) else None


def _loaded_class(module: str, name: str) -> type | None:
    # Not getattr, with which many modules import on demand.
    found: object = sys.modules.get(module)
    for part in str(name).split("."):
        found = getattr(found, "__dict__", {}).get(part)
    return found if isinstance(found, type) else None


def _ordered_dict(items: dict[Any, Any], metadata: Any) -> object:
    result: Any = collections.OrderedDict(items)
    if metadata is not None:
        result._metadata = collections.OrderedDict(metadata)
    return result


def _named_tuple(items: dict[Any, Any], name: list[str]) -> object:
    cls = _loaded_class(*name)
    # An edit of the file, or of the class, may have changed the order.
    if (fields := _fields(cls)) is not None and set(fields) == items.keys():
        items = {field: items[field] for field in fields}
    else:
        cls = _stand_in(*name, tuple(items))
    # No code of the class runs.
    return items if cls is None else tuple.__new__(cls, items.values())


@functools.lru_cache(maxsize=1024)
def _stand_in(module: str, name: str, fields: tuple[Any, ...]) -> type | None:
    """A named tuple like one whose class is not at hand."""
    # Making one compiles a function of that many arguments.
    if len(fields) > 1024:
        return None
    make: Any = collections.namedtuple
    try:
        cls: type = make(name.rpartition(".")[2], fields, rename=True, module=module)
    except ValueError:
        return None
    cls.__qualname__ = name
    return cls if _fields(cls) == fields else None


def _with(module: str, make: Callable[[Any, Any, Any], object]) -> _Make:
    """Leaves the value plain for a reader who has not imported `module`."""

    def make_if_loaded(value: Any, detail: Any) -> object:
        loaded = sys.modules.get(module)
        return value if loaded is None else make(loaded, value, detail)

    return make_if_loaded


def _parameter(torch: Any, data: Any, requires_grad: bool) -> object:
    if not isinstance(data, torch.Tensor):
        return data
    return torch.nn.Parameter(data, requires_grad)


def _torch_dtype(torch: Any, name: str, _: None) -> object:
    dtype = vars(torch).get(name)
    return dtype if isinstance(dtype, torch.dtype) else name


def _numpy_dtype(name: str, _: None) -> object:
    if name not in np.sctypeDict:
        import ml_dtypes  # noqa: F401, teaches NumPy its names.
    return np.dtype(np.sctypeDict[name])


def _key(_: Any, data: object, name: str) -> object:
    from ndwire import _jax

    return _jax.restore_key(data, name)


def _pytree(_: Any, items: dict[Any, Any], name: list[str]) -> object:
    from ndwire import _jax

    cls = _loaded_class(*name)
    return items if cls is None or _fields(cls) else _jax.restore_node(cls, items)


_Make = Callable[[Any, Any], object]
# For each kind, the class of its plain value and what restores it.
_KINDS: dict[str, tuple[type, _Make]] = {
    "OrderedDict": (dict, _ordered_dict),
    "Counter": (dict, lambda items, _: collections.Counter(items)),
    "defaultdict": (
        dict,
        lambda items, name: collections.defaultdict(_FACTORIES[name], items),
    ),
    "namedtuple": (dict, _named_tuple),
    "numpy.dtype": (str, _numpy_dtype),
    "torch.Parameter": (object, _with("torch", _parameter)),
    "torch.Size": (tuple, _with("torch", lambda torch, sizes, _: torch.Size(sizes))),
    "torch.dtype": (str, _with("torch", _torch_dtype)),
    "torch.device": (str, _with("torch", lambda torch, name, _: torch.device(name))),
    "torch.version": (
        str,
        _with("torch", lambda torch, text, _: type(torch.__version__)(text)),
    ),
    "jax.key": (object, _with("jax", _key)),
    "jax.pytree": (dict, _with("jax", _pytree)),
}
