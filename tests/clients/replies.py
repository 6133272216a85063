"""Writes a model's reply as each provider streams it, with no help from toolwire."""

import base64
import json
import struct
import zlib
from dataclasses import dataclass

from tests.gateway.provider import Reply

# "invoke" is the Anthropic wire in Bedrock's binary framing.
WIRES = ["chat", "responses", "anthropic", "gemini", "interactions", "converse", "invoke"]


@dataclass
class Call:
    id: str
    name: str
    pieces: list[str]  # the arguments, one piece for each frame
    is_server_tool: bool = False  # Converse only: the provider runs it

    @property
    def arguments(self):
        return "".join(self.pieces)

    @property
    def converse_header(self):
        return {"toolUseId": self.id, "name": self.name} | ({"type": "server_tool_use"} if self.is_server_tool else {})


def frames(wire, *calls, text="", cut=False):
    """The frames of a reply with this text and then these calls. With `cut`, it ends at the token limit."""
    return _WRITERS[wire](calls, text, cut)


def streamed(wire, body):
    is_binary = wire in ("converse", "invoke")
    return Reply(body, {"content-type": "application/vnd.amazon.eventstream" if is_binary else "text/event-stream"})


def sse(data, event=None):
    line = f"event: {event}\n" if event else ""
    return f"{line}data: {json.dumps(data)}\n\n".encode()


def aws_frame(event, data):
    headers = b""
    for name, value in {":event-type": event, ":content-type": "application/json", ":message-type": "event"}.items():
        headers += struct.pack(">B", len(name)) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
    payload = json.dumps(data).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
    return message + struct.pack(">I", zlib.crc32(message))


def _chat(calls, text, cut):
    def chunk(delta, reason=None):
        choice = {"index": 0, "delta": delta, "finish_reason": reason}
        return sse({"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [choice]})

    chunks = [chunk({"role": "assistant", "content": text})]
    for index, call in enumerate(calls):
        header = {"index": index, "id": call.id, "type": "function", "function": {"name": call.name, "arguments": ""}}
        chunks.append(chunk({"tool_calls": [header]}))
        chunks += [chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]}) for piece in call.pieces]
    reason = "length" if cut else "tool_calls" if calls else "stop"
    return [*chunks, chunk({}, reason), b"data: [DONE]\n\n"]


def responses_events(calls, text="", cut=False, **response_fields):
    response = {"id": "resp_1", "object": "response", "created_at": 1, "model": "m", **response_fields}
    events = [("created", {"response": {**response, "status": "in_progress", "output": []}})]
    output = []
    if text:
        part = {"type": "output_text", "text": text, "annotations": []}
        item = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [part]}
        place = {"output_index": 0, "item_id": "msg_1", "content_index": 0}
        events += [
            ("output_item.added", {"output_index": 0, "item": {**item, "status": "in_progress", "content": []}}),
            ("content_part.added", {**place, "part": {**part, "text": ""}}),
            ("output_text.delta", {**place, "delta": text, "logprobs": []}),
            ("output_text.done", {**place, "text": text, "logprobs": []}),
            ("content_part.done", {**place, "part": part}),
            ("output_item.done", {"output_index": 0, "item": item}),
        ]
        output.append(item)
    for call in calls:
        index = len(output)
        place = {"output_index": index, "item_id": f"fc_{index}"}
        header = {"type": "function_call", "id": f"fc_{index}", "call_id": call.id, "name": call.name}
        status = "incomplete" if cut and call is calls[-1] else "completed"
        item = {**header, "arguments": call.arguments, "status": status}
        events += [
            ("output_item.added", {"output_index": index, "item": {**item, "arguments": "", "status": "in_progress"}}),
            *(("function_call_arguments.delta", {**place, "delta": piece}) for piece in call.pieces),
            ("function_call_arguments.done", {**place, "arguments": call.arguments}),
            ("output_item.done", {"output_index": index, "item": item}),
        ]
        output.append(item)
    status = "incomplete" if cut else "completed"
    details = {"reason": "max_output_tokens"} if cut else None
    usage = {"input_tokens": 5, "output_tokens": 7, "total_tokens": 12}
    final = {**response, "status": status, "incomplete_details": details, "output": output, "usage": usage}
    events.append((status, {"response": final}))
    return [{"type": f"response.{kind}", "sequence_number": n, **fields} for n, (kind, fields) in enumerate(events)]


def _responses(calls, text, cut):
    return [sse(event, event["type"]) for event in responses_events(calls, text, cut)]


def _anthropic_events(calls, text, cut):
    blocks = [({"type": "text", "text": ""}, [{"type": "text_delta", "text": text}])] if text else []
    for call in calls:
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in call.pieces]
        blocks.append(({"type": "tool_use", "id": call.id, "name": call.name, "input": {}}, deltas))
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m", "content": []}
    yield {"type": "message_start", "message": {**message, "usage": {"input_tokens": 5, "output_tokens": 1}}}
    for index, (block, deltas) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    reason = "max_tokens" if cut else "tool_use" if calls else "end_turn"
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 7}}
    yield {"type": "message_stop"}


def _anthropic(calls, text, cut):
    return [sse(event, event["type"]) for event in _anthropic_events(calls, text, cut)]


def _invoke(calls, text, cut):
    payloads = [json.dumps(event).encode() for event in _anthropic_events(calls, text, cut)]
    return [aws_frame("chunk", {"bytes": base64.b64encode(payload).decode()}) for payload in payloads]


def _converse(calls, text, cut):
    events = [("messageStart", {"role": "assistant"})]
    if text:
        events.append(("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"text": text}}))
        events.append(("contentBlockStop", {"contentBlockIndex": 0}))
    for index, call in enumerate(calls, 1 if text else 0):
        place = {"contentBlockIndex": index}
        events += [
            ("contentBlockStart", {**place, "start": {"toolUse": call.converse_header}}),
            *(("contentBlockDelta", {**place, "delta": {"toolUse": {"input": piece}}}) for piece in call.pieces),
            ("contentBlockStop", place),
        ]
    events.append(("messageStop", {"stopReason": "max_tokens" if cut else "tool_use" if calls else "end_turn"}))
    usage = {"inputTokens": 5, "outputTokens": 7, "totalTokens": 12}
    events.append(("metadata", {"usage": usage, "metrics": {"latencyMs": 1}}))
    return [aws_frame(*event) for event in events]


def _gemini(calls, text, cut):
    """Gemini sends each call whole, so its arguments must be valid JSON."""

    def chunk(part, **fields):
        return sse({"candidates": [{"content": {"role": "model", "parts": [part]}, **fields}], "responseId": "r1"})

    parts = [{"text": text}] if text else []
    parts += [
        {"functionCall": {"id": call.id, "name": call.name, "args": json.loads(call.arguments)}} for call in calls
    ]
    return [*map(chunk, parts[:-1]), chunk(parts[-1], finishReason="MAX_TOKENS" if cut else "STOP")]


def _interactions(calls, text, cut):
    steps = [({"type": "model_output"}, [{"type": "text", "text": text}])] if text else []
    for call in calls:
        deltas = [{"type": "arguments_delta", "arguments": piece} for piece in call.pieces]
        steps.append(({"type": "function_call", "id": call.id, "name": call.name, "arguments": {}}, deltas))
    interaction = {"id": "v1_1", "object": "interaction", "model": "m"}
    events = [("interaction.created", {"interaction": {**interaction, "status": "in_progress"}})]
    for index, (step, deltas) in enumerate(steps):
        events += [
            ("step.start", {"index": index, "step": step}),
            *(("step.delta", {"index": index, "delta": delta}) for delta in deltas),
            ("step.stop", {"index": index}),
        ]
    status = "incomplete" if cut else "requires_action" if calls else "completed"
    usage = {"total_input_tokens": 5, "total_output_tokens": 7, "total_tokens": 12}
    events.append(("interaction.completed", {"interaction": {**interaction, "status": status, "usage": usage}}))
    return [*(sse({**fields, "event_type": kind}, kind) for kind, fields in events), b"event: done\ndata: [DONE]\n\n"]


_WRITERS = {
    "chat": _chat,
    "responses": _responses,
    "anthropic": _anthropic,
    "gemini": _gemini,
    "interactions": _interactions,
    "converse": _converse,
    "invoke": _invoke,
}
