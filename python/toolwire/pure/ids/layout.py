"""The order of the output: each call gets one result in the right place, and the speakers take turns as they must."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import Any, Literal, NamedTuple

from .model import BLOCK_SHAPES, Job, Mark, Message, Node, Part, is_list, parts_key
from .placeholders import as_text, error_result, string_as_parts, text_part, user_message
from .spans import changed

Step = Literal["stay", "move", "to_text", "add"]
_RECEIVED = "[The tool results were received.]"
_NOTICES = {
    "add": ("result_added", "was given an error result"),
    "move": ("result_moved", "had its result moved to where the target needs it"),
    "to_text": ("result_to_text", "had its result turned into plain text"),
}


class Entry(NamedTuple):
    """A message of the output, and the position of the input's message that it is or stands before."""

    speaker: str
    position: int
    value: Any


class Layout:
    def __init__(self, job: Job) -> None:
        self._job, self._shape, self._messages = job, job.shape, job.all_messages
        # By position: the results that lead that message or stand before it, and the text that follows them.
        self._results: dict[int, list[Node]] = defaultdict(list)
        self._texts: dict[int, list[Any]] = defaultdict(list)

    def place_results(self) -> None:
        steps = list(self._steps())
        disturbed = {at for step, mark, run in steps if step != "stay" for at in (run, self._destination(step, mark))}
        steps = [(step, mark, run) for step, mark, run in steps if step != "stay" or run in disturbed]
        # Results that exist come before those that are made up. Gemini matches by order, so there they take the calls'.
        position = {mark: at for at, mark in enumerate(self._job.marks)}
        if self._shape == "gemini":
            steps.sort(key=lambda it: position[it[1].call or it[1]])
        else:
            steps.sort(key=lambda it: position[it[1]] if it[0] == "add" else -1)
        for step, mark, _ in steps:
            self._carry_out(step, mark)
        self._job.ends_in_new_results = len(self._messages) in self._results

    def _steps(self) -> Iterator[tuple[Step, Mark, int]]:
        """Each step, with its mark and the first message of the run of results that it concerns."""
        first, length, given_up = 0, 0, set()
        for mark in self._job.marks:
            if mark.needs_result and not mark.answered:
                yield "add", mark, self._destination("add", mark)
            if mark.role != "result":
                continue
            if not mark.hosted:
                is_in_run = mark.message.index == (first if self._shape in BLOCK_SHAPES else first + length)
                first, length = (first, length + 1) if is_in_run else (mark.message.index, 1)
            if mark.call is None or not mark.answer:
                continue
            step = "to_text" if mark.call in given_up else self._judge(mark, mark.call, first, length)
            goes_to_call = mark.answer != "later" or mark.hosted or mark.call.hosted
            if step == "move" and goes_to_call and mark.message.turn > mark.call.message.turn:
                # Moving it would change messages that the model has seen, and Claude binds its thinking to those.
                step = "to_text"
                given_up.add(mark.call)
                if mark.call.needs_result:
                    yield "add", mark.call, self._destination("add", mark.call)
            if step:
                yield step, mark, mark.message.index if mark.hosted else first

    def _judge(self, result: Mark, call: Mark, first: int, length: int) -> Step | None:
        message, after_call = result.message, call.message.turn_end
        by_user = message.speaker == "user"
        if result.answer in ("duplicate", "orphan") or call.answer == "orphan":
            return "to_text"
        if call.hosted or result.hosted:
            return "move" if by_user and message is not call.message else None
        if self._shape not in BLOCK_SHAPES:
            takes_it_anywhere = self._job.target.name == self._shape == "responses"
            return "stay" if first == after_call else None if takes_it_anywhere else "move"
        leads = self._shape == "gemini" or message.parts[length - 1] is result.node
        if result.answer == "later":
            return ("stay" if leads else "move") if by_user and message.index >= after_call else "to_text"
        return "stay" if by_user and message.index == after_call and leads else "move"

    def _destination(self, step: Step, mark: Mark) -> int:
        call = mark.call or mark
        if self._shape not in BLOCK_SHAPES:
            return (mark if step == "to_text" else call).message.turn_end
        if step != "to_text" and call.hosted:
            return call.message.index
        return mark.message.index if step == "to_text" or mark.answer == "later" else call.message.turn_end

    def _carry_out(self, step: Step, mark: Mark) -> None:
        if step != "stay":
            code, words = _NOTICES[step]
            self._job.note(code, mark, words)
        call, at = mark.call or mark, self._destination(step, mark)
        result = Node(error_result(self._shape, mark)) if step == "add" else mark.node
        if step != "add":
            mark.node.removed, mark.message.rebuilt = True, self._shape in BLOCK_SHAPES
        if step == "to_text" and isinstance(mark.node, Part):
            mark.node.after += map(Node, as_text(self._job, mark))
        elif step == "to_text":
            self._texts[at].append(user_message(self._shape, as_text(self._job, mark)))
        elif call.hosted and isinstance(call.node, Part):
            call.node.after.append(result)
            call.message.rebuilt = True
        else:
            self._results[at].append(result)

    def build(self) -> tuple[list[Any], bool]:
        """The new messages, and whether any came, went or moved."""
        rearranged = bool(self._results or self._texts) or any(it.removed or it.rebuilt for it in self._messages)
        entries: list[Entry] = []
        for at, message in enumerate([*self._messages, None]):
            results = [node.value for node in self._results.get(at, ())]
            if self._shape not in BLOCK_SHAPES:
                entries += (Entry("tool", at, result) for result in results)
                entries += (Entry("user", at, text) for text in self._texts.get(at, ()))
                results = []
            elif results and not (message and self._takes_results(message)):
                entries.append(Entry("user", at, user_message(self._shape, results)))
                results = []
            if message and (results or message.rebuilt):
                self._add_rebuilt(message, results, entries)
            elif message and not message.removed:
                entries.append(Entry(message.speaker, at, message.with_edited_parts(self._shape)))
        ordered = entries
        if self._job.target.name == "mistral" and self._shape == "chat":
            ordered = list(self._model_follows_results([*self._calls_follow_user(entries[:1]), *entries[1:]]))
        elif self._job.target.name == "gemini" and self._shape in ("gemini", "chat"):
            ordered = list(self._calls_follow_user(list(self._merge_turns(entries))))
        is_reordered = list(map(id, ordered)) != list(map(id, entries))
        return [entry.value for entry in ordered], rearranged or is_reordered

    def _takes_results(self, message: Message) -> bool:
        content = message.get("content")
        has_room = message.has("result") if self._shape == "gemini" else is_list(content) or isinstance(content, str)
        return message.speaker == "user" and has_room

    def _parts(self, message: Message) -> list[Any]:
        parts = string_as_parts(self._shape, message.get(parts_key(self._shape)))
        for part in message.parts:
            parts += [node.value for node in (part.after if part.removed else [part, *part.after])]
        return parts

    def _add_rebuilt(self, message: Message, results: list[Any], entries: list[Entry]) -> None:
        parts = results + self._parts(message)
        if not parts:
            # The user's turn must stay, and some of Bedrock's models demand that the roles alternate.
            alternates = self._shape == "converse" and message.speaker == "model" and message is not self._messages[-1]
            if not (message.speaker == "user" or alternates) or (entries and entries[-1].speaker == message.speaker):
                return
            moved = "[A tool result was moved from here to follow its call.]"
            parts = [text_part(self._shape, moved if message.has("result") else "[This message is empty.]")]
        entries.append(Entry(message.speaker, message.index, changed(message.value, parts_key(self._shape), parts)))

    def _model_follows_results(self, entries: list[Entry]) -> Iterator[Entry]:
        for before, entry in zip([None, *entries], entries, strict=False):
            if before and (before.speaker, entry.speaker) == ("tool", "user"):
                path = self._messages[min(entry.position, len(self._messages) - 1)].path
                self._job.note("message_added", path, "a short assistant message was put after the results")
                yield Entry("model", entry.position, {"role": "assistant", "content": _RECEIVED})
            yield entry

    def _has_calls(self, entry: Entry) -> bool:
        return entry.speaker == "model" and self._messages[entry.position].has("call")

    def _merge_turns(self, entries: list[Entry]) -> Iterator[Entry]:
        """On Gemini's own shape, a turn with both messages of calls and other messages becomes one message."""
        for _, group in groupby(entries, lambda entry: entry.speaker):
            turn = list(group)
            with_calls = list(filter(self._has_calls, turn))
            if self._shape == "chat" or len(with_calls) in (0, len(turn)):
                yield from turn
                continue
            message = self._messages[with_calls[0].position]
            parts = [part for entry in turn for part in self._parts(self._messages[entry.position])]
            self._job.note("turns_merged", message.path, "the model's messages around its calls became one")
            yield Entry("model", message.index, changed(message.value, "parts", parts))

    def _calls_follow_user(self, entries: list[Entry]) -> Iterator[Entry]:
        previous = "user" if self._job.stored and self._job.target.name == "gemini" else None
        for entry in entries:
            if (previous is None or (previous == "model" and self._shape == "chat")) and self._has_calls(entry):
                path = self._messages[entry.position].path
                self._job.note("message_added", path, "a short user message was put before its calls")
                yield Entry("user", entry.position, user_message(self._shape, [text_part(self._shape, "[Continue.]")]))
            previous = previous if entry.speaker == "other" else entry.speaker
            yield entry
