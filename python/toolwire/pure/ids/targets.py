"""What each provider accepts as an ID, and the shapes that a request can have."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from ..._rewrite import SHAPES
from ..._rewrite import TARGETS as OWN_SHAPES


class Target(NamedTuple):
    name: str
    legal: str
    new_length: int
    hashed: bool = False
    """Whether a new ID is a digest, for a target that has no room for a readable one."""

    def allows(self, id: str) -> bool:
        return re.fullmatch(self.legal, id, re.DOTALL) is not None


TARGETS = (
    Target("anthropic", "[a-zA-Z0-9_-]+", 64),
    Target("bedrock", "[a-zA-Z0-9_.:-]{1,64}", 64),
    Target("openai", ".{1,40}", 40),
    Target("responses", ".{1,64}", 64),
    Target("mistral", "[a-zA-Z0-9]{9}", 9, hashed=True),
)


class Options:
    def __init__(self, target: str, wire: str | None, repair: bool) -> None:
        self.target = {row.name: row for row in TARGETS}[_known("target", target, OWN_SHAPES)]
        self.shape = OWN_SHAPES[target] if wire is None else _known("wire", wire, SHAPES)
        self.repair = repair
        # In its own shape, the target's rules for that shape apply too.
        self.is_native = self.shape == OWN_SHAPES[target]
        self.history = "input" if self.shape == "responses" else "messages"
        # Elsewhere each result is a message.
        self.has_blocks = self.shape in ("anthropic", "converse")


def _known(what: str, given: str, names: Iterable[str]) -> str:
    if given not in names:
        raise ValueError(f"unknown {what} {given!r}: expected one of {', '.join(names)}")
    return given
