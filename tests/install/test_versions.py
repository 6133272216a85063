"""The core's tests, on the wheel for each interpreter in PYTHONS."""

import os
import sys

import pytest

from .environment import Environment


@pytest.mark.parametrize("python", os.environ.get("PYTHONS", sys.executable).split())
def test_the_core(tmp_path, python):
    environment = Environment(tmp_path, python)
    environment.install_wheel("--group", "core-test")
    # This also fails if a free-threaded interpreter warns that it has turned the GIL on for us.
    environment.assert_runs_natively()
    environment.assert_tests_pass("tests/streams", "tests/ids", "tests/cli")
