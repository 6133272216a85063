"""Relays the Anthropic wire. Its SDK finds a block by its place in a list, so indexes must have no gaps."""

from ..calls import Call
from ..json import Value, write
from ..json.write import Edit, Json, new_object
from ..reply import Reply, Touch
from ..wires import Payload
from ..wires.anthropic import write_call
from .output import Held, Output
from .sequence import Sequence
from .writer import REFUSED, Failure, Hook, Writer


class Anthropic(Writer):
    def __init__(self, reply: Reply, out: Output, hook: Hook | None) -> None:
        super().__init__(reply, out, hook)
        self._sequence = Sequence(reply, out)
        self._next_index = 0
        self._renumbered = False  # The client has a block at an index that the provider may use for another.
        # The `message_delta` frames after a call, whose stop reason may yet have to give way to an error.
        self._closing: list[Held] = []

    def frame(self, payload: Payload) -> bool:
        if self.reply.touched is not Touch.NOTHING:
            self._release()
            return True
        kind, index = payload.event_type, payload.root.get("index").integer
        if not self.reply.calls or kind in ("ping", "message_start"):
            self._send(payload)
        elif kind == "message_delta":
            self._closing.append(self.hold(payload.block))
        else:
            # A fallback withdraws the calls that it would wait for.
            self._release()
            continued = None if kind == "content_block_start" else index
            if self._sequence.may_pass(continued):
                self._send(payload)
            else:
                self._sequence.hold(payload.block, index, continued is not None)
        return False

    def end(self, last: Payload | None) -> Failure | None:
        self._release()
        if failure := self.failure(last):
            return failure
        closes_calls = self.reply.calls and not self.reply.fault
        if closes_calls:
            self._send_closing()
        if last:
            self._pass_on(last, "error" if self.reply.fault else "message_stop")
        elif closes_calls:
            self._write_event("message_stop")
        return None

    def send_without_calls(self, payload: Payload) -> None:
        if payload.event_type in ("ping", "error", "message_delta", "message_stop"):
            self._pass_on(payload, payload.event_type)

    def write_error(self, failure: Failure) -> None:
        kind = "permission_error" if failure.code == REFUSED else "api_error"
        self._write_event("error", error=failure.describe(type=kind))

    def _write_event(self, kind: str, **fields: Json) -> None:
        self.out.frame(new_object(type=kind, **fields), kind)

    def _pass_on(self, payload: Payload, kind: str, *edits: Edit) -> None:
        # The SDK passes over a frame with no `event` line.
        sound = payload.block.standard and (bool(payload.block.event) or not kind)
        self.out.pass_on(payload.block, sound, kind, edits)

    def _take_index(self) -> int:
        self._next_index += 1
        return self._next_index - 1

    def _send(self, payload: Payload) -> None:
        kind, index = payload.event_type, payload.root.get("index")
        given, started = index.integer, self._sequence.started
        # The SDK would look for a block that it does not have, or find another there.
        if given is not None and (given >= self._next_index or self._renumbered) and given not in started:
            if kind == "content_block_stop":
                return
            if kind == "content_block_delta":
                self._start_text(given, payload.root.get("delta"))
        new_index = self._take_index() if kind == "content_block_start" else None
        if given is None:
            return self._pass_on(payload, kind)
        if new_index is not None:
            self._renumbered |= given != new_index
            self._sequence.start(given, new_index)
        shown = started.get(given, given)
        if kind == "content_block_stop" and started.pop(given, None) == self._next_index - 1:
            # The SDK removes an incomplete block, and the next takes its place.
            self._next_index -= payload.root.get("incomplete").is_true
        self._pass_on(payload, kind, *([] if shown == given else [write.replace(index, shown)]))

    def _start_text(self, given: int, delta: Value) -> None:
        if key := next((key for key in ("text", "thinking") if delta.get(key).is_string), None):
            index, block = self._take_index(), new_object(write.member("type", key), write.member(key, ""))
            self._write_event("content_block_start", index=index, content_block=block)
            self._renumbered |= given != index
            self._sequence.start(given, index)

    def _send_call(self, call: Call) -> None:
        index, delta = self._take_index(), new_object(type="input_json_delta", partial_json=call.arguments.text)
        self._write_event("content_block_start", index=index, content_block=write_call(call, b"{}"))
        self._write_event("content_block_delta", index=index, delta=delta)
        self._write_event("content_block_stop", index=index)
        self._renumbered = True

    def _release(self) -> None:
        for waiting in self._sequence.release():
            if isinstance(waiting, Payload):
                self._send(waiting)
            elif waiting.is_whole:
                self._send_call(waiting)

    def _send_closing(self) -> None:
        """Sends the stop reason of a reply with calls, which is `tool_use` if it ended well."""
        success, labelled = self.reply.reason == "tool_calls", False
        for payload in map(Held.read, self._closing):
            word = payload.root.get("delta").get("stop_reason")
            labelled |= bool(word)
            edits = [write.replace(word, "tool_use")] if success and word and word.text != "tool_use" else []
            self._pass_on(payload, "message_delta", *edits)
        self._closing.clear()
        if not labelled:
            reason = "tool_use" if success else self.reply.choices[0].provider_reason
            usage = bytes(self.reply.usage) or new_object(output_tokens=0)
            self._write_event("message_delta", delta=new_object(stop_reason=reason, stop_sequence=None), usage=usage)
