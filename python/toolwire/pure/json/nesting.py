"""Follows brackets through JSON that arrives in pieces, so that "is it whole yet?" never rereads a byte."""

from dataclasses import dataclass

from .scan import SPACE

_QUOTE, _BACKSLASH = b'"\\'


@dataclass
class Nesting:
    depth: int = 0
    opened: bool = False
    stray: bool = False  # Something other than white space stood outside all brackets.
    in_string: bool = False
    after_backslash: bool = False

    def scan(self, data: bytes | bytearray) -> None:
        for byte in data:
            if self.after_backslash:
                self.after_backslash = False
            elif self.in_string:
                self.in_string = byte != _QUOTE
                self.after_backslash = byte == _BACKSLASH
            elif byte in b"{[":
                self.depth += 1
                self.opened = True
            elif self.depth == 0:
                self.stray |= byte not in SPACE
            elif byte in b"}]":
                self.depth -= 1
            elif byte == _QUOTE:
                self.in_string = True

    @property
    def is_closed(self) -> bool:
        """Whether all that was scanned is containers that have closed. It says nothing about what they hold."""
        return self.opened and self.depth == 0 and not self.stray

    @property
    def takes_another_line(self) -> bool:
        """Whether another line could still make this one JSON text."""
        return self.depth > 0 and not self.in_string
