"""Writes each target's first inputs, from tests/cases, and a dictionary of the words that the core looks for."""

import json
import re
from pathlib import Path

FUZZ = Path(__file__).parent
CASES = FUZZ.parents[1] / "tests/cases"
FRAMING = [
    "data: ",
    "event: ",
    "error: ",
    "id: ",
    "retry: ",
    ": ",
    "\r\n",
    "\n\n",
    "\ufeff",
    "\\ud83d",
    "\\ude00",
    "1e-9",
]


def write_seed(target: str, name: str, text: str) -> None:
    folder = FUZZ / "corpus" / target
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name.replace("/", "-")).write_bytes(text.encode())


def write_seeds() -> None:
    for case in map(json.loads, (CASES / "streams.jsonl").read_bytes().splitlines()):
        write_seed(case["wire"], case["name"], case["body"])
        write_seed("frames", case["name"], case["body"][:400])
    for group in map(json.loads, (CASES / "extra_payloads.jsonl").read_bytes().splitlines()):
        write_seed(group["wire"], group["name"], "".join(f"data: {json.dumps(each)}\n\n" for each in group["payloads"]))
    for case in map(json.loads, (CASES / "requests.jsonl").read_bytes().splitlines()):
        write_seed("rewrite", case["name"], case["body"])
        write_seed("json", case["name"], case["body"])


def write_dictionary() -> None:
    source = "".join(path.read_text("utf-8") for path in (FUZZ.parent / "core/src").rglob("*.rs"))
    names = sorted(set(re.findall(r'"([\w.]{2,50})"', source)))
    words = [*FRAMING, *names, *(f'"{name}":' for name in names)]
    spelled = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in words)
    (FUZZ / "corpus/dictionary").write_text("".join(f'"{word}"\n' for word in spelled))


write_seeds()
write_dictionary()
