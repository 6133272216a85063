"""Our cases, and the recordings if TOOLWIRE_CORPUS names their folder."""

import json
import os
from pathlib import Path

import pytest

CORPUS = Path(os.environ["TOOLWIRE_CORPUS"]) if os.environ.get("TOOLWIRE_CORPUS") else None
needs_corpus = pytest.mark.skipif(CORPUS is None, reason="TOOLWIRE_CORPUS is not set")


def read_lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


STREAM_CASES = read_lines(Path(__file__).parent / "cases/streams.jsonl")
REQUEST_CASES = read_lines(Path(__file__).parent / "cases/requests.jsonl")
RECORDINGS = read_lines(CORPUS / "expected.jsonl") if CORPUS else []
