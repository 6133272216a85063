"""Gives each call a legal ID of its own, and each result its call's.

A decision depends only on the marks before it, so appending messages never changes an earlier ID.
"""

from collections import defaultdict, deque

from . import repair, scheme
from .marks import Kind, Mark
from .targets import Options

_CALLER_KINDS: tuple[Kind, ...] = ("server", "client", "mcp")


class Plan:
    """All that was decided about a request. `stored` says that the server holds the conversation's earlier part."""

    def __init__(self, marks: list[Mark], options: Options, stored: bool) -> None:
        self.options = options
        self.marks = marks
        pairing = _Pairing(options, stored)
        for mark in marks:
            pairing.decide(mark)
        self.steps = repair.steps(marks, options) if options.repair else []


class _Pairing:
    def __init__(self, options: Options, stored: bool) -> None:
        self.options = options
        self.stored = stored
        self.scheme = scheme.Scheme(options.target)
        self.in_output: set[str] = set()
        self.made: set[str] = set()
        self.on_items: set[str] = set()
        self.latest: dict[tuple[Kind, str], Mark] = {}
        # The calls that wait for a result: one queue for each message that has any. On Responses a turn is a message.
        self.open: defaultdict[tuple[Kind, str], list[deque[Mark]]] = defaultdict(list)

    def decide(self, mark: Mark) -> None:
        match mark.role:
            case "call":
                self._name(mark)
                self._open(mark)
            case "result":
                self._answer(mark)
            case "caller":
                if call := next(filter(None, (self.latest.get((kind, mark.old)) for kind in _CALLER_KINDS)), None):
                    # Code that calls the client's tools stays open over several turns.
                    call.overdue &= not mark.running
                    _follow(mark, call)
            case "item":
                if mark.form != "text" or not scheme.is_item_id(mark.old, mark.holder.word("type")):
                    mark.fault = "illegal"
                elif mark.old in self.on_items:
                    mark.fault = "duplicate"
                else:
                    self.on_items.add(mark.old)

    def _name(self, mark: Mark) -> None:
        server = mark.kind == "server" and self.options.is_native and self.options.shape == "anthropic"
        legal = mark.form == "text" and (scheme.is_server_id if server else self.options.target.allows)(mark.old)
        if not legal or mark.old in self.in_output:
            mark.new, counted = self.scheme.choose(mark.old, server, mark.message, self.in_output)
            mark.fault = "duplicate" if legal else "illegal"
            mark.collided = counted or (legal and mark.old in self.made)
            self.made.add(mark.new)
        self.in_output.add(mark.id)

    def _group(self, call: Mark) -> int:
        return call.turn if self.options.shape == "responses" else call.message

    def _open(self, call: Mark) -> None:
        self.latest[call.kind, call.old] = call
        queues = self.open[call.kind, call.old]
        if not queues or self._group(queues[-1][0]) != self._group(call):
            queues.append(deque())
        queues[-1].append(call)

    def _answer(self, result: Mark) -> None:
        queues = self.open[result.kind, result.old]
        if queues:
            result.answer = "later" if queues[-1][0].answered else "first"
        elif result.standalone:
            return
        elif call := self.latest.get((result.kind, result.old)):
            result.answer = "duplicate"
            return _follow(result, call)
        else:
            # From here on the result stands for its own call.
            self._open(result)
            if self.stored:
                self.in_output.add(result.old)
            else:
                result.answer = "orphan"
                self._name(result)
        call = queues[-1][0]
        call.answered = True
        if not result.running:
            queues[-1].popleft()
            if not queues[-1]:
                queues.pop()
        _follow(result, call)


def _follow(mark: Mark, call: Mark) -> None:
    mark.call = call
    if call.new is not None or (mark.form != "text" and call.form == "text"):
        mark.new = call.id
