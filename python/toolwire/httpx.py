"""httpx clients that mend histories on the way out and tool calls on the way in."""

import httpx

from .gateway._clients import AsyncClientBase, SyncClientBase

__all__ = ["AsyncClient", "Client"]


class Client(SyncClientBase, httpx.Client, library=httpx):
    """Takes `target`, `repair`, `live`, `on_call` and `on_event` beside the arguments of `httpx.Client`."""


class AsyncClient(AsyncClientBase, httpx.AsyncClient, library=httpx):
    """Takes `target`, `repair`, `live`, `on_call` and `on_event` beside the arguments of `httpx.AsyncClient`."""
