"""toolwire for a boto3 or aiobotocore `bedrock-runtime` client, on botocore's own event hooks."""

from contextvars import ContextVar
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

import botocore
import msgspec
from botocore.awsrequest import HeadersDict
from botocore.response import StreamingBody

from .gateway._body import Body
from .gateway._botocore_bodies import AsyncHeldResponse, BodyChunks, HeldResponse, RawChunks, RelayedResponse
from .gateway._codings import TooLarge
from .gateway._exchange import Exchange
from .gateway._http import Head, as_dict
from .gateway._options import OnCall, OnEvent, Options, Target
from .gateway._replies import Reply
from .gateway._request import Request
from .gateway._routes import find_route

__all__ = ["attach"]

Client = TypeVar("Client")

_OLDEST_BOTOCORE = (1, 36)  # 1.35.0 never emits `before-parse`, so calls would pass `on_call` unseen.
_OPERATIONS = ("Converse", "ConverseStream", "InvokeModel", "InvokeModelWithResponseStream")

# botocore gives `before-parse` no request context, but emits it in the thread or task that made the request.
_awaiting_reply: ContextVar[tuple[Exchange, str] | None] = ContextVar("toolwire_awaiting_reply", default=None)


def attach(
    client: Client,
    *,
    target: Target = None,
    repair: bool | None = None,
    on_call: OnCall = None,
    on_event: OnEvent = None,
    live: bool = False,
) -> Client:
    """Mends this client's requests, before they are signed, and its replies. A second call replaces the options."""
    meta: Any = getattr(client, "meta", None)
    if getattr(getattr(meta, "service_model", None), "service_name", None) != "bedrock-runtime":
        raise TypeError(f"attach takes a bedrock-runtime client, not {type(client).__name__}")
    if tuple(map(int, botocore.__version__.split(".")[:2])) < _OLDEST_BOTOCORE:
        raise RuntimeError(f"attach needs botocore 1.36 or later to see replies, and this is {botocore.__version__}")
    hooks = _Hooks(Options(target, repair, on_call, on_event, live), client)
    handlers = {
        "before-call": hooks.before_call,
        "request-created": hooks.request_created,
        "before-parse": hooks.before_async_parse if hasattr(client, "__aenter__") else hooks.before_parse,
        "response-received": hooks.response_received,
    }
    for operation in _OPERATIONS:
        for event, handler in handlers.items():
            name = f"{event}.bedrock-runtime.{operation}"
            meta.events.unregister(name, unique_id=f"toolwire.{name}")
            meta.events.register(name, handler, unique_id=f"toolwire.{name}")
    return client


class _Hooks:
    def __init__(self, options: Options, client: Any) -> None:
        self._options = options
        self._exceptions = client.exceptions

    def before_call(self, params: dict[str, Any], context: dict[str, Any], **_: object) -> None:
        """Once for each call. Every attempt is signed later, over the body that this leaves in `params`."""
        url = urlsplit(params["url"])
        host, path = url.hostname or "", unquote(url.path)
        route = find_route(params["method"], host, path)
        if route is None:
            return
        body = params["body"]
        if hasattr(body, "read"):  # invoke_model takes a file, too.
            body = params["body"] = body.read()
        body = body.encode() if isinstance(body, str) else bytes(body)
        headers = {name.lower(): value for name, value in params["headers"].items()}
        request = Request(params["method"], host, path, url.query, headers, body, params)
        try:
            exchange = Exchange.maybe_open(route, request, self._options)
        except TooLarge as error:
            exchange = Exchange.unread(route, request, self._options, error)
        if exchange is not None:
            context["toolwire"] = exchange
            if exchange.body is not None:
                params["body"] = exchange.body  # botocore counts its length.

    def request_created(self, request: Any, **_: object) -> None:
        exchange = request.context.get("toolwire")
        _awaiting_reply.set(exchange and (exchange, request.url))

    def response_received(self, **_: object) -> None:
        """Each attempt ends here, and one that got no reply never came to `before-parse`."""
        if awaiting := _take_awaiting():
            awaiting[0].no_reply()

    def before_parse(self, operation_model: Any, response_dict: dict[str, Any], **_: object) -> None:
        reply, url = _open_reply(response_dict)
        if reply is None:
            return
        source = response_dict["body"]
        if operation_model.has_event_stream_output:
            body = Body(RawChunks(source), reply)
            try:
                if (head := body.read_head()).status >= 300:
                    raise self._error(head, b"".join(body), operation_model.name)
            except BaseException:
                body.close()
                raise
            response_dict["body"] = RelayedResponse(body, url)
        elif operation_model.has_streaming_output:
            body = Body(BodyChunks(source), reply)
            content = self._whole(body.read_head(), b"".join(body), operation_model, response_dict)
            response_dict["body"] = StreamingBody(HeldResponse(content, url), len(content))
        else:
            body = Body([source], reply)
            response_dict["body"] = self._whole(body.read_head(), b"".join(body), operation_model, response_dict)

    async def before_async_parse(self, operation_model: Any, response_dict: dict[str, Any], **_: object) -> None:
        from aiobotocore.response import StreamingBody as AsyncStreamingBody

        source = response_dict["body"]
        if isinstance(source, bytes):
            return self.before_parse(operation_model, response_dict)
        reply, url = _open_reply(response_dict)
        if reply is None:
            return
        is_stream = operation_model.has_event_stream_output
        body = Body(RawChunks(source) if is_stream else BodyChunks(source), reply)
        try:
            head = await body.aread_head()
            if is_stream and head.status < 300:
                response_dict["body"] = RelayedResponse(body, url)
                return
            content = self._whole(head, b"".join([chunk async for chunk in body]), operation_model, response_dict)
        except BaseException:
            body.close()
            raise
        response_dict["body"] = AsyncStreamingBody(AsyncHeldResponse(content, url), len(content))

    def _whole(self, head: Head, content: bytes, operation_model: Any, response_dict: dict[str, Any]) -> bytes:
        if head.status >= 300:
            raise self._error(head, content, operation_model.name)
        response_dict["headers"] = HeadersDict(as_dict(head.headers))
        return content

    def _error(self, head: Head, body: bytes, operation: str) -> Exception:
        """A refusal, as the client's own exception. Raised from a hook, it is not retried."""
        headers = as_dict(head.headers)
        code = headers["x-amzn-errortype"]
        response = {
            "Error": {"Code": code, "Message": msgspec.json.decode(body)["message"]},
            "ResponseMetadata": {"HTTPStatusCode": head.status, "HTTPHeaders": headers},
        }
        error: Exception = self._exceptions.from_code(code)(response, operation)
        return error


def _take_awaiting() -> tuple[Exchange, str] | None:
    awaiting = _awaiting_reply.get()
    _awaiting_reply.set(None)
    return awaiting


def _open_reply(response_dict: dict[str, Any]) -> tuple[Reply | None, str]:
    """The `Reply`, if this response needs one, and its URL."""
    awaiting = _take_awaiting()
    if awaiting is None:
        return None, ""
    exchange, url = awaiting
    headers = [(name.encode(), value.encode("latin-1", "replace")) for name, value in response_dict["headers"].items()]
    return exchange.reply(Head(response_dict["status_code"], headers)), url
