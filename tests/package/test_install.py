"""Installs the package as users do, in clean environments outside the checkout.

`tools/dev package` runs this, once it has put a wheel, built from the sdist, in
the folder NDWIRE_DIST.
"""

import os
import re
import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
DIST = os.environ.get("NDWIRE_DIST")
pytestmark = pytest.mark.skipif(not DIST, reason="run by tools/dev package")

# What the manylinux standard promises of every system.
SYSTEM = re.compile(
    r"(ld-linux|linux-vdso|lib(c|m|dl|rt|z|pthread|gcc_s|stdc\+\+)\.so)"
)

JOB = """
import filecmp, subprocess, ml_dtypes, ndwire.numpy, numpy, safetensors.numpy

weights = numpy.random.default_rng(0).normal(0, 0.02, (1024, 1024))
model = {"w": weights.astype(ml_dtypes.bfloat16), "b": numpy.arange(9, dtype="f4")}
safetensors.numpy.save_file(model, "model.safetensors")
def run(*arguments):
    subprocess.run(["ndwire", *arguments], check=True)
def check(path):
    back = ndwire.load(path)
    assert {k: v.tobytes() for k, v in back.items()} == {
        k: v.tobytes() for k, v in model.items()
    }
run("convert", "model.safetensors", "model.ndw")
run("verify", "model.ndw")
check("model.ndw")
run("convert", "model.ndw", "back.safetensors")
assert filecmp.cmp("model.safetensors", "back.safetensors", shallow=False)
ndwire.save("saved.ndw", model)
check("saved.ndw")

# These two take libzip and protobuf.
run("convert", "model.ndw", "float.npz", "--dtype", "float32")
assert (numpy.load("float.npz")["b"] == ndwire.load("float.npz")["b"]).all()
"""

BESIDE = """
import {}
import numpy, onnx.numpy_helper
values = pyarrow.array([1, 2, 3]).to_numpy()
onnx.save_tensor(onnx.numpy_helper.from_array(values, "v"), "v.pb")
assert ndwire.load("v.pb")["v"].tolist() == [1, 2, 3]
assert onnx.load_tensor("v.pb").name == "v"
"""


@pytest.fixture(scope="module", params=["wheel", "git"])
def home(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    venv.create(folder, symlinks=True)
    if request.param == "wheel":
        (source,) = Path(DIST).glob("*.whl")
    else:
        source = f"git+{ROOT.as_uri()}"
    install = [sys.executable, "-m", "pip", "--python", folder / "bin/python"]
    install += ["install", "--no-compile", source, "safetensors", "onnx", "pyarrow"]
    # With the same relative paths, this build shares the others' compiler cache.
    cache = {"TMPDIR": str(folder), "CCACHE_BASEDIR": str(folder)}
    subprocess.run(install, cwd=folder, env={**os.environ, **cache}, check=True)
    return folder


def run(home, *command):
    """With nothing but the environment's own programs on the path."""
    done = subprocess.run(
        command,
        cwd=home,
        env={"PATH": str(home / "bin")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_main_job_runs(home):
    run(home, "python", "-c", JOB)
    packed, plain = home / "model.ndw", home / "model.safetensors"
    assert packed.stat().st_size < 0.7 * plain.stat().st_size


@pytest.mark.parametrize(
    "modules",
    [
        "ndwire, google.protobuf.descriptor_pb2, onnx, pyarrow",
        "pyarrow, onnx, google.protobuf.descriptor_pb2, ndwire",
    ],
)
def test_it_lives_beside_other_copies_of_its_libraries(home, modules):
    run(home, "python", "-c", BESIDE.format(modules))


def test_it_takes_no_library_from_the_system_and_exports_one_symbol(home):
    (package,) = home.glob("lib/*/site-packages/ndwire")
    (module,) = package.glob("_native*.so")
    for binary in [module, package / "bin/ndwire"]:
        lines = subprocess.check_output(["ldd", binary], text=True).splitlines()
        assert [n for n in lines if not SYSTEM.search(n) and str(home) not in n] == []
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", module], text=True)
    assert symbols.split()[2::3] == ["PyInit__native"]
    assert (package / "py.typed").exists()
    assert (package / "_native.pyi").exists()


def test_the_command_passes_on_its_exit_status_and_arguments(home):
    (home / "a b.ndw").write_bytes(b"")
    command = [home / "bin/ndwire", "verify", "a b.ndw"]
    done = subprocess.run(command, cwd=home, capture_output=True, text=True)
    assert done.returncode == 1
    assert "a b.ndw" in done.stdout + done.stderr
