"""A real LiteLLM proxy on loopback, from the environment that the Makefile installs for it."""

import json
import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

import toolwire
from tests.gateway.servers import free_port, program

KEY = "sk-dummy-key-for-a-test-on-loopback"
_LOCAL_COPIES = ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES")


def environment(home):
    return {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "PYTHONPATH": str(Path(toolwire.__file__).parents[1]),
        # With these it fetches nothing.
        **{f"LITELLM_LOCAL_{name}": "True" for name in _LOCAL_COPIES},
        "HF_HUB_OFFLINE": "1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


@contextmanager
def litellm_proxy(models, **settings):
    """`models` maps each public name to its litellm_params."""
    config = {
        "model_list": [{"model_name": name, "litellm_params": params} for name, params in models.items()],
        "litellm_settings": settings,
        "router_settings": {"num_retries": 0, "disable_cooldowns": True},
        "general_settings": {"master_key": KEY},
    }
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "config.yaml")).write_text(json.dumps(config))
        port = free_port()
        command = [os.environ["LITELLM"], "--config", path, "--host", "127.0.0.1", "--port", str(port)]
        with program(command, port, environment(folder)) as running:
            yield running
