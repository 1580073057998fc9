"""jax arrays, random keys and pytree nodes. Imported only on demand."""

from __future__ import annotations

from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from ndwire._native import UnsupportedError

# Where a pytree node keeps what jax calls its auxiliary data.
STATIC = "__static__"


def export(array: jax.Array, writable: bool) -> NDArray[Any]:
    """Returns the elements. Those in one piece of host memory are not copied."""
    if writable:
        raise TypeError("a jax array cannot be filled")
    if isinstance(array, jax.core.Tracer):
        raise TypeError("the array is being traced; use it outside jit, grad and vmap")
    return np.asarray(array)


def from_numpy(array: Any, name: str) -> jax.Array:
    """Puts `array`, whose type ndwire calls `name`, on the default device."""
    lacking = UnsupportedError(f'jax has no {name} arrays; load with framework="numpy"')
    if not isinstance(array, np.ndarray) or array.dtype.kind in "OSTUMm":
        raise lacking
    narrowed = jax.dtypes.canonicalize_dtype(array.dtype)
    if narrowed != array.dtype:
        cast = ', pass dtype="float32",' if array.dtype.kind == "f" else ""
        raise UnsupportedError(
            f"jax would narrow {name} to {narrowed}; turn on jax_enable_x64{cast} "
            'or load with framework="numpy"'
        )
    try:
        return jax.device_put(array)
    except (TypeError, jax.errors.JaxRuntimeError) as error:
        if "dtype" not in str(error).lower():
            raise
        raise lacking from error


def is_key(value: object) -> bool:
    return isinstance(value, jax.Array) and jax.dtypes.issubdtype(
        value.dtype, jax.dtypes.prng_key
    )


def lower_key(key: jax.Array) -> tuple[jax.Array, str]:
    """Returns the key's bits, and the name of its generator."""
    name = jax.random.key_impl(key)
    if not isinstance(name, str):
        raise TypeError("the key's generator has no name; pass jax.random.key_data")
    return jax.random.key_data(key), name


def restore_key(data: object, name: str) -> object:
    if not isinstance(data, jax.Array):
        return data
    return jax.random.wrap_key_data(data, impl=name)


def lower_node(node: object) -> dict[str | int, object] | None:
    """Returns the children of a pytree node by their keys, and then its rest."""
    if not jax.tree_util.is_tree_node(type(node)):
        return None
    pairs, static = jax.tree_util.flatten_one_level_with_keys(node)
    children = list(pairs)
    items = {_plain_key(key): child for key, child in children}
    if len(items) < len(children) or None in items or STATIC in items:
        items = {i: child for i, (_, child) in enumerate(children)}
    return {**items, STATIC: static}


def restore_node(cls: type, items: dict[Any, Any]) -> object:
    if STATIC not in items or not jax.tree_util.is_tree_node(cls):
        return items
    # Not PyTreeDef.unflatten, which crashes if a dataclass has other fields now.
    from jax._src.tree_util import _registry

    children = {str(key): child for key, child in items.items() if key != STATIC}
    # jax goes by position, and only a node can tell the keys of its positions.
    keys = list(children)
    for _ in range(2):
        node = _registry[cls].from_iter(items[STATIC], tuple(map(children.get, keys)))
        found = [str(key) for key in lower_node(node) or () if key != STATIC]
        if found == keys:
            return node
        keys = found
        if set(keys) != children.keys():
            break
    raise ValueError(f"it has {list(children)}, but {cls.__name__} needs {keys}")


def _plain_key(entry: object) -> Any:
    for field in ("name", "key", "idx"):
        if type(key := getattr(entry, field, None)) in (str, int):
            return key
    return None
