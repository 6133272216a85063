"""Frames for each wire, as bytes that add up to a stream. A field given as `...` is left out."""

import json

from . import eventstream

A, B = '{"path":"a.txt"}', '{"path":"b.txt"}'
A1, A2, B1, B2 = A[:10], A[10:], B[:10], B[10:]
DONE = b"data: [DONE]\n\n"
WIRES = ("responses", "chat", "anthropic", "gemini", "converse", "interactions")
SSE_WIRES = tuple(wire for wire in WIRES if wire != "converse")
DELTA_WIRES = tuple(wire for wire in WIRES if wire != "gemini")
BLOCK_WIRES = ("anthropic", "converse", "interactions")


def given(fields):
    return {key: value for key, value in fields.items() if value is not ...}


def encode(value):
    return json.dumps(value, separators=(",", ":")).encode()


def data(**fields):
    return b"data: " + encode(given(fields)) + b"\n\n"


def event(type, **fields):
    return f"event: {type}\n".encode() + data(type=type, **fields)


def payloads(body):
    if eventstream.is_binary(body):
        return eventstream.payloads(body)
    return [json.loads(line[6:]) for line in body.splitlines() if line.startswith(b"data: {")]


def replaced(body, old, new):
    """`body.replace(old, new)`, with the lengths and checksums of a binary stream made right again."""
    if not eventstream.is_binary(body):
        return body.replace(old, new)
    messages = eventstream.messages(body)
    return b"".join(
        eventstream.framed(eventstream.encode_headers(each.headers), each.payload.replace(old, new))
        for each in messages
    )


# Responses. Call `n` has the call ID `call_n`, the item ID `fc_n` and the output index `n`.


def response(status, output, **fields):
    return given({"id": "resp_1", "object": "response", "model": "m", "status": status, "output": output, **fields})


CREATED = event("response.created", response=response("in_progress", []))


def item(n, arguments="", **fields):
    call = {"type": "function_call", "id": f"fc_{n}", "call_id": f"call_{n}", "name": "read", "arguments": arguments}
    return given(call | fields)


def custom_item(n, input=""):
    return item(n, ..., type="custom_tool_call", input=input)


def item_event(stage, index, item):
    return event(f"response.output_item.{stage}", output_index=index, item=item)


def added(n, arguments="", output_index=None, **fields):
    return item_event("added", n if output_index is None else output_index, item(n, arguments, **fields))


def item_done(n, arguments, output_index=None, **fields):
    return item_event("done", n if output_index is None else output_index, item(n, arguments, **fields))


def about(n, type, **fields):
    return event(f"response.{type}", **{"output_index": n, "item_id": f"fc_{n}"} | fields)


def delta(n, text, **fields):
    return about(n, "function_call_arguments.delta", delta=text, **fields)


def bare_delta(text):
    return delta(0, text, output_index=..., item_id=...)


def arguments_done(n, arguments, **fields):
    return about(n, "function_call_arguments.done", arguments=arguments, **fields)


def completed(*output, **fields):
    return event("response.completed", response=response("completed", **{"output": list(output)} | fields))


def incomplete(*output, reason="max_output_tokens"):
    details = {"reason": reason}
    return event("response.incomplete", response=response("incomplete", list(output), incomplete_details=details))


def message_item(text, n=0):
    content = [] if text is None else [{"type": "output_text", "text": text, "annotations": []}]
    return {"type": "message", "id": f"msg_{n + 1}", "role": "assistant", "content": content}


def message_frames(n, text):
    """A message's header, its text and its end."""
    place = {"item_id": f"msg_{n + 1}", "content_index": 0}
    part = about(n, "content_part.added", part=message_item("")["content"][0], **place)
    return (
        item_event("added", n, message_item(None, n)) + part,
        about(n, "output_text.delta", delta=text, **place),
        item_event("done", n, message_item(text, n)),
    )


def numbered(body, first=0):
    return b"".join(event(**payload, sequence_number=number) for number, payload in enumerate(payloads(body), first))


def whole_item(n, item):
    return item_event("added", n, item) + item_event("done", n, item)


# Chat


def chunk(choices, **fields):
    envelope = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": choices}
    return data(**envelope | fields)


def say(finish=None, choice=0, **delta):
    return chunk([{"index": choice, "delta": delta, "finish_reason": finish}])


def entry(index, id=..., name=..., arguments=..., **fields):
    function = given({"name": name, "arguments": arguments})
    return given({"index": index, "id": id, "type": ... if id is ... else "function", "function": function, **fields})


def header(index, id, arguments="", name="read", finish=None, choice=0, **fields):
    return say(finish, choice, tool_calls=[entry(index, id, name, arguments, **fields)])


def piece(index, arguments, id=..., name=..., finish=None, choice=0):
    return header(index, id, arguments, name, finish, choice)


ROLE = say(role="assistant")
FINISH = say("tool_calls") + DONE

# Anthropic


def message(**fields):
    start = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m", "content": [], "stop_reason": None}
    return start | {"usage": {"input_tokens": 5, "output_tokens": 1}} | fields


MESSAGE_START = event("message_start", message=message())


def tool_use(n, **fields):
    return given({"type": "tool_use", "id": f"call_{n}", "name": "read", "input": {}, **fields})


def block_start(index, block):
    return event("content_block_start", index=index, content_block=block)


def tool_start(index, **fields):
    return block_start(index, tool_use(index, **fields))


def block_delta(index, type, **fields):
    return event("content_block_delta", index=index, delta={"type": type, **fields})


def json_delta(index, text):
    return block_delta(index, "input_json_delta", partial_json=text)


def block_stop(index, **fields):
    return event("content_block_stop", index=index, **fields)


def text_frames(index, text):
    return (
        block_start(index, {"type": "text", "text": ""}),
        block_delta(index, "text_delta", text=text),
        block_stop(index),
    )


def stop_reason(reason="tool_use", stop_details=..., **usage):
    delta = given({"stop_reason": reason, "stop_details": stop_details})
    return event("message_delta", delta=delta, usage={"output_tokens": 9} | usage)


def message_end(reason="tool_use", stop_details=..., **usage):
    return stop_reason(reason, stop_details, **usage) + event("message_stop")


# Gemini


def parts(*parts, finish=..., index=..., **fields):
    content = {"role": "model", "parts": list(parts)} if parts else ...
    candidate = given({"content": content, "finishReason": finish, "index": index})
    return data(**{"candidates": [candidate], "responseId": "r1", "modelVersion": "m"} | fields)


def function_call(arguments=..., name="read", **fields):
    args = arguments if arguments is ... else json.loads(arguments)
    return {"functionCall": given({"name": name, "args": args, **fields})}


def partial(path, last=False, **value):
    return parts(function_call(name=..., partialArgs=[{"jsonPath": path, **value}], willContinue=... if last else True))


PARTIAL_START = parts(function_call(willContinue=True))
STOP = parts(finish="STOP")

# Converse


def converse(type, **fields):
    return eventstream.event(type, encode(given(fields)))


def converse_start(index, **start):
    return converse("contentBlockStart", contentBlockIndex=index, start=start)


def converse_tool(index, **fields):
    return converse_start(index, toolUse=given({"toolUseId": f"call_{index}", "name": "read", **fields}))


def converse_delta(index, **delta):
    return converse("contentBlockDelta", contentBlockIndex=index, delta=delta)


def converse_input(index, text):
    return converse_delta(index, toolUse={"input": text})


def converse_stop(index):
    return converse("contentBlockStop", contentBlockIndex=index)


def converse_end(reason="tool_use", **usage):
    usage = {"inputTokens": 5, "outputTokens": 9, "totalTokens": 14} | usage
    return converse("messageStop", stopReason=reason) + converse("metadata", usage=usage, metrics={"latencyMs": 1})


CONVERSE_START = converse("messageStart", role="assistant")

# Interactions


def interaction_event(event_type, **fields):
    return f"event: {event_type}\n".encode() + data(event_type=event_type, **fields)


def interaction(status, **fields):
    return given({"id": "int_1", "object": "interaction", "model": "m", "status": status, **fields})


def call_step(n, **fields):
    return given({"type": "function_call", "id": f"call_{n}", "name": "read", "arguments": {}, **fields})


def step_start(index, step):
    return interaction_event("step.start", index=index, step=step)


def step_delta(index, type, **fields):
    return interaction_event("step.delta", index=index, delta={"type": type, **fields})


def step_arguments(index, text):
    return step_delta(index, "arguments_delta", arguments=text)


def step_stop(index):
    return interaction_event("step.stop", index=index)


def interaction_end(status="requires_action", **fields):
    return interaction_event("interaction.completed", interaction=interaction(status, **fields))


INTERACTION_START = interaction_event("interaction.created", interaction=interaction("in_progress"))

# Any wire

START = {
    "responses": CREATED,
    "chat": ROLE,
    "anthropic": MESSAGE_START,
    "gemini": b"",
    "converse": CONVERSE_START,
    "interactions": INTERACTION_START,
}
# The end of a reply with calls, of one with none, and of one that reached the token limit.
CLEAN_END = {
    "responses": completed(),
    "chat": FINISH,
    "anthropic": message_end(),
    "gemini": STOP,
    "converse": converse_end(),
    "interactions": interaction_end(),
}
TEXT_END = CLEAN_END | {
    "chat": say("stop") + DONE,
    "anthropic": message_end("end_turn"),
    "converse": converse_end("end_turn"),
    "interactions": interaction_end("completed"),
}
CUT_END = {
    "responses": incomplete(),
    "chat": say("length") + DONE,
    "anthropic": message_end("max_tokens"),
    "gemini": parts(finish="MAX_TOKENS"),
    "converse": converse_end("max_tokens"),
    "interactions": interaction_end("incomplete"),
}
PROVIDER_ERROR = {
    "responses": event("error", code="server_error", message="busy", error={"code": "server_error", "message": "busy"}),
    "chat": data(error={"code": 503, "message": "busy"}),
    "anthropic": event("error", error={"type": "overloaded_error", "message": "busy"}),
    "gemini": data(error={"code": 503, "message": "busy"}),
    "converse": eventstream.exception("serviceUnavailableException", "busy"),
    "interactions": interaction_event("error", error={"code": "unavailable", "message": "busy"}),
}


def call_frames(wire, n, *pieces, **labels):
    """Call `n`'s header, a frame for each piece, and its end. Chat has no end, and Gemini only whole parts."""
    id, name = labels.get("id", f"call_{n}"), labels.get("name", "read")
    match wire:
        case "responses":
            deltas = [delta(n, text) for text in pieces]
            return [added(n, call_id=id, name=name), *deltas, item_done(n, "".join(pieces), call_id=id, name=name)]
        case "chat":
            return [header(n, id, name=name), *(piece(n, text) for text in pieces)]
        case "anthropic":
            return [tool_start(n, id=id, name=name), *(json_delta(n, text) for text in pieces), block_stop(n)]
        case "converse":
            deltas = [converse_input(n, text) for text in pieces]
            return [converse_tool(n, toolUseId=id, name=name), *deltas, converse_stop(n)]
        case "interactions":
            deltas = [step_arguments(n, text) for text in pieces]
            return [step_start(n, call_step(n, id=id, name=name)), *deltas, step_stop(n)]
    return [parts(function_call("".join(pieces) or ..., name, id=id))]


def call(wire, n, *pieces, **labels):
    return b"".join(call_frames(wire, n, *pieces, **labels))


def open_call(wire, n, *pieces, **labels):
    """A call without its end."""
    return b"".join(call_frames(wire, n, *pieces, **labels)[: len(pieces) + 1])


def text_block(wire, n, words):
    """The start of some text, the text and its end. A wire that has no start or end gives b"" for it."""
    match wire:
        case "responses":
            return message_frames(n, words)
        case "anthropic":
            return text_frames(n, words)
        case "converse":
            return b"", converse_delta(n, text=words), converse_stop(n)
        case "interactions":
            return step_start(n, {"type": "model_output"}), step_delta(n, "text", text=words), step_stop(n)
    return b"", say(content=words) if wire == "chat" else parts({"text": words}), b""


def text(wire, n, words):
    return b"".join(text_block(wire, n, words))


def reply(wire, *middle):
    return b"".join([START[wire], *middle, CLEAN_END[wire]])


def text_reply(wire, *middle):
    return b"".join([START[wire], *middle, TEXT_END[wire]])


def frame(wire, payload):
    """The reverse of `payloads`."""
    match wire:
        case "responses" | "anthropic":
            return event(**payload)
        case "interactions":
            return interaction_event(**payload)
        case "converse":
            ((type, fields),) = payload.items()
            return converse(type, **fields)
    return data(**payload)


def with_fields(wire, body, **fields):
    """`body` with these fields added to each of its payloads."""

    def extended(payload):
        return {type: own | fields for type, own in payload.items()} if wire == "converse" else payload | fields

    return b"".join(frame(wire, extended(payload)) for payload in payloads(body)) + DONE * body.endswith(DONE)


def long_call(wire, n, pieces):
    """The frames of a call whose arguments come in this many pieces, and a few more."""
    if wire != "gemini":
        return call_frames(wire, n, '{"a":"', *"x" * pieces, '"}')
    more = partial("$.a", stringValue="x", willContinue=True)
    return [
        parts(function_call(id=f"call_{n}", willContinue=True)),
        *[more] * pieces,
        partial("$.a", True, stringValue=""),
    ]
