"""A small gateway to Anthropic, with a tool allow-list and token counts for each key.

It runs offline, against the tests' stand-in provider:

    python examples/gateway.py
"""

import sys
from collections import Counter
from pathlib import Path

import anthropic
import httpx2
from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import StreamingResponse
from starlette.background import BackgroundTask

import toolwire
from toolwire.asgi import Middleware

ALLOWED_TOOLS = {"reader-key": {"read"}, "admin-key": {"read", "delete"}}
tokens = Counter()


def key_of(headers):
    """Today's SDKs send the key as a bearer token, and older ones in a header of its own."""
    return headers.get("x-api-key") or headers.get("authorization", "").removeprefix("Bearer ")


def check_call(call, request):
    name = call.name if isinstance(call, toolwire.ToolCall) else call.type
    if name not in ALLOWED_TOOLS[key_of(request.headers)]:
        raise toolwire.Refused(f"this key may not use {name}")


def count_tokens(event, request):
    if isinstance(event, toolwire.Finish) and event.usage:
        tokens[key_of(request.headers)] += event.usage.input_tokens + event.usage.output_tokens


def create_app(upstream_url, upstream_key):
    upstream = httpx2.AsyncClient(base_url=upstream_url, headers={"x-api-key": upstream_key}, timeout=600)
    app = FastAPI()
    app.add_middleware(Middleware, on_call=check_call, on_event=count_tokens)

    @app.post("/v1/messages")
    async def messages(request: Request):
        # As a dict, so that of two such headers this reads the one that the hooks do.
        headers = dict(request.headers.items())
        if key_of(headers) not in ALLOWED_TOOLS:
            raise HTTPException(401, "unknown key")
        passed = {name: value for name, value in headers.items() if name.startswith(("anthropic-", "content-type"))}
        outgoing = upstream.build_request("POST", "/v1/messages", headers=passed, content=await request.body())
        reply = await upstream.send(outgoing, stream=True)
        return StreamingResponse(
            reply.aiter_bytes(),
            reply.status_code,
            media_type=reply.headers.get("content-type"),
            background=BackgroundTask(reply.aclose),
        )

    return app


def try_tool(url, key, tool):
    """A client that knows nothing of toolwire."""
    request = {
        "model": "claude",
        "max_tokens": 1024,
        "messages": [{"role": "user", "content": f"Please {tool} the notes."}],
        "tools": [{"name": tool, "input_schema": {"type": "object", "properties": {"path": {"type": "string"}}}}],
    }
    try:
        with anthropic.Anthropic(base_url=url, api_key=key).messages.stream(**request) as stream:
            return f"got a call to {stream.get_final_message().content[-1].name}"
    except anthropic.APIStatusError as error:
        return f"got an error: {error.body['error']['message']}"


if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
    from tests.gateway.provider import Provider
    from tests.gateway.servers import serving

    with Provider() as provider, serving(create_app(provider.url, "dummy")) as url:
        for key, tool in [("reader-key", "read"), ("reader-key", "delete"), ("admin-key", "delete")]:
            print(key, try_tool(url, key, tool))
    print("tokens:", dict(tokens))
