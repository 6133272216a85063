"""WebSocket handshakes."""

import threading
from contextlib import contextmanager

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect
from websockets.sync.server import serve

from .running import sidecar


@contextmanager
def echo_server(paths):
    def echo(connection):
        paths.append(connection.request.path)
        for message in connection:
            connection.send(message)

    with serve(echo, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.socket.getsockname()[1]}"


def status_of_handshake(proxy, path):
    with pytest.raises(InvalidStatus) as refusal:
        connect(f"ws://127.0.0.1:{proxy.port}{path}", proxy=None)
    return refusal.value.response.status_code


@pytest.mark.parametrize("path", ["/v1/responses", "/backend-api/codex/responses"])
def test_a_route_that_is_mended_answers_426(proxy, provider, path):
    assert (status_of_handshake(proxy, path), provider.requests) == (426, [])


@pytest.mark.parametrize("path", ["/v1/realtime?model=m", "/chats/1/messages"])
def test_any_other_is_tunnelled(path):
    paths = []
    with echo_server(paths) as url, sidecar(url) as proxy:
        with connect(f"ws://127.0.0.1:{proxy.port}{path}", proxy=None) as socket:
            for message in ["hello", bytes(range(256)) * 1000]:
                socket.send(message)
                assert socket.recv(30) == message
        assert proxy.line(status=101)["fault"] is None
    assert paths == [path]


def test_an_upstream_s_refusal_passes(proxy, provider):
    assert status_of_handshake(proxy, "/v1/realtime") == 404
    assert provider.requests[0].headers["upgrade"] == "websocket"


def test_none_is_tunnelled_under_on_call(provider, tmp_path):
    (tmp_path / "hooks.py").write_text("def on_call(call, request): pass")
    with sidecar(provider.url, "--hooks", tmp_path / "hooks.py") as proxy:
        assert (status_of_handshake(proxy, "/v1/realtime"), provider.requests) == (426, [])
