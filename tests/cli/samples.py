import json
from pathlib import Path

from tests.data import STREAM_CASES

ROOT = Path(__file__).parents[2]
STREAM = (ROOT / "examples/samples/corrected.sse").read_bytes()
HISTORY = (ROOT / "examples/samples/history.json").read_bytes()
BODIES = {case["name"]: case["body"].encode() for case in STREAM_CASES}
ONE_FOR_EACH_WIRE = [STREAM, BODIES["chat/plain"], BODIES["anthropic/plain"], BODIES["gemini/parallel-no-ids"]]


def sse(*payloads):
    return "".join(f"data: {json.dumps(payload)}\n\n" for payload in payloads).encode()


def chat(delta, finish_reason=None):
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    return {"object": "chat.completion.chunk", "choices": [choice]}


def rows(output, event=None):
    return [row for row in map(json.loads, output.splitlines()) if event in (None, row["event"])]
