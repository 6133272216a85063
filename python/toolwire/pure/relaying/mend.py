"""Replies that are not streamed: they are read by the stream rules, and only the calls that need it are changed."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from ..._errors import ProtocolError, ProviderError
from ..._events import MendedReply, Wire
from ..._limits import Limits
from ..._on_call import OnCall
from ..framing.frame import RawFrame
from ..framing.sse import BOM
from ..input import as_bytes
from ..splice import splice
from ..step import Step
from ..stream import Stream
from ..text import decode, to_bytes
from ..values import JsonError, Object, as_list, as_object, encode, loads
from ..wires.encoding import Encoder, Failure, Outgoing
from .screen import Screen, check_options
from .sentence import broken_call, can_carry_sentence, sentence

if TYPE_CHECKING:
    from typing_extensions import Buffer


def mend_reply(
    body: "Buffer",
    wire: Wire,
    *,
    on_call: OnCall | None = None,
    taken_ids: Iterable[str] | None = None,
    limits: Limits | None = None,
) -> MendedReply:
    """Mends the calls in a reply that is not streamed. A sound body comes back as the same object."""
    ids, data, stream = check_options(on_call, taken_ids), as_bytes(body).removeprefix(BOM), Stream(wire, limits)
    try:
        if len(data) > stream.limits.frame_bytes:
            raise JsonError("invalid_json")
        step = Step(RawFrame("bare", data), loads(decode(data), stream.limits.depth))
    except JsonError:
        stream.read_payload(data)
        stream.end(unreadable := ProtocolError("the reply is not JSON"))
        failure = Failure.of(stream.reply.fault or unreadable) if on_call else None
        return MendedReply(body, stream.take_events(), failure and failure[:2])
    encoder = stream.wire.encoder(stream.reply, on_call is not None)
    if _is_stored(step, stream, encoder):
        stream.reply.finish(terminal=True)
        failure = _mend_stored(step, encoder, wire, on_call)
    else:
        failure = _mend(step, stream, on_call, ids)
    body = to_bytes(splice(decode(data), step.payload)) if step.is_changed and not failure else body
    return MendedReply(body, stream.take_events(), failure and failure[:2])


def _is_stored(step: Step, stream: Stream, encoder: Encoder) -> bool:
    """Whether a body is a list of stored entries or one such entry, and nothing that could be taken for a reply."""
    root = as_object(step.payload)
    if type(root.get("data")) is not list and not encoder.reply_around(root):
        return False
    trial = Step(step.frame, loads(decode(step.frame.payload)))
    stream.wire.encoder(stream.reply, True).place_calls(trial, [])
    return not trial.is_changed and not encoder.client_tools(root)


def _mend_stored(step: Step, encoder: Encoder, wire: Wire, on_call: OnCall | None) -> Failure | None:
    def mend_entry(entry: Object) -> tuple[Object, Failure | None]:
        reply = encoder.reply_around(entry) or entry
        inner = Step(RawFrame("bare", encode(reply)), reply)
        failure = _mend(inner, Stream(wire, encoder.reply.limits), on_call, [])
        step.is_changed |= inner.is_changed
        # An entry that is taken out altogether leaves an empty object, so that its list keeps its length.
        return next(iter(reply["output"]), {}) if reply is not entry and "output" in reply else entry, failure

    failure = None
    if encoder.reply_around(step.payload):
        step.payload, failure = mend_entry(step.payload)
    entries = [] if step.is_changed else as_list(step.payload.get("data"))
    for place, entry in enumerate(entries):
        if type(entry) is dict and not failure:
            entries[place], failure = mend_entry(entry)
    return failure


def _mend(step: Step, stream: Stream, on_call: OnCall | None, taken_ids: list[str]) -> Failure | None:
    stream.read_payload(step.frame.payload)
    stream.close()
    reply, root = stream.reply, as_object(step.payload)
    encoder, screen = stream.wire.encoder(reply, on_call is not None), Screen(reply, on_call, taken_ids)
    is_unfinished = encoder.is_unfinished(root)
    if on_call and reply.fault and not isinstance(reply.fault, ProviderError):
        return Failure.of(reply.fault)
    if not on_call and (reply.fault or is_unfinished):
        return None
    sent, lost_in = [], set()
    for call in reply.calls.all:
        is_broken = call.state == "broken"
        if is_broken and on_call and not is_unfinished:
            screen.raise_interruption()
            return broken_call(call)
        if call.state == "duplicate" or (is_broken and (is_unfinished or call.reason == "withdrawn")):
            continue
        if is_broken and not can_carry_sentence(call, encoder):
            lost_in |= set() if reply.choice(call.choice).admits_a_cut else {call.choice}
            continue
        if call.kind != "legacy":
            screen.give_free_id(call)
        screen.ask_about(call)
        sent.append(Outgoing(call, sentence(call.reason, encoder) if is_broken else call.text))
    screen.approves(encoder.client_tools(root))
    screen.raise_interruption()
    if not screen.refusal and (type(step.payload) is dict or not encoder.splits_calls):
        encoder.place_calls(step, sent)
        encoder.report_lost_calls(step, lost_in)
    return screen.refusal
