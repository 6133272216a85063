"""Writes so that nothing from the input can act on a terminal."""

import re
import sys

# Control characters, line separators, the marks that reorder text, and lone surrogates.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_SHORT = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}


def escape(text: str, keep: str = "") -> str:
    """`text` with JSON's escapes for those characters, so that JSON stays the same JSON."""
    return _ACTIVE.sub(lambda c: c[0] if c[0] in keep else _SHORT.get(c[0], f"\\u{ord(c[0]):04x}"), text)


def shorten(text: str, longest: int = 300) -> str:
    return text if len(text) <= longest else f"{text[:longest]}... ({len(text)} characters)"


def complain(message: str) -> None:
    print(f"toolwire: {escape(message)}", file=sys.stderr)


def write_text(text: str) -> None:
    _write(text.encode(sys.stdout.encoding, "backslashreplace"))


def write_data(data: bytes) -> None:
    """Writes `data` exactly, unless a person is reading it."""
    if sys.stdout.isatty():
        write_text(escape(data.decode(errors="backslashreplace").replace("\r\n", "\n"), keep="\n\t"))
    else:
        _write(data)


def _write(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()
