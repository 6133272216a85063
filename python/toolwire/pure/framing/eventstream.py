"""AWS's binary event stream. A message is two lengths and their CRC32, headers, a payload, and a CRC32 of it all."""

import base64
import struct
from collections.abc import Iterator
from contextlib import suppress
from zlib import crc32

from ..._errors import ProtocolError, TruncatedError
from ..._limits import Limits
from ..limits import limit_error
from ..text import decode
from ..values import JsonError, Object, as_object, as_text, encode, loads, without
from .frame import Kind, RawFrame

_PRELUDE = struct.Struct(">III")
_SMALLEST_MESSAGE = _PRELUDE.size + 4
_BYTES, _STRING = 6, 7  # These types of header have their length before their value.
_FIXED_SIZES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}


class EventStreamReader:
    def __init__(self, limits: Limits, in_chunks: bool) -> None:
        """`in_chunks`: each payload is base64 inside a `chunk` event, as InvokeModelWithResponseStream sends it."""
        self._limits = limits
        self._in_chunks = in_chunks
        self._unread = bytearray()

    def read(self, chunk: bytes) -> Iterator[RawFrame]:
        self._unread += chunk
        while len(self._unread) >= _PRELUDE.size:
            size, headers_size, checksum = _PRELUDE.unpack_from(self._unread)
            if checksum != crc32(self._unread[:8]):
                raise ProtocolError("the lengths of a binary message fail their checksum")
            if size > self._limits.frame_bytes:
                raise limit_error(self._limits, "frame_bytes")
            if size < _SMALLEST_MESSAGE + headers_size:
                raise ProtocolError("a binary message declares a length that no message can have")
            if len(self._unread) < size:
                return
            raw = bytes(self._unread[:size])
            del self._unread[:size]
            if int.from_bytes(raw[-4:], "big") != crc32(raw[:-4]):
                raise ProtocolError("a binary message fails its checksum")
            payload_at = _PRELUDE.size + headers_size
            yield self._to_frame(raw, _read_headers(raw[_PRELUDE.size : payload_at]), raw[payload_at:-4])

    def close(self) -> Iterator[RawFrame]:
        if self._unread:
            raise TruncatedError("the stream ended inside a binary message")
        return iter(())

    def _to_frame(self, raw: bytes, headers: dict[bytes, str], payload: bytes) -> RawFrame:
        kind: Kind = "data"
        event = headers.get(b":event-type", "")
        if headers.get(b":message-type") in ("exception", "error"):
            kind, payload = "error", encode(_read_exception(headers, _read_object(payload)))
        elif self._in_chunks and event == "chunk":
            event, payload = "", open_chunk(_read_object(payload))
        elif self._in_chunks:
            kind = "filler"
        return RawFrame(kind, payload, raw, event, standard=True, binary=True)


def open_chunk(chunk: Object) -> bytes:
    """The model's own event, which InvokeModelWithResponseStream sends as `{"bytes": "<base64>"}`."""
    if type(text := chunk.get("bytes")) is str:
        with suppress(ValueError):
            return base64.b64decode(text, validate=True)
    raise ProtocolError("a chunk has no base64 under `bytes`")


def _read_object(payload: bytes) -> Object:
    try:
        return as_object(loads(decode(payload)))
    except JsonError:
        return {}


def _read_exception(headers: dict[bytes, str], fields: Object) -> Object:
    """An exception as the JSON of an error."""
    fields = without(fields, "error")
    message = as_text(fields.get("message") or fields.get("Message")) or headers.get(b":error-message", "")
    return fields | {"type": headers.get(b":exception-type") or headers.get(b":error-code", ""), "message": message}


def _read_headers(data: bytes) -> dict[bytes, str]:
    """The headers that are strings."""
    headers, at = {}, 0
    try:
        while at < len(data):
            type_at = at + 1 + data[at]
            name, kind, start = data[at + 1 : type_at], data[type_at], type_at + 1
            if kind in (_BYTES, _STRING):
                at = start + 2 + (data[start] << 8 | data[start + 1])
            else:
                at = start + _FIXED_SIZES[kind]
            if kind == _STRING:
                headers[name] = data[start + 2 : at].decode(errors="replace")
    except LookupError:
        at = -1
    if at != len(data):
        raise ProtocolError("a binary message has an unreadable header")
    return headers


def write_message(kind: str, name: str, payload: bytes) -> bytes:
    """A message of the kind `event` or `exception`."""
    headers = b""
    for key, value in {f":{kind}-type": name, ":content-type": "application/json", ":message-type": kind}.items():
        spelled = value.encode(errors="replace")[:0x7FFF]
        headers += struct.pack(">B", len(key)) + key.encode() + struct.pack(">BH", _STRING, len(spelled)) + spelled
    lengths = struct.pack(">II", _SMALLEST_MESSAGE + len(headers) + len(payload), len(headers))
    message = lengths + struct.pack(">I", crc32(lengths)) + headers + payload
    return message + struct.pack(">I", crc32(message))


def write_chunk(payload: bytes) -> bytes:
    return write_message("event", "chunk", b'{"bytes":"%b"}' % base64.b64encode(payload))
