import json
import struct
import subprocess

import pytest


@pytest.fixture(autouse=True)
def _work_in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def cli():
    """Runs the ndwire on PATH, and checks its exit status."""

    def run(*arguments, status=0, **options):
        result = subprocess.run(
            ["ndwire", *arguments],
            capture_output=True,
            text=True,
            check=False,
            **options,
        )
        assert result.returncode == status, result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def by_hand():
    """The bytes of a safetensors file, with a header given as text or a dict."""

    def make(header, data=b""):
        text = (header if isinstance(header, str) else json.dumps(header)).encode()
        return struct.pack("<Q", len(text)) + text + data

    return make
