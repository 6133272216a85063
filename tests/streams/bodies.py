"""Replies that are not streamed, for each wire."""

import json

from .build import call_step, entry, given, interaction, item, message, message_item, response, tool_use

REASONS = {
    "responses": {"stop": "completed", "tool_calls": "completed", "length": "incomplete"},
    "chat": {"stop": "stop", "tool_calls": "tool_calls", "length": "length"},
    "anthropic": {"stop": "end_turn", "tool_calls": "tool_use", "length": "max_tokens"},
    "gemini": {"stop": "STOP", "tool_calls": "STOP", "length": "MAX_TOKENS"},
    "converse": {"stop": "end_turn", "tool_calls": "tool_use", "length": "max_tokens"},
    "interactions": {"stop": "completed", "tool_calls": "requires_action", "length": "incomplete"},
}


def as_value(arguments):
    """For the wires whose arguments are an object. What is no JSON stays a string, as bridges send it."""
    try:
        return json.loads(arguments)
    except ValueError:
        return arguments


def whole_call(wire, n, arguments, **labels):
    id, name = labels.get("id", f"call_{n}"), labels.get("name", "read")
    match wire:
        case "responses":
            return item(n, arguments, call_id=id, name=name, status="completed")
        case "chat":
            return entry(..., id, name, arguments)
        case "anthropic":
            return tool_use(n, id=id, name=name, input=as_value(arguments))
        case "gemini":
            return {"functionCall": given({"name": name, "args": as_value(arguments), "id": id})}
        case "converse":
            return {"toolUse": given({"toolUseId": id, "name": name, "input": as_value(arguments)})}
    return call_step(n, id=id, name=name, arguments=as_value(arguments))


def whole_reply(wire, *calls, reason="tool_calls"):
    """A reply that says "Hi" and makes these calls."""
    word = REASONS[wire][reason]
    match wire:
        case "responses":
            details = {"reason": "max_output_tokens"} if reason == "length" else None
            return response(word, [message_item("Hi"), *calls], incomplete_details=details)
        case "chat":
            said = given({"role": "assistant", "content": "Hi", "tool_calls": list(calls) or ...})
            choice = {"index": 0, "message": said, "finish_reason": word}
            return {"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice]}
        case "anthropic":
            return message(content=[{"type": "text", "text": "Hi"}, *calls], stop_reason=word)
        case "gemini":
            candidate = {"content": {"role": "model", "parts": [{"text": "Hi"}, *calls]}, "finishReason": word}
            return {"candidates": [candidate], "responseId": "r1", "modelVersion": "m"}
        case "converse":
            said = {"role": "assistant", "content": [{"text": "Hi"}, *calls]}
            usage = {"inputTokens": 5, "outputTokens": 9, "totalTokens": 14}
            return {"output": {"message": said}, "stopReason": word, "usage": usage, "metrics": {"latencyMs": 1}}
    return interaction(word, steps=[{"type": "model_output", "content": [{"type": "text", "text": "Hi"}]}, *calls])
