"""The Chat wire: which call an entry belongs to, and what counts as its end."""

import json
import math

import pytest

from toolwire import ProtocolError, ProviderError, TruncatedError

from . import sdks
from .build import (
    A1,
    A2,
    B1,
    B2,
    CUT_END,
    DONE,
    FINISH,
    ROLE,
    A,
    B,
    chunk,
    data,
    entry,
    given,
    header,
    piece,
    say,
)
from .judge import judged
from .replay import assemble, relay, text_in
from .table import broken, check, ok, row, table

pytestmark = sdks.quiet

SHARED = ["shared_index"]
USAGE = {"prompt_tokens": 5, "completion_tokens": 7}
FIRST = header(0, "a") + piece(0, A1) + piece(0, A2)


def custom(index, id=..., **body):
    return say(tool_calls=[given({"index": index, "id": id, "type": "custom", "custom": body})])


INDEXES = [
    row("interleaved", header(0, "a") + header(1, "b", B1) + piece(0, A) + piece(1, B2) + FINISH, ok(A), ok(B)),
    row("all at 0", FIRST + header(0, "b") + piece(0, B) + FINISH, ok(A, id="a"), ok(B, id="b"), notices=SHARED),
    row(
        "none",
        header(..., "a") + piece(..., A) + header(..., "b", B1) + piece(..., B2) + FINISH,
        ok(A),
        ok(B),
        notices=SHARED,
    ),
    row("null", header(None, "a", A1) + piece(None, A2) + FINISH, ok(A)),
    row("only on the header", header(0, "a") + piece(..., A) + header(1, "b") + piece(..., B) + FINISH, ok(A), ok(B)),
    row("only on the pieces", header(..., "a") + piece(0, A1) + piece(0, A2) + FINISH, ok(A), notices=["stray_index"]),
    row("from 1", header(1, "a", A) + header(2, "b") + piece(2, B) + FINISH, ok(A), ok(B)),
    row("negative", header(-1, "a") + piece(-1, A) + FINISH, ok(A)),
    row("falling", header(5, "a", A) + header(2, "b", B) + FINISH, ok(A, id="a"), ok(B, id="b")),
    row("huge", header(10**15, "a") + piece(10**15, A) + FINISH, ok(A)),
    row("growing", header(0, "a") + piece(1, A1) + piece(2, A2) + FINISH, ok(A), notices=["stray_index"]),
    row(
        "a header where a stray piece was",
        header(0, "a", A1) + piece(1, A2) + header(1, "b", B) + FINISH,
        broken("ambiguous"),
        broken("ambiguous"),
        notices=["stray_index", "shared_index"],
    ),
    row(
        "a stray piece and two unfinished calls",
        header(0, "a", A1) + header(1, "b", B1) + piece(2, A2) + FINISH,
        broken("cut_off"),
        broken("cut_off"),
        broken("no_name"),
    ),
    row("pieces before their header", piece(0, A1) + header(0, "a", A2) + FINISH, ok(A, id="a")),
    row(
        "each choice apart",
        header(0, "a", A1)
        + header(0, "a", B1, choice=1)
        + piece(0, B2, choice=1)
        + piece(0, A2)
        + say("tool_calls", 1)
        + FINISH,
        ok(A),
    ),
]

IDS_AND_NAMES = [
    row("on every chunk", header(0, "a", A1) + header(0, "a", A2) + header(0, "a") + FINISH, ok(A)),
    row(
        "the name on every chunk",
        header(0, "a") + piece(0, A1, name="read") + piece(0, A2, name="read") + FINISH,
        ok(A),
    ),
    row("empty ones", header(0, "a") + piece(0, A1, "", "") + piece(0, A2, None, None) + FINISH, ok(A, id="a")),
    row(
        "a known ID outranks the index",
        header(0, "a", A1) + header(0, "b", B1, name="write") + piece(0, A2, "a") + piece(0, B2, "b") + FINISH,
        ok(A),
        ok(B, name="write"),
        notices=SHARED,
    ),
    row("a known ID at another index", header(0, "a", A) + header(1, "a", B) + FINISH, ok(A, id="a"), ok(B, id="a")),
    row(
        "a known ID with another tool",
        FIRST + header(0, "a", B, "write") + FINISH,
        ok(A),
        ok(B, name="write"),
        notices=SHARED,
    ),
    row("sent again", FIRST + header(1, "a", A) + header(2, "b", B) + FINISH, ok(A), ok(B), notices=["duplicate_call"]),
    row("sent again in place", FIRST + header(0, "a", A) + FINISH, ok(A), notices=["snapshots"]),
    row(
        "a new ID on each chunk",
        header(0, "a") + header(0, "b", A1) + header(0, "c", A2) + FINISH,
        ok(A, id="a"),
        notices=["changed_id"],
    ),
    row(
        "one ID on the first chunk, another on the rest",
        header(0, "a", A1) + header(0, "b", A2) + header(0, "b") + FINISH,
        ok(A, id="a"),
        notices=["changed_id"],
    ),
    row(
        "a new ID with no name",
        header(0, "a") + piece(0, A1, "b") + piece(0, A2, "b") + FINISH,
        ok(A, id="a"),
        notices=["changed_id"],
    ),
    row(
        "a new ID with no name opens an object",
        FIRST + piece(0, B, "b") + FINISH,
        ok(A),
        broken("no_name"),
        notices=SHARED,
    ),
    row(
        "a new ID after a cut call",
        header(0, "a", A1) + header(0, "b", B) + FINISH,
        broken("cut_off"),
        ok(B),
        notices=SHARED,
    ),
    row("a new ID that stays blank", FIRST + header(0, "b") + FINISH, ok(A), broken("ambiguous"), notices=SHARED),
    row(
        "another tool that stays blank",
        FIRST + header(0, "b", name="now") + FINISH,
        ok(A),
        ok("{}", name="now"),
        notices=SHARED,
    ),
    row(
        "another tool after a blank call",
        header(0, "a", name="now") + header(0, "b", A) + FINISH,
        ok("{}", name="now"),
        ok(A),
        notices=SHARED,
    ),
    row(
        "no ID, another name",
        header(0, ..., A) + header(0, ..., A, "write") + FINISH,
        ok(A),
        ok(A, name="write"),
        notices=SHARED,
    ),
    row(
        "no ID, another object",
        header(0, ..., A) + header(0, ..., B1) + piece(0, B2) + FINISH,
        ok(A),
        ok(B),
        notices=SHARED,
    ),
    row("no ID, the same object", header(0, ..., A) + header(0, ..., A) + FINISH, ok(A), notices=["snapshots"]),
    row("no ID, twice at two indexes", header(0, ..., A) + header(1, ..., A) + FINISH, ok(A), ok(A)),
    row(
        "a split name",
        header(0, "a", name="re") + piece(0, ..., name="ad") + piece(0, A) + FINISH,
        ok(A),
        notices=["split_name"],
    ),
    row(
        "a split name under one ID",
        header(0, "a", name="re") + header(0, "a", A, "ad") + FINISH,
        ok(A),
        notices=["split_name"],
    ),
    row("the name after the ID", header(0, "a", name=...) + piece(0, A, name="read") + FINISH, ok(A, id="a")),
    row("the ID after the name", header(0, ...) + piece(0, A, "a") + FINISH, ok(A, id="a")),
    row("no name", piece(0, A, "a") + FINISH, broken("no_name")),
]

SHAPES = [
    row("arguments as an object", header(0, "a", json.loads(A)) + FINISH, ok(A)),
    row("null arguments", header(0, "a", None) + piece(0, A) + FINISH, ok(A)),
    row(
        "two calls in a chunk",
        say(tool_calls=[entry(0, "a", "read", A), entry(1, "b", "read", B)]) + FINISH,
        ok(A),
        ok(B),
    ),
    row("text in a call's chunk", say(content="Hi", tool_calls=[entry(0, "a", "read", A)]) + FINISH, ok(A)),
    row(
        "empty lists and entries",
        say(tool_calls=[]) + say(tool_calls=None) + FIRST + say(tool_calls=[{"index": 1}]) + FINISH,
        ok(A),
    ),
    row(
        "a legacy function_call",
        say(function_call={"name": "read", "arguments": A1})
        + say(function_call={"arguments": A2})
        + say("function_call")
        + DONE,
        ok(A),
    ),
    row(
        "a custom call",
        custom(0, "a", name="read", input="ls ") + custom(0, input="{") + FINISH,
        ok("ls {", kind="custom"),
    ),
    row(
        "a custom call that is cut",
        custom(0, "a", name="read", input="ls") + CUT_END["chat"],
        broken("cut_off"),
        end="length",
    ),
    row(
        "a filter's chunks",
        chunk([], id="", object="") + FIRST + chunk([{"index": 0}], id="", object="") + FINISH,
        ok(A),
    ),
    row("a chunk with no choices", FIRST + chunk(...) + FINISH, ok(A)),
    row("a finish reason with no delta", FIRST + chunk([{"index": 0, "finish_reason": "stop"}]) + DONE, ok(A)),
    row(
        "numbers that JSON lacks, outside the arguments",
        chunk([{"index": 0, "delta": {}, "logprobs": {"x": [-math.inf, math.inf, math.nan]}}]) + FIRST + FINISH,
        ok(A),
    ),
    row("NaN in arguments that are an object", header(0, "a", {"a": math.nan}) + FINISH, broken("invalid_json")),
    row(
        "function_call beside tool_calls",
        say(tool_calls=[entry(0, "a", "read", A)], function_call={"name": "write", "arguments": B}) + FINISH,
        ok(A),
    ),
    row(
        "custom beside function",
        header(0, "a", A, custom={"name": "write", "input": B}) + FINISH,
        ok(A, kind="function"),
    ),
    row("tool_calls is not a list", FIRST + say(tool_calls="x") + FINISH, ok(A), end=ProtocolError),
]

ENDS = [
    row("stop", FIRST + say("stop") + DONE, ok(A)),
    row("a bare [DONE]", header(0, "a") + DONE, ok("{}")),
    row("a finish reason and no [DONE]", header(0, "a") + say("tool_calls"), ok("{}")),
    row("neither", FIRST + header(1, "b"), ok(A), broken("cut_off"), end=TruncatedError),
    row("a finish reason with a piece, and [DONE]", header(0, "a", finish="tool_calls") + DONE, ok("{}")),
    row("a finish reason with a piece, and no [DONE]", header(0, "a", finish="tool_calls"), broken("cut_off")),
    row("a finish reason with the last piece", header(0, "a", A1) + piece(0, A2, finish="tool_calls"), ok(A)),
    *(
        row(
            f"{word!r} on every chunk",
            say(word, content="Hi")
            + header(0, "a", finish=word)
            + piece(0, A1, finish=word)
            + piece(0, A2, finish=word)
            + DONE,
            ok(A),
        )
        for word in ("stop", "")
    ),
    row(
        "tool_calls after each, then stop",
        FIRST + say("tool_calls") + header(1, "b", B) + say("tool_calls") + say("stop") + DONE,
        ok(A),
        ok(B),
    ),
    row("{} under tool_calls, with no [DONE]", header(0, "a", "{}", finish="tool_calls"), ok("{}")),
    row("tool_calls twice", FIRST + say("tool_calls") + FINISH, ok(A)),
    row("an object that lacks fields, under length", FIRST + CUT_END["chat"], ok(A), end="length"),
    row(
        "a call after the finish reason, then nothing",
        FIRST + say("tool_calls") + header(1, "b"),
        ok(A),
        broken("cut_off"),
        end=TruncatedError,
    ),
    row("usage after the finish reason", FIRST + say("tool_calls") + chunk([], usage=USAGE) + DONE, ok(A)),
    row("usage and no finish reason", FIRST + chunk([], usage=USAGE) + DONE, ok(A)),
    row("length, then stop", header(0, "a") + say("length") + say("stop") + DONE, broken("cut_off"), end="length"),
    row("a filter", header(0, "a", A1) + say("content_filter") + DONE, broken("cut_off"), end="content_filter"),
    row(
        "a cut that only the native reason shows",
        header(0, "a")
        + chunk([{"index": 0, "delta": {}, "finish_reason": "tool_calls", "native_finish_reason": "MAX_TOKENS"}])
        + DONE,
        broken("cut_off"),
        end="length",
    ),
    row("an unknown reason", FIRST + say("abort") + DONE, ok(A), end="other"),
    row(
        "an error in mid-stream",
        FIRST + header(1, "b", B1) + data(error={"message": "boom"}),
        ok(A),
        broken("cut_off"),
        end=ProviderError,
    ),
    row("the finish reason error", FIRST + say("error") + DONE, ok(A), end=ProviderError),
    row(
        "an error inside a choice",
        FIRST + chunk([{"index": 0, "delta": {}, "error": {"message": "boom"}}]),
        ok(A),
        end=ProviderError,
    ),
    row("input after the end", FIRST + FINISH + header(1, "b", B) + b"data: ?\n\n", ok(A)),
]


def whole_message(*calls, **fields):
    said = {"role": "assistant", "tool_calls": list(calls), **fields}
    return chunk([{"index": 0, "message": said, "finish_reason": "tool_calls" if calls else "stop"}]) + DONE


REPEATED = ["repeated_message"]
MESSAGES = [
    row("it repeats the call", FIRST + whole_message(entry(..., "a", "read", A)), ok(A, id="a"), notices=REPEATED),
    row("it repeats it with no ID", FIRST + whole_message(entry(..., ..., "read", A)), ok(A, id="a"), notices=REPEATED),
    row(
        "it repeats it under a new ID",
        FIRST + whole_message(entry(..., "b", "read", A)),
        ok(A, id="a"),
        notices=REPEATED,
    ),
    row(
        "it has a call more",
        FIRST + whole_message(entry(..., "a", "read", A), entry(..., "b", "read", B)),
        ok(A),
        ok(B, id="b"),
        notices=REPEATED,
    ),
    row(
        "it has other arguments",
        FIRST + whole_message(entry(..., "a", "read", B)),
        broken("ambiguous"),
        notices=REPEATED,
    ),
    row(
        "it has the arguments that never came",
        header(0, "a") + whole_message(entry(..., "a", "read", A)),
        ok(A, source="terminal"),
        notices=REPEATED,
    ),
]


ROWS = [*INDEXES, *IDS_AND_NAMES, *SHAPES, *ENDS, *MESSAGES]


@table(*ROWS)
def test_rule(core, arguments, outcome):
    check(core, "chat", *arguments, **outcome)


@pytest.mark.parametrize(
    ("streamed", "repeated", "expected"),
    [
        (["Hello ", "world"], "Hello world", "Hello world"),
        (["Hello "], "Hello world", "Hello world"),
        (["Hello world"], "Something else", "Hello world"),
        ([], "Hello world", "Hello world"),
    ],
)
def test_text_is_not_doubled_by_a_whole_message(core, streamed, repeated, expected):
    body = ROLE + b"".join(say(content=words) for words in streamed) + whole_message(content=repeated)
    assert text_in(assemble(core, "chat", body)) == expected
    assert sdks.final("chat", judged(core, "chat", body)).message["content"] == expected


def test_a_cut_that_only_the_native_reason_shows_survives_the_relay(core):
    cut = data(choices=[{"index": 0, "delta": {}, "finish_reason": "tool_calls", "native_finish_reason": "length"}])
    body = ROLE + header(0, "call_0", A1) + cut + say(content="Hi") + DONE
    assert assemble(core, "chat", relay(core, "chat", body)[0])[-1].reason == "length"
