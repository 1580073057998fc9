"""Runs the programs that docs/network.md shows."""

import re
import subprocess
import sys
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "network.md"


def run_example(name, folder):
    [code] = re.findall(rf"```python\n(# {name}\n.*?)```", PAGE.read_text(), re.DOTALL)
    (folder / name).write_text(code)
    result = subprocess.run(
        [sys.executable, folder / name], capture_output=True, text=True, timeout=300
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_the_server_gets_each_step_of_the_trainer(tmp_path):
    printed = run_example("push_weights.py", tmp_path)
    trained = re.findall(r"trained (\d): ([-.\d]+)", printed)
    assert len({total for _, total in trained}) == 3
    assert re.findall(r"serving (\d): ([-.\d]+)", printed) == trained


def test_grpc_carries_arrays(tmp_path):
    assert run_example("grpc_method.py", tmp_path) == "[0. 2. 4. 6.]\n"
