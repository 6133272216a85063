"""One request and its reply, without I/O."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from .._backend import core
from .._errors import RequestError, TruncatedError
from .._events import Event, Finish, Item, ToolCall
from ._codings import CodingError, decompress_request, readable_codings
from ._http import Head
from ._options import Options, log_events, logger
from ._reading import open_reply
from ._replies import Context, Reply
from ._request import Request, remember_scan
from ._routes import Plan, Route, decide, decide_unread, reads_reply
from ._sniff import sniff

# These describe the body as it came, and would make a server refuse a rewritten one.
_ABOUT_THE_OLD_BODY = ("transfer-encoding", "content-encoding", "content-md5", "content-digest")


def is_watched(route: Route, options: Options) -> bool:
    """Whether anything is to be done with requests on this route."""
    return route.has_history or route.reply == "stored" or options.on_call is not None


class Exchange:
    """An adapter sends `body` with `changed_headers`, and passes the answer through what `reply` gives."""

    def __init__(self, route: Route, plan: Plan, request: Request, options: Options) -> None:
        self._plan = plan
        self._request = request
        self._options = options
        self._route = route
        self._history_ids: Sequence[str] = ()
        self.body: bytes | None = None
        """None if the body goes on as it came."""
        self.changed_headers: dict[str, str | None] = {}
        """None takes a header away."""
        self._reads_reply = reads_reply(plan, options.on_call is not None)
        offered = request.headers.get("accept-encoding")
        if offered is not None and self._reads_reply and (readable := readable_codings(offered)) != offered:
            self.changed_headers["accept-encoding"] = readable

    @classmethod
    def maybe_open(cls, route: Route, request: Request, options: Options) -> "Exchange | None":
        """None if the request is not ours. Raises `TooLarge`."""
        if not route.has_history:
            return cls(route, Plan(route.wire, route.reply), request, options)
        try:
            body = decompress_request(request.body, request.headers.get("content-encoding", ""))
            request = request if body is request.body else replace(request, body=body)
            scan = core.scan_request(body, route.wire)
        except (CodingError, RequestError) as error:
            return cls.unread(route, request, options, error)
        model = scan.model or ""
        remember_scan(request, model, scan.stream)

        def plan_with(chosen: str | None) -> Plan | None:
            return decide(
                *(request.method, request.host, request.path, model),
                has_shape=scan.has_shape,
                has_marker=route.marker in body,
                target=options.named_target,
                repair=options.repair,
                chosen=chosen,
            )

        plan = plan_with(None)
        # A target function is not shown other traffic.
        if plan and plan.reply != "foreign" and (chosen := options.ask_target(request)):
            plan = plan_with(chosen)
        if plan is None:
            return None
        exchange = cls(route, plan, request, options)
        if plan.reply != "foreign":
            exchange._rewrite(scan)
        return exchange

    @classmethod
    def unread(cls, route: Route, request: Request, options: Options, error: Exception) -> "Exchange":
        """For a body that toolwire can't read."""
        remember_scan(request, "", False)
        may_be_json = not isinstance(error, RequestError) or sniff(request.body[:1024]) == "json"
        plan = decide_unread(route, may_be_json)
        if plan.reply != "foreign":
            logger.warning("a request passes unchanged: %r", str(error))
        return cls(route, plan, request, options)

    def _rewrite(self, scan: Any) -> None:
        plan = self._plan
        rewrite, self._history_ids = scan.rewrite(plan.target, repair=plan.repair, model=plan.model or None)
        if self._options.has_listener and (notices := rewrite.notices):  # Notices are made only when read.
            self._options.report(notices, self._request)
        if rewrite.body is not self._request.body:
            self.body = rewrite.body
            self.changed_headers |= dict.fromkeys(self._request.headers.keys() & _ABOUT_THE_OLD_BODY)
            self.changed_headers["content-length"] = str(len(rewrite.body))

    def reply(self, head: Head) -> Reply | None:
        """None means that the reply passes as it is, with no need to read it."""
        if not self._reads_reply:
            return None
        context = Context(
            wire=self._plan.wire,
            kind=self._plan.reply,
            error_format=self._route.error_format,
            wants_stream=self._request.stream,
            wants_binary=self._route.streams,
            live=self._options.live,
            taken_ids=self._history_ids,
            on_call=None if self._options.on_call is None else self._on_call,
            report=self._report,
        )
        return open_reply(context, head)

    def no_reply(self) -> None:
        self._report([Finish("error", error=TruncatedError("the exchange ended before a reply began"))])

    def _on_call(self, event: ToolCall | Item) -> object:
        assert self._options.on_call is not None
        return self._options.on_call(event, self._request)

    def _report(self, events: Sequence[Event]) -> None:
        if self._plan.reply == "turn":
            self._options.report(events, self._request)
        else:  # Polling must not count a turn's tokens twice.
            log_events(events)
