"""Text that may hold bytes that are not UTF-8, or halves of surrogate pairs."""

import re

# Bytes that are not UTF-8 are read as two lone low surrogates. One alone could pair up with a high surrogate before it.
NOT_UTF8 = "\udfff\udfff"
_SURROGATE = re.compile("[\ud800-\udfff]")


def decode(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        parts = data.split("\ufffd".encode())
        return "\ufffd".join(part.decode(errors="replace").replace("\ufffd", NOT_UTF8) for part in parts)


def to_bytes(text: str) -> bytes:
    """Bytes that were not UTF-8 are again not, so that a call that holds them stays broken for the next reader."""
    return text.replace(NOT_UTF8, "\udcff").encode(errors="surrogateescape")


def is_unicode(text: str) -> bool:
    return text.isascii() or not _SURROGATE.search(text)


def join(pieces: list[str]) -> str:
    """Joins pieces, and the halves of any surrogate pair that was split between two of them."""
    text = "".join(pieces)
    return text if is_unicode(text) else text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def lossy(text: str) -> str:
    """The text with U+FFFD for all that is not Unicode."""
    return text if is_unicode(text) else _SURROGATE.sub("\ufffd", join([text.replace(NOT_UTF8, "\ufffd")]))


def split_open_pair(text: str) -> tuple[str, str]:
    """Takes off a last high surrogate, which the next piece may complete."""
    return (text[:-1], text[-1]) if "\ud800" <= text[-1:] <= "\udbff" else (text, "")
