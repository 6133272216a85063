from collections.abc import Iterable, Mapping
from typing import Any, Protocol, Self, TypeAlias, TypeVar, final, type_check_only

from typing_extensions import Buffer

from ._events import Event, Frame, MendedReply, Usage, Wire
from ._limits import Limits
from ._on_call import OnCall
from ._rewrite import Rewrite

__all__ = [
    "Assembler",
    "FrameParser",
    "Relay",
    "Scan",
    "Sidecar",
    "choose_target",
    "events",
    "frames",
    "mend_reply",
    "relay",
    "rewrite_ids",
    "rewrite_messages",
    "scan_request",
    "targets",
]

# Chunks of bytes, or an SDK's stream or an HTTP response. Their types are not imported, as none is a dependency.
_Source: TypeAlias = Iterable[Buffer] | Any
_Body = TypeVar("_Body", bound=Buffer)
_Yielded_co = TypeVar("_Yielded_co", covariant=True)

@type_check_only
class _ClosingIterator(Protocol[_Yielded_co]):
    def __iter__(self) -> Self: ...
    def __next__(self) -> _Yielded_co: ...
    def close(self) -> None: ...

@final
class FrameParser:
    def __new__(cls, *, limits: Limits | None = None) -> Self: ...
    def feed(self, chunk: Buffer, /) -> list[Frame]: ...
    def close(self) -> list[Frame]: ...

@final
class Assembler:
    def __new__(
        cls, wire: Wire, *, text: bool = True, previews: bool = False, turn: bool = False, limits: Limits | None = None
    ) -> Self: ...
    def feed(self, chunk: Buffer, /) -> list[Event]: ...
    def feed_payload(self, data: Buffer | str | dict[str, Any], /) -> list[Event]: ...
    def close(self) -> list[Event]: ...
    @property
    def usage(self) -> Usage | None: ...

@final
class Relay:
    def __new__(
        cls,
        wire: Wire,
        *,
        on_call: OnCall | None = None,
        live: bool = False,
        taken_ids: Iterable[str] | None = None,
        limits: Limits | None = None,
    ) -> Self: ...
    def feed(self, chunk: Buffer, /) -> bytes: ...
    def close(self) -> bytes: ...
    def abort(self, message: str) -> bytes: ...
    def take_events(self) -> list[Event]: ...
    @property
    def usage(self) -> Usage | None: ...
    @property
    def failed(self) -> bool: ...

def frames(chunks: Iterable[Buffer], *, limits: Limits | None = None) -> _ClosingIterator[Frame]: ...
def events(
    chunks: _Source,
    wire: Wire | None = None,
    *,
    text: bool = True,
    previews: bool = False,
    turn: bool = False,
    limits: Limits | None = None,
) -> _ClosingIterator[Event]: ...
def relay(
    chunks: _Source,
    wire: Wire | None = None,
    *,
    on_call: OnCall | None = None,
    live: bool = False,
    taken_ids: Iterable[str] | None = None,
    limits: Limits | None = None,
) -> _ClosingIterator[bytes]: ...
def mend_reply(
    body: Buffer,
    wire: Wire,
    *,
    on_call: OnCall | None = None,
    taken_ids: Iterable[str] | None = None,
    limits: Limits | None = None,
) -> MendedReply: ...
def rewrite_ids(
    body: _Body, target: str = "anthropic", *, wire: str | None = None, repair: bool = False, model: str | None = None
) -> Rewrite[_Body | bytes]: ...
def rewrite_messages(
    messages: Iterable[Any],
    target: str = "anthropic",
    *,
    wire: str | None = None,
    repair: bool = False,
    stored: bool = False,
    model: str | None = None,
    request: Mapping[str, Any] | None = None,
) -> Rewrite[list[Any]]: ...

@final
class Scan:
    @property
    def wire(self) -> str | None: ...
    @property
    def has_shape(self) -> bool: ...
    @property
    def model(self) -> str | None: ...
    @property
    def stream(self) -> bool: ...
    def rewrite(
        self, target: str | None, *, repair: bool = False, model: str | None = None
    ) -> tuple[Rewrite[Any], list[str]]: ...

@final
class Sidecar:
    def __new__(cls, settings: object, policy: object) -> Self: ...
    @property
    def address(self) -> str: ...
    def drain(self, seconds: float) -> bool: ...
    def stop(self) -> None: ...

def scan_request(body: Buffer, wire: str | None = None) -> Scan: ...
def targets() -> dict[str, tuple[str, ...]]: ...
def choose_target(
    host: str, wire: str, model: str = "", *, target: str | None = None, repair: bool | None = None
) -> tuple[str | None, bool]: ...
