"""Finds the bytes, and the wire, in what users have in hand: an SDK's stream, or an HTTP library's response.

An object is known by the package that its class comes from, so no SDK or HTTP library is imported here.
"""

from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Iterable, Iterator
from contextlib import AsyncExitStack, ExitStack, suppress
from typing import Any, NamedTuple

import msgspec

from ._errors import ProviderError, provider_error
from ._events import Wire

_MOST_OF_AN_ERROR_BODY = 1 << 16
_ALREADY_READ = "this stream has already been read from, or closed; give it to toolwire before anything iterates it"
_IS_ASYNC = "this source is async: give it to aevents or arelay"
_IS_SYNC = "this source is not async: give it to events or relay"


class _Response(NamedTuple):
    """What is needed of a response, whichever library made it."""

    chunks: Any
    close: Callable[[], Any]
    status: int = 200
    method: str = "POST"
    url: object = ""
    wire: Wire | None = None


class _Chunks:
    def __init__(self, chunks: Iterable[bytes], cleanup: ExitStack) -> None:
        self._chunks = chunks
        self.close = cleanup.close

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._chunks)


class _AsyncChunks:
    def __init__(self, chunks: AsyncIterable[bytes], cleanup: AsyncExitStack) -> None:
        self._chunks = chunks
        self.aclose = cleanup.aclose

    def __aiter__(self) -> AsyncIterator[bytes]:
        return aiter(self._chunks)


def open_chunks(source: Any, wire: Wire | None) -> tuple[Any, Wire]:
    """An iterable of the source's bytes, whose `close` closes the response. Any other iterable is given back."""
    if isinstance(source, Awaitable) or _is_manager(source, "__aenter__"):
        raise TypeError(_IS_ASYNC)
    with ExitStack() as cleanup:
        opened = cleanup.enter_context(source) if _is_manager(source, "__enter__") else source
        response = _find_response(opened, is_async=False)
        if response is None and opened is source:
            return source, _choose_wire(wire, None)
        if response is None:
            wire = _choose_wire(wire, None)
            return _Chunks(opened, cleanup.pop_all()), wire
        cleanup.callback(_close, response, opened)
        if response.status >= 300:
            body = bytearray()
            for chunk in response.chunks:
                body += chunk
                if len(body) > _MOST_OF_AN_ERROR_BODY:
                    break
            raise _http_error(response.status, body)
        wire = _choose_wire(wire, response)
        return _Chunks(response.chunks, cleanup.pop_all()), wire


async def open_async_chunks(source: Any, wire: Wire | None) -> tuple[Any, Wire]:
    """`open_chunks` for an async source, with `aclose`. A request that has not been awaited yet is sent."""
    async with AsyncExitStack() as cleanup:
        opened = source
        if _is_manager(source, "__aenter__") and "aiohttp" not in _packages(source):
            opened = await cleanup.enter_async_context(source)
        elif isinstance(source, Awaitable) and not hasattr(source, "__aiter__"):
            opened = await source
        response = _find_response(opened, is_async=True)
        if response is None and _is_manager(opened, "__enter__"):
            raise TypeError(_IS_SYNC)
        if response is None and opened is source:
            return source, _choose_wire(wire, None)
        if response is None:
            wire = _choose_wire(wire, None)
            return _AsyncChunks(opened, cleanup.pop_all()), wire
        cleanup.push_async_callback(_aclose, response, opened)
        if response.status >= 300:
            body = bytearray()
            async for chunk in response.chunks:
                body += chunk
                if len(body) > _MOST_OF_AN_ERROR_BODY:
                    break
            raise _http_error(response.status, body)
        wire = _choose_wire(wire, response)
        return _AsyncChunks(response.chunks, cleanup.pop_all()), wire


# Both take `owner` only to keep it alive: an SDK's stream closes its response, or its client, when it is collected.
def _close(response: _Response, owner: object) -> None:
    response.close()


async def _aclose(response: _Response, owner: object) -> None:
    if isinstance(closing := response.close(), Awaitable):
        await closing


def _is_manager(source: object, enter: str) -> bool:
    """Whether it gives a stream once it is entered, as `.stream()` does. A file is a stream already."""
    is_a_stream = hasattr(source, "__iter__") or hasattr(source, "__aiter__") or hasattr(source, "status_code")
    return hasattr(source, enter) and not is_a_stream


def _packages(source: object) -> set[str]:
    return {kind.__module__.partition(".")[0] for kind in type(source).__mro__}


def _find_response(source: Any, *, is_async: bool) -> _Response | None:
    if isinstance(source, dict) and "ResponseMetadata" in source:
        source = source.get("stream") or source.get("body")
        if source is None:
            raise TypeError("boto3 has parsed this reply already; toolwire reads converse_stream and the invoke calls")
    packages = _packages(source)
    if packages & {"openai", "anthropic", "google"}:
        source = _unwrap_sdk_stream(source)
        packages = _packages(source)
    if packages & {"httpx", "httpx2"} and hasattr(source, "status_code"):
        return _from_httpx(source, is_async)
    if "requests" in packages and hasattr(source, "status_code"):
        return _from_requests(source, is_async)
    if "aiohttp" in packages and hasattr(source, "status"):
        _expect(is_async, True)
        return _Response(source.content.iter_any(), source.close, source.status, source.method, source.url)
    if packages & {"botocore", "aiobotocore"} and (hasattr(source, "_raw_stream") or hasattr(source, "iter_chunks")):
        return _from_botocore(source, is_async)
    frame = getattr(source, "gi_frame", None) or getattr(source, "ag_frame", None)
    if frame and frame.f_globals.get("__name__") == "google.genai.models":
        return _from_gemini_models(source, is_async)
    return None


def _expect(is_async: bool, source_is_async: bool) -> None:
    if is_async != source_is_async:
        raise TypeError(_IS_ASYNC if source_is_async else _IS_SYNC)


def _has_started(generator: Any) -> bool:
    frame = getattr(generator, "gi_frame", None) or getattr(generator, "ag_frame", None)
    return frame is None or frame.f_lineno != frame.f_code.co_firstlineno


def _unwrap_sdk_stream(stream: Any) -> Any:
    if getattr(stream, "_starting_after", None) is not None:
        # That helper fetches the whole stream again and skips events itself, so its bytes would repeat calls.
        raise ValueError("resume with responses.retrieve(id, stream=True, starting_after=n), not responses.stream")
    for name in ("http_response", "response", "_response"):
        if hasattr(response := getattr(stream, name, None), "status_code"):
            return response
    if hasattr(stream, "model_dump"):
        raise TypeError("the SDK has parsed this reply already; ask for stream=True, or use with_raw_response")
    return stream


def _from_httpx(response: Any, is_async: bool) -> _Response:
    try:
        method, url = response.request.method, response.request.url
    except RuntimeError:  # It was made by hand.
        method, url = "POST", ""
    if hasattr(response, "_content"):
        chunks = response.aiter_bytes() if is_async else response.iter_bytes()
        return _Response(chunks, lambda: None, response.status_code, method, url)
    if response.is_stream_consumed or response.is_closed:
        raise ValueError(_ALREADY_READ)
    if not hasattr(response.stream, "__aiter__" if is_async else "__iter__"):
        raise TypeError(_IS_SYNC if is_async else _IS_ASYNC)
    if is_async:
        return _Response(response.aiter_bytes(), response.aclose, response.status_code, method, url)
    return _Response(response.iter_bytes(), response.close, response.status_code, method, url)


def _from_requests(response: Any, is_async: bool) -> _Response:
    _expect(is_async, False)
    if response._content is False and (response._content_consumed or response.raw.closed or response.raw.tell()):
        raise ValueError(_ALREADY_READ)
    return _Response(
        response.iter_content(None), response.close, response.status_code, response.request.method, response.url
    )


def _from_botocore(body: Any, is_async: bool) -> _Response:
    """`body` is an `EventStream`, or the `StreamingBody` of `invoke_model`."""
    _expect(is_async, "aiobotocore" in _packages(body))
    raw = getattr(body, "_raw_stream", body)  # In aiobotocore 2 a `StreamingBody` is a proxy for the response.
    if not hasattr(body, "_event_generator"):
        return _Response(body.iter_chunks(1 << 16), body.close, url=raw.url)
    if _has_started(body._event_generator):
        raise ValueError(_ALREADY_READ)
    return _Response(raw.content.iter_any() if is_async else raw.stream(), body.close, url=raw.url)


def _from_gemini_models(stream: Any, is_async: bool) -> _Response:
    """`generate_content_stream` keeps its response out of reach, so what it has parsed is written out again."""
    _expect(is_async, hasattr(stream, "ag_frame"))
    if _has_started(stream):
        raise ValueError(_ALREADY_READ)

    def as_event(chunk: Any) -> bytes:
        sdk_fields = {"sdk_http_response", "automatic_function_calling_history", "parsed"}
        return b"data: %b\n\n" % chunk.model_dump_json(by_alias=True, exclude_none=True, exclude=sdk_fields).encode()

    if is_async:
        return _Response((as_event(chunk) async for chunk in stream), stream.aclose, wire="gemini")
    return _Response(map(as_event, stream), stream.close, wire="gemini")


def _choose_wire(given: Wire | None, response: _Response | None) -> Wire:
    if given is not None:
        return given
    if response is None:
        raise TypeError("plain chunks don't show their wire: name it, as in events(chunks, 'chat')")
    if response.wire:
        return response.wire
    # These take longer to import than all of toolwire, and an HTTP library has done most of that work by now.
    from urllib.parse import unquote, urlsplit

    from .gateway._routes import find_route

    url = urlsplit(str(response.url))
    route = find_route(response.method, url.hostname or "", unquote(url.path))
    # Bedrock and Vertex serve every vendor's format on one path. An ARN may be Claude's; another vendor's name is not.
    is_another_vendors = route is not None and route.marker and route.model and not route.model.startswith("arn:")
    if route is None or route.reply not in ("turn", "stored") or is_another_vendors:
        raise ValueError(f"the path {url.path!r} does not show the reply's wire: name it, as in wire='chat'")
    return route.wire


def _http_error(status: int, body: bytearray) -> ProviderError:
    reported: Any = None
    with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        reported = msgspec.json.decode(body)
    if isinstance(reported, list) and reported:  # Gemini's streams wrap it in an array.
        reported = reported[0]
    if not isinstance(reported, dict):
        return ProviderError(f"the reply has HTTP status {status}", code=status)
    cause = provider_error(reported.get("error", reported))
    return ProviderError(f"the reply has HTTP status {status}: {cause.message}", cause.type, status)
