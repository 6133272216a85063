"""Writes a model's reply as each provider sends it when it is not streamed."""

import json

from .replies import responses_events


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
    content = [{"toolUse": {**c.converse_header, "input": parsed(c)}} for c in calls]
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
