"""Makes damaged streams and replies out of sound ones. The same `random.Random` state gives the same bytes."""

import copy
import json
import re
from dataclasses import dataclass
from pathlib import Path

from tests.data import read_lines

from . import eventstream
from .build import WIRES
from .seeds import sound_payloads, whole_replies


class Members(list):
    """A JSON object as [key, value] pairs, so that a key can be repeated. In these trees `bytes` are written raw."""


@dataclass
class Frame:
    head: bytes
    payload: object


def read_tree(text):
    try:
        return json.loads(text, object_pairs_hook=lambda pairs: Members(map(list, pairs)))
    except ValueError:
        return text.encode()


def write_tree(tree, comma=b","):
    match tree:
        case bytes():
            return tree
        case Members():
            return b"{%b}" % comma.join(b"%b:%b" % (write_tree(key), write_tree(value, comma)) for key, value in tree)
        case list():
            return b"[%b]" % comma.join(write_tree(item, comma) for item in tree)
    return json.dumps(tree, ensure_ascii=False).encode(errors="backslashreplace")


def as_frames(rng, wire, payloads):
    """Each payload under its `event` line, on most streams of the wires that have those."""
    key = {"responses": "type", "anthropic": "type", "interactions": "event_type"}.get(wire)
    is_named = key and rng.random() < 0.85

    def head(payload):
        return f"event: {payload[key]}\n".encode() if is_named and key in payload else b""

    return [
        Frame(b"data: ", b"[DONE]") if each == "[DONE]" else Frame(head(each) + b"data: ", read_tree(json.dumps(each)))
        for each in payloads
    ]


# Payloads of the kinds that the cases lack or have few of. Each group is put into a stream in one run.
EXTRAS = read_lines(Path(__file__).parents[1] / "cases/extra_payloads.jsonl")

PIECES = [
    *("", " ", "a", "é😀", "{", "}", "{}", " { } ", "null", "[1]", '{"a":', "1}", '{"a":1}', '{ "a": 1 }', '{"b":[2]}'),
    *('"', "\\", "\n", "\x00", "\x0c", "\u2028", "\ufffd", "\ud83d", "\ude00", '{"a":"\ud83d', '\ude00"}'),
    *('{"a":1}}', "<|call|>", '{"a":NaN}', '{"a":1e', '{"a":tru'),
    *('{"a":"x\ny\\\t"}', '{"a":"x\ty"}', '"{\\"a\\":1}"', '{"a":1}{"a":1}', '{}{"a":1}', '{"a":[[[[[[1]]]]]]}'),
]
WORDS = [
    *(
        "error",
        "stop",
        "STOP",
        "\u017ftop",
        "length",
        "MAX_TOKENS",
        "tool_calls",
        "tool_use",
        "refusal",
        "content_filter",
    ),
    *("incomplete", "failed", "completed", "message", "MALFORMED_FUNCTION_CALL", "custom_tool_call", "client"),
    *("pause_turn", "end_turn", "fallback", "CONTINUATION", "requires_action", "in_progress", "server_tool_use"),
    *("read:0", "read<|call|>", " read", "<tool_call>", "function_call", "max_tokens", "schema_enforcement_failed"),
    *("call_0", "call_1", "fc_0", "fc_1", "read", "write", "x" * 120, " " * 600, "y" * 4100),
]
PATHS = [
    "$",
    "$.a",
    "$.a.b",
    "$.a[0]",
    "$.a[1]",
    "$.a[\u0663]",
    "$['a\\'\"']",
    '$["\\u0061"]',
    "$['\\x']",
    "$.",
    "$[0]",
]
ODD_VALUES = [
    *(None, True, False, 0, 1, 2, -1, 7, 1.5, [], Members(), [None], [Members()], Members([["a", 1]])),
    *(
        b"NaN",
        b"-Infinity",
        b"-0",
        b"1e999",
        b"1.0",
        b"9" * 18,
        b"9" * 19,
        b"%d" % 2**127,
        b"-%d" % 2**127,
        b"9" * 4400,
    ),
    *(b'"\xff"', b'"\xed\xa0\x80"', b'"\xf0\x9f"', b'"\\u0073top"', b'"\\/"', b"[" * 130 + b"]" * 130, b"[1,\n2]"),
    f"$.a[{'9' * 4400}]",
    "$" + ".a" * 300,
]
ODD_KEYS = [
    *("error", "index", "output_index", "type", "id", "call_id", "item_id", "name", "status", "usage", "message"),
    *("finish_reason", "finishReason", "willContinue", "incomplete", "sequence_number", "obfuscation", "logprobs"),
    *(
        "arguments",
        "args",
        "input",
        "delta",
        "content",
        "text",
        "detail",
        "event_id",
        "function_call",
        "replayed",
        "background",
    ),
    *("tool_calls", "custom", "x\ud83d", b'"t\\u0079pe"', b'"\xff"'),
]
ODD_LINES = [
    *(b"", b" ", b":", b": ping", b"data", b"data:", b"data: null", b"data: [DONE]", b"data: 7", b"data: [{}]", b"dat"),
    *(b"event: error", b"event: ping", b"event:", b"event: \xff", b"id: 1", b"id: \0", b"id", b"<html>", b"{", b"}"),
    *(b"retry: 15", b"retry: 1x", b"retry: \xd9\xa3", b"retry: " + b"9" * 4400, b"error: busy", b'error: {"code":429}'),
    b"\xef\xbb\xbf",
]
ODD_BYTES = b'\x00\x0b\x0c\r\n \t"\\{}[],:0ue-\x80\x85\xa0\xc3\xed\xff'


def slots(tree):
    """Each (holder, position) at which a value stands inside `tree`."""
    if isinstance(tree, list):
        for position, item in enumerate(tree):
            holder, place = (item, 1) if isinstance(tree, Members) else (tree, position)
            yield holder, place
            yield from slots(holder[place])


def odd_value(rng, old=None):
    if isinstance(old, str) and rng.random() < 0.7:
        return rng.choice(PATHS if old.startswith("$") else rng.choice([PIECES, WORDS]))
    if isinstance(old, int) and rng.random() < 0.7:
        return rng.randint(0, 3)
    return copy.deepcopy(rng.choice(rng.choice([ODD_VALUES, ODD_VALUES, PIECES, WORDS])))


def damage_json(rng, frame):
    places = list(slots(frame.payload))
    if not places:
        return
    holder, place = rng.choice(places)
    containers = [tree for tree in [frame.payload, *(h[p] for h, p in places)] if isinstance(tree, list) and tree]
    container = rng.choice(containers)
    match rng.randrange(8):
        case 0 | 1:
            del container[rng.randrange(len(container))]
        case 2:
            container.insert(rng.randint(0, len(container)), copy.deepcopy(rng.choice(container)))
        case 3 if isinstance(container, Members):
            container.insert(rng.randint(0, len(container)), [rng.choice(ODD_KEYS), odd_value(rng)])
        case 4:
            rng.shuffle(container)
        case _:
            holder[place] = odd_value(rng, holder[place])


def make_run(rng, frame):
    """Frames that differ only as deltas do, which the native fast path reads unparsed, and perhaps one odd one."""
    varying = (
        *("delta", "text", "content", "thinking", "reasoning", "reasoning_content", "refusal", "arguments", "input"),
        *(
            "partial_json",
            "p",
            "event_id",
            "obfuscation",
            "sequence_number",
            "created",
            "completion_tokens",
            "candidatesTokenCount",
        ),
    )
    run = [copy.deepcopy(frame) for _ in range(rng.randint(2, 6))]
    for each in run[rng.randint(0, 1) :]:
        for holder, place in slots(each.payload):
            if place == 1 and holder[0] in varying and not isinstance(holder[1], list):
                plain = rng.choice([" ", "a", *PIECES]) if isinstance(holder[1], str) else rng.randrange(120)
                holder[1] = plain if rng.random() < 0.93 else odd_value(rng)
    if rng.random() < 0.5:
        damage_json(rng, rng.choice(run))
    return run


def extra_frames(rng, wire):
    groups = [extra for extra in EXTRAS if extra["wire"] == wire]
    group = rng.choice(groups) if groups else {"payloads": sound_payloads(rng, wire)[1:-1]}
    return as_frames(rng, wire, group["payloads"])


def damage_frames(rng, frames, wire):
    at, other = rng.randrange(len(frames)), rng.randrange(len(frames))
    match rng.randrange(12):
        case 0 if len(frames) > 1:
            del frames[at]
        case 1:
            frames[other:other] = copy.deepcopy(frames[at : at + rng.randint(1, 4)])
        case 2:
            frames[at], frames[other] = frames[other], frames[at]
        case 3:
            donor = as_frames(rng, wire, sound_payloads(rng, wire))
            frames[at:at] = donor[rng.randint(0, 2) : -rng.randint(1, 3)]
        case 4 | 5:
            frames[at:at] = extra_frames(rng, wire)
        case 6 | 7 | 8:
            frames[at : at + 1] = make_run(rng, frames[at])
        case 9 if rng.random() < 0.3:
            frames.insert(max(at, other), Frame(b"data: ", b"[DONE]"))
        case _:
            damage_json(rng, frames[at])


def damage_lines(rng, lines):
    at = rng.randrange(len(lines))
    match rng.randrange(7):
        case 0 if len(lines) > 1:
            del lines[at]
        case 1:
            lines.insert(rng.randrange(len(lines)), lines[at])
        case 2:
            lines[:] = [line for line in lines if line or rng.random() < 0.3] or lines
        case 3:
            lines[at : at + 1] = lines[at].replace(b",", b",\ndata: ", rng.randint(1, 2)).split(b"\n")
        case 4:
            lines[at] = lines[at].replace(b"data: ", rng.choice([b"data:", b"", b"error: ", b"data:  "]), 1)
        case _:
            lines.insert(at, rng.choice(ODD_LINES))


def damage_bytes(rng, body):
    at = rng.randint(0, len(body))
    match rng.randrange(5):
        case 0:
            return body[:at]
        case 1:
            return body[: -rng.randint(1, 9)]
        case 2:
            return b"\xef\xbb\xbf"[: rng.randint(2, 4)] + body
    return body[:at] + bytes(rng.choices(ODD_BYTES, k=rng.randint(0, 2))) + body[at + rng.randint(0, 2) :]


def damaged_frames(rng):
    """A wire, and a case's frames with damage to their order and their JSON."""
    wire = rng.choice([*WIRES, "responses", "chat"])
    frames = as_frames(rng, wire, sound_payloads(rng, wire))
    if not frames or rng.random() < 0.15:
        frames = extra_frames(rng, wire) + frames[-rng.randint(1, 2) :]
    for _ in range(rng.choice([0, 1, 1, 2, 3, 5, 8])):
        damage_frames(rng, frames, wire)
    return wire, frames


def damaged_payloads(rng):
    wire, frames = damaged_frames(rng)
    payloads = [write_tree(frame.payload) for frame in frames]
    return wire, [damage_bytes(rng, payload) if rng.random() < 0.02 else payload for payload in payloads]


def damaged_reply(rng):
    """A wire, and the body of a reply that is not streamed."""
    wire = rng.choice(WIRES)
    frame = Frame(b"", read_tree(json.dumps(rng.choice(whole_replies(rng, wire)))))
    for _ in range(rng.choice([0, 0, 1, 1, 2, 4])):
        damage_json(rng, frame)
    body = write_tree(frame.payload, rng.choice([b",", b",\n "]))
    return wire, damage_bytes(rng, body) if rng.random() < 0.05 else body


def binary_message(rng, wire, frame):
    if rng.random() < 0.005:
        return eventstream.exception(rng.choice(["throttlingException", "validationException"]))
    if wire == "anthropic":
        return eventstream.chunk(write_tree(frame.payload))
    match frame.payload:
        case Members([[str() as name, fields], *_]) if name.isascii():
            return eventstream.event(name, write_tree(fields))
    return eventstream.event("unknown", write_tree(frame.payload))


def damaged_stream(rng):
    """A wire, and a stream with damage at any level."""
    wire, frames = damaged_frames(rng)
    if wire == "converse" or (wire == "anthropic" and rng.random() < 0.15):
        body = b"".join(binary_message(rng, wire, frame) for frame in frames)
        return wire, damage_bytes(rng, body) if rng.random() < 0.1 else body
    comma, head = rng.choice([b",", b",", b", "]), rng.choice([b""] * 9 + [b"id: 1\n"])
    body = b"".join(head + frame.head + write_tree(frame.payload, comma) + b"\n\n" for frame in frames)
    if rng.random() < 0.04:
        body = write_tree([frame.payload for frame in frames if isinstance(frame.payload, list)], b",\n")
    lines = body.split(b"\n")
    for _ in range(rng.choice([0, 0, 0, 1, 3])):
        damage_lines(rng, lines)
    ends = rng.choice([[b"\n"]] * 5 + [[b"\r\n"], [b"\r"], [b"\n", b"\r\n", b"\r"], [b"\n"] * 9 + [b"\r\n"]])
    body = re.sub(rb"\n", lambda _: rng.choice(ends), b"\n".join(lines))
    for _ in range(rng.choice([0, 0, 0, 0, 1, 2])):
        body = damage_bytes(rng, body)
    return wire, body
