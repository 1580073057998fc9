"""Has each format's own library write the small files in seeds/."""

import collections
import os
from pathlib import Path

import gguf
import ml_dtypes
import numpy as np
import onnx
import safetensors.torch
import torch
from onnx import TensorProto, helper, numpy_helper

MATRIX = np.arange(6, dtype="f4").reshape(2, 3)


def write_numpy():
    fields = [("a", ">i2", (2,)), ("b", [("t", "M8[ms]"), ("s", "U2")]), ("c", "S3")]
    np.save("records.npy", np.ones(2, fields))
    np.save("fortran.npy", np.asfortranarray(MATRIX))
    np.save("strings.npy", np.array(["é", "abc"]))
    np.savez("stored.npz", m=MATRIX, s=np.array(["a"]))
    np.savez_compressed("deflated.npz", m=MATRIX, z=np.zeros(500, "u1"))


def write_torch():
    base = torch.arange(12.0)
    tree = {
        "state": collections.OrderedDict(w=base.view(3, 4).T, v=base[2::3]),
        "more": [1, 2**70, 0.5, None, (True, b"x", "é"), torch.Size([2])],
        7: torch.nn.Parameter(torch.ones(2, dtype=torch.bfloat16)),
    }
    torch.save(tree, "legacy.pt", _use_new_zipfile_serialization=False)
    torch.save({**tree, "u": torch.ones(2, dtype=torch.uint16)}, "zip.pt")


def write_safetensors():
    pairs = torch.arange(3, dtype=torch.uint8).view(torch.float4_e2m1fn_x2)
    tensors = {"m": torch.from_numpy(MATRIX), "f4": pairs, "e": torch.ones(0)}
    safetensors.torch.save_file(tensors, "a.safetensors", {"key": "value"})
    Path("index.json").write_text(
        '{"metadata": {"total_size": 27}, "weight_map": '
        '{"e": "a.safetensors", "f4": "a.safetensors", "m": "a.safetensors"}}\n'
    )


def write_gguf():
    for order in gguf.GGUFEndian:
        writer = gguf.GGUFWriter(f"{order.name.lower()}.gguf", "a", endianess=order)
        writer.add_float32("float", 0.5)
        writer.add_array("words", ["a", "é"])
        writer.add_array("nested", [[1], [2, 3]])
        writer.add_tensor("plain", MATRIX)
        for name in "Q4_0", "Q8_0":
            kind = gguf.GGMLQuantizationType[name]
            blocks = gguf.quantize(np.linspace(-1, 1, 32, dtype="f4"), kind)
            writer.add_tensor(name, blocks, raw_dtype=kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()


def write_onnx():
    tensors = [
        numpy_helper.from_array(MATRIX, "raw"),
        numpy_helper.from_array(np.ones(5, ml_dtypes.int4), "packed"),
        numpy_helper.from_array(np.array(["é", ""], object), "strings"),
        helper.make_tensor("varints", TensorProto.INT64, [3], [1, -2, 300]),
        helper.make_tensor("complex", TensorProto.COMPLEX64, [1], [1j]),
    ]
    for tensor in tensors:
        onnx.save_tensor(tensor, f"{tensor.name}.pb")
    inner = helper.make_graph([], "inner", [], [], tensors[:1])
    node = helper.make_node("If", [], [], then_branch=inner)
    model = helper.make_model(helper.make_graph([node], "g", [], [], tensors))
    helper.set_model_props(model, {"key": "value"})
    onnx.save(model, "model.onnx")
    Path("weights").unlink(missing_ok=True)
    external = {"location": "weights", "size_threshold": 0}
    onnx.save(model, "external.onnx", save_as_external_data=True, **external)


if __name__ == "__main__":
    os.chdir(Path(__file__).with_name("seeds"))
    write_numpy()
    write_torch()
    write_safetensors()
    write_gguf()
    write_onnx()
