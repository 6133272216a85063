"""JSON strings. A string's *body* is the bytes between its quotes, escapes and all."""

import json
import re

_SURROGATE = re.compile("[\ud800-\udfff]")
_ENCODED_SURROGATE = re.compile(rb"\xed[\xa0-\xbf][\x80-\xbf]")
_OPEN_SURROGATE = re.compile(rb"\xed[\xa0-\xaf][\x80-\xbf]")


def unescape(body: bytes, out: bytearray) -> None:
    """Appends what a checked body of valid UTF-8 stands for.

    A lone surrogate is written as WTF-8, and joins its other half if that is what `out` ends with.
    """
    decoded: str = json.loads(b'"' + body + b'"') if b"\\" in body else body.decode()
    if "\udc00" <= decoded[:1] <= "\udfff" and (half := open_surrogate(out)):
        del out[-3:]
        pair = half.decode("utf-8", "surrogatepass") + decoded[0]
        decoded = pair.encode("utf-16", "surrogatepass").decode("utf-16") + decoded[1:]
    out += decoded.encode("utf-8", "surrogatepass")


def open_surrogate(data: bytes | bytearray) -> bytes:
    """The first half of a surrogate pair, if WTF-8 `data` ends with one."""
    return bytes(data[-3:]) if _OPEN_SURROGATE.fullmatch(data[-3:]) else b""


def whole_characters(data: bytes | bytearray) -> bytes:
    """WTF-8 `data` without such a half, which a longer copy of it would have joined to its other."""
    return bytes(data).removesuffix(open_surrogate(data))


def is_utf8(data: bytes | bytearray) -> bool:
    return data.isascii() or lossy(data).encode() == data


def lossy(data: bytes | bytearray) -> str:
    return data.decode("utf-8", "replace")


def replace_surrogates(data: bytes | bytearray) -> str:
    """WTF-8 as text, with U+FFFD for each lone surrogate and for what is not UTF-8."""
    return lossy(_ENCODED_SURROGATE.sub("\ufffd".encode(), data))


def size(text: str) -> int:
    """How many bytes `text` takes as UTF-8, which is what the limits count."""
    return len(text.encode())


def text(body: bytes) -> str:
    """What a checked body stands for, with U+FFFD for invalid UTF-8 and for lone surrogates."""
    valid = lossy(body)
    return _SURROGATE.sub("\ufffd", json.loads(f'"{valid}"')) if "\\" in valid else valid


def escape(text: str) -> bytes:
    """`text` as a string's body."""
    return json.dumps(text, ensure_ascii=False)[1:-1].encode()
