"""toolwire's own error replies, in each wire's format."""

import json
from typing import Any

from ._http import Headers

CANNOT_CHECK = "the reply can't be checked for tool calls: toolwire does not read its format"

# For a status: Anthropic's type, OpenAI's type, Google's status and Bedrock's exception.
_NAMES = {
    400: ("invalid_request_error", "invalid_request_error", "INVALID_ARGUMENT", "ValidationException"),
    403: ("permission_error", "permission_error", "PERMISSION_DENIED", "AccessDeniedException"),
    404: ("not_found_error", "invalid_request_error", "NOT_FOUND", "ResourceNotFoundException"),
    408: ("timeout_error", "invalid_request_error", "DEADLINE_EXCEEDED", "ModelTimeoutException"),
    413: ("request_too_large", "invalid_request_error", "INVALID_ARGUMENT", "ValidationException"),
    500: ("api_error", "server_error", "INTERNAL", "InternalServerException"),
    502: ("api_error", "server_error", "UNAVAILABLE", "ModelErrorException"),
    503: ("overloaded_error", "server_error", "UNAVAILABLE", "ServiceUnavailableException"),
    504: ("timeout_error", "server_error", "DEADLINE_EXCEEDED", "ModelTimeoutException"),
}


def error_reply(error_format: str | None, status: int, message: str) -> tuple[Headers, bytes]:
    """The headers and the body. `error_format` is a wire, "bedrock", or None where the route is not known."""
    anthropic_type, openai_type, google_status, bedrock_exception = _NAMES.get(status) or _NAMES[status // 100 * 100]
    headers = [(b"content-type", b"application/json")]
    # Every SDK but botocore finds the message in Anthropic's format.
    error: dict[str, Any] = {"type": "error", "error": {"type": anthropic_type, "message": message}}
    match error_format:
        case "chat" | "responses":
            error = {"error": {"message": message, "type": openai_type, "param": None, "code": None}}
        case "gemini" | "interactions":
            error = {"error": {"code": status, "message": message, "status": google_status}}
        case "bedrock" | "converse":
            error["message"] = message
            headers.append((b"x-amzn-errortype", bedrock_exception.encode()))
    body = json.dumps(error).encode()
    return [*headers, (b"content-length", b"%d" % len(body))], body


def foreign_error_event(message: str = CANNOT_CHECK) -> bytes:
    """Ends a stream that is on none of the wires. The openai and anthropic SDKs both raise on it."""
    return b"event: error\ndata: %b\n\n" % error_reply(None, 502, message)[1]
