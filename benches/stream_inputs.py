"""Seeded streams, spelled as the providers spell them, with their right answers."""

import hashlib
import itertools
import json
import random
import re
import string
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import toolwire

WIRES = ("responses", "chat", "anthropic", "gemini")
ALPHABETS = {
    "one-letter": "a",
    "prose": string.ascii_lowercase * 3 + " " * 16 + ".,",
    "unicode": "日本語のテキストéüñжзи😀 ",
    "escapes": 'abcdef  "\\\n\n\t',
}


def spell(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def token(rng, length):
    return "".join(rng.choices(string.ascii_letters + string.digits, k=length))


def pieces(rng, text, size):
    at = 0
    while at < len(text):
        step = size or rng.randint(1, 8)
        yield text[at : at + step]
        at += step


def responses(rng, texts, calls):
    response = {"id": f"resp_{token(rng, 48)}", "object": "response", "created_at": 1798900000, "model": "gpt-5"}
    response |= {"error": None, "instructions": None, "temperature": 1.0, "tool_choice": "auto", "metadata": {}}
    response["tools"] = [{"type": "function", "name": "write", "parameters": {"type": "object"}, "strict": True}]
    events, output = [], []

    def add(kind, **fields):
        events.append({"type": f"response.{kind}", "sequence_number": len(events), **fields})

    for kind in ("created", "in_progress"):
        add(kind, response=response | {"status": "in_progress", "output": [], "usage": None})
    if texts:
        item = {"id": f"msg_{token(rng, 48)}", "type": "message", "role": "assistant"}
        place = {"item_id": item["id"], "output_index": 0, "content_index": 0}
        part = {"type": "output_text", "annotations": [], "text": "".join(texts)}
        add("output_item.added", output_index=0, item=item | {"status": "in_progress", "content": []})
        add("content_part.added", **place, part=part | {"text": ""})
        for text in texts:
            add("output_text.delta", **place, delta=text, logprobs=[], obfuscation=token(rng, rng.randint(1, 15)))
        add("output_text.done", **place, text=part["text"], logprobs=[])
        add("content_part.done", **place, part=part)
        output.append(item | {"status": "completed", "content": [part]})
        add("output_item.done", output_index=0, item=output[-1])
    for call_id, name, deltas in calls:
        item = {"id": f"fc_{token(rng, 48)}", "type": "function_call", "call_id": call_id, "name": name}
        place = {"item_id": item["id"], "output_index": len(output)}
        add("output_item.added", output_index=len(output), item=item | {"status": "in_progress", "arguments": ""})
        for delta in deltas:
            add("function_call_arguments.delta", **place, delta=delta, obfuscation=token(rng, rng.randint(1, 15)))
        add("function_call_arguments.done", **place, arguments="".join(deltas))
        output.append(item | {"status": "completed", "arguments": "".join(deltas)})
        add("output_item.done", output_index=len(output) - 1, item=output[-1])
    usage = {"input_tokens": 812, "input_tokens_details": {"cached_tokens": 0}, "output_tokens": len(events)}
    add("completed", response=response | {"status": "completed", "output": output, "usage": usage})
    return [f"event: {event['type']}\ndata: {spell(event)}\n\n" for event in events]


def chat(rng, texts, calls):
    envelope = {"id": f"chatcmpl-{token(rng, 29)}", "object": "chat.completion.chunk", "created": 1798900000}
    envelope |= {"model": "gpt-5", "service_tier": "default", "system_fingerprint": f"fp_{token(rng, 10)}"}
    deltas = [{"role": "assistant", "content": "", "refusal": None}, *({"content": text} for text in texts)]
    for index, (call_id, name, arguments) in enumerate(calls):
        header = {"index": index, "id": call_id, "type": "function", "function": {"name": name, "arguments": ""}}
        deltas.append({"tool_calls": [header]})
        deltas += ({"tool_calls": [{"index": index, "function": {"arguments": piece}}]} for piece in arguments)
    choices = [{"index": 0, "delta": delta, "logprobs": None, "finish_reason": None} for delta in deltas]
    choices.append({"index": 0, "delta": {}, "logprobs": None, "finish_reason": "tool_calls" if calls else "stop"})
    chunks = [{"choices": [choice], "usage": None} for choice in choices]
    usage = {"prompt_tokens": 812, "completion_tokens": len(deltas), "prompt_tokens_details": {"cached_tokens": 0}}
    chunks.append({"choices": [], "usage": usage})
    payloads = [spell(envelope | chunk | {"obfuscation": token(rng, rng.randint(1, 15))}) for chunk in chunks]
    return [f"data: {payload}\n\n" for payload in [*payloads, "[DONE]"]]


def anthropic(rng, texts, calls):
    usage = {"input_tokens": 812, "cache_creation_input_tokens": 0, "cache_read_input_tokens": 0, "output_tokens": 1}
    message = {"model": "claude", "id": f"msg_{token(rng, 24)}", "type": "message", "role": "assistant", "content": []}
    blocks = [({"type": "text", "text": ""}, "text_delta", "text", texts)] if texts else []
    for call_id, name, deltas in calls:
        blocks.append(
            ({"type": "tool_use", "id": call_id, "name": name, "input": {}}, "input_json_delta", "partial_json", deltas)
        )
    events = [{"type": "message_start", "message": message | {"stop_reason": None, "usage": usage}}, {"type": "ping"}]
    for index, (block, kind, key, deltas) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events += ({"type": "content_block_delta", "index": index, "delta": {"type": kind, key: d}} for d in deltas)
        events.append({"type": "content_block_stop", "index": index})
    delta = {"stop_reason": "tool_use" if calls else "end_turn", "stop_sequence": None}
    events += [
        {"type": "message_delta", "delta": delta, "usage": {"output_tokens": len(events)}},
        {"type": "message_stop"},
    ]
    return [f"event: {event['type']}\ndata: {spell(event)[:-1]}{' ' * rng.randint(0, 15)}}}\n\n" for event in events]


def gemini(rng, texts, calls):
    """Gemini sends each call whole."""
    parts = [{"text": text} for text in texts]
    parts += (
        {"functionCall": {"id": id, "name": name, "args": json.loads("".join(deltas))}} for id, name, deltas in calls
    )
    candidates = [{"content": {"parts": [part], "role": "model"}, "index": 0} for part in parts]
    candidates[-1]["finishReason"] = "STOP"
    envelope = {"modelVersion": "gemini-3-flash", "responseId": token(rng, 23)}
    usage = {"promptTokenCount": 812, "promptTokensDetails": [{"modality": "TEXT", "tokenCount": 812}]}
    chunks = [
        {"candidates": [candidate], "usageMetadata": usage | {"candidatesTokenCount": count}} | envelope
        for count, candidate in enumerate(candidates, 1)
    ]
    return [f"data: {spell(chunk)}\n\n" for chunk in chunks]


def generate(wire, seed, style, text_pieces, call_count, argument_length, piece_size=None, numbered=False):
    """The frames of one stream, and its answer: the text, and (name, arguments) for each call."""
    rng = random.Random(seed)
    texts = ["".join(rng.choices(ALPHABETS[style], k=rng.randint(1, 8))) for _ in range(text_pieces)]
    arguments = [{"text": "".join(rng.choices(ALPHABETS[style], k=argument_length))} for _ in range(call_count)]
    calls = [(f"call_{token(rng, 24)}", "write", list(pieces(rng, spell(each), piece_size))) for each in arguments]
    frames = globals()[wire](rng, texts, calls)
    if numbered:
        frames = [f"id: {number}\n{frame}" for number, frame in enumerate(frames)]
    return [frame.encode() for frame in frames], ("".join(texts), [("write", each) for each in arguments])


def chunked(frames, chunking):
    if chunking == "frame":
        return frames
    body = b"".join(frames)
    if chunking == "16k":
        return [body[at : at + 16384] for at in range(0, len(body), 16384)]
    # As many chunks as frames, each running from the middle of one frame to the middle of the next.
    halves = [half for frame in frames for half in (frame[: len(frame) // 2], frame[len(frame) // 2 :])]
    return [halves[0], *(b"".join(halves[at : at + 2]) for at in range(1, len(halves), 2))]


@dataclass
class Input:
    """Some streams of one wire, to be read one after another."""

    wire: str
    kind: str
    chunking: str
    make: object

    @property
    def name(self):
        return f"{self.wire}/{self.kind}/{self.chunking}"

    @cached_property
    def made(self):
        return list(self.make())

    @cached_property
    def streams(self):
        return [chunked(frames, self.chunking) for frames, _ in self.made]

    @property
    def answers(self):
        return [answer for _, answer in self.made]

    def run(self, read):
        """A function that gives each stream to `read(chunks, wire)`."""
        streams, wire = self.streams, self.wire

        def run():
            for chunks in streams:
                read(chunks, wire)

        return run

    @property
    def frame_count(self):
        return sum(len(frames) for frames, _ in self.made)


def grid(seed, kinds):
    def maker(wire, count, *shape):
        return lambda: (generate(wire, seed + number, *shape) for number in range(count))

    return [
        Input(wire, kind, chunking, maker(wire, *shape))
        for wire in WIRES
        for kind, shape in kinds.items()
        for chunking in ("frame", "16k", "mid-frame")
    ]


# Each kind is: streams, alphabet, text pieces, calls, characters in each call's arguments, and `generate`'s options.
REPORTING = grid(
    200,
    {
        "text": (2, "prose", 700, 0, 0),
        "calls": (12, "prose", 20, 4, 45),
        "long-call": (1, "prose", 5, 1, 20000),
        "short": (50, "prose", 8, 1, 20),
        "unicode": (3, "unicode", 400, 1, 400),
        "escapes": (3, "escapes", 400, 1, 400),
        "id-lines": (2, "prose", 700, 0, 0, None, True),
    },
)


def answer_of(yielded):
    """The answer in what a baseline yields."""
    calls = [(call[1], json.loads(call[2] or "{}")) for call in yielded if isinstance(call, tuple)]
    return "".join(text for text in yielded if isinstance(text, str)), calls


def events_answer(events, wire):
    events = list(events)
    calls = [(event.name, event.parse()) for event in events if type(event) is toolwire.ToolCall]
    return "".join(event.text for event in events if type(event) is toolwire.Text), calls


def recorded(corpus, baselines):
    """For each wire, every second recording that ends well and that its baseline reads rightly, with LF line ends.

    The other half is for profiling, so that the figures come from streams that the code was not tuned to.
    """
    expected = [json.loads(line) for line in Path(corpus, "expected.jsonl").read_text().splitlines()]

    def readable(wire):
        for line in (line for line in expected if line["wire"] == wire and not line["error"] and not line["broken"]):
            body = Path(corpus, line["file"]).read_bytes().replace(b"\r\n", b"\n")
            frames = re.findall(rb".*?\n\n", body, re.DOTALL)
            try:
                text, calls = answer_of(list(baselines[wire](frames)))
            except (ValueError, KeyError):
                continue
            if (
                calls == [(call["name"], json.loads(call["arguments"])) for call in line["calls"]]
                and hashlib.sha256(text.encode()).hexdigest() == line["text_sha256"]
            ):
                yield frames, (text, calls)

    return [
        Input(wire, "recorded", chunking, lambda wire=wire: itertools.islice(readable(wire), 1, None, 2))
        for wire in WIRES
        for chunking in ("frame", "16k")
    ]
