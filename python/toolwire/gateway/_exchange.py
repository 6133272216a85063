"""One request and its reply, without I/O."""

from collections.abc import Sequence

from .._backend import core
from .._errors import ProviderError, RequestError, TruncatedError
from .._events import Event, Finish, Item, ToolCall
from ._http import READABLE_CODINGS, Head, readable_codings
from ._options import Options, logger
from ._replies import Relayed, Reply, Undecided, Unreadable, Whole
from ._request import Request
from ._routes import Route


class Exchange:
    """An adapter sends what `outgoing` gives, and passes the answer through what `reply` gives."""

    def __init__(self, route: Route, request: Request, options: Options) -> None:
        self.route = route
        self.request = request
        self._options = options
        self.checks_calls = options.on_call is not None

    @classmethod
    def maybe_open(cls, route: Route, request: Request, options: Options) -> "Exchange | None":
        if route.marker not in request.body or (route.reply == "stored" and options.on_call is None):
            return None
        return cls(route, request, options)

    def outgoing(self) -> tuple[bytes, dict[str, str | None]]:
        """The body to send, and the headers that change with it; None takes one away."""
        body, headers = self._rewrite(), self.request.headers
        wanted: dict[str, str | None] = {}
        if body is not self.request.body:
            wanted = {"content-length": str(len(body)), "transfer-encoding": None}
        if "accept-encoding" in headers and self.route.reply != "other":
            wanted["accept-encoding"] = readable_codings(headers["accept-encoding"])
        return body, {name: value for name, value in wanted.items() if value != headers.get(name)}

    def _rewrite(self) -> bytes:
        body, shape = self.request.body, self.route.shape
        if shape == "gemini" or not body:
            return body
        target = self._options.choose_target(self.request, self.route.target)
        if target is None:
            return body
        try:
            rewrite = core.rewrite_ids(body, target, wire=shape, repair=self._options.repair)
        except RequestError as error:
            logger.warning("a request passes unchanged: %r", str(error))
            return body
        if self._options.is_watched:  # Notices are only made when they are read.
            self.report(rewrite.notices)
        return rewrite.body

    def reply(self, head: Head) -> Reply | None:
        """None means that the reply passes as it is, with no need to read it."""
        if self.route.reply == "other":
            return None
        if not 200 <= head.status < 300:
            error = ProviderError(f"the reply has HTTP status {head.status}", code=head.status)
            self.report([Finish("error", error=error)])
            return None
        wire = self.route.shape
        if (
            wire == "converse"
            or head.coding not in READABLE_CODINGS
            or "amazon.eventstream" in head.get(b"content-type")
        ):
            return Unreadable(self, head)
        if self.request.stream and head.says_sse:
            return Relayed(self, head, wire)
        if self.request.stream or head.says_sse or self.checks_calls:
            return Undecided(self, head, wire)
        return None if self._options.on_event is None else Whole(self, head, wire)

    def no_reply(self) -> None:
        if self.route.reply != "other":
            self.report([Finish("error", error=TruncatedError("the exchange ended before a reply began"))])

    def on_call(self, event: ToolCall | Item) -> object:
        return None if self._options.on_call is None else self._options.on_call(event, self.request)

    def report(self, events: Sequence[Event]) -> None:
        if events and self.route.reply != "stored":
            self._options.report(events, self.request)
