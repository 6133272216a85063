"""What goes wrong. A `StreamError` is the provider's doing; a `RequestError` is about the caller's request body."""

from typing import Any

from ._usage import Usage

SOURCE_FAILED = "the connection to the provider broke"
"""What a client is told when the source of a relayed stream raises."""


class StreamError(Exception):
    """A stream ended in a fault. `usage` is what it had reported; `retryable`, whether asking again may help."""

    usage: Usage | None = None
    retryable: bool = False

    # Errors compare by value so that events, which hold them, do too.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and (self.args, vars(self)) == (other.args, vars(other))

    def __hash__(self) -> int:
        return hash(self.args)


class ProtocolError(StreamError):
    """The stream breaks its wire's rules in a way that could lose or cross part of a call."""


class TruncatedError(StreamError):
    """The input ended with neither a finish reason nor a terminal event."""

    retryable = True


class LimitError(StreamError):
    """The stream passed one of the `Limits`, which the message names."""


_PASSING_FAULTS = frozenset(
    word.lower()
    for word in (
        *("overloaded_error", "api_error", "rate_limit_error", "timeout_error"),  # Anthropic
        *("server_error", "rate_limit_exceeded", "server_is_overloaded", "slow_down", "vector_store_timeout"),  # OpenAI
        *("UNAVAILABLE", "RESOURCE_EXHAUSTED", "INTERNAL", "DEADLINE_EXCEEDED"),  # Gemini
        *("throttlingException", "internalServerException", "serviceUnavailableException"),  # Bedrock
        *("modelStreamErrorException", "modelTimeoutException"),
        *("MALFORMED_FUNCTION_CALL", "malformed_tool_use", "malformed_model_output"),  # The next sample may be sound.
        *("408", "429", "500", "502", "503", "504", "529"),
    )
)


class ProviderError(StreamError):
    """The provider reported an error, with this `type`, `code` and `message`."""

    def __init__(self, message: str, type: str | None = None, code: str | int | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.type = type
        self.code = code
        # Case differs between Bedrock's frames, and between Gemini's two wires.
        self.retryable = not _PASSING_FAULTS.isdisjoint({str(type).lower(), str(code).lower()})


def provider_error(reported: Any) -> ProviderError:
    """Reads the decoded error value of any wire: an object, or just a message."""
    fields = reported if isinstance(reported, dict) else {"message": reported}

    def first(*keys: str) -> str | None:
        return next((fields[key] for key in keys if isinstance(fields.get(key), str) and fields[key]), None)

    code = fields.get("code")
    return ProviderError(
        first("message", "detail") or "the provider reported an error with no message",
        first("type", "status"),
        code if isinstance(code, str | int) else None,
    )


class RequestError(ValueError):
    """A request body can't be rewritten. `offset` is the byte at which reading stopped."""

    def __init__(self, message: str, offset: int) -> None:
        super().__init__(message, offset)
        self.offset = offset

    def __str__(self) -> str:
        return f"{self.args[0]} at byte {self.offset}"


class Refused(Exception):
    """Raised by `on_call` to keep a call from the client, who is sent the message."""
