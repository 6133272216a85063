"""Seeded requests for the rewrite benchmarks."""

import json
import random
import string
from pathlib import Path
from typing import NamedTuple

# The targets that the baselines know, each with its own shape.
TARGETS = {
    "anthropic": "anthropic",
    "bedrock": "converse",
    "openai": "chat",
    "responses": "responses",
    "mistral": "chat",
}
WORDS = {
    "prose": ["the", "of", "a", "request", "model", "file", "result", "that", "should", "line,", "is", "not.", "When"],
    "code": ['"name":', "def", "self.items[0]", "\n   ", "\n\t", '"""', "C:\\src\\app", "return", "{", "}\n", "x = 1"],
    "unicode": ["天気", "は", "晴れ", "です。", "привет", "мир", "größer", "café", "😀", "→", "结果", "the", "file"],
}


def text(rng, style, length):
    """About `length` characters. A long text is drawn afresh every 64 KB, so that no branch predictor learns it."""
    words = WORDS[style]
    block = " ".join(rng.choices(words, k=min(length, 65536) // 5 + 1))
    return (block * (length // len(block) + 1))[:length]


def token(rng, length):
    return "".join(rng.choices(string.ascii_letters + string.digits, k=length))


def call_id(rng, target, ids, number):
    """`ids` is "clean", "foreign" (every ID is illegal for the target) or "repeated" (counted afresh in each turn)."""
    if ids == "clean":
        return token(rng, 9) if target == "mistral" else f"call_{token(rng, 24)}"
    if ids == "repeated":
        return f"call{number:05}"
    length = {"openai": 20, "responses": 36}.get(target, 12)
    return f"call_{token(rng, length)}|fc_{token(rng, length)}"


def turn(rng, wire, said, calls):
    """The messages of one turn. Each of `calls` is (ID, arguments, output)."""
    if wire == "anthropic":
        uses = [{"type": "tool_use", "id": id, "name": "read_file", "input": given} for id, given, _ in calls]
        results = [{"type": "tool_result", "tool_use_id": id, "content": output} for id, _, output in calls]
        return [
            {"role": "assistant", "content": [{"type": "text", "text": said}, *uses]},
            {"role": "user", "content": results},
        ]
    if wire == "converse":
        uses = [{"toolUse": {"toolUseId": id, "name": "read_file", "input": given}} for id, given, _ in calls]
        results = [{"toolResult": {"toolUseId": id, "content": [{"text": output}]}} for id, _, output in calls]
        return [{"role": "assistant", "content": [{"text": said}, *uses]}, {"role": "user", "content": results}]
    functions = [(id, {"name": "read_file", "arguments": json.dumps(given)}) for id, given, _ in calls]
    if wire == "chat":
        uses = [{"id": id, "type": "function", "function": function} for id, function in functions]
        results = [{"role": "tool", "tool_call_id": id, "content": output} for id, _, output in calls]
        return [{"role": "assistant", "content": said, "tool_calls": uses}, *results]
    uses = [{"type": "function_call", "id": f"fc_{token(rng, 48)}", "call_id": id, **rest} for id, rest in functions]
    results = [{"type": "function_call_output", "call_id": id, "output": output} for id, _, output in calls]
    return [{"role": "assistant", "content": said}, *uses, *results]


def tool(rng):
    properties = {token(rng, 6): {"type": "string", "description": text(rng, "prose", 40)} for _ in range(3)}
    schema = {"type": "object", "properties": properties, "required": list(properties)[:1]}
    return {"name": token(rng, 10), "description": text(rng, "prose", 120), "parameters": schema}


class Input(NamedTuple):
    target: str
    wire: str
    ids: str
    calls: int
    result_length: int
    style: str
    spelling: str
    """As the SDKs write JSON ("compact"), or as `json.dumps` does, with spaces and \\u escapes ("ascii")."""
    seed: int

    @property
    def name(self):
        route = self.target if self.wire == TARGETS[self.target] else f"{self.wire}>{self.target}"
        return f"{route}-{self.ids}-{self.calls}x{self.result_length}-{self.style}-{self.spelling}"

    def messages(self):
        rng = random.Random(self.seed)
        prompt = text(rng, self.style, 200)
        messages = [{"role": "user", "content": [{"text": prompt}] if self.wire == "converse" else prompt}]
        left = self.calls
        while left:
            calls = [
                (
                    call_id(rng, self.target, self.ids, number),
                    {"path": f"src/{token(rng, rng.randint(4, 16))}.py", "limit": rng.randint(1, 500)},
                    text(rng, self.style, rng.randint(self.result_length // 2, self.result_length * 3 // 2)),
                )
                for number in range(min(left, rng.choice([1, 1, 2, 3])))
            ]
            messages += turn(rng, self.wire, text(rng, self.style, rng.randint(10, 80)), calls)
            left -= len(calls)
        return messages

    def body(self, damage=None):
        """`damage` changes the list of messages in place."""
        rng, messages = random.Random(self.seed), self.messages()
        if damage:
            damage(rng, messages)
        tools = [tool(rng), tool(rng)]
        request = {"model": "m", "stream": True, "input" if self.wire == "responses" else "messages": messages}
        request |= {"toolConfig": {"tools": tools}} if self.wire == "converse" else {"tools": tools}
        options = {} if self.spelling == "ascii" else {"ensure_ascii": False, "separators": (",", ":")}
        return json.dumps(request, **options).encode()


def grid(routes, sizes, seed):
    """Every route at every size, with and without changes. The kinds of change take turns."""
    return [
        Input(target, wire, ids, *size, seed)
        for row, (target, wire) in enumerate(routes)
        for column, size in enumerate(sizes)
        for ids in ("clean", ("foreign", "repeated")[(row + column) % 2])
    ]


REPORTING = grid(
    [*TARGETS.items(), ("anthropic", "chat"), ("bedrock", "responses")],
    [
        (3, 300, "code", "compact"),
        (25, 1000, "prose", "ascii"),
        (150, 3000, "unicode", "compact"),
        (5000, 60, "code", "compact"),
        (8, 50_000, "unicode", "ascii"),
        (30, 1_000_000, "prose", "compact"),
    ],
    seed=2,
)


def recorded(corpus, wire, half=1):
    """Half of the recorded requests of one shape, by the hash in their names. The code was tuned on half 0."""
    paths = sorted(Path(corpus, "requests", wire).glob("*.json"))
    return {path.stem: path.read_bytes() for path in paths if int(path.stem[-1], 16) % 2 == half}


def one_id(calls, per_message):
    """An Anthropic body in which every call has the same ID, to show that time grows linearly."""
    rng, group = random.Random(0), [("ls:0", {}, "ok")] * per_message
    messages = [message for _ in range(calls // per_message) for message in turn(rng, "anthropic", "Looking.", group)]
    return json.dumps({"messages": messages}).encode()
