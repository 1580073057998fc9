"""Imports of the large, optional packages."""

import importlib
import os

import pytest


def need(name):
    """Returns the module. Without it the test is skipped, or in CI fails."""
    if os.environ.get("NDWIRE_REQUIRE_TORCH"):
        return importlib.import_module(name)
    return pytest.importorskip(name)
