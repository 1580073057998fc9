import os

import pytest

# `tools/dev peers` installs ND4J and TensorFlow, and sets this.
if not os.environ.get("NDWIRE_ND4J_JARS"):
    collect_ignore_glob = ["test_real_*"]


@pytest.fixture(autouse=True)
def _work_in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
