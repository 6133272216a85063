"""The Gemini wire: whole parts, and arguments that arrive by path."""

from toolwire import ProtocolError, ProviderError, TruncatedError

from . import sdks
from .build import DONE, PARTIAL_START, STOP, A, B, call, data, function_call, partial, parts
from .table import broken, check, ok, row, table

pytestmark = sdks.quiet

FIRST = parts(function_call(A))
CLOSE = parts(function_call(name=...), finish="STOP")
UNSPECIFIED = {"blockReason": "BLOCKED_REASON_UNSPECIFIED"}
MALFORMED = {"content": {}, "finishReason": "MALFORMED_FUNCTION_CALL"}


def by_path(*entries):
    return PARTIAL_START + b"".join(partial(path, **value) for path, value in entries) + CLOSE


ROWS = [
    row("each in its own chunk", FIRST + parts(function_call(B)) + STOP, ok(A, source="opening"), ok(B)),
    row(
        "together with the finish reason",
        parts({"text": "Hi"}, function_call(A), function_call(B), finish="STOP"),
        ok(A),
        ok(B),
    ),
    row("the same call twice with no ID", FIRST + FIRST + STOP, ok(A), ok(A)),
    row("sent again under one ID", call("gemini", 0, A) * 2 + STOP, ok(A, id="call_0"), notices=["duplicate_call"]),
    row("one ID, other arguments", call("gemini", 0, A) + call("gemini", 0, B) + STOP, ok(A), ok(B, id="call_0")),
    row(
        "no args",
        parts(function_call() | {"thoughtSignature": "c2ln"}) + FIRST + STOP,
        ok("{}", extra={"thoughtSignature": "c2ln"}),
        ok(A),
    ),
    row("no args, with the finish reason", parts(function_call("{}"), finish="STOP"), ok("{}")),
    row("no args, cut", parts(function_call("{}"), finish="MAX_TOKENS"), broken("cut_off"), end="length"),
    row("arguments in a nameless part", parts(function_call("{}")) + parts(function_call(A, ...)) + STOP, ok(A)),
    row("a nameless part after a whole call", FIRST + parts(function_call(B, ...)) + STOP, ok(A), end=ProtocolError),
    row("a nameless part alone", parts(function_call(A, ...)) + STOP, broken("no_name")),
    row(
        "a signature on a thought",
        parts({"text": "Hm", "thought": True, "thoughtSignature": "c2ln"}) + FIRST + STOP,
        ok(A, extra={}),
    ),
    row(
        "STOP on every chunk",
        parts(function_call(A), finish="STOP") + parts(function_call(B), finish="STOP"),
        ok(A),
        ok(B),
    ),
    row("a second candidate", parts(function_call(B), index=1, finish="STOP") + FIRST + STOP, ok(A)),
    row("no finish reason", FIRST, ok(A), end=TruncatedError),
    row("[DONE]", FIRST + DONE, ok(A)),
    row("a malformed call", FIRST + parts(finish="MALFORMED_FUNCTION_CALL"), ok(A), end=ProviderError),
    row("a malformed call with empty content", data(candidates=[MALFORMED]), end=ProviderError),
    row("too many calls", FIRST + parts(finish="TOO_MANY_TOOL_CALLS"), ok(A), end="other"),
    row(
        "an error",
        FIRST + data(error={"code": 503, "message": "busy", "status": "UNAVAILABLE"}),
        ok(A),
        end=ProviderError,
    ),
    row(
        "an error that is not the first member",
        FIRST + data(responseId="r1", error={"code": 503}),
        ok(A),
        end=ProviderError,
    ),
    row("a blocked prompt", data(promptFeedback={"blockReason": "SAFETY"}), end="content_filter"),
    row(
        "a string in pieces",
        by_path(("$.path", {"stringValue": "a.", "willContinue": True}), ("$.path", {"stringValue": "txt"})),
        ok(A),
    ),
    row(
        "each kind of value",
        by_path(
            ("$.n", {"numberValue": 1.5}),
            ("$.b", {"boolValue": False}),
            ("$.x", {"nullValue": None}),
            ("$.y", {"nullValue": "NULL_VALUE"}),
        ),
        ok('{"n":1.5,"b":false,"x":null,"y":null}'),
    ),
    row(
        "nested paths",
        by_path(
            ("$.a[0].b", {"numberValue": 1}),
            ("$.a[1]", {"numberValue": 2}),
            ("$['c.d']['it\\'s']", {"stringValue": ""}),
        ),
        ok('{"a":[{"b":1},2],"c.d":{"it\'s":""}}'),
    ),
    row(
        "the last piece closes the call",
        PARTIAL_START + partial("$.path", True, stringValue="a.txt") + FIRST + STOP,
        ok(A),
        ok(A),
    ),
    row("no pieces", by_path(), ok("{}")),
    row("never closed", PARTIAL_START + partial("$.path", stringValue="a.txt") + STOP, broken("cut_off")),
    row(
        "a new call before the close",
        PARTIAL_START + partial("$.a", numberValue=1) + FIRST + STOP,
        broken("cut_off"),
        ok(A),
    ),
    row(
        "two values for a path", by_path(("$.a", {"numberValue": 1}), ("$.a", {"numberValue": 2})), broken("ambiguous")
    ),
    row("a skipped position", by_path(("$.a[1]", {"numberValue": 1})), broken("ambiguous")),
    row("a path that is none", by_path(("a b", {"numberValue": 1})), broken("invalid_json")),
    row(
        "closed at the token limit with a string unfinished",
        PARTIAL_START + partial("$.path", stringValue="a.", willContinue=True) + CLOSE.replace(b"STOP", b"MAX_TOKENS"),
        broken("cut_off"),
        end="length",
    ),
    row(
        "closed cleanly with a string open", by_path(("$.path", {"stringValue": "a.txt", "willContinue": True})), ok(A)
    ),
    row(
        "keys in snake case",
        parts({"function_call": {"name": "read", "will_continue": True}, "thought_signature": "c2ln"})
        + parts({"function_call": {"partial_args": [{"json_path": "$.path", "string_value": "a.txt"}]}})
        + data(candidates=[{"finish_reason": "STOP"}]),
        ok(A),
    ),
    row("both spellings", parts({"function_call": {"name": "write"}} | function_call(A)) + STOP, ok(A)),
    row("no args, then STOP, then a cut", parts(function_call(), finish="STOP") + b'data: {"cand', ok("{}")),
    row("an unspecified block reason", FIRST + parts(finish="STOP", promptFeedback=UNSPECIFIED), ok(A)),
    row(
        "a finish reason that is none, after one that is",
        parts(function_call(name=...), finish="STOP") + parts({"text": "a"}, finish="FINISH_REASON_UNSPECIFIED"),
        end="stop",
    ),
]


@table(*ROWS)
def test_rule(core, arguments, outcome):
    check(core, "gemini", *arguments, **outcome)
