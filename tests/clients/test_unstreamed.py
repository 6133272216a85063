"""Replies that are not streamed, which is what each framework asks for unless it is told to stream."""

import json

import pytest

from tests.gateway.provider import json_reply

from .cases import READ_A, READ_B, A, B, Case
from .drivers import UNSTREAMED_CLIENTS
from .harness import LAST_WORDS
from .replies import Call, responses_events
from .verdict import is_right, losses, wrong_runs


def chat(calls, text, cut):
    made = [{"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}} for c in calls]
    message = {"role": "assistant", "content": text, "tool_calls": made or None}
    reason = "length" if cut else "tool_calls" if calls else "stop"
    choice = {"index": 0, "message": message, "finish_reason": reason}
    return {"id": "c1", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice]}


def responses(calls, text, cut):
    return responses_events(calls, text, cut)[-1]["response"]


def parsed(call):
    """These wires carry an object, which is empty in a call that was cut before its first member."""
    return json.loads(call.arguments or "{}")


def anthropic(calls, text, cut):
    content = [{"type": "tool_use", "id": c.id, "name": c.name, "input": parsed(c)} for c in calls]
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": "m",
        "content": content or [{"type": "text", "text": text}],
        "stop_reason": "max_tokens" if cut else "tool_use" if calls else "end_turn",
        "usage": {"input_tokens": 5, "output_tokens": 7},
    }


def converse(calls, text, cut):
    content = [{"toolUse": {"toolUseId": c.id, "name": c.name, "input": parsed(c)}} for c in calls]
    return {
        "output": {"message": {"role": "assistant", "content": content or [{"text": text}]}},
        "stopReason": "max_tokens" if cut else "tool_use" if calls else "end_turn",
        "usage": {"inputTokens": 5, "outputTokens": 7, "totalTokens": 12},
        "metrics": {"latencyMs": 1},
    }


def gemini(calls, text, cut):
    parts = [{"functionCall": {"id": c.id, "name": c.name, "args": parsed(c)}} for c in calls] or [{"text": text}]
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "MAX_TOKENS" if cut else "STOP"}
    return {"candidates": [candidate], "responseId": "r1"}


def interactions(calls, text, cut):
    steps = [{"type": "function_call", "id": c.id, "name": c.name, "arguments": parsed(c)} for c in calls]
    return {
        "id": "v1_1",
        "object": "interaction",
        "model": "m",
        "status": "incomplete" if cut else "requires_action" if calls else "completed",
        "steps": steps or [{"type": "model_output", "content": [{"type": "text", "text": text}]}],
        "usage": {"total_input_tokens": 5, "total_output_tokens": 7, "total_tokens": 12},
    }


WRITERS = {writer.__name__: writer for writer in (chat, responses, anthropic, converse, gemini, interactions)}

# What follows a sound first call: the second call, whether the reply is cut, and the calls that were meant.
ANY_WIRE = {
    "sound": (READ_B, False, [A, B]),
    "one-id-twice": (Call(READ_A.id, "read", READ_B.pieces), False, [A, B]),
    "cut-before-arguments": (Call("call_b", "read", []), True, [A]),
}
ARGUMENTS_AS_TEXT = {
    "encoded-twice": (Call("call_b", "read", [json.dumps(READ_B.arguments)]), False, [A, B]),
    "bad-json": (Call("call_b", "read", ['{"path": b.txt}']), False, [A]),
    "cut-in-arguments": (Call("call_b", "read", ['{"path": "b.t']), True, [A]),
}
PAIRS = [
    pytest.param(client, *reply, id=f"{client}-{name}")
    for client in UNSTREAMED_CLIENTS
    for name, reply in (ANY_WIRE | ARGUMENTS_AS_TEXT if client.wire in ("chat", "responses") else ANY_WIRE).items()
]


@pytest.mark.parametrize(("client", "second", "cut", "meant"), PAIRS)
def test_never_worse(harness, client, second, cut, meant):
    def run(way):
        write = WRITERS[client.wire]
        bodies = iter([write([READ_A, second], "", cut)])
        return harness.run_against(client, way, lambda _: json_reply(next(bodies, write([], LAST_WORDS, False))))

    case = Case("unstreamed", client.wire, b"", meant, is_flawed=B not in meant)
    direct, outcome = run("direct"), run("toolwire")
    assert (wrong_runs(case, outcome), losses(case, direct, outcome)) == ([], []), repr(outcome.error)
    assert is_right(case, outcome), repr(outcome.error)
