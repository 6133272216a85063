"""The sound streams and replies that damage starts from: our cases, and random replies on every wire."""

import json
from itertools import chain

from tests.data import LLAMACPP_CASES, STREAM_CASES

from . import build
from .bodies import whole_call, whole_reply
from .build import A1, A2, B1, A, B

PIECES = [[A], [A1, A2], [B1, *"b.txt", '"}'], ["{}"], [], [B1], ["{}", A], [A, A], [A1, A], [A, "}"], [" ", B]]
SHELL = {"type": "local_shell_call", "id": "ls_1", "call_id": "shell", "action": {"command": ["ls"]}}
FALLBACK = {"type": "fallback", "from": {"model": "a"}, "to": {"model": "b"}}
PAUSES = {
    "anthropic": build.message_end("pause_turn"),
    "gemini": build.parts(finish="CONTINUATION"),
    "interactions": build.interaction_end("requires_continuation"),
}


def sound_payloads(rng, wire):
    cases = [case for case in STREAM_CASES + LLAMACPP_CASES if case["wire"] == wire]
    if cases and rng.random() < 0.5:
        return read_payloads(rng.choice(cases)["body"].encode())
    runs = [some_block(rng, wire, n) for n in range(rng.randint(0, 4))]
    frames = [build.START[wire], *(interleaved(rng, runs) if rng.random() < 0.2 else chain.from_iterable(runs))]
    ends = [build.CLEAN_END] * 5 + [build.TEXT_END, build.CUT_END, build.PROVIDER_ERROR, PAUSES, {}]
    payloads = [each for frame in [*frames, rng.choice(ends).get(wire, b"")] for each in read_payloads(frame)]
    return as_resumable(rng, wire, payloads) if rng.random() < 0.5 else payloads


def read_payloads(body):
    if body.startswith(b"\0"):
        return build.payloads(body)
    payloads = []
    for line in body.splitlines():
        try:
            payloads.append("[DONE]" if line == b"data: [DONE]" else dict(json.loads(line.removeprefix(b"data:"))))
        except (TypeError, ValueError):
            continue
    return payloads


def some_block(rng, wire, n):
    """The frames of text, of a tool that the provider runs, or most often of a call."""
    kind = rng.randrange(10)
    if kind < 2:
        return list(build.text_block(wire, n, "Hi"))
    if kind == 2:
        return list(other_block(rng, wire, n))
    if kind == 3:
        return build.long_call(wire, n, rng.randint(0, 14))
    pieces = rng.choice([[A], [B], ["{}"], []] if wire == "gemini" else PIECES)
    frames = build.call_frames(wire, n, *pieces, id=rng.choice([f"call_{n}"] * 5 + ["call_0", "read:0", ...]))
    if wire == "responses" and rng.random() < 0.7:
        frames.insert(-1, build.arguments_done(n, "".join(pieces)))
    if wire == "anthropic" and rng.random() < 0.2:
        frames[-1] = build.block_stop(n, incomplete=rng.random() < 0.6)
    return frames


def other_block(rng, wire, n):
    match wire, rng.randrange(2):
        case "responses", runnable:
            item = SHELL if runnable else {"type": "web_search_call", "id": f"ws_{n}"}
            return build.item_event("added", n, item), build.item_event("done", n, item)
        case "anthropic", 0:
            return build.block_start(n, FALLBACK), build.block_stop(n)
        case "anthropic", 1:
            return build.tool_start(n, type="server_tool_use"), build.json_delta(n, A), build.block_stop(n)
        case "converse", 0:
            return build.converse_tool(n, type="server_tool_use"), build.converse_input(n, A), build.converse_stop(n)
        case "converse", 1:
            thoughts = [build.converse_delta(n, reasoningContent={key: "Hm"}) for key in ("text", "signature")]
            return *thoughts, build.converse_stop(n)
        case "interactions", 0:
            start = build.step_start(n, {"type": "google_search_call", "id": "s"})
            return start, build.step_delta(n, "google_search_call", arguments={"queries": []}), build.step_stop(n)
        case "interactions", 1:
            summary = build.step_delta(n, "thought_summary", content={"type": "text", "text": "Hm"})
            signature = build.step_delta(n, "thought_signature", signature="c2ln")
            return build.step_start(n, {"type": "thought"}), summary, signature, build.step_stop(n)
    return build.text_block(wire, n, "<tool_call>")


def interleaved(rng, runs):
    order = [run for run in runs for _ in run]
    rng.shuffle(order)
    return [run.pop(0) for run in order]


def as_resumable(rng, wire, payloads):
    """With the numbers or IDs that a client resumes by, and now and then from the middle on."""
    if wire == "responses":
        payloads = [each | {"sequence_number": number} for number, each in enumerate(payloads)]
        payloads[0]["response"]["background"] = rng.random() < 0.3
    elif wire == "interactions":
        payloads = [each | {"event_id": f"e{number}"} for number, each in enumerate(payloads)]
    else:
        return payloads
    return payloads[rng.randrange(len(payloads)) :] if rng.random() < 0.3 else payloads


def whole_replies(rng, wire):
    """A reply that is not streamed, in each form that `mend_reply` reads."""
    calls = [
        whole_call(wire, n, "".join(rng.choice(PIECES)), id=rng.choice([f"call_{n}"] * 4 + ["call_0", "read:0", ...]))
        for n in range(rng.randint(0, 3))
    ]
    if wire == "responses" and rng.random() < 0.2:
        calls.append(SHELL)
    reply = whole_reply(wire, *calls, reason=rng.choice(["tool_calls"] * 3 + ["stop", "length"]))
    match wire:
        case "responses":
            others = [{"object": "list", "data": calls}, reply | {"status": "in_progress"}, *calls[:1]]
        case "chat":
            others = [{"object": "list", "data": [entry]} for entry in (reply, reply["choices"][0]["message"])]
        case "gemini":
            others = [[reply, reply]]
        case _:
            others = []
    return [reply] * 4 + others
