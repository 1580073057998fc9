import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from peer_cases import (
    SHAPES,
    assert_same,
    export,
    load_bytes,
    random_array,
    without_nans,
)

import ndwire

TYPES = {name: number for name, number in TensorProto.DataType.items() if number}


def values(name, shape):
    return random_array(helper.tensor_dtype_to_np_dtype(TYPES[name]), shape)


def graph_of(tensors, nodes=(), **more):
    return helper.make_graph(nodes, "graph", [], [], tensors, **more)


def model_of(arrays):
    tensors = [numpy_helper.from_array(array, name) for name, array in arrays.items()]
    return helper.make_model(graph_of(tensors))


def assert_all_same(found, arrays):
    assert list(found) == list(arrays)
    for name, array in arrays.items():
        assert_same(found[name], array)


@pytest.mark.parametrize("name", TYPES)
def test_tensors_in_both_directions(name):
    # The chunks of the last shape start within a byte of a packed type.
    for shape in [*SHAPES, (3, 50 if name == "STRING" else 700_001)]:
        array = values(name, shape)
        data = numpy_helper.from_array(array, "t").SerializeToString()
        found = load_bytes(data)
        assert_all_same(found, {"t": array})
        assert export("t.pb", found) == data


@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize("shape", [(), (0,), (3, 3), (40_001,)])
def test_typed_lists(name, shape):
    array = values(name, shape)
    if name != "STRING":
        array = without_nans(array)
    tensor = helper.make_tensor("", TYPES[name], shape, array.ravel())
    assert not tensor.raw_data
    wanted = numpy_helper.to_array(tensor)
    assert_same(load_bytes(tensor.SerializeToString()), wanted)


def test_lists_may_be_split_and_unpacked():
    head = TensorProto(dims=[5], data_type=TensorProto.INT64, int64_data=[1, -2])
    rest = TensorProto(name="t", int64_data=[4, 5])
    data = head.SerializeToString() + b"\x38\x03" + rest.SerializeToString()
    assert list(TensorProto.FromString(data).int64_data) == [1, -2, 3, 4, 5]
    assert load_bytes(data)["t"].tolist() == [1, -2, 3, 4, 5]


def test_a_long_list_can_be_sliced_anywhere():
    array = np.random.default_rng(0).integers(-99, 2**40, (600, 1000))
    tensor = helper.make_tensor("t", TensorProto.INT64, array.shape, array.ravel())
    onnx.save_tensor(tensor, "t.pb")
    with ndwire.open("t.pb") as file:
        for rows in np.s_[-1], np.s_[300:310], np.s_[:2], np.s_[:]:
            assert_same(file["t"][rows], array[rows])


def test_a_model_gives_its_initializers_and_metadata():
    arrays = {f"layer/{name}": values(name, (2, 3)) for name in TYPES}
    model = model_of(arrays)
    helper.set_model_props(model, {"author": "é"})
    assert_all_same(load_bytes(model.SerializeToString()), arrays)
    with ndwire.open("unnamed") as file:
        assert dict(file.metadata) == {"author": "é"}


def test_a_tensor_keeps_metadata():
    export("t.pb", np.ones(2), metadata={"unit": "m"})
    [entry] = onnx.load_tensor("t.pb").metadata_props
    assert (entry.key, entry.value) == ("unit", "m")
    with ndwire.open("t.pb") as file:
        assert dict(file.metadata) == {"unit": "m"}


def test_initializers_of_subgraphs_are_named_by_their_place():
    def branch(value):
        return graph_of([numpy_helper.from_array(np.array(value), "w")])

    node = helper.make_node("If", [], [], then_branch=branch(1), else_branch=branch(2))
    nodes = [helper.make_node("Relu", [], []), node]
    found = load_bytes(helper.make_model(graph_of([], nodes)).SerializeToString())
    assert found == {"node1/else_branch/w": 2, "node1/then_branch/w": 1}


def test_what_cannot_be_read_is_listed_and_refused_by_name():
    dense = numpy_helper.from_array(np.ones(2), "dense")
    newer = TensorProto(name="newer", dims=[1], data_type=99, raw_data=b"x")
    sparse = helper.make_sparse_tensor(
        numpy_helper.from_array(np.ones(1), "sparse"),
        numpy_helper.from_array(np.array([2])),
        [5],
    )
    graph = graph_of([dense, newer], sparse_initializer=[sparse])
    onnx.save(helper.make_model(graph), "m.onnx")
    with ndwire.open("m.onnx") as file:
        assert list(file) == ["dense", "newer", "sparse"]
        assert_same(file["dense"][...], np.ones(2))
        for name, words in ("newer", "type 99"), ("sparse", "sparse ONNX"):
            with pytest.raises(ndwire.UnsupportedError, match=f'"{name}".*{words}'):
                file[name].read()


def test_every_cut_of_a_model_is_an_error():
    data = model_of({"w": np.arange(40.0), "b": np.ones(1)}).SerializeToString()
    for size in range(len(data)):
        with pytest.raises(ndwire.CorruptError):
            load_bytes(data[:size])
    with pytest.raises(ndwire.CorruptError, match=r"ONNX model: cut short.* 99 "):
        load_bytes(data[:99])


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"dims": [3], "raw_data": bytes(8)}, "raw_data has 8 bytes.*needs 12"),
        ({"dims": [3]}, "no values"),
        ({"dims": [3], "int32_data": [1, 2000]}, "fewer values than the 3"),
        ({"dims": [1], "int32_data": [1, 2]}, "more values than the 1"),
        ({"dims": [-1]}, "negative"),
        ({"dims": [2**62, 2**62]}, "overflows"),
    ],
)
def test_inconsistent_tensors(fields, words):
    tensor = TensorProto(name="t", data_type=TensorProto.INT32, **fields)
    with pytest.raises(ndwire.CorruptError, match=f'unnamed.*"t".*{words}'):
        load_bytes(tensor.SerializeToString())


ARRAYS = {f"w{i}": values(["FLOAT", "INT4"][i % 2], (i + 1, 3)) for i in range(40)}


def save_with_external_data(folder, **options):
    Path(folder).mkdir(parents=True)
    path = f"{folder}/model.onnx"
    options = {"location": "model.data", "size_threshold": 0, **options}
    onnx.save(model_of(ARRAYS), path, save_as_external_data=True, **options)
    return path


@pytest.mark.parametrize("one_file", [True, False])
def test_external_data(one_file):
    path = save_with_external_data("model", all_tensors_to_one_file=one_file)
    assert_all_same(ndwire.load(path), ARRAYS)


def test_external_data_in_a_hugging_face_cache():
    path = save_with_external_data("repo/snapshots/abc/onnx")
    Path("repo/blobs").mkdir()
    for blob, file in enumerate(list(Path(path).parent.iterdir())):
        file.rename(f"repo/blobs/{blob}")
        file.symlink_to(f"../../../blobs/{blob}")
    assert_all_same(ndwire.load(path), ARRAYS)


@pytest.mark.parametrize("location", ["../secret", "a/../../secret", "/", "link", ""])
def test_external_data_cannot_leave_the_folder(location):
    path = save_with_external_data("model")
    Path("secret").write_bytes(bytes(10000))
    Path("model/link").symlink_to("../secret")
    model = onnx.load(path, load_external_data=False)
    absolute = str(Path("secret").absolute())
    entry = model.graph.initializer[0].external_data[0]
    entry.value = absolute if location == "/" else location
    Path(path).write_bytes(model.SerializeToString())
    with pytest.raises(ndwire.CorruptError, match=r'"w0".*model.s folder'):
        ndwire.load(path)


def test_external_data_that_is_cut_or_missing():
    path = save_with_external_data("model")
    os.truncate("model/model.data", 5)
    with pytest.raises(ndwire.CorruptError, match=r'"w0".*model\.data: cut short'):
        ndwire.load(path)
    Path("model/model.data").unlink()
    with pytest.raises(ndwire.CorruptError, match=r'"model\.data".* is missing'):
        ndwire.load(path)
