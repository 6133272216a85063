"""The tests that reach a dependency, with each at the oldest version that pyproject.toml allows."""

from itertools import chain

from .environment import PROJECT, Environment, at_floors

TESTS = ["tests/gateway", "tests/streams/test_events.py", "tests/ids/test_interface.py", "tests/cli/test_streams.py"]


def test_the_oldest_dependencies(tmp_path):
    project, environment = PROJECT["project"], Environment(tmp_path)
    requirements = chain(project["dependencies"], *project["optional-dependencies"].values())
    environment.install_wheel("--group", "test", *at_floors(requirements))
    environment.assert_tests_pass(*TESTS)
