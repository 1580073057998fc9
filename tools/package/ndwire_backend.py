"""scikit-build-core's build backend, making wheels that need no other library.

A system's packages give some dependencies only as shared libraries. auditwheel
copies those into the wheel, under names that clash with no other copy.
"""

import importlib.util
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from scikit_build_core import build
from scikit_build_core.build import (
    build_editable,
    build_sdist,
    get_requires_for_build_editable,
    get_requires_for_build_sdist,
    get_requires_for_build_wheel,
)

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_editable",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
]


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, list[str] | str] | None = None,
    metadata_directory: str | None = None,
) -> str:
    """The hook of PEP 517."""
    # Off Linux, or without build isolation, as for a distribution's package.
    if importlib.util.find_spec("auditwheel") is None:
        return str(build.build_wheel(wheel_directory, config_settings))
    with tempfile.TemporaryDirectory() as scratch:
        plain = Path(scratch, build.build_wheel(scratch, config_settings))
        folder = Path(scratch, "repaired")
        # patchelf lies there, also in an environment that is not activated.
        path = os.pathsep.join([*os.get_exec_path(), sysconfig.get_path("scripts")])
        subprocess.run(
            [sys.executable, "-m", "auditwheel", "repair", "-w", folder, plain],
            env={**os.environ, "PATH": path},
            check=True,
        )
        (wheel,) = folder.iterdir()
        shutil.move(wheel, Path(wheel_directory, wheel.name))
    return wheel.name
