"""Our cases, and the recordings if TOOLWIRE_CORPUS names their folder. All expected values are model-labelled."""

import json
import os
from pathlib import Path

import pytest

CASES = Path(__file__).parent / "cases"
CORPUS = Path(os.environ["TOOLWIRE_CORPUS"]) if os.environ.get("TOOLWIRE_CORPUS") else None
needs_corpus = pytest.mark.skipif(CORPUS is None, reason="TOOLWIRE_CORPUS is not set")


def read_lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


STREAM_CASES = read_lines(CASES / "streams.jsonl")
REQUEST_CASES = read_lines(CASES / "requests.jsonl")

# What llama.cpp build 9222 sent for SmolLM2-135M-Instruct, in the shape of STREAM_CASES.
LLAMACPP_CASES = [
    case | {"body": (CASES / f"{case['name']}.sse").read_bytes().decode()}
    for case in read_lines(CASES / "llamacpp/expected.jsonl")
]

RECORDINGS = read_lines(CORPUS / "expected.jsonl") if CORPUS else []

# Converse, Interactions, and Anthropic in Bedrock's binary framing, in the shape of RECORDINGS.
NEW_WIRE_RECORDINGS = [
    recording | {"wire": recording["wire"].removesuffix("-invoke"), "binary": recording["file"].endswith(".bin")}
    for recording in (read_lines(CORPUS / "new-wires/expected.jsonl") if CORPUS else [])
]
