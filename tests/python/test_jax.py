import dataclasses
import gc
from functools import partial

import ml_dtypes
import numpy as np
import pytest
from frameworks import need
from round_trip import assert_same, random_array, round_trip, run_python

import ndwire

jax = need("jax")
optax = need("optax")
jnp = jax.numpy


def through_jax(tree, **options):
    return ndwire.loads(ndwire.dumps(tree), framework="jax", **options)


@pytest.mark.parametrize(
    "name",
    [
        "bool",
        "int8",
        "uint32",
        "int4",
        "float16",
        "float32",
        "complex64",
        "bfloat16",
        "float8_e4m3fn",
        "float8_e5m2",
        "float8_e4m3fnuz",
        "float8_e8m0fnu",
        "float4_e2m1fn",
    ],
)
def test_every_type_goes_in_and_out(name):
    base = random_array(name, (6, 8))
    for array in [base, base.T, base[::-2], base[1, 2, ...], base[:0]]:
        back = through_jax(array)
        assert isinstance(back, jax.Array)
        assert_same(np.asarray(back), array)
        assert_same(round_trip(back), array)


@pytest.mark.parametrize("name", ["float64", "int64", "uint64", "complex128"])
def test_64_bits_are_not_narrowed_silently(name):
    tree = {"a": [random_array(name, (3,))]}
    with pytest.raises(ndwire.UnsupportedError, match=f'"a/0": .*{name}.*x64'):
        through_jax(tree)
    with jax.enable_x64(True):
        assert_same(np.asarray(through_jax(tree)["a"][0]), tree["a"][0])


def test_dtype_narrows_on_request():
    assert through_jax(np.ones(1), dtype=jnp.bfloat16).dtype == jnp.bfloat16


@pytest.mark.parametrize(
    "array",
    [
        np.array(["x"]),
        np.zeros(1, "M8[s]"),
        np.zeros(1, "i4,f4"),
        np.zeros(1, ml_dtypes.float6_e2m3fn),
        ndwire.Quantized(np.zeros(1, "i1"), 1.0),
    ],
)
def test_a_type_that_jax_lacks_names_the_array(array):
    with pytest.raises(ndwire.UnsupportedError, match=r'"a": .*framework="numpy"'):
        through_jax({"a": array})


def test_loaded_arrays_keep_their_memory_and_can_be_donated():
    array = through_jax(np.arange(100_000, dtype="i4"))
    gc.collect()
    through_jax(np.zeros(100_000, "i4"))
    result = jax.jit(lambda x: x + 1, donate_argnums=0)(array)
    assert_same(np.asarray(result), np.arange(1, 100_001, dtype="i4"))


def test_tied_arrays_stay_tied():
    first, second = through_jax([jnp.arange(9.0)] * 2)
    assert first is second


@pytest.mark.parametrize("generator", ["threefry2x32", "rbg"])
def test_random_keys_come_back_as_keys(generator):
    keys = jax.random.split(jax.random.key(7, impl=generator), 3)
    back = through_jax({"keys": keys, "one": keys[0]})
    assert (back["keys"].dtype, back["one"].shape) == (keys.dtype, ())
    assert jax.random.bits(back["keys"][2]) == jax.random.bits(keys[2])
    assert_same(round_trip(keys), np.asarray(jax.random.key_data(keys)))


def test_an_optax_run_resumes_bit_for_bit():
    optimizer = optax.chain(
        optax.clip(1.0), optax.adamw(optax.linear_schedule(0.1, 0.01, 5))
    )

    @jax.jit
    def step(params, state, key):
        key, noise = jax.random.split(key)
        grads = {"w": params["w"] * jax.random.normal(noise, (4,), jnp.bfloat16)}
        updates, state = optimizer.update(grads, state, params)
        return optax.apply_updates(params, updates), state, key

    params = {"w": jnp.arange(4, dtype=jnp.bfloat16)}
    run = step(params, optimizer.init(params), jax.random.key(0))
    resumed = through_jax(run)
    assert jax.tree.structure(resumed) == jax.tree.structure(run)
    assert ndwire.dumps(step(*resumed)) == ndwire.dumps(step(*run))


@partial(jax.tree_util.register_dataclass, data_fields=["w"], meta_fields=["name"])
@dataclasses.dataclass(frozen=True)
class Layer:
    w: object
    name: object


@jax.tree_util.register_pytree_node_class
class Pair:
    def __init__(self, *parts):
        self.parts = parts

    def tree_flatten(self):
        return self.parts, None

    @classmethod
    def tree_unflatten(cls, _, parts):
        return cls(*parts)


def test_registered_classes_come_back():
    tree = Pair(Layer(jnp.ones(2), "relu"), None, {"b": jnp.zeros(1)})
    back = through_jax(tree)
    assert jax.tree.structure(back) == jax.tree.structure(tree)
    assert (back.parts[0].name, back.parts[0].w.tolist()) == ("relu", [1, 1])


@jax.tree_util.register_dataclass
@dataclasses.dataclass
class Moments:
    mu: object
    nu: object


@pytest.mark.parametrize(("node", "first"), [(Moments(1, 2), "mu"), (Pair(1, 2), "0")])
def test_the_children_of_a_node_are_matched_by_key(tmp_path, node, first):
    path = tmp_path / "a.ndw"
    ndwire.save(path, node)
    with ndwire.open(path, "a") as f:
        del f[first]
    with pytest.warns(RuntimeWarning, match="plain dict"):
        assert next(iter(ndwire.load(path).values())) == 2
    with ndwire.open(path, "a") as f:
        f[first] = 3
    back = ndwire.load(path)
    assert (type(back), jax.tree.leaves(back)) == (type(node), [3, 2])
    with ndwire.open(path, "a") as f:
        f["more"] = 4
    with pytest.warns(RuntimeWarning, match="more"):
        assert ndwire.load(path)["more"] == 4


def test_a_reader_without_the_class_gets_a_dict(tmp_path):
    ndwire.save(tmp_path / "a.ndw", Layer(1, "relu"))
    script = "import sys, ndwire; print(ndwire.load(sys.argv[1]))"
    printed = run_python(script, tmp_path / "a.ndw")
    assert printed == "{'w': 1, '__static__': ('relu',)}"


def test_what_cannot_be_kept_is_refused_by_path():
    @jax.tree_util.register_dataclass
    @dataclasses.dataclass
    class Local:
        w: object

    with pytest.raises(TypeError, match=r'"a/__static__/0": .*function'):
        ndwire.dumps({"a": Layer(1, lambda x: x)})
    with pytest.raises(TypeError, match=r'"a": .*Local.*jax.tree.leaves'):
        ndwire.dumps({"a": Local(1)})
    with pytest.raises(TypeError, match=r'"a": .*traced'):
        jax.jit(lambda x: ndwire.dumps({"a": x}))(1.0)
    with pytest.raises(TypeError, match="cannot be filled"):
        ndwire.loads(ndwire.dumps(jnp.ones(1)), out=jnp.zeros(1))


def test_an_array_on_several_devices_is_saved_whole():
    script = """
        import ndwire, jax, numpy
        jax.config.update("jax_num_cpu_devices", 2)
        mesh = jax.sharding.Mesh(numpy.array(jax.devices()), "x")
        rows = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("x"))
        print(ndwire.loads(ndwire.dumps(jax.device_put(numpy.arange(4), rows))))
    """
    assert run_python(script) == "[0 1 2 3]"
