"""Gives each call a legal ID of its own, and each result its call's.

How a new ID is spelled is a compatibility promise: a change would empty every user's prompt cache.
"""

import re
from collections import defaultdict, deque
from collections.abc import Iterator
from hashlib import sha256
from itertools import count
from typing import Any

from .history import OPTIONAL_IDS
from .model import Job, Mark, quoted
from .vendors import OWNERS, TARGETS


def is_item_id(value: Any, prefix: str) -> bool:
    return isinstance(value, str) and value.startswith(prefix) and bool(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", value))


class Pairing:
    def __init__(self, job: Job) -> None:
        self._job, self._rule = job, job.target
        if job.target.name in ("deepseek", "groq") and job.shape in job.target.shapes[1:]:
            self._rule = TARGETS[OWNERS[job.shape]]  # They state no rule for their copies of another vendor's API.
        self._owns_shape = job.target.shapes[0] == job.shape
        self._taken: set[object] = set()
        self._made: set[str] = set()
        self._item_ids: set[object] = set()
        self._counters: dict[object, int] = {}
        # For each ID and kind: the open calls, in groups that were made together, the latest group last.
        self._open: dict[object, list[deque[Mark]]] = defaultdict(list)
        self._latest: dict[object, Mark] = {}

    def run(self) -> None:
        take = {"call": self._call, "result": self._result, "caller": self._caller, "item": self._item}
        for mark in self._job.marks:
            take[mark.role](mark)
        for mark in self._job.marks:
            if mark.new is not None or mark.is_faulty:
                mark.node.set(mark.keys, mark.new)
            if mark.needs_result and not mark.answered:
                self._job.note("missing_result", mark, "has no result")

    def _call(self, call: Mark) -> None:
        job = self._job
        if call.hosted:
            # Anthropic runs a server tool at the start of the model's next turn, so until that turn it may be waiting.
            call.needs_result = job.shape == "anthropic" and call.message.turn < job.all_messages[-1].turn
        else:
            call.needs_result = call.message.index < len(job.messages) and not (call.may_be_alone and self._owns_shape)
        self._choose_id(call)
        self._open_call(call)

    def _open_call(self, call: Mark) -> None:
        groups, before = self._open[call.key, call.kind], self._latest.get((call.key, call.kind))
        group = "index" if self._job.shape in ("anthropic", "converse", "chat") else "turn"
        if groups and groups[-1][-1] is before and getattr(before.message, group) == getattr(call.message, group):
            groups[-1].append(call)
        else:
            groups.append(deque([call]))
        self._latest[call.key, call.kind] = call

    def _result(self, result: Mark) -> None:
        groups = self._open[result.key, result.kind]
        if groups:
            result.answer = "later" if groups[-1][0].answered else "first"
        elif result.standalone:
            return
        elif latest := self._latest.get((result.key, result.kind)):
            result.answer = "duplicate"
            self._job.note("duplicate_result", result, "answers a call that already has its result")
            return self._follow(result, latest)
        else:  # From here on the result stands for its own call.
            self._open_call(result)
            if self._job.stored or result.may_be_alone:
                self._taken.add(result.key)
            else:
                result.answer = "orphan"
                self._choose_id(result)
                self._job.note("orphan_result", result, "answers no call")
        call = groups[-1][0] if result.running else groups[-1].popleft()
        if not groups[-1]:
            groups.pop()
        call.answered = True
        self._follow(result, call)

    def _caller(self, caller: Mark) -> None:
        calls = (self._latest.get((caller.key, kind)) for kind in ("server", "client", "mcp"))
        if call := next(filter(None, calls), None):
            if caller.running and call.hosted:  # Code that calls the client's tools stays open over several turns.
                call.needs_result = False
            self._follow(caller, call)

    def _item(self, mark: Mark) -> None:
        legal = is_item_id(mark.node.get("id"), OPTIONAL_IDS[mark.node.get("type")])
        if legal and mark.key not in self._item_ids:
            self._item_ids.add(mark.key)
        elif self._owns_shape:
            self._replace(mark, None, legal)

    def _replace(self, mark: Mark, new: str | None, was_legal: bool) -> None:
        mark.new, mark.is_faulty = new, True
        outcome = "was dropped" if new is None else f"became {quoted(new)}"
        if was_legal:
            self._job.note("duplicate_id", mark, f"is already in use and {outcome}")
        else:
            self._job.note("illegal_id", mark, f"is not legal for {self._job.target.name} and {outcome}")

    def _follow(self, mark: Mark, call: Mark) -> None:
        mark.call = call
        if not mark.by_name:
            mark.new = call.old if call.new is None and call.is_text and not mark.is_text else call.new

    def _choose_id(self, call: Mark) -> None:
        if call.by_name:
            return
        old, server = call.old or "", call.kind == "server" and self._owns_shape and self._job.shape == "anthropic"
        pattern = "srvtoolu_[a-zA-Z0-9_]+" if server else self._rule.legal_id
        legal = call.is_text and bool(re.fullmatch(pattern, old, re.DOTALL))
        if legal and old not in self._taken:
            return self._taken.add(old)
        if self._rule.name == "kimi" and (counted := re.fullmatch(r"([a-zA-Z0-9_.:-]*:)([0-9]{1,9})", old)):
            new = first = next(id for id in self._count_on(counted[1], int(counted[2])) if id not in self._taken)
        else:
            new = first = self._spell(old, call.message.index, 1, server)
            if new in self._taken:
                new = next(id for id in self._further(old, call.message.index, server) if id not in self._taken)
        self._replace(call, new, legal)
        if new != first or (legal and old in self._made):
            self._job.note("collision", call, "would have had the same ID as another call after rewriting")
        self._taken.add(new)
        self._made.add(new)

    def _count_on(self, stem: str, number: int) -> Iterator[str]:
        """Kimi reads the tool's name from `functions.read:0`, so only the number changes."""
        for following in count(max(number, self._counters.get(stem, 0)) + 1):
            self._counters[stem] = following
            yield f"{stem}{following}"

    def _further(self, old: str, index: int, server: bool) -> Iterator[str]:
        """The second and later candidates, without those known to be taken, so that equal IDs take linear time."""
        for digits in count(1):
            first = max(2, 10 ** (digits - 1))
            series = (self._spell(old, index, first, server),)
            for number in range(self._counters.get(series, first), 10**digits):
                self._counters[series] = number + 1
                yield self._spell(old, index, number, server)

    def _spell(self, old: str, index: int, number: int, server: bool) -> str:
        suffix, length = f"-{index}" if number == 1 else f"-{index}-{number}", self._rule.new_length
        if self._rule.name == "mistral":
            return sha256((old + suffix).encode(errors="surrogatepass")).hexdigest()[:length]
        base = re.sub(r"[^a-zA-Z0-9_-]", "-", old[:length]) or "call"
        if server:
            base, suffix = "srvtoolu_" + base.replace("-", "_").removeprefix("srvtoolu_"), suffix.replace("-", "_")
        return base[: length - len(suffix)] + suffix
