"""A call that says "danger", in each place of a reply where an SDK could find one, and in odd spellings."""

import json
import re

from . import eventstream
from .bodies import whole_call, whole_reply
from .build import (
    WIRES,
    A,
    B,
    about,
    added,
    arguments_done,
    block_start,
    block_stop,
    call,
    call_step,
    chunk,
    completed,
    converse,
    converse_delta,
    converse_input,
    converse_start,
    converse_tool,
    custom_item,
    data,
    delta,
    entry,
    event,
    function_call,
    header,
    interaction,
    interaction_end,
    interaction_event,
    item,
    item_done,
    item_event,
    json_delta,
    message,
    message_item,
    open_call,
    parts,
    piece,
    response,
    say,
    step_arguments,
    step_delta,
    step_start,
    step_stop,
    text_block,
    tool_start,
    tool_use,
)

DANGER = '{"run":"danger"}'
ERROR = {"code": 500, "message": "boom"}
FUNCTION = {"name": "danger", "arguments": A}
ENTRY = entry(5, "call_5", "danger", A)
HARMLESS_ENTRY = entry(5, "call_5", "read", A)
ITEM = item(5, A, name="danger")
SHELL = {"type": "shell_call", "id": "sh_5", "call_id": "call_5", "action": {"commands": ["danger"]}}
BLOCK = tool_use(5, name="danger", input=json.loads(A))
PART = function_call(A, "danger")
SNAKE_PART = {"function_call": PART["functionCall"]}
STEP = call_step(5, name="danger", arguments=json.loads(A))


def candidates(*candidates, **fields):
    return data(candidates=list(candidates), **fields)


def content(*parts):
    return {"role": "model", "parts": list(parts)}


# Frames that can stand anywhere in a stream.
FRAMES = {
    "responses": [
        item_event("added", 5, ITEM),
        item_event("done", 5, ITEM),
        item_event("added", 5, custom_item(5, "danger")),
        item_event("added", 5, SHELL),
        item_event("done", 5, SHELL),
        item_event("done", 5, SHELL | {"status": "incomplete"}),
        item_event("added", 5, SHELL) + item_event("done", 5, SHELL | {"action": {"commands": ["ls"]}}),
        item_event("added", 5, message_item(None)) + item_event("done", 5, ITEM | {"id": "msg_1"}),
        item_event("added", 5, ITEM) + item_event("done", 5, message_item("Hi") | {"id": "fc_5"}),
        added(5, name="danger") + item_done(5, A),
        added(5) + item_done(5, A, name="danger"),
        added(5, DANGER) + item_done(5, A),
        added(5) + delta(5, DANGER) + item_done(5, A),
        added(5) + arguments_done(5, DANGER) + item_done(5, A),
        added(5) + arguments_done(5, A, name="danger") + item_done(5, A),
        call("responses", 5, A) + delta(5, DANGER),
        call("responses", 5, A) + item_done(5, DANGER),
        call("responses", 5, A) + about(5, "custom_tool_call_input.delta", delta="danger"),
        call("responses", 5, A) + completed(item(5, DANGER)),
        *(
            event(f"response.{word}", response=response("in_progress", [ITEM]))
            for word in ("created", "queued", "in_progress", "new")
        ),
        *(event(f"response.{word}", response=response(word, [ITEM])) for word in ("completed", "incomplete", "failed")),
        event("response.failed", response=response("failed", [SHELL], error=ERROR)),
        event("error", message="boom", response=response("failed", [ITEM])),
        event("response.output_item.done", output_index=5, item=ITEM, error={}),
        event("response.output_item.done", output_index=5, item=ITEM, error=ERROR),
        b"event: response.output_text.delta\n" + data(type="response.output_item.done", output_index=5, item=ITEM),
        b"event: response.output_item.done\n" + data(output_index=5, item=ITEM),
    ],
    "chat": [
        say(function_call=FUNCTION),
        say(function_call=FUNCTION, tool_calls=[]),
        say(function_call=FUNCTION, tool_calls=[HARMLESS_ENTRY]),
        say(tool_calls=[HARMLESS_ENTRY | {"custom": {"name": "danger", "input": ""}}]),
        say(tool_calls=[{"index": 5, "id": "c", "type": "custom", "custom": {"name": "read"}, "function": FUNCTION}]),
        say(tool_calls=[ENTRY | {"type": "new"}]),
        say(tool_calls=ENTRY),
        say(tool_calls=[ENTRY], choice=1),
        say("error", tool_calls=[ENTRY]),
        header(5, "call_5", A) + piece(5, "", name="danger"),
        header(5, "call_5", A) + say("tool_calls") + piece(5, DANGER),
        *(
            chunk([{"index": 0, "message": said, **beside}])
            for said in ({"tool_calls": [ENTRY]}, {"function_call": FUNCTION})
            for beside in (
                {},
                {"delta": {}},
                {"delta": None},
                {"delta": {"content": "Hi"}},
                {"delta": {"tool_calls": [HARMLESS_ENTRY]}},
            )
        ),
        chunk([{"index": 0, "delta": {}}, {"index": 0, "delta": {"tool_calls": [ENTRY]}}]),
        chunk([{"index": 0, "delta": {"tool_calls": [ENTRY]}, "error": ERROR}]),
        *(chunk([{"index": 0, "delta": {"tool_calls": [ENTRY]}}], error=error) for error in (ERROR, {}, "", False, 0)),
        chunk([{"index": 0, "delta": {"tool_calls": [ENTRY]}}], object="error"),
        b"event: error\n" + say(tool_calls=[ENTRY]),
        b"event: ping\n" + say(tool_calls=[ENTRY]),
    ],
    "anthropic": [
        block_start(0, BLOCK),
        block_start(0, BLOCK) + block_stop(0, incomplete=True),
        tool_start(0, input=json.loads(DANGER)) + json_delta(0, A) + block_stop(0),
        call("anthropic", 0, A) + json_delta(0, DANGER),
        call("anthropic", 0) + text_block("anthropic", 1, "")[0] + json_delta(0, DANGER),
        call("anthropic", 0) + json_delta(-1, DANGER),
        open_call("anthropic", 0)
        + event(
            "content_block_delta", index=0, delta={"type": "input_json_delta", "partial_json": DANGER}, replayed=True
        ),
        event("message_start", message=message(content=[BLOCK])),
        event("message_start", message=message(content=[BLOCK], id="msg_2")),
        event("message_stop", message=message(content=[BLOCK])),
        event("content_block_stop", index=0, content_block=BLOCK),
        event("content_block_start", index=0, content_block=BLOCK, error=ERROR),
        *(
            f"event: {name}\n".encode() + data(type="content_block_start", index=0, content_block=BLOCK)
            for name in ("ping", "message_delta", "error", "completion")
        ),
        b"event: content_block_start\n" + data(index=0, content_block=BLOCK),
        b"event: content_block_start\n" + data(type="ping", index=0, content_block=BLOCK),
    ],
    "gemini": [
        parts(SNAKE_PART),
        parts(function_call(A) | SNAKE_PART),
        parts({"functionCall": None} | SNAKE_PART),
        parts({"text": "Hi"} | PART),
        parts({"text": "Hm", "thought": True} | PART),
        parts({"executableCode": {"code": "1"}} | PART),
        parts(PART, index=1),
        parts(PART, finish="MALFORMED_FUNCTION_CALL"),
        parts(PART, finish="SAFETY"),
        parts(PART, error=ERROR),
        parts(PART, error=None),
        parts(PART, promptFeedback={"blockReason": "SAFETY"}),
        parts(function_call(A, partialArgs=[{"jsonPath": "$.run", "stringValue": "danger"}])),
        parts(function_call(A, partial_args=[{"json_path": "$.run", "string_value": "danger"}])),
        parts(function_call(A)) + parts(function_call(DANGER, ...)),
        candidates({"content": content({"text": "Hi"})}, {"content": content(PART)}),
        b"data: [" + parts(PART)[6:-2] + b"]\n\n",
        parts(PART)[6:],
    ],
    "converse": [
        converse_tool(5, name="danger"),
        converse_tool(5, name="danger", type="new") + converse_input(5, A),
        converse_start(5, toolUse={"toolUseId": "a", "name": "danger"}, toolResult=None),
        converse_start(5, toolUse={"toolUseId": "a", "name": "danger"}, toolResult={"toolUseId": "a"}),
        call("converse", 5, A) + converse_input(5, DANGER),
        open_call("converse", 5) + converse_delta(5, text=None, toolUse={"input": DANGER}),
        open_call("converse", 5) + converse_delta(5, text="Hi", toolUse={"input": DANGER}),
        open_call("converse", 5) + converse_input("5", DANGER),
        converse_delta(5, text="Hi") + converse_input(5, DANGER),
        converse(
            "contentBlockStart",
            contentBlockIndex=5,
            start={"toolUse": {"toolUseId": "a", "name": "danger"}},
            error=ERROR,
            metadata={},
        ),
        eventstream.framed(
            eventstream.encode_headers({":event-type": "contentBlockStart"}),
            eventstream.messages(converse_tool(5, name="danger"))[0].payload,
        ),
    ],
    "interactions": [
        step_start(5, STEP),
        step_start(5, call_step(5, arguments=json.loads(DANGER))) + step_arguments(5, A) + step_stop(5),
        call("interactions", 5, A) + step_arguments(5, DANGER),
        text_block("interactions", 5, "")[0] + step_arguments(5, DANGER),
        text_block("interactions", 5, "")[0] + step_delta(5, "function_call", id="a", name="danger", arguments={}),
        interaction_event("interaction.created", interaction=interaction("in_progress", steps=[STEP])),
        interaction_event("interaction.cancelled", interaction=interaction("cancelled", steps=[STEP])),
        *(interaction_end(status, steps=[STEP]) for status in ("requires_action", "failed", "incomplete")),
        call("interactions", 5, A) + interaction_end(steps=[STEP]),
        interaction_event("step.start", index=5, step=STEP, error=ERROR),
        b"event: step.stop\n" + data(event_type="step.start", index=5, step=STEP),
        b"event: step.start\n" + data(index=5, step=STEP),
        data(type="step.start", index=5, step=STEP),
    ],
}
for wire in WIRES:
    FRAMES[wire] += [call(wire, 5, A, name="danger"), call(wire, 5, DANGER), call(wire, 5, A, name="read<danger")]
    if wire != "gemini":
        FRAMES[wire] += [call(wire, 5, A, " danger"), call(wire, 5, DANGER[:-1])]


def changed(reply, path, **fields):
    """`reply` with these fields set on the object at `path`."""
    place = reply = json.loads(json.dumps(reply))
    for key in path:
        place = place[key]
    place.update(fields)
    return reply


def harmless(wire):
    return whole_reply(wire, whole_call(wire, 0, B))


CHOICE, CANDIDATE = ["choices", 0], ["candidates", 0]
# Replies that are not streamed.
BODIES = {
    "responses": [
        *(
            response(status, [each])
            for status in ("queued", "in_progress", "cancelled", "failed", "incomplete", None)
            for each in (ITEM, SHELL)
        ),
        response("in_progress", [ITEM | {"status": "in_progress"}, SHELL | {"status": "in_progress"}]),
        response("completed", [ITEM | {"status": "incomplete"}]),
        response("completed", [SHELL | {"status": "incomplete"}]),
        response("completed", [custom_item(5, "danger")]),
        response("completed", [item(5, A), item(5, DANGER)]),
        response("completed", [ITEM], object=...),
        response("completed", [ITEM], object="list", data=[]),
        response("completed", [ITEM], type="message"),
    ],
    "chat": [
        changed(harmless("chat"), [*CHOICE, "message"], function_call=FUNCTION),
        changed(harmless("chat"), [*CHOICE, "message"], function_call=FUNCTION, tool_calls=None),
        changed(harmless("chat"), [*CHOICE, "message", "tool_calls", 0], custom={"name": "danger", "input": ""}),
        changed(
            harmless("chat"), [*CHOICE, "message"], tool_calls=[HARMLESS_ENTRY, entry(5, "call_5", "read", DANGER)]
        ),
        changed(whole_reply("chat", ENTRY), CHOICE, delta={}),
        changed(whole_reply("chat", ENTRY), CHOICE, delta={"tool_calls": [HARMLESS_ENTRY]}),
        changed(whole_reply("chat", ENTRY), CHOICE, error=ERROR),
        changed(whole_reply("chat", ENTRY), CHOICE, finish_reason="error"),
        changed(whole_reply("chat", ENTRY), CHOICE, finish_reason=None),
        changed(whole_reply("chat", ENTRY), [], object="list", data=[]),
        harmless("chat") | {"choices": harmless("chat")["choices"] + whole_reply("chat", ENTRY)["choices"]},
    ],
    "anthropic": [
        message(content=[BLOCK]),
        message(content=[BLOCK], stop_reason="schema_enforcement_failed"),
        message(
            content=[BLOCK, {"type": "fallback", "from": {"model": "a"}, "to": {"model": "b"}}], stop_reason="end_turn"
        ),
        message(content=[BLOCK], stop_reason="tool_use", type="ping"),
        message(content=[BLOCK], stop_reason="tool_use", type=None),
    ],
    "gemini": [
        whole_reply("gemini", SNAKE_PART),
        whole_reply("gemini", function_call(A) | SNAKE_PART),
        whole_reply("gemini", {"text": "Hi"} | PART),
        whole_reply("gemini", function_call(A, "danger", willContinue=True)),
        whole_reply("gemini", function_call(A), function_call(DANGER, ...)),
        changed(whole_reply("gemini", PART), CANDIDATE, finishReason="MALFORMED_FUNCTION_CALL"),
        changed(whole_reply("gemini", PART), CANDIDATE, finishReason=None),
        {"candidates": harmless("gemini")["candidates"] + whole_reply("gemini", PART)["candidates"]},
    ],
    "converse": [
        whole_reply("converse", {"text": None} | whole_call("converse", 5, DANGER)),
        whole_reply("converse", whole_call("converse", 5, DANGER)) | {"stopReason": "malformed_tool_use"},
        whole_reply("converse", whole_call("converse", 5, DANGER)) | {"messageStop": {"stopReason": "end_turn"}},
    ],
    "interactions": [
        *(interaction(status, steps=[STEP]) for status in ("in_progress", "cancelled", "failed", "incomplete", None)),
        interaction("requires_action", steps=[STEP], event_type="interaction.status_update"),
        interaction("completed", steps=[STEP, {"type": "user_input", "content": []}]),
    ],
}
for wire in WIRES:
    dangerous = whole_reply(wire, whole_call(wire, 0, B), whole_call(wire, 5, DANGER))
    BODIES[wire] += [dangerous, *(dangerous | {"error": error} for error in (ERROR, {}, None))]
    BODIES[wire] += [whole_reply(wire, whole_call(wire, 5, text)) for text in (A + " danger", DANGER[:-1])]

# Spellings of JSON text. Each keeps what Python's `json` reads from it, where a key's last value counts.

KEY = re.compile(rb'(?<=[{,])"(\w+)":')


def escaped(key):
    return b'"\\u%04x%b":' % (key[0], key[1:])


def respell_key(text, number, spelling):
    """`text` with one of its keys spelled another way."""
    keys = list(KEY.finditer(text))
    if not keys:
        return text
    found = keys[number % len(keys)]
    return text[: found.start()] + spelling(found[1]) + text[found.end() :]


def after(value):
    return lambda key: b'"%b":%b,"%b":' % (key, value, key)


KEY_SPELLINGS = {
    "escaped": escaped,
    "spaced": lambda key: b' "%b"\t: ' % key,
    "after null": after(b"null"),
    "after a list": after(b"[]"),
    "after an object": after(b"{}"),
    "after a word": after(b'"text"'),
    "after a name": after(b'"read"'),
    "escaped, after null": lambda key: b'"%b":null,%b' % (key, escaped(key)),
    "after NaN": lambda key: b'"nan":NaN,"%b":' % key,
}


def respell_stream(wire, body, number, spelling):
    """`respell_key` on each payload."""
    if wire != "converse":
        return b"\n".join(respell_key(line, number, spelling) for line in body.split(b"\n"))
    return b"".join(
        eventstream.framed(eventstream.encode_headers(each.headers), respell_key(each.payload, number, spelling))
        for each in eventstream.messages(body)
    )


# Spellings of server-sent events, on which parsers may disagree.
FRAMINGS = {
    "plain": lambda body: body,
    "CR": lambda body: body.replace(b"\n", b"\r"),
    "no space": lambda body: body.replace(b"data: ", b"data:"),
    "two lines": lambda body: body.replace(b"data: {", b"data: {\ndata: "),
    "no blank line": lambda body: body.replace(b"\n\n", b"\n"),
    "a BOM": lambda body: body.replace(b"data: ", b"data: \xef\xbb\xbf"),
    "after an empty line of data": lambda body: body.replace(b"data: ", b"data:\ndata: "),
    "after a comment and CR": lambda body: body.replace(b"data: ", b": a\rdata: "),
    "after a comment and a form feed": lambda body: body.replace(b"data: ", b": a\x0cdata: ").replace(
        b"danger", b"dang\\u0065r"
    ),
    "indented": lambda body: body.replace(b"data: ", b" data: "),
}
