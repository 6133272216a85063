import runpy
from pathlib import Path

import openai
import pytest

from toolwire.httpx2 import Client

from .strict_vendors import strict_vendors

EXAMPLE = str(Path(__file__).parents[2] / "examples" / "agent_loop.py")


def test_one_conversation_crosses_three_vendors(capsys):
    runpy.run_path(EXAMPLE, run_name="__main__")
    assert capsys.readouterr().out.splitlines() == [
        "kimi called functions.ls:0; repaired: nothing",
        "gemini called function-call-1; repaired: signature_added",
        "mistral called D681PevK2; repaired: field_dropped, illegal_id",
        "kimi called functions.ls:3; repaired: reasoning_added",
        "gemini said 'A Python package.'; repaired: signature_added",
    ]


@pytest.mark.parametrize(
    ("unrepaired", "cause"),
    [("kimi", "reasoning_content"), ("gemini", "thought_signature"), ("mistral", "Extra inputs")],
)
def test_each_vendor_refuses_it_with_new_ids_alone(monkeypatch, unrepaired, cause):
    def client(target, repair, **options):
        return Client(target=target, repair=target != unrepaired, **options)

    monkeypatch.setattr("toolwire.httpx2.Client", client)
    with strict_vendors() as provider, pytest.raises(openai.BadRequestError, match=f"{unrepaired} refuses.*{cause}"):
        runpy.run_path(EXAMPLE)["converse"](provider.url)
