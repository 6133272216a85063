"""TLS, HTTP/2 and proxies on the way to the upstream."""

import base64
import ssl
from contextlib import ExitStack

import h2.errors
import pytest
import trustme

from tests.gateway.doors import CASES, answer

from .peers import OK, answer_ok, http2_server, proxy_to, read_request, tcp_server
from .running import CHAT, STREAM, WHOLE, sidecar

AUTHORITY = trustme.CA()
SSE_HEAD = [(":status", "200"), ("content-type", "text/event-stream")]
CREDENTIALS = "Basic " + base64.b64encode(b"user:p@ss").decode()


def certified(name="127.0.0.1", authority=AUTHORITY, protocol="http/1.1", **certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(name, **certificate).configure_cert(context)
    context.set_alpn_protocols([protocol])
    return context


@pytest.fixture
def trusting(tmp_path):
    """The environment of a sidecar that trusts the tests' private CA."""
    AUTHORITY.cert_pem.write_to_path(tmp_path / "ca.pem")
    return {"SSL_CERT_FILE": str(tmp_path / "ca.pem")}


def test_a_private_ca_is_trusted_only_through_ssl_cert_file(trusting):
    with tcp_server(answer_ok, certified()) as port:
        with sidecar(f"https://127.0.0.1:{port}", env=trusting) as proxy:
            assert proxy.post(CHAT, json=WHOLE).content == b"ok"
        with sidecar(f"https://127.0.0.1:{port}") as proxy:
            assert proxy.post(CHAT, json=WHOLE).status_code == 502


@pytest.mark.parametrize(
    "certificate",
    [
        {"name": "other.test"},
        {"authority": trustme.CA()},
        {"not_after": trustme.DEFAULT_NOT_BEFORE.replace(year=2001)},
    ],
    ids=["wrong name", "unknown CA", "expired"],
)
def test_a_wrong_certificate_is_refused_before_anything_is_sent(trusting, certificate):
    requests = []
    with (
        tcp_server(lambda connection: requests.append(read_request(connection)), certified(**certificate)) as port,
        sidecar(f"https://127.0.0.1:{port}", env=trusting) as proxy,
    ):
        response = proxy.post(CHAT, json=WHOLE)
    assert (response.status_code, requests) == (502, [])
    assert "certificate" in response.json()["error"]["message"]


def test_http2_is_used_where_it_is_offered(trusting):
    case = CASES["chat/all-at-index-zero"]

    def reply(peer, stream, _):
        peer.send_headers(stream, SSE_HEAD)
        peer.send_data(stream, case["body"].encode(), end_stream=True)

    with (
        tcp_server(http2_server(reply), certified(protocol="h2")) as port,
        sidecar(f"https://127.0.0.1:{port}", env=trusting) as proxy,
    ):
        for _ in range(3):
            assert proxy.door.appended_calls("chat") == [(call["name"], call["arguments"]) for call in case["calls"]]
        assert len(proxy.connections_to(port)) == 1


def test_more_streams_can_be_open_than_one_http2_connection_takes(trusting):
    def begin(peer, stream, _):
        peer.send_headers(stream, SSE_HEAD)
        peer.send_data(stream, answer("chat")[1][0])

    with ExitStack() as stack:
        port = stack.enter_context(tcp_server(http2_server(begin, max_streams=100), certified(protocol="h2")))
        proxy = stack.enter_context(sidecar(f"https://127.0.0.1:{port}", env=trusting))
        client = stack.enter_context(proxy.door.client())
        other_client = stack.enter_context(proxy.door.client())  # Each opens at most 100 connections.
        for each in [client, other_client] * 60:
            stack.enter_context(each.stream("POST", CHAT, json=STREAM))
        assert proxy.metrics()["toolwire_open_streams",] == 120


@pytest.mark.parametrize(("code", "status", "attempts"), [("REFUSED_STREAM", 200, 2), ("INTERNAL_ERROR", 502, 1)])
def test_an_http2_stream_is_sent_again_only_if_it_was_refused(trusting, code, status, attempts):
    bodies = []

    def reply(peer, stream, body):
        bodies.append(body)
        if len(bodies) == 1:
            peer.reset_stream(stream, h2.errors.ErrorCodes[code])
        else:
            peer.send_headers(stream, [(":status", "200")], end_stream=True)

    with (
        tcp_server(http2_server(reply), certified(protocol="h2")) as port,
        sidecar(f"https://127.0.0.1:{port}", env=trusting) as proxy,
    ):
        assert proxy.post("/v1/embeddings", content=b"input").status_code == status
    assert bodies == [b"input"] * attempts


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_proxy_tunnels_tls_and_only_it_sees_its_credentials(trusting, scheme):
    seen, requests = [], []

    def serve(connection):
        requests.append(read_request(connection)[1])
        connection.sendall(OK)

    with (
        tcp_server(serve, certified("provider.test")) as port,
        tcp_server(proxy_to(port, seen), certified() if scheme == "https" else None) as hop,
        sidecar("https://provider.test", "--proxy", f"{scheme}://user:p%40ss@127.0.0.1:{hop}", env=trusting) as proxy,
    ):
        assert proxy.post(CHAT, json=WHOLE).content == b"ok"
        assert "p%40ss" not in proxy.output
    assert seen == [("CONNECT provider.test:443 HTTP/1.1", CREDENTIALS)]
    assert [(headers["host"], headers["proxy-authorization"]) for headers in requests] == [("provider.test", None)]


def test_a_proxy_is_sent_a_plain_upstream_s_whole_url():
    seen = []
    with (
        tcp_server(proxy_to(None, seen)) as hop,
        sidecar("http://provider.test", "--proxy", f"http://user:p%40ss@127.0.0.1:{hop}") as proxy,
    ):
        assert proxy.post(CHAT, json=WHOLE).content == b"ok"
    assert seen == [(f"POST http://provider.test{CHAT} HTTP/1.1", CREDENTIALS)]


def test_proxies_in_the_environment_are_ignored(provider):
    seen = []
    with tcp_server(proxy_to(None, seen)) as hop:
        env = {**dict.fromkeys(["HTTP_PROXY", "http_proxy", "ALL_PROXY"], f"http://127.0.0.1:{hop}"), "NO_PROXY": ""}
        with sidecar(provider.url, env=env) as proxy:
            proxy.post(CHAT, json=WHOLE)
    assert (seen, len(provider.requests)) == ([], 1)
