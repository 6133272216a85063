"""The arguments of a call that are passed on as they come."""

from ..arguments import Arguments, is_same, starts_object
from ..call import Call
from ..syntax import SPACE, Parser
from ..text import is_unicode, join, split_open_pair
from ..values import ANY_DEPTH


class LiveText:
    def __init__(self) -> None:
        self.sent_size = 0
        self._sent: list[str] = []
        self._unsent: list[str] = []  # White space before the object, or the piece that closed it.
        self._open_pair = ""
        self._pieces_read = 0
        self._parser = Parser(ANY_DEPTH)
        self._problem: str | None = "cut_off"

    def take_new(self, arguments: Arguments) -> str:
        """What may be sent of the pieces that have come since the last time."""
        if self._problem != "cut_off" or not arguments.has_deltas:
            return ""
        text, self._open_pair = split_open_pair(join([self._open_pair, *arguments.pieces[self._pieces_read :]]))
        self._pieces_read = len(arguments.pieces)
        # An SDK that parses as it reads raises on white space alone.
        has_begun = bool(self._sent or arguments.custom or text.strip(SPACE))
        if not is_unicode(text) or (has_begun and not (self._sent or arguments.custom or starts_object(text))):
            self._problem = "invalid_json"
        elif not arguments.custom:
            self._problem = self._parser.feed(text)
        if self._problem in ("cut_off", None):
            self._unsent.append(text)
        return self._take_unsent() if self._problem == "cut_off" and has_begun else ""

    def take_end(self, call: Call) -> str:
        """The piece that closed the object, if nothing has come after it."""
        so_far = call.current_text if call.is_settled or call.arguments.final else join(call.arguments.pieces)
        is_all = join(self._sent + self._unsent) == so_far
        return "" if self._problem or not is_all else self._take_unsent()

    def _take_unsent(self) -> str:
        text, self._unsent = "".join(self._unsent), []
        self._sent.append(text)
        self.sent_size += len(text)
        return text

    def agreeing(self, settled: str) -> str | None:
        """The call's arguments in a spelling that starts with what was sent, if they have one."""
        if settled.startswith("".join(self._sent)):
            return settled
        pieces = "".join(self._sent + self._unsent)
        return pieces if is_same(pieces, settled) else None
