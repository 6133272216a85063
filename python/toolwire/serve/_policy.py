"""What the Rust proxy asks of `toolwire.gateway`. rust/sidecar/src/policy.rs describes each call."""

from collections.abc import Sequence
from typing import TypeAlias

from msgspec import Struct

from .._errors import TruncatedError
from .._events import Event, Finish, Item, Notice, ToolCall, Wire
from .._on_call import ask
from ..gateway._errors import error_reply
from ..gateway._http import Head, Headers, as_dict
from ..gateway._options import Options
from ..gateway._replies import Context
from ..gateway._request import Request, remember_scan
from ..gateway._routes import Plan, ReplyKind, Route, decide, decide_unread, find_route, is_model_socket, reads_reply
from ..gateway._sniff import sniff
from ._reader import Reader

Address: TypeAlias = tuple[str, str, str]
"""A request's method, host and path."""


class Orders(Struct, frozen=True):
    """A `Plan`, with all that follows from it spelled out, so that the Rust side need not know the kinds of reply."""

    reply: ReplyKind
    is_turn: bool
    relays: bool
    reads_reply: bool
    has_history: bool
    target: str | None
    repair: bool
    model: str


class BoundHooks:
    """The user's hooks, for one request."""

    def __init__(self, options: Options, request: Request) -> None:
        self._options = options
        self._request = request

    def target(self) -> str | None:
        return self._options.ask_target(self._request)

    def on_call(self, event: ToolCall | Item) -> object:
        assert self._options.on_call is not None
        return self._options.on_call(event, self._request)

    def refusal(self, event: ToolCall | Item) -> str | None:
        return ask(self.on_call, event)

    def report(self, events: Sequence[Event]) -> None:
        self._options.report(events, self._request)

    def report_notices(self, notices: list[tuple[str, str]]) -> None:
        self.report([Notice(code, message) for code, message in notices])

    def report_no_reply(self, message: str) -> None:
        self.report([Finish("error", error=TruncatedError(message))])


class Policy:
    error_reply = staticmethod(error_reply)

    def __init__(self, options: Options) -> None:
        self._options = options
        self._checks_calls = options.on_call is not None

    def hook_set(self) -> tuple[bool, bool, bool]:
        return callable(self._options.target), self._checks_calls, self._options.on_event is not None

    def route(self, address: Address) -> Route | None:
        return find_route(*address)

    def plan(
        self,
        address: Address,
        model: str = "",
        has_shape: bool = True,
        has_marker: bool = True,
        chosen: str | None = None,
    ) -> Orders | None:
        target, repair = self._options.named_target, self._options.repair
        plan = decide(
            *address, model, has_shape=has_shape, has_marker=has_marker, target=target, repair=repair, chosen=chosen
        )
        return None if plan is None else self._orders(plan)

    def plan_unread(self, address: Address, start: bytes | None) -> Orders | None:
        route, may_be_json = find_route(*address), start is None or sniff(start) == "json"
        return None if route is None else self._orders(decide_unread(route, may_be_json))

    def _orders(self, plan: Plan) -> Orders:
        return Orders(
            reply=plan.reply,
            is_turn=plan.reply == "turn",
            relays=plan.reply in ("turn", "stored"),
            reads_reply=reads_reply(plan, self._checks_calls),
            has_history=plan.reply != "foreign",
            target=plan.target,
            repair=plan.repair,
            model=plan.model,
        )

    def websocket_refusal(self, address: Address) -> str | None:
        if self._checks_calls:
            return "WebSockets are not served here, since tool calls on them can't be checked; use HTTP"
        _, host, path = address
        route = find_route("POST", host, path)
        if route and route.reply == "turn" and (not route.is_generic or is_model_socket(path)):
            return "toolwire mends this route only over HTTP; use that in place of a WebSocket"
        return None

    def hooks(
        self, address: Address, query: str, headers: Headers, body: bytes, model: str, stream: bool
    ) -> BoundHooks:
        request = Request(*address, query, as_dict(headers), body, None)
        remember_scan(request, model, stream)
        return BoundHooks(self._options, request)

    def reader(
        self,
        route: tuple[Wire, str, bool],
        kind: ReplyKind,
        wants_stream: bool,
        taken_ids: list[str],
        hooks: BoundHooks | None,
        status: int,
        headers: Headers,
    ) -> Reader:
        wire, error_format, wants_binary = route
        found: list[Event] = []

        def report(events: Sequence[Event]) -> None:
            found.extend(events)
            if hooks and kind == "turn":
                hooks.report(events)

        context = Context(
            wire=wire,
            kind=kind,
            error_format=error_format,
            wants_stream=wants_stream,
            wants_binary=wants_binary,
            live=self._options.live,
            taken_ids=taken_ids,
            on_call=hooks.on_call if hooks and self._checks_calls else None,
            report=report,
        )
        return Reader(context, Head(status, headers), found)
