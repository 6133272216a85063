"""The examples in docs/sidecar.md, with the stand-in for each provider."""

import re
import shlex
import sys
from pathlib import Path

import anthropic
import openai
import pytest

from tests.gateway.doors import HELLO, answer
from tests.gateway.provider import JSON, TEXT, Reply
from tests.gateway.servers import free_port
from toolwire.cli.serve import FLAGS

from .running import CHAT, WHOLE, sidecar, started

PAGE = (Path(__file__).parents[2] / "docs/sidecar.md").read_text(encoding="utf-8")


def examples(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("example", examples("sh"))
def test_a_program_reaches_its_provider(provider, example):
    port = free_port()
    command, program = re.sub(r"https://[\w.]+", provider.url, example).replace(":8080", f":{port}").splitlines()
    variable, base_url = program.split()[0].split("=")
    with started([sys.executable, "-m", *shlex.split(command)], port, {"TOOLWIRE_PORT": str(port)}):
        if variable == "ANTHROPIC_BASE_URL":
            with anthropic.Anthropic(base_url=base_url, api_key="dummy") as sdk:
                text = sdk.messages.create(model="m", max_tokens=9, messages=HELLO).content[0].text
        else:
            with openai.OpenAI(base_url=base_url, api_key="dummy") as sdk:
                text = sdk.chat.completions.create(model="m", messages=HELLO).choices[0].message.content
    assert text == TEXT


def test_the_hooks_module_is_an_allow_list(provider, tmp_path):
    (tmp_path / "hooks.py").write_text(*examples("python"))
    with sidecar(provider.url, "--hooks", tmp_path / "hooks.py") as proxy:
        for name, status in [("read", 200), ("delete", 403)]:
            provider.reply = Reply(answer("chat", (name, {"path": "a.txt"}))[0], JSON)
            assert proxy.post(CHAT, json=WHOLE).status_code == status


def test_every_flag_and_metric_is_described(proxy):
    proxy.post(CHAT, json=WHOLE)
    metrics = re.findall(r"^# TYPE (\w+)", proxy.send_exactly("/metrics")[1].decode(), re.MULTILINE)
    flags = ["--" + flag.name.replace("_", "-") for flag in FLAGS]
    assert len(metrics) > 5
    assert [name for name in [*flags, *metrics] if f"`{name}" not in PAGE] == []
