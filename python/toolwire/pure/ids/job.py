"""One rewrite: what it is given, and what it has to report."""

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ..._events import Notice
from ..._objects import as_json
from .history import History, Mark, Message
from .vendors import Target

MOST_NOTICES = 100


def show(text: str) -> str:
    """An ID in quotes, as printable ASCII, cut at 80 bytes."""
    raw = text.encode(errors="surrogatepass")
    shown = "".join(chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\x{byte:02x}" for byte in raw[:80])
    return f'"{shown}"' + ("..." if len(raw) > 80 else "")


@dataclass
class Job:
    history: History
    target: Target
    model: str = ""
    stored: bool = False
    """The server holds the conversation's earlier part."""
    resumes: bool = False
    """The request continues the model's last turn, whose calls have therefore not run yet."""
    stateless: bool = False
    thinking: bool | None = None
    lacks_tools: bool = False
    from_json: Callable[[str], Any] = json.loads
    to_json: Callable[[Any], str] = as_json

    ends_in_new_results: bool = False
    tool_config: dict[str, Any] | None = None
    _notices: list[Notice] = field(default_factory=list)
    _counts: Counter[str] = field(default_factory=Counter)

    @property
    def shape(self) -> str:
        return self.history.shape

    @property
    def owns_shape(self) -> bool:
        return self.target.shapes[0] == self.shape

    @property
    def messages(self) -> list[Message]:
        """Those that the rules may change. A turn that is being resumed must stay as it is."""
        messages = self.history.messages
        if self.resumes and messages and messages[-1].speaker == "model":
            return [message for message in messages if message.turn_end < len(messages)]
        return messages

    def note(self, code: str, subject: Mark | str, words: str) -> None:
        self._counts[code] += 1
        if self._counts[code] > MOST_NOTICES:
            return
        if isinstance(subject, Mark):
            label = subject.key[0] if isinstance(subject.key, tuple) else subject.key
            is_named = subject.by_name or subject.old is not None
            subject, words = subject.path, f"{show(label) if is_named else 'a missing ID'} {words}"
        self._notices.append(Notice(code, f"{subject}: {words}"))

    def notices(self) -> list[Notice]:
        left_out = {code: count - MOST_NOTICES for code, count in self._counts.items() if count > MOST_NOTICES}
        return self._notices + [
            Notice(code, f"{more} more of this kind are not listed") for code, more in left_out.items()
        ]
