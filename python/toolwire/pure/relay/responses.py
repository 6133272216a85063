"""Relays the Responses wire. From the first call on, indexes, sequence numbers and the terminal `output` are ours."""

import sys
from itertools import islice

from ..._events import Item
from ..calls import Call
from ..event import Correction
from ..json import MISSING, Value, string, write
from ..json.fingerprint import fingerprint
from ..json.write import Edit, member, members, new_array, new_object
from ..reply import Reply, Touch
from ..wires import Payload
from ..wires.responses import event_type, is_call, is_cut_built_in, needs_result, write_call
from .output import Held, Output
from .sequence import Sequence
from .writer import Failure, Hook, Writer

# How much of the finished items is remembered, to fill in a terminal `output` that comes empty.
_MOST_REMEMBERED_BYTES = 1 << 20
# No index or sequence number that we write is larger than one that we can read.
_LARGEST_NUMBER = 10**18 - 1


def _after(number: int) -> int:
    return min(number + 1, _LARGEST_NUMBER)


def _call_parts(payload: Payload) -> list[Value]:
    """The members of an event that could hold part of a call."""
    return [part for part in payload.root.pick("item", "delta", "arguments", "input") if not part.is_null]


class Responses(Writer):
    def __init__(self, reply: Reply, out: Output, hook: Hook | None) -> None:
        super().__init__(reply, out, hook)
        self._sequence = Sequence(reply, out)
        self._renumbering = False  # Frames have been cut out or added, so the provider's numbers no longer hold.
        self._next_number: int | None = None
        self._next_index = 0
        self._dropped_items = 0
        self._sent_calls: list[tuple[int, bytes]] = []  # Each call that was sent: its index, and its item.
        self._sent_ids: set[str] = set()
        self._other_items: list[bytes] = []
        self._other_bytes = 0
        # The frames of the built-ins that the hook has yet to see whole.
        self._unapproved: dict[int | None, list[Held]] = {}
        self._approvals: dict[bytes, bool] = {}  # What the hook has said of each built-in.

    def frame(self, payload: Payload) -> bool:
        if self.reply.touched is not Touch.NOTHING:
            self._start_renumbering(payload.root)
            self._release()
            return True
        if not (self.hook and self._screen(payload)):
            self._place(payload)
        return False

    def end(self, last: Payload | None) -> Failure | None:
        root = last.root if last else MISSING
        if self.reply.calls:
            self._start_renumbering(root)
        self._release()
        # The hook's word on the built-ins that only the terminal event lists comes before the verdict.
        self._approved_others(root.get("response").get("output"))
        if failure := self.failure(last):
            return failure
        if last:
            self._send_last(last)
        elif self._sent_calls:
            reply, output = self.reply, self._final_output(MISSING)
            response = new_object(
                id=reply.response_id, object="response", model=reply.model, status="completed", output=output
            )
            self._write_event("response.completed", member("response", response))
        return None

    def send_without_calls(self, payload: Payload) -> None:
        if not _call_parts(payload):
            self._send_last(payload)

    def write_error(self, failure: Failure) -> None:
        fields = members(code=failure.code, message=failure.message, param=None, error=failure.for_openai())
        self._write_event("error", *fields)

    def _send_last(self, payload: Payload) -> None:
        response = payload.root.get("response")
        output = response.get("output")
        edits = [write.replace(part, None) for part in _call_parts(payload)]
        if response.is_object and (self._sent_calls or len(self._approved_others(output)) < len(output.items)):
            edits.append(write.set_member(response, "output", self._final_output(output)))
        self._send(payload, *edits)

    def _start_renumbering(self, event: Value) -> None:
        if not self._renumbering and self._next_number is None:
            self._next_number = event.get("sequence_number").integer
        self._renumbering = True

    def _renumber(self, given: int) -> int:
        """The sequence number that a frame must have in place of the given one."""
        ours = self._next_number if self._renumbering and self._next_number is not None else given
        self._next_number = _after(ours)
        return ours

    def _take_index(self, given: int | None) -> int:
        """The client's index for a new item."""
        if given is None:
            index = self._next_index
        else:
            index = max(given - self._dropped_items, self._next_index) if self._renumbering else given
        self._next_index = max(self._next_index, _after(index))
        return index

    def _write_event(self, kind: str, *fields: bytes) -> None:
        head = members(type=kind)
        if self._next_number is not None:
            head += members(sequence_number=self._next_number)
            self._next_number = _after(self._next_number)
        self.out.frame(new_object(*head, *fields), kind)

    def _shown_index(self, event: str, given: int | None) -> int | None:
        """The client's index for the item that an event is about."""
        started = self._sequence.started
        if event == "output_item.added":
            shown = self._take_index(given)
            if given is not None:
                self._sequence.start(given, shown)
        if given is None:
            return None
        if event == "output_item.done":
            return started.pop(given) if given in started else self._take_index(given)
        return started.get(given, given)

    def _send(self, payload: Payload, *given_edits: Edit) -> None:
        kind, number, index, item = payload.root.pick("type", "sequence_number", "output_index", "item")
        event, edits = event_type(payload), list(given_edits)
        if event == "output_item.done":
            self._other_bytes += len(item.raw)
            if self._other_bytes <= _MOST_REMEMBERED_BYTES and item.is_object:
                self._other_items.append(item.raw)
        if (shown := self._shown_index(event, index.integer)) != index.integer:
            edits.append(write.replace(index, shown))
        if number.integer is not None and (ours := self._renumber(number.integer)) != number.integer:
            edits.append(write.replace(number, ours))
        block = payload.block
        self.out.pass_on(block, block.standard, string.lossy(block.event) or kind.text, edits)

    def _send_call(self, call: Call) -> None:
        # The SDK refuses two calls with one `call_id`.
        id_is_taken = call.shares_id and call.id in self._sent_ids
        id = call.make_up_id(self.reply.response_id) if id_is_taken else call.id
        header, whole = write_call(call, id, whole=False), write_call(call, id, whole=True)
        index, text = self._take_index(call.wire_index), call.arguments.text
        if call.arguments.custom:
            events, key = "response.custom_tool_call_input", "input"
        else:
            events, key = "response.function_call_arguments", "arguments"
        place = members(item_id=call.extra[0]["id"]) if "id" in call.extra[0] else []
        place += members(output_index=index)
        self._write_event("response.output_item.added", *members(output_index=index, item=header))
        self._write_event(f"{events}.delta", member("delta", text), *place)
        self._write_event(f"{events}.done", member("name", call.name), member(key, text), *place)
        self._write_event("response.output_item.done", *members(output_index=index, item=whole))
        self._sent_calls.append((index, whole))
        self._sent_ids.add(id)
        if id_is_taken:
            self.reply.notice(call, Correction.SHARED_ID)

    def _release(self) -> None:
        for waiting in self._sequence.release():
            if isinstance(waiting, Payload):
                self._send_in_course(waiting)
            elif waiting.is_whole:
                self._send_call(waiting)
            else:
                self._dropped_items += 1

    def _approves(self, item: Value) -> bool:
        """Whether an item that is not a call may be sent."""
        if not (self.hook and needs_result(item)):
            return True
        key = fingerprint(item.raw, sys.maxsize)
        if key not in self._approvals:
            event = Item(item.get("type").text, string.lossy(item.raw), needs_result=True)
            self._approvals[key] = not is_cut_built_in(item) and self.allows(event)
        return self._approvals[key]

    def _screen(self, payload: Payload) -> bool:
        """Holds back the frames of a built-in that needs a result until the hook has approved it whole.

        Returns whether this frame has been dealt with.
        """
        given_index, item, item_id = payload.root.pick("output_index", "item", "item_id")
        event, index = event_type(payload), given_index.integer
        if event == "output_item.done":
            held = self._unapproved.pop(index, [])
            self.reply.budget.release(sum(frame.size for frame in held))
            if not self._approves(item):
                self._start_renumbering(payload.root)
                self._dropped_items += 1
                return True
            for frame in held:
                self._place(frame.read())
            return False
        continues = (index is not None or not item_id.is_null) and index in self._unapproved
        if not (needs_result(item) if event == "output_item.added" else continues):
            return False
        frame = self.hold(payload.block)
        self._unapproved.setdefault(index, []).append(frame)
        self.out.heartbeat()
        return True

    def _place(self, payload: Payload) -> None:
        """Sends a frame that is no part of a call, or makes it wait behind one."""
        index, item_id = payload.root.pick("output_index", "item_id")
        event = event_type(payload)
        about_an_item = not index.is_null or not item_id.is_null or event.startswith("output_")
        continued = None if event == "output_item.added" else index.integer
        if about_an_item and not self._sequence.may_pass(continued):
            return self._sequence.hold(payload.block, index.integer, continued is not None)
        self._send_in_course(payload)

    def _send_in_course(self, payload: Payload) -> None:
        """A snapshot of the response so far must not show a call before its time."""
        output = payload.root.get("response").get("output")
        shown = [item.raw for item in output.items if not (is_call(item) or (self.hook and needs_result(item)))]
        if len(shown) < len(output.items):
            self._send(payload, write.replace(output, new_array(shown)))
        else:
            self._send(payload)

    def _approved_others(self, output: Value) -> list[bytes]:
        """The items of a terminal `output` that can pass as they are."""
        return [item.raw for item in output.items if not is_call(item) and self._approves(item)]

    def _final_output(self, given: Value) -> bytes:
        """The terminal `output`: the given items that are not calls, with the calls that were sent among them."""
        others = iter(self._approved_others(given) if given else self._other_items)
        items: list[bytes] = []
        for index, call in self._sent_calls:
            items += [*islice(others, min(max(index - len(items), 0), sys.maxsize)), call]
        return new_array([*items, *others])
