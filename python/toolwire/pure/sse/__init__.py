"""Server-sent events: one line scanner, a strict reader (`frames`) and a forgiving one (`blocks`)."""

import re

BOM = "\ufeff".encode()
_LINE_END = re.compile(rb"[\r\n]")


def line_end(data: bytes | bytearray, start: int) -> int:
    """The position of the first CR or LF from `start` on, or else the end of `data`."""
    found = _LINE_END.search(data, start)
    return found.start() if found else len(data)


def split_field(line: bytes) -> tuple[bytes, bytes]:
    """A line's field name and value. A comment's name is empty."""
    name, _, value = line.partition(b":")
    return name, value.removeprefix(b" ")
