"""Against ND4J itself. With NDWIRE_WRITE_GOLDEN=1, it writes missing goldens."""

import os
from pathlib import Path

import numpy as np
import pytest
from peer_cases import CUBE, GOLDEN, ND4J, SHAPES, assert_same, export, random_array
from peers.nd4j import FLOATS, TYPES, Nd4j, Nd4jError

import ndwire

ENDINGS = {"flat": ".fb", "binary": ".nd4j"}
NUMBERS = [kind for kind in TYPES if kind != "UTF8"]


@pytest.fixture(scope="module")
def nd4j():
    peer = Nd4j()
    yield peer
    peer.close()


def generated(kind):
    for seed, shape in enumerate(SHAPES):
        if kind in FLOATS:
            # Java gets the values as text, so their NaNs would change.
            normal = np.random.default_rng(seed).normal(size=shape)
            array = np.asarray(normal).astype(TYPES[kind])
        else:
            array = random_array(TYPES[kind], shape, seed)
        yield array
        if array.ndim > 1 and array.size:
            yield np.asfortranarray(array)


@pytest.mark.parametrize("form", ENDINGS)
@pytest.mark.parametrize("kind", NUMBERS)
def test_ndwire_reads_what_nd4j_writes(nd4j, form, kind):
    path = Path("a").absolute()
    for array in generated(kind):
        nd4j.save(form, path, {"a": array})
        found = ndwire.load(path)
        assert_same(found, array)
        assert np.isfortran(found) == np.isfortran(array)


@pytest.mark.parametrize("form", ENDINGS)
@pytest.mark.parametrize("kind", NUMBERS)
def test_nd4j_reads_what_ndwire_writes(nd4j, form, kind):
    path = Path("a" + ENDINGS[form]).absolute()
    for array in generated(kind):
        export(path, array)
        if form == "flat" and kind in ("UINT32", "UINT64") and array.size:
            with pytest.raises(Nd4jError, match="Unknown datatype"):
                nd4j.load(form, path)
        else:
            assert_same(nd4j.load(form, path)["0"], array)


@pytest.mark.parametrize("byte_order", ["little", "big"])
@pytest.mark.parametrize("name", [name for name in ND4J if name != "bfloat16"])
def test_founding_cases_in_either_byte_order(nd4j, name, byte_order):
    path = Path("a.fb").absolute()
    export(path, ND4J[name], byte_order=byte_order)
    found = nd4j.load("flat", path)["0"]
    assert_same(found, ND4J[name])
    assert np.isfortran(found) == (name == "f_order")


def test_strings(nd4j):
    path = Path("a.fb").absolute()
    for shape in (), (1,), (4, 3):
        array = random_array("T", shape, seed=3)
        export(path, array)
        assert_same(nd4j.load("flat", path)["0"], array)
    # ND4J keeps one byte of each character of a string that Java gives it.
    nd4j.save("flat", path, {"a": np.array(["é"], "T")})
    with pytest.raises(ndwire.CorruptError, match="UTF-8"):
        ndwire.load(path)


def test_a_stream_of_many_arrays(nd4j):
    path = Path("a.nd4j").absolute()
    arrays = {name: array for name, array in ND4J.items() if name != "strings"}
    nd4j.save("binary", path, arrays)
    for found, wanted in zip(ndwire.load(path), arrays.values(), strict=True):
        assert_same(found, wanted)
    ndwire.convert(path, path.with_stem("b"))
    back = nd4j.load("binary", path.with_stem("b"))
    for found, wanted in zip(back.values(), arrays.values(), strict=True):
        assert_same(found, wanted)


def test_the_golden_files_are_what_nd4j_writes(nd4j):
    def check(name):
        path = Path(name).absolute()
        form = "graph" if "graph" in name else "flat" if ".fb" in name else "binary"
        nd4j.run("save", form, path)
        golden = GOLDEN / "nd4j" / name
        if os.environ.get("NDWIRE_WRITE_GOLDEN") and not golden.exists():
            golden.write_bytes(path.read_bytes())
        assert path.read_bytes() == golden.read_bytes(), name
        nd4j.run("clear")

    nd4j.run("clear")
    for ending in ENDINGS.values():
        for name, array in ND4J.items():
            nd4j.put("a", array)
            check(name + ending)
        nd4j.put("a", CUBE)
        nd4j.run("permute", "a", "1,0,2,")
        check("permuted" + ending)
        nd4j.put("a", CUBE)
        nd4j.run("every-other", "a")
        check("view" + ending)
        nd4j.run("make", "a", "INT", "c", "", "")
        check("rankless" + ending)
    for name, array in ND4J.items():
        nd4j.put(name, array)
    check("graph.fb")
