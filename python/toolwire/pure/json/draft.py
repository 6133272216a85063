"""JSON that is put together from pieces: a turn's blocks, and arguments that arrive by path."""

from dataclasses import dataclass

from . import write
from .value import Value


@dataclass(eq=False)
class Draft:
    """`content` is None while it is unset, `bytes` for a finished value, and a `bytearray` for a string's body.

    Bodies are joined with their escapes, so a split surrogate pair mends itself.
    """

    content: "bytes | bytearray | list[Draft] | dict[str, Draft] | None" = None

    @classmethod
    def of(cls, value: Value, levels: int = 0) -> "Draft":
        """A copy of `value` that can be added to, `levels` containers deep."""
        root = cls()
        unfilled = [(root, value, levels)]
        while unfilled:
            draft, value, levels = unfilled.pop()
            if value.is_string:
                draft.content = bytearray(value.body)
            elif value.kind in ("array", "object") and levels > 0:
                children = [(cls(), child, levels - 1) for child in value.children]
                unfilled += children
                if value.is_object:
                    draft.content = {member.key: copy for copy, member, _ in children}
                else:
                    draft.content = [copy for copy, _, _ in children]
            else:
                draft.content = value.raw or None
        return root

    def member(self, key: str) -> "Draft":
        """The member under `key`. Like `as_list` and `append`, this replaces content of another kind."""
        if not isinstance(self.content, dict):
            self.content = {}
        return self.content.setdefault(key, Draft())

    def as_list(self) -> list["Draft"]:
        if not isinstance(self.content, list):
            self.content = []
        return self.content

    def append(self, body: bytes) -> None:
        if not isinstance(self.content, bytearray):
            self.content = bytearray()
        self.content += body

    @property
    def members(self) -> dict[str, "Draft"]:
        return self.content if isinstance(self.content, dict) else {}

    def spelling(self, key: str) -> bytes | bytearray:
        """The spelling of the scalar under `key`, without a string's quotes. It is empty if there is none."""
        content = self.members.get(key, Draft()).content
        return content if isinstance(content, bytes | bytearray) else b""

    def to_json(self) -> bytes:
        out = bytearray()
        # What is still to be written waits here, last first, as recursion would bound the depth.
        waiting: list[Draft | bytes] = [self]
        while waiting:
            step = waiting.pop()
            if isinstance(step, Draft):
                waiting += reversed(step._steps())
            else:
                out += step
        return bytes(out)

    def _steps(self) -> list["Draft | bytes"]:
        steps: list[Draft | bytes] = []
        match self.content:
            case list(items):
                for item in items:
                    steps += [b",", item]
                return [b"[", *steps[1:], b"]"]
            case dict(members):
                for key, member in members.items():
                    steps += [b",", write.spell(key), b":", member]
                return [b"{", *steps[1:], b"}"]
            case bytearray(body):
                return [b'"%b"' % bytes(body)]
            case finished:
                return [write.spell(finished)]
