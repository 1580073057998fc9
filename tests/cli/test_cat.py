import json

import ml_dtypes
import numpy as np
import pytest

import ndwire

W = np.arange(60, dtype=np.int16).reshape(3, 4, 5)


@pytest.fixture
def cat(cli):
    def run(array, selection=""):
        ndwire.save("a.ndw", {"w": array}, sync=False)
        return cli("cat", "a.ndw", "w" + selection).stdout

    return run


@pytest.mark.parametrize(
    ("text", "index"),
    [
        ("", ()),
        ("[]", ()),
        ("[0,:8]", np.s_[0, :8]),
        ("[ -1 , ::-2 , 1: ]", np.s_[-1, ::-2, 1:]),
        ("[..., 0]", np.s_[..., 0]),
        ("[1,2,3]", np.s_[1, 2, 3]),
        ("[None,1,]", np.s_[None, 1]),
        ("[:,[3,0],-2:]", np.s_[:, [3, 0], -2:]),
        ("[5:]", np.s_[5:]),
    ],
)
def test_subscripts_follow_numpy(cat, text, index):
    assert json.loads(cat(W, text)) == W[index].tolist()


def test_each_row_has_a_line(cat):
    assert cat(np.asfortranarray(W[:2, :2, :2])) == (
        "[[[0, 1],\n  [5, 6]],\n [[20, 21],\n  [25, 26]]]\n"
    )


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", ml_dtypes.bfloat16, "u8", "i8"])
def test_numbers_read_back_exactly(cat, dtype):
    size = np.dtype(dtype).itemsize
    array = np.frombuffer(np.random.default_rng(0).bytes(40000 * size), dtype)
    with np.errstate(invalid="ignore"):
        array = array[array == array]
    parse = int if np.dtype(dtype).kind in "iu" else float
    values = [parse(item) for item in cat(array).strip("[]\n").split(",")]
    assert np.array(values, dtype).tobytes() == array.tobytes()


@pytest.mark.parametrize(
    ("array", "text"),
    [
        (np.array([0.1, -np.inf, -np.nan], "f4"), "[0.1, -inf, nan]"),
        (np.array([True, False]), "[true, false]"),
        (np.array([1 + 2j, 0.5 - 1j], "c8"), "[1+2j, 0.5-1j]"),
        (np.array([-3, 7], ml_dtypes.int4), "[-3, 7]"),
        (np.array(['é"', "\x1b[2J", ""]), r'["é\"", "\x1b[2J", ""]'),
        (np.array([b"\xff"]), r'["\xff"]'),
        (np.array([90, "NaT"], "m8[10s]"), "[900s, NaT]"),
        (np.zeros((2**40, 0)), "[]"),
        (
            ndwire.Quantized(np.array([-1, 2], "i1"), 0.5, 0),
            "[-1, 2]",
        ),
    ],
)
def test_every_kind_of_element(cat, array, text):
    assert cat(array) == text + "\n"


@pytest.mark.parametrize("unit", ["Y", "M", "W", "D", "h", "m", "s", "ms", "ns", "as"])
def test_dates_are_written_as_numpy_writes_them(cat, unit):
    dates = np.array([-901, -1, 0, 1234]).astype(f"M8[{unit}]")
    assert cat(dates) == f"[{', '.join(np.datetime_as_string(dates))}]\n"


def test_names(cli):
    ndwire.save("two.ndw", {"w[0]": np.array([1, 2]), "w": np.array([3])})
    assert cli("cat", "two.ndw", "w[0]").stdout == "[1, 2]\n"
    assert cli("cat", "two.ndw", "w[0][1]").stdout == "2\n"
    assert "2 arrays" in cli("cat", "two.ndw", status=2).stderr
    ndwire.export("one.pb", {"only": np.array([4, 5])})
    assert cli("cat", "one.pb").stdout == "[4, 5]\n"
    assert cli("cat", "one.pb", "[-1]").stdout == "5\n"


@pytest.mark.parametrize(
    ("selection", "words"),
    [
        ("v[0]", '"v"'),
        ("w[3]", "3"),
        ("w[0,0,0,0]", '"w"'),
        ("w[::0]", "step"),
        ("w[1.5]", '"1.5" must be an integer'),
        ("w[,0]", "must be an integer"),
        ("w[1:2:3:4]", "must be an integer"),
        ("w[0", '"w[0"'),
    ],
)
def test_misuse(cli, selection, words):
    ndwire.save("a.ndw", {"w": W}, sync=False)
    result = cli("cat", "a.ndw", selection, status=2)
    assert words in result.stderr
    assert not result.stdout
