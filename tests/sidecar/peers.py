"""Servers on loopback that misbehave below HTTP, or speak TLS, HTTP/2 or CONNECT."""

import http.client
import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress

import h2.config
import h2.connection
import h2.events
import h2.settings

OK = b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok"


@contextmanager
def tcp_server(handle, tls=None):
    """Calls `handle(socket)` on a thread for each connection, and gives the port."""

    class Server(socketserver.ThreadingTCPServer):
        daemon_threads = True
        request_queue_size = 256

        def finish_request(self, connection, _):
            connection.settimeout(60)
            with suppress(OSError), tls.wrap_socket(connection, server_side=True) if tls else connection as peer:
                handle(peer)

    with Server(("127.0.0.1", 0), None) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def read_request(connection, with_body=True):
    """The next request's line, headers and body."""
    with connection.makefile("rb", buffering=0) as file:
        line = file.readline().decode().strip()
        if not line:
            raise ConnectionAbortedError
        headers, body = http.client.parse_headers(file), b""
        while (
            with_body and (missing := int(headers["content-length"] or 0) - len(body)) and (more := file.read(missing))
        ):
            body += more
        return line, headers, body


def answer_ok(connection):
    while True:
        read_request(connection)
        connection.sendall(OK)


def copy_both_ways(one, other):
    while True:
        for source in select.select([one, other], [], [])[0]:
            if not (data := source.recv(1 << 16)):
                return
            (other if source is one else one).sendall(data)


def proxy_to(port, seen):
    """An HTTP proxy that takes every host name for the server at `port`, and answers plain requests itself."""

    def handle(connection):
        line, headers, _ = read_request(connection)
        seen.append((line, headers["proxy-authorization"]))
        if not line.startswith("CONNECT"):
            return connection.sendall(OK)
        with socket.create_connection(("127.0.0.1", port)) as upstream:
            connection.sendall(b"HTTP/1.1 200 Connected\r\n\r\n")
            copy_both_ways(connection, upstream)

    return handle


def http2_server(answer, max_streams=100):
    """`answer(h2_connection, stream_id, body)` is called for each whole request."""

    def handle(connection):
        assert connection.selected_alpn_protocol() == "h2"
        peer = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False))
        limit = {h2.settings.SettingCodes.MAX_CONCURRENT_STREAMS: max_streams}
        peer.local_settings = h2.settings.Settings(client=False, initial_values=limit)
        peer.initiate_connection()
        bodies = {}
        while data := connection.recv(1 << 16):
            for event in peer.receive_data(data):
                if isinstance(event, h2.events.DataReceived):
                    bodies[event.stream_id] = bodies.get(event.stream_id, b"") + event.data
                    peer.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
                elif isinstance(event, h2.events.StreamEnded):
                    answer(peer, event.stream_id, bodies.pop(event.stream_id, b""))
            connection.sendall(peer.data_to_send())

    return handle
