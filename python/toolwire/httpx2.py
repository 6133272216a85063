"""httpx2 clients that mend histories on the way out and tool calls on the way in."""

import httpx2

from .gateway._clients import AsyncClientBase, SyncClientBase

__all__ = ["AsyncClient", "Client"]


class Client(SyncClientBase, httpx2.Client, library=httpx2):
    """Takes `target`, `repair`, `live`, `on_call` and `on_event` beside the arguments of `httpx2.Client`."""


class AsyncClient(AsyncClientBase, httpx2.AsyncClient, library=httpx2):
    """Takes `target`, `repair`, `live`, `on_call` and `on_event` beside the arguments of `httpx2.AsyncClient`."""
