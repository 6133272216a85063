"""A new virtual environment outside the checkout, as a user would make one."""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import openai

from tests.clients.replies import Call, frames, streamed
from tests.gateway.provider import Provider
from tests.gateway.servers import free_port, program

ROOT = Path(__file__).parents[2]
DIST = ROOT / "dist"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())


def at_floors(requirements):
    return [requirement.replace(">=", "==") for requirement in requirements]


class Environment:
    def __init__(self, folder, python=sys.executable):
        self.folder = folder
        self.bin = folder / "venv/bin"
        subprocess.run([python, "-m", "venv", "--without-pip", folder / "venv"], check=True)

    def install(self, *requirements, **variables):
        pip = [sys.executable, "-m", "pip", "--python", self.bin / "python"]
        command = [*pip, "install", "--quiet", "--no-compile", *requirements]
        subprocess.run(command, cwd=ROOT, env={**os.environ, **variables}, check=True)

    def install_wheel(self, *requirements):
        """Takes the wheel that fits from dist, with no compiler in reach."""
        self.install("--no-index", "--no-deps", "--only-binary=:all:", "--find-links", DIST, "toolwire", PATH="")
        # toolwire is installed by now, so naming it brings in only what it depends on.
        self.install("--only-binary=:all:", "toolwire", *requirements, PATH="")

    def run(self, name, *arguments):
        command = [self.bin / name, *arguments]
        return subprocess.run(command, cwd=self.folder, env={"PATH": str(self.bin)}, capture_output=True, text=True)

    def assert_runs_natively(self):
        assert self.run("toolwire", "--version").stdout.endswith("(native backend)\n")
        demo = self.run("python", "-W", "error", ROOT / "examples/demo.py")
        assert (demo.stderr, "build/cache" in demo.stdout, "ls-0-3" in demo.stdout) == ("", True, True)

    def assert_the_sidecar_mends_a_call(self):
        arguments, port = '{"path": "a.txt"}', free_port()
        with Provider() as provider:
            provider.reply = streamed("chat", frames("chat", Call("call_a", "read", [json.dumps(arguments)])))
            command = [self.bin / "toolwire", "serve", "--upstream", provider.url, "--port", str(port)]
            with program(command, port, env={"PATH": str(self.bin)}) as sidecar:
                chat = openai.OpenAI(base_url=sidecar.url + "/v1", api_key="dummy").chat
                with chat.completions.stream(model="m", messages=[{"role": "user", "content": "Go"}]) as stream:
                    [call] = stream.get_final_completion().choices[0].message.tool_calls
        assert call.function.arguments == arguments

    def assert_tests_pass(self, *paths):
        pytest = [self.bin / "python", "-m", "pytest", "--quiet", "-p", "no:cacheprovider"]
        assert subprocess.run([*pytest, *paths], cwd=ROOT).returncode == 0
