"""Real ND4J in a Java process of its own."""

import os
import subprocess
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]

# The folder that holds the jars of pom.xml.
JARS = os.environ.get("NDWIRE_ND4J_JARS")

TYPES: dict[str, Any] = {
    "BOOL": np.bool_,
    "BYTE": np.int8,
    "SHORT": np.int16,
    "INT": np.int32,
    "LONG": np.int64,
    "UBYTE": np.uint8,
    "UINT16": np.uint16,
    "UINT32": np.uint32,
    "UINT64": np.uint64,
    "HALF": np.float16,
    "BFLOAT16": ml_dtypes.bfloat16,
    "FLOAT": np.float32,
    "DOUBLE": np.float64,
    "UTF8": np.dtypes.StringDType(),
}
FLOATS = ("HALF", "BFLOAT16", "FLOAT", "DOUBLE")


class Nd4jError(Exception):
    """ND4J threw an exception."""


def _list(values: Any) -> str:
    return "".join(f"{value}," for value in values)


class Nd4j:
    """Holds named arrays. A form is "flat", "binary" or "graph"."""

    def __init__(self) -> None:
        source = Path(__file__).with_name("Nd4jPeer.java")
        self._java = subprocess.Popen(
            ["java", "-Xmx4g", "-Dfile.encoding=UTF-8", "-cp", f"{JARS}/*", source],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        )

    def close(self) -> None:
        self._java.communicate()

    def run(self, *words: object) -> list[str]:
        assert self._java.stdin is not None
        assert self._java.stdout is not None
        print(*words, sep="\t", file=self._java.stdin, flush=True)
        for line in self._java.stdout:
            status, *answer = line.rstrip("\n").split("\t")
            if status == "ok":
                return answer
            if status == "error":
                raise Nd4jError(answer[0])
        raise RuntimeError("the Java process has ended")

    def put(self, name: str, array: Array) -> None:
        kind = next(key for key, dtype in TYPES.items() if array.dtype == dtype)
        if kind == "UTF8":
            values = [text.encode().hex() for text in array.ravel().tolist()]
        else:
            wide = np.float64 if kind in FLOATS else np.int64
            values = array.astype(wide).ravel().tolist()
        order = "f" if np.isfortran(array) else "c"
        self.run("make", name, kind, order, _list(array.shape), _list(values))

    def get(self, name: str) -> Array:
        kind, order, shape, values = self.run("show", name)
        items = values.split(",")[:-1]
        parse = (
            (lambda item: bytes.fromhex(item).decode())
            if kind == "UTF8"
            else (float if kind in FLOATS else int)
        )
        flat = np.array([parse(item) for item in items]).astype(TYPES[kind])
        extents = [int(extent) for extent in shape.split(",")[:-1]]
        if not items and not extents:
            return flat  # ND4J's empty array has rank 0.
        return flat.reshape(extents).copy("F" if order == "f" else "C")

    def save(self, form: str, path: Path, arrays: dict[str, Array]) -> None:
        self.run("clear")
        for name, array in arrays.items():
            self.put(name, array)
        self.run("save", form, path)

    def load(self, form: str, path: Path) -> dict[str, Array]:
        self.run("load", form, path)
        return {name: self.get(name) for name in self.run("names")}
