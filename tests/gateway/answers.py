"""Sound answers on every wire, whole and as a stream's events."""

import base64
import json
import struct
import zlib

from .id_rules import steps

TEXT = "Hello from the stand-in."
INPUT_TOKENS, OUTPUT_TOKENS = 12, 7
_SAMPLES = {"string": ".", "integer": 1, "number": 1, "boolean": True, "array": [], "object": {}}


def answer(shape, request):
    history = steps(shape, request)
    call = None if history and history[-1][1] else _call_first_tool(request)
    return build(shape, [TEXT[:10], TEXT[10:]], call, request.get("model", "stand-in"), len(history))


def build(shape, texts, call=None, model="stand-in", turn=0):
    """The whole response and the stream's events for these pieces of text, then `call`: a name and its arguments."""
    builders = {
        "anthropic": _anthropic,
        "chat": _chat,
        "responses": _responses,
        "gemini": _gemini,
        "converse": _converse,
        "interactions": _interactions,
    }
    return builders[shape](texts, call, model, turn)


def _call_first_tool(request):
    tools = request.get("tools") or request.get("toolConfig", {}).get("tools")
    if not tools:
        return None
    tool = tools[0].get("function") or tools[0].get("toolSpec") or tools[0].get("functionDeclarations", tools)[0]
    schema = tool.get("input_schema") or tool.get("parameters") or tool.get("inputSchema", {}).get("json") or {}
    properties = schema.get("properties", {})
    return tool["name"], {name: _SAMPLES.get(schema.get("type", "").lower()) for name, schema in properties.items()}


def _halves(arguments):
    text = json.dumps(arguments)
    return text[: len(text) // 2], text[len(text) // 2 :]


def _anthropic(texts, call, model, turn):
    content = [{"type": "text", "text": "".join(texts)}]
    streamed = [({"type": "text", "text": ""}, [{"type": "text_delta", "text": text} for text in texts])]
    if call:
        content.append({"type": "tool_use", "id": f"toolu_{turn}", "name": call[0], "input": call[1]})
        deltas = [{"type": "input_json_delta", "partial_json": half} for half in _halves(call[1])]
        streamed.append(({**content[1], "input": {}}, deltas))
    stop = {"stop_reason": "tool_use" if call else "end_turn", "stop_sequence": None}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    whole = {"id": "msg_1", "type": "message", "role": "assistant", "model": model, "content": content, **stop}
    start = {**whole, "content": [], "stop_reason": None, "usage": {**usage, "output_tokens": 1}}
    events = [{"type": "message_start", "message": start}]
    for index, (block, deltas) in enumerate(streamed):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    events.append({"type": "message_delta", "delta": stop, "usage": {"output_tokens": OUTPUT_TOKENS}})
    return {**whole, "usage": usage}, [*events, {"type": "message_stop"}]


def _chat(texts, call, model, turn):
    message = {"role": "assistant", "content": "".join(texts)}
    deltas = [{"role": "assistant", "content": ""}, *({"content": text} for text in texts)]
    if call:
        # Kimi's IDs are positional, and Anthropic refuses them.
        header = {"id": f"{call[0]}:0" if model.startswith("kimi") else f"call_{turn:04}", "type": "function"}
        message["tool_calls"] = [{**header, "function": {"name": call[0], "arguments": json.dumps(call[1])}}]
        deltas.append({"tool_calls": [{"index": 0, **header, "function": {"name": call[0], "arguments": ""}}]})
        deltas += [{"tool_calls": [{"index": 0, "function": {"arguments": half}}]} for half in _halves(call[1])]
    reason = "tool_calls" if call else "stop"
    total = INPUT_TOKENS + OUTPUT_TOKENS
    usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS, "total_tokens": total}
    chunk = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": model}
    events = [{**chunk, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    events.append({**chunk, "choices": [{"index": 0, "delta": {}, "finish_reason": reason}], "usage": usage})
    choices = [{"index": 0, "message": message, "finish_reason": reason}]
    return {**chunk, "object": "chat.completion", "choices": choices, "usage": usage}, events


def _responses(texts, call, model, turn):
    part = {"type": "output_text", "text": "".join(texts), "annotations": []}
    output = [{"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [part]}]
    response = {"id": "resp_1", "object": "response", "created_at": 1, "model": model}
    at = {"output_index": 0, "item_id": "msg_1", "content_index": 0}
    events = [
        ("created", {"response": {**response, "status": "in_progress", "output": []}}),
        ("output_item.added", {"output_index": 0, "item": {**output[0], "status": "in_progress", "content": []}}),
        ("content_part.added", {**at, "part": {**part, "text": ""}}),
        *(("output_text.delta", {**at, "delta": text, "logprobs": []}) for text in texts),
        ("output_text.done", {**at, "text": part["text"], "logprobs": []}),
        ("content_part.done", {**at, "part": part}),
        ("output_item.done", {"output_index": 0, "item": output[0]}),
    ]
    if call:
        header = {"type": "function_call", "id": f"fc_{turn}", "call_id": f"call_{turn}", "name": call[0]}
        output.append({**header, "arguments": json.dumps(call[1]), "status": "completed"})
        at = {"output_index": 1, "item_id": header["id"]}
        events += [
            ("output_item.added", {"output_index": 1, "item": {**header, "arguments": "", "status": "in_progress"}}),
            *(("function_call_arguments.delta", {**at, "delta": half}) for half in _halves(call[1])),
            ("function_call_arguments.done", {**at, "name": call[0], "arguments": output[1]["arguments"]}),
            ("output_item.done", {"output_index": 1, "item": output[1]}),
        ]
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS, "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS}
    whole = {**response, "status": "completed", "output": output, "usage": usage}
    events.append(("completed", {"response": whole}))
    return whole, [{"type": f"response.{name}", "sequence_number": n, **rest} for n, (name, rest) in enumerate(events)]


def _gemini(texts, call, model, turn):
    def response(parts, is_last):
        candidate = {"content": {"role": "model", "parts": parts}, **({"finishReason": "STOP"} if is_last else {})}
        usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS if is_last else 0}
        return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": model, "responseId": "r1"}

    calls = [{"functionCall": {"name": call[0], "args": call[1]}}] if call else []
    parts = [{"text": text} for text in texts] + calls
    return response([{"text": "".join(texts)}, *calls], True), [response([part], part is parts[-1]) for part in parts]


def _converse(texts, call, model, turn):
    content = [{"text": "".join(texts)}]
    events = [{"messageStart": {"role": "assistant"}}]
    events += [{"contentBlockDelta": {"contentBlockIndex": 0, "delta": {"text": text}}} for text in texts]
    events.append({"contentBlockStop": {"contentBlockIndex": 0}})
    if call:
        header = {"toolUseId": f"tooluse_{turn}", "name": call[0]}
        content.append({"toolUse": {**header, "input": call[1]}})
        events.append({"contentBlockStart": {"contentBlockIndex": 1, "start": {"toolUse": header}}})
        deltas = [{"toolUse": {"input": half}} for half in _halves(call[1])]
        events += [{"contentBlockDelta": {"contentBlockIndex": 1, "delta": delta}} for delta in deltas]
        events.append({"contentBlockStop": {"contentBlockIndex": 1}})
    stop = {"stopReason": "tool_use" if call else "end_turn"}
    usage = {"inputTokens": INPUT_TOKENS, "outputTokens": OUTPUT_TOKENS, "totalTokens": INPUT_TOKENS + OUTPUT_TOKENS}
    whole = {"output": {"message": {"role": "assistant", "content": content}}, **stop, "usage": usage}
    return whole, [*events, {"messageStop": stop}, {"metadata": {"usage": usage}}]


def _interactions(texts, call, model, turn):
    output = [{"type": "model_output", "content": [{"type": "text", "text": "".join(texts)}]}]
    streamed = [({"type": "model_output"}, [{"type": "text", "text": text} for text in texts])]
    if call:
        output.append({"type": "function_call", "id": f"call_{turn}", "name": call[0], "arguments": call[1]})
        deltas = [{"type": "arguments_delta", "arguments": half} for half in _halves(call[1])]
        streamed.append(({**output[1], "arguments": {}}, deltas))
    interaction = {"id": "v1_1", "object": "interaction", "model": model}
    events = [("interaction.created", {"interaction": {**interaction, "status": "in_progress"}})]
    for index, (step, deltas) in enumerate(streamed):
        events.append(("step.start", {"index": index, "step": step}))
        events += [("step.delta", {"index": index, "delta": delta}) for delta in deltas]
        events.append(("step.stop", {"index": index}))
    usage = {"total_input_tokens": INPUT_TOKENS, "total_output_tokens": OUTPUT_TOKENS}
    ended = {**interaction, "status": "requires_action" if call else "completed", "usage": usage}
    events.append(("interaction.completed", {"interaction": ended}))
    numbered = [{"event_type": name, "event_id": f"e{n}", **rest} for n, (name, rest) in enumerate(events)]
    return {**ended, "steps": output}, numbered


def sse_frames(shape, events):
    def frame(event):
        name = event.get("type") or event.get("event_type")
        line = f"event: {name}\n" if name else ""
        return f"{line}data: {json.dumps(event, separators=(',', ':'))}\n\n".encode()

    endings = {"chat": [b"data: [DONE]\n\n"], "interactions": [b"event: done\ndata: [DONE]\n\n"]}
    return [frame(event) for event in events] + endings.get(shape, [])


def aws_frames(shape, events):
    """Bedrock's binary event stream."""

    def frame(name, payload):
        fields = {b":message-type": b"event", b":event-type": name.encode(), b":content-type": b"application/json"}
        headers = b"".join(bytes([len(k)]) + k + struct.pack(">BH", 7, len(v)) + v for k, v in fields.items())
        body = json.dumps(payload).encode()
        prelude = struct.pack(">II", 16 + len(headers) + len(body), len(headers))
        message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + body
        return message + struct.pack(">I", zlib.crc32(message))

    if shape == "converse":
        return [frame(name, payload) for event in events for name, payload in event.items()]
    return [frame("chunk", {"bytes": base64.b64encode(json.dumps(event).encode()).decode()}) for event in events]
