import importlib

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(scope="session", params=["toolwire._native", "toolwire.pure"], ids=["native", "python"])
def core(request):
    """Each backend in turn: a module with FrameParser, Assembler, Relay and rewrite_ids."""
    return importlib.import_module(request.param)
