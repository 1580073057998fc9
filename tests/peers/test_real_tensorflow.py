"""Against TensorFlow itself. With NDWIRE_WRITE_GOLDEN=1, it writes missing goldens."""

import os
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import tensorflow as tf
from peer_cases import (
    GOLDEN,
    SHAPES,
    STRINGS,
    TENSORFLOW,
    assert_same,
    export,
    load_bytes,
    random_array,
    without_nans,
)
from tensorflow.core.framework.tensor_pb2 import TensorProto

import ndwire

# With the list that holds each, and the type of that list's values.
LISTS = {
    "bool": ("bool_val", "?"),
    "int8": ("int_val", "i1"),
    "int16": ("int_val", "i2"),
    "int32": ("int_val", "i4"),
    "int64": ("int64_val", "i8"),
    "uint8": ("int_val", "u1"),
    "uint16": ("int_val", "u2"),
    "uint32": ("uint32_val", "u4"),
    "uint64": ("uint64_val", "u8"),
    "float16": ("half_val", "u2"),
    "bfloat16": ("half_val", "u2"),
    "float32": ("float_val", "f4"),
    "float64": ("double_val", "f8"),
    "complex64": ("scomplex_val", "f4"),
    "complex128": ("dcomplex_val", "f8"),
}
NARROW = ["float8_e4m3fn", "float8_e5m2", "int4", "uint4"]


def values(name, shape):
    return without_nans(random_array(getattr(ml_dtypes, name, name), shape))


def parse(data, dtype):
    """TensorFlow's C++ reader, which is what its graphs and servers use."""
    return np.asarray(tf.io.parse_tensor(data, dtype).numpy())


@pytest.mark.parametrize("name", [*LISTS, *NARROW])
@pytest.mark.parametrize("shape", SHAPES)
def test_both_directions(name, shape):
    array = values(name, shape)
    dtype = tf.as_dtype(array.dtype)
    assert_same(load_bytes(tf.make_tensor_proto(array).SerializeToString()), array)
    data = export("a.tf.pb", array)
    assert_same(parse(data, dtype), array)
    assert_same(tf.make_ndarray(TensorProto.FromString(data)), array)
    if name in LISTS:
        assert_same(load_bytes(tf.io.serialize_tensor(array).numpy()), array)


@pytest.mark.parametrize("name", LISTS)
@pytest.mark.parametrize("given", [0, 1, 40_000, 70_001, 70_002])
def test_lists_of_any_length(name, given):
    array = values(name, (given,))
    field, kind = LISTS[name]
    proto = TensorProto(dtype=tf.as_dtype(array.dtype).as_datatype_enum)
    proto.tensor_shape.dim.add(size=70_001)
    getattr(proto, field).extend(array.view(kind).tolist())
    data = proto.SerializeToString()
    assert_same(load_bytes(data), parse(data, array.dtype))


@pytest.mark.parametrize("shape", [*SHAPES, (300_000,)])
def test_strings(shape):
    texts = random_array("T", shape)
    array = np.array([text.encode() for text in texts.flat], object).reshape(shape)
    tensor = tf.constant(array, tf.string)
    assert_same(load_bytes(tf.io.serialize_tensor(tensor).numpy()), array)
    listed = tf.make_tensor_proto(array, tf.string).SerializeToString()
    assert_same(load_bytes(listed), array)
    data = export("a.tf.pb", texts)
    assert_same(parse(data, tf.string), array)
    assert_same(tf.make_ndarray(TensorProto.FromString(data)), array)


def test_quantized_types():
    proto = tf.make_tensor_proto([(-3,), (4,)], tf.qint8)
    found = load_bytes(proto.SerializeToString())
    assert found.values.tolist() == [-3, 4]
    assert TensorProto.FromString(export("a.tf.pb", found)) == proto


def test_other_messages_are_not_tensors():
    module = tf.Module()
    module.weights = tf.Variable([1.0, 2.0])
    tf.saved_model.save(module, "saved")
    graph = tf.function(lambda: tf.constant([1.0]) + 1).get_concrete_function().graph
    Path("graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
    for path in "saved/saved_model.pb", "saved/fingerprint.pb", "graph.pb":
        with pytest.raises(ndwire.CorruptError, match="known format"):
            ndwire.load(path)


@pytest.mark.parametrize("order", ["ndwire, tensorflow", "tensorflow, ndwire"])
def test_two_protobufs_share_a_process(order):
    script = f"""import {order}, numpy
ndwire.export("a.tf.pb", numpy.arange(3))
print(tensorflow.io.parse_tensor(open("a.tf.pb", "rb").read(), "int64").numpy())
print(ndwire.load("a.tf.pb"))"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output == "[0 1 2]\n" * 2


def test_the_golden_files_are_what_tensorflow_writes():
    protos = {name: tf.make_tensor_proto(array) for name, array in TENSORFLOW.items()}
    protos["filled"] = tf.make_tensor_proto([1, -2], tf.int16, shape=[2, 3])
    protos["filled_strings"] = tf.make_tensor_proto([b"a", b"bc"], shape=[4])
    files = {name: proto.SerializeToString() for name, proto in protos.items()}
    files["strings_content"] = tf.io.serialize_tensor(STRINGS).numpy()
    for name, data in files.items():
        golden = GOLDEN / "tensorflow" / f"{name}.pb"
        if os.environ.get("NDWIRE_WRITE_GOLDEN") and not golden.exists():
            golden.write_bytes(data)
        assert data == golden.read_bytes(), name
