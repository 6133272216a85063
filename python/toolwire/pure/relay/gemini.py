"""How Gemini chunks are spelled."""

from ..calls import Call, Source
from ..json import Value, write
from ..json.write import Edit, new_array, new_object
from ..reply import Choice
from ..sse.blocks import Block
from ..wires import gemini, or_else
from .chunks import Chunks, copy_what_fits
from .writer import REFUSED, Failure


def _parts(candidate: Value) -> Value:
    return candidate.get("content").get("parts")


def _is_call(part: Value) -> bool:
    return part.get("functionCall").is_object


def _is_as_written(part: Value, call: Call) -> bool:
    name, given = part.get("functionCall").pick("name", "args")
    arguments = call.arguments
    return bool(name) and call.is_whole and arguments.source is Source.OPENING and arguments.buffer == given.raw


class Gemini(Chunks):
    CHOICES = "candidates"
    FINISH_REASON = "finishReason"
    USAGE = "usageMetadata"
    TAKES_DONE = False
    NO_CONTENT = ()

    def pass_on(self, block: Block, edits: list[Edit]) -> None:
        self.out.pass_on(block, block.standard and block.only_data, "", edits)

    def choice_index(self, choice: Value, place: int) -> int:
        return or_else(choice.get("index").integer, place)

    def finishes(self, word: Value) -> bool:
        return gemini.is_given(word.text)

    def has_content(self, choice: Value) -> bool:
        others = (field.key not in ("content", "index", "finishReason", "finishMessage") for field in choice.members)
        return not all(map(_is_call, _parts(choice).items)) or any(others)

    def cut_out_calls(self, choice: Value) -> list[Edit]:
        parts = _parts(choice)
        others = [part.raw for part in parts.items if not _is_call(part)]
        return [write.replace(parts, new_array(others))] if len(others) < len(parts.items) else []

    def envelope(self, chunk: Value) -> list[bytes]:
        return copy_what_fits(chunk, "candidates", "usageMetadata", "error")

    def is_standard(self, chunk: Value, first_call: int) -> bool:
        parts = [part for choice in chunk.get("candidates").items for part in _parts(choice).items if _is_call(part)]
        calls = self.reply.calls
        return len(parts) == len(calls) - first_call and all(map(_is_as_written, parts, calls[first_call:]))

    def write_call(self, call: Call, number: int) -> None:
        content = new_object(role="model", parts=new_array([gemini.write_call(call)]))
        self.write_chunk(call.choice, write.members(content=content))

    def finish_reason(self, choice: Choice) -> str:
        return choice.provider_reason or "STOP"

    def write_error(self, failure: Failure) -> None:
        code, status = (403, "PERMISSION_DENIED") if failure.code == REFUSED else (500, "INTERNAL")
        self.out.frame(new_object(error=failure.describe(code=code, status=status)))
