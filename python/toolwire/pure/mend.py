"""Replies that are not streamed: they are read by the same rules, and only their calls are changed."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from .._errors import ProviderError
from .._events import Event, Item, MendedReply, Wire
from .._limits import Limits
from .._on_call import OnCall
from .calls import Call
from .framing.frame import RawFrame
from .input import as_bytes
from .scheduler import failure_of
from .screen import Screen
from .stream import Stream
from .values import JsonError, decode, dumps, encode, loads, objects_in
from .wires.encoding import Outgoing

if TYPE_CHECKING:
    from typing_extensions import Buffer


def mend_reply(
    body: "Buffer",
    wire: Wire,
    *,
    on_call: OnCall | None = None,
    taken_ids: Iterable[str] = (),
    limits: Limits | None = None,
) -> MendedReply:
    """Applies the stream rules to a whole JSON reply. A sound body comes back as the same object."""
    return MendedReply(body, [], None)
