"""The sidecar as a plain HTTP proxy: headers, paths, redirects and several upstreams."""

import json
import os

import httpx2
import psutil
import pytest

from tests.gateway.doors import Door, history
from tests.gateway.provider import JSON, Provider, Reply

from .running import CHAT, WHOLE, sidecar


def test_it_listens_on_loopback_only_and_answers_healthz_itself(proxy, provider):
    sockets = psutil.Process(proxy.process.pid).net_connections()
    assert {socket.laddr.ip for socket in sockets if socket.status == "LISTEN"} == {"127.0.0.1"}
    assert httpx2.get(proxy.url + "/healthz").status_code == 200
    assert provider.requests == []


def test_end_to_end_headers_pass_and_hop_by_hop_ones_do_not(proxy, provider):
    hops = {"connection": "x-hop", "x-hop": "1", "keep-alive": "timeout=5"}
    provider.reply = Reply(b"teapot", {**hops, "request-id": "r1", "set-cookie": "session=first"}, 418)
    headers = {**hops, "authorization": "Bearer k", "proxy-authorization": "p", "te": "trailers", "host": "elsewhere"}
    for _ in range(2):
        response, body = proxy.send_exactly("/v1/a%2Fb?x=%20&x=+", headers)
    seen = provider.requests[-1]
    assert seen.target == "/v1/a%2Fb?x=%20&x=+"
    assert {name.lower(): value for name, value in seen.headers.items()} == {
        "host": provider.url.removeprefix("http://"),
        "accept-encoding": "identity",
        "authorization": "Bearer k",
    }
    assert (response.status, body) == (418, b"teapot")
    assert sorted(response.headers) == ["content-length", "date", "request-id", "server", "set-cookie"]


@pytest.mark.parametrize("path", [CHAT, "/v1/other"])
def test_a_latin_1_header_passes_both_ways(proxy, provider, path):
    provider.reply = Reply(b"[]", {"x-title": "Zoë"})
    response, _ = proxy.send_exactly(path, {"x-title": "José"}, "POST", json.dumps(WHOLE))
    assert (response.status, response.headers["x-title"]) == (200, "Zoë")
    assert provider.requests[0].headers["x-title"] == "José"


@pytest.mark.parametrize("path", [CHAT, "/v1/other"])
def test_an_offer_of_h2c_is_ignored_and_the_body_arrives(proxy, provider, path):
    offer = {"connection": "Upgrade, HTTP2-Settings", "upgrade": "h2c", "http2-settings": "AAMAAABkAAQAoAAAAAIAAAAA"}
    provider.reply = Reply(b"[]", JSON)
    response, body = proxy.send_exactly(path, offer, "POST", json.dumps(WHOLE))
    (seen,) = provider.requests
    assert (response.status, body, seen.json()) == (200, b"[]", WHOLE)
    assert not any(name in seen.headers for name in offer)


def test_uploads_and_a_head_request_pass(proxy, provider):
    provider.reply = Reply(b"stored", JSON)
    upload = os.urandom(3 << 20)
    for content in (upload, iter([upload[:9], upload[9:]])):
        assert proxy.post("/v1/files", content=content).content == b"stored"
        assert provider.requests[-1].body == upload
    assert proxy.send_exactly("/v1/files", method="HEAD")[0].headers["content-length"] == "6"


@pytest.mark.parametrize("path", [CHAT, "/v1/other"])
def test_a_204_passes_and_is_no_fault(provider, path):
    provider.reply = Reply(b"", {}, 204)
    with sidecar(provider.url) as proxy:
        assert proxy.post(path, json=WHOLE).status_code == 204
        assert proxy.line(status=204)["fault"] is None
        assert "Traceback" not in proxy.output


def test_no_path_header_or_redirect_leads_anywhere_else(provider):
    with Provider() as other, sidecar(provider.url + "/base/") as proxy:
        address = other.url.removeprefix("http://")
        provider.reply = Reply(b"")
        for target in [f"//{address}/x", f"/@{address}/x", f"{other.url}/x", f"/\\{address}"]:
            proxy.send_exactly(target, {"host": address, "x-forwarded-host": address})
        assert [seen.target[:6] for seen in provider.requests] == ["/base/"] * 4
        for target in ["/../x", "/a/%2e%2e/%2E%2E/x", "/..%2fx", "/..;/x", "*"]:
            assert proxy.send_exactly(target)[0].status == 400

        elsewhere = [other.url + "/base/x", f"//{address}/x", f"{provider.url}@{address}/base/x", f"/base//{address}/x"]
        for location in [*elsewhere, f"/base/\\{address}", "/outside", "/basement", "../../x", "http://["]:
            provider.reply = Reply(b"", {"location": location}, 307)
            response = proxy.post(CHAT, json=WHOLE)
            assert (response.status_code, response.headers.get("location")) == (307, None), location
        assert other.requests == []


@pytest.mark.parametrize("location", ["{url}/base/new?a=1", "/base/new?a=1", "new?a=1"])
def test_a_redirect_within_the_upstream_leads_back_through_the_sidecar(provider, location):
    moved = Reply(b"", {"location": location.format(url=provider.url)}, 307)
    provider.reply = lambda seen: moved if seen.path == "/base/old" else Reply(b"found")
    with sidecar(f"/p={provider.url}/base") as proxy:
        response = Door(proxy.url, options={"follow_redirects": True}).post("/p/old")
    assert (str(response.url), response.content) == (proxy.url + "/p/new?a=1", b"found")


def test_each_prefix_leads_to_its_upstream_and_any_other_path_gets_a_404(provider):
    with Provider() as other, sidecar(f"/a={provider.url}", "--upstream", f"/a/b/={other.url}/api") as proxy:
        request = {"model": "m", "max_tokens": 9, "messages": history("anthropic", "ls:0")}
        assert proxy.post("/a/v1/messages?beta=true", json=request).status_code == 200
        assert proxy.post("/a/b/v1/messages", json=request).status_code == 200
        for path in ["/v1/messages", "/ab/v1/messages", "/"]:
            response = proxy.post(path, json=request)
            assert (response.status_code, response.json()["error"]["type"]) == (404, "not_found_error")
        assert [seen.target for seen in provider.requests] == ["/v1/messages?beta=true"]
        assert [seen.target for seen in other.requests] == ["/api/v1/messages"]


def test_an_upstream_with_no_prefix_takes_the_other_paths(provider):
    with sidecar(provider.url + "/plain", "--upstream", f"/a={provider.url}") as proxy:
        for path in ["/a", "/b"]:
            proxy.post(path)
    assert [seen.target for seen in provider.requests] == ["/", "/plain/b"]


def test_a_version_in_both_the_upstream_and_the_path_counts_once(provider):
    with sidecar(provider.url + "/openai/v1/") as proxy:
        for path in ["/v1/chat/completions", "/chat/completions", "/v1beta/models"]:
            proxy.post(path, json=WHOLE)
    expected = ["/openai/v1/chat/completions", "/openai/v1/chat/completions", "/openai/v1/v1beta/models"]
    assert [seen.target for seen in provider.requests] == expected
