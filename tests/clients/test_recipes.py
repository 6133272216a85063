"""Runs each recipe of docs/recipes.md as it is written, against a model whose call is of no use without toolwire."""

import json
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import openai
import pytest
from codex_cli_bin import bundled_codex_path

from tests.gateway.provider import Provider
from tests.gateway.servers import serving, sidecar

from .cases import BODIES
from .replies import Call, frames, streamed

PAGE = (Path(__file__).parents[2] / "docs/recipes.md").read_text(encoding="utf-8")
INTRODUCTION, *_rest = PAGE.split("\n## ")
SECTIONS = dict(section.split("\n", 1) for section in _rest)
SCRIPTS = {
    "pydantic-ai": "chat",
    "The OpenAI Agents SDK": "responses",
    "LangChain": "chat",
    "google-genai": "gemini",
    "boto3": "converse",
    "Reading an SDK's stream": "chat",
}
GATEWAY = "A FastAPI gateway with an allow-list"
CODEX = "Codex and a self-hosted model"
CONTENT = "the text of a.txt"


def code(section, language="python"):
    [block] = re.findall(rf"^```{language}\n(.*?)^```", section, re.DOTALL | re.MULTILINE)
    return block


def run_recipe(title):
    namespace = {"__name__": "recipe"}
    # In a thread, so that its event loop is its own.
    with ThreadPoolExecutor() as pool:
        pool.submit(exec, code(INTRODUCTION) + code(SECTIONS[title]), namespace).result()
    return namespace


def encoded_twice(name, **arguments):
    return Call("call_a", name, [json.dumps(json.dumps(arguments))])


@pytest.fixture
def provider(monkeypatch, tmp_path):
    (tmp_path / "a.txt").write_text(CONTENT)
    monkeypatch.chdir(tmp_path)
    with Provider() as provider:
        monkeypatch.setenv("OPENAI_BASE_URL", provider.url + "/v1")
        for name in ("GOOGLE_GEMINI_BASE_URL", "AWS_ENDPOINT_URL", "UPSTREAM_URL"):
            monkeypatch.setenv(name, provider.url)
        for name in ("OPENAI_API_KEY", "GOOGLE_API_KEY", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            monkeypatch.setenv(name, "dummy")
        monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        monkeypatch.setattr("boto3.DEFAULT_SESSION", None)
        yield provider


def test_every_recipe_is_run():
    assert set(SECTIONS) == {*SCRIPTS, GATEWAY, CODEX}


@pytest.mark.parametrize(("title", "wire"), SCRIPTS.items())
def test_the_tool_is_run(provider, capsys, title, wire):
    call = BODIES["gemini/partial-args"] if wire == "gemini" else frames(wire, encoded_twice("read", path="a.txt"))

    def answer(request):
        if len(provider.requests) == 1:
            return streamed(wire, call)
        return streamed(wire, frames(wire, text=CONTENT if CONTENT.encode() in request.body else "no result"))

    provider.reply = answer
    run_recipe(title)
    assert capsys.readouterr().out.strip() == CONTENT


def test_the_gateway(provider):
    def ask_for(tool):
        provider.reply = streamed("chat", frames("chat", encoded_twice(tool, path="a.txt")))
        with client.chat.completions.stream(model="m", messages=[{"role": "user", "content": "Go"}]) as stream:
            return stream.get_final_completion().choices[0].message.tool_calls[0].function

    with serving(run_recipe(GATEWAY)["app"]) as url, openai.OpenAI(base_url=url + "/v1") as client:
        assert json.loads(ask_for("read").arguments) == {"path": "a.txt"}
        with pytest.raises(openai.APIError, match="that tool is not allowed here"):
            ask_for("delete")
    assert provider.requests[0].headers["authorization"] == "Bearer dummy"


def run_codex(provider, home, *replies, settings=()):
    """Codex's output, through the recipe's sidecar, when the model gives these replies."""
    left = iter(replies)
    provider.reply = lambda _: streamed("responses", next(left))
    assert code(SECTIONS[CODEX], "sh") == "toolwire serve --upstream http://127.0.0.1:8000 --port 8080\n"
    with sidecar(provider.url) as running:
        (home / "config.toml").write_text(code(SECTIONS[CODEX], "toml").replace("http://127.0.0.1:8080", running.url))
        offline = ["analytics.enabled=false", "features.plugins=false", "features.apps=false"]
        command = [bundled_codex_path(), "exec", "--skip-git-repo-check"]
        command += [f"--config={item}" for item in (*offline, *settings)]
        # Whatever else Codex tries to reach goes to the stand-in as its proxy, which serves no tunnel.
        proxies = {"HTTPS_PROXY": provider.url, "NO_PROXY": "127.0.0.1"}
        done = subprocess.run(
            [*command, "Go"],
            env={"HOME": str(home), "CODEX_HOME": str(home), **proxies},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
        )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def last_result(request):
    return [item["output"] for item in request.json()["input"] if item["type"] == "function_call_output"][-1]


def test_codex_is_told_of_bad_json_and_then_runs_a_mended_call(provider, tmp_path):
    bad = Call("call_bad", "view_image", ['{"path": ', "b.png}"])
    good = encoded_twice("view_image", path="b.png")
    replies = [frames("responses", bad), frames("responses", good), frames("responses", text="Done")]

    assert run_codex(provider, tmp_path, *replies) == "Done"
    assert last_result(provider.requests[1]).startswith("failed to parse")
    assert last_result(provider.requests[2]).startswith(f"unable to locate image at `{tmp_path / 'b.png'}`")


def test_codex_waits_for_a_call_that_takes_longer_than_its_time_out(provider, tmp_path):
    def slowly(reply):
        for frame in reply:
            time.sleep(0.05)
            yield frame

    path = "x" * 120 + ".png"
    long_call = frames("responses", Call("call_long", "view_image", list(json.dumps({"path": path}))))
    settings = [f"model_providers.toolwire.{item}" for item in ("stream_idle_timeout_ms=5000", "stream_max_retries=0")]

    assert (
        run_codex(provider, tmp_path, slowly(long_call), frames("responses", text="Done"), settings=settings) == "Done"
    )
    assert path in last_result(provider.requests[1])
