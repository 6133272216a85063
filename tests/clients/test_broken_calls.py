"""What a client does with a call that the model got wrong, or that was cut off."""

import pytest

from .cases import BODIES, READ_A, READ_B, A, B
from .drivers import CLIENTS, clients
from .replies import WIRES, Call, frames

BAD_JSON = Call("call_bad", "read", ['{"path": ', "a.txt}"])
CUT = Call("call_cut", "read", ['{"path":', '"a.t'])
IN_PIECES = [wire for wire in WIRES if wire != "gemini"]


@pytest.mark.parametrize("way", ["direct", "toolwire"])
@pytest.mark.parametrize("client", clients("pydantic-ai", "openai-agents", wires=IN_PIECES), ids=str)
def test_the_model_is_told_of_bad_json_and_corrects_it(harness, client, way):
    outcome = harness.run(client, way, frames(client.wire, BAD_JSON), frames(client.wire, READ_A))
    assert (outcome.runs, outcome.error) == ([A], None)
    assert BAD_JSON.id.encode() in outcome.requests[1].body


@pytest.mark.parametrize("client", clients("langchain", wires=IN_PIECES), ids=str)
def test_langchain_no_longer_runs_a_cut_call(harness, client, way):
    reply = frames(client.wire, CUT, cut=True)
    assert harness.run(client, "direct", reply).runs == [("read", {"path": "a.t"})]
    assert harness.run(client, way, reply).runs == []


@pytest.mark.parametrize("client", CLIENTS, ids=str)
def test_no_wrong_call_runs_wherever_the_stream_stops(harness, client, way):
    """Frameworks run a header whose arguments never came with their defaults."""
    whole = frames(client.wire, READ_A, READ_B, text="Hi")
    for count in range(1, len(whole)):
        runs = harness.run(client, way, whole[:count]).runs
        assert runs in ([], [A], [A, B], [B, A]), f"after {count} frames"


@pytest.mark.parametrize("client", clients(wires=["anthropic"]), ids=str)
def test_a_withdrawn_call_does_not_run(harness, client, way):
    assert A not in harness.run(client, way, BODIES["anthropic/withdrawn-by-a-fallback"]).runs
    assert harness.run(client, way, BODIES["anthropic/withdrawn-by-the-stop-reason"]).runs == []


@pytest.mark.parametrize("pieces", [[], CUT.pieces], ids=["no-arguments", "cut-arguments"])
@pytest.mark.parametrize("client", clients(wires=["anthropic"]), ids=str)
def test_a_block_that_anthropic_marks_incomplete_does_not_run(harness, client, way, pieces):
    reply = b"".join(frames("anthropic", Call("call_cut", "read", pieces), cut=True))
    marked = reply.replace(b'"content_block_stop", "index": 0', b'"content_block_stop", "index": 0, "incomplete": true')
    assert marked != reply
    assert harness.run(client, way, marked).runs == []
