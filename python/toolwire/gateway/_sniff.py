"""What a reply's bytes show. Its content type can't be trusted: servers label SSE as JSON, and JSON as SSE."""

import re
import zlib
from typing import Literal, TypeAlias

Form: TypeAlias = Literal["sse", "json", "eventstream", "other"]

BLANK = b"\xef\xbb\xbf \t\r\n"
"""White space, and the bytes of a UTF-8 byte order mark."""

_PRELUDE_BYTES = 12  # Bedrock's frames begin with two lengths and their CRC32.
_SSE_FIELDS = (b"data:", b"event:", b"id:", b"retry:", b"error:", b":")
_WIDE_JSON = re.compile(rb"[\0\xfe\xff\s]*[{[]")  # Python's json module also reads UTF-16 and UTF-32.

_ESCAPED_ASCII = re.compile(rb"\\u00([2-7][0-9a-fA-F])")
_CALL = re.compile(
    rb"""
    "(?: tool_calls" \s*:\s* \[ \s* \{
       | (?: function_call | functionCall | toolUse )" \s*:\s* \{
       | type" \s*:\s* "(?: [\w.]{0,64} (?: tool_use | [._]call ) | mcp_approval_request )"
       | type" \s*:\s* "[\w.]{0,64} (?: function_call_arguments | custom_tool_call_input ) \.
    )""",
    re.VERBOSE,
)


def sniff(start: bytes) -> Form | None:
    """The form of a body that begins with these bytes, or None if they are too few to tell."""
    if start[:1] < b"\t":
        if len(start) < _PRELUDE_BYTES:
            return None
        if zlib.crc32(start[:8]).to_bytes(4) == start[8:12]:
            return "eventstream"
    start = start.lstrip(BLANK)
    if start.startswith(_SSE_FIELDS):
        return "sse"
    if _WIDE_JSON.match(start):
        return "json"
    if any(field.startswith(start) for field in _SSE_FIELDS) or not start.strip(b"\0\xfe\xff" + BLANK):
        return None
    return "other"


def holds_a_call(data: bytes) -> bool:
    """Whether JSON of any layout spells a tool call as some provider does. A call quoted in a string is none."""
    plain = _ESCAPED_ASCII.sub(_unescape, data.replace(b"\0", b""))
    return _CALL.search(plain) is not None


def _unescape(escape: re.Match[bytes]) -> bytes:
    character = bytes([int(escape[1], 16)])
    return escape[0] if character in b'"\\' else character
