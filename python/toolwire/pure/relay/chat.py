"""How Chat chunks are spelled."""

from ..calls import Call
from ..json import Value, string, write
from ..json.write import Edit, copy, new_array, new_object
from ..reply import Choice, Reply
from ..sse.blocks import Block
from ..wires.chat import message
from .chunks import Chunks, copy_what_fits
from .output import Output
from .writer import Failure, Hook

_CALLS = ("tool_calls", "function_call")


class Chat(Chunks):
    CHOICES = "choices"
    FINISH_REASON = "finish_reason"
    USAGE = "usage"
    TAKES_DONE = True
    NO_CONTENT = write.members(delta=b"{}")

    def __init__(self, reply: Reply, out: Output, hook: Hook | None) -> None:
        super().__init__(reply, out, hook)
        # The choices that have been sent their role. The SDK joins a role that comes twice.
        self._introduced: set[int] = set()

    def pass_on(self, block: Block, edits: list[Edit]) -> None:
        self.out.pass_on(block, block.standard, string.lossy(block.event), edits)

    def choice_index(self, choice: Value, place: int) -> int:
        return choice.get("index").integer or 0

    def has_content(self, choice: Value) -> bool:
        return any(field and field.key not in (*_CALLS, "role", "index") for field in choice.get("delta").members)

    def cut_out_calls(self, choice: Value) -> list[Edit]:
        return [
            write.replace(part, new_object(*copy(part, *_CALLS, "role")))
            for part in choice.pick("delta", "message")
            if any(field and field.key in _CALLS for field in part.members)
        ]

    def complete(self, chunk: Value) -> list[Edit]:
        choices, marker = chunk.pick("choices", "object")
        if choices.is_null and marker.text == "chat.completion.chunk":
            return [write.set_member(chunk, "choices", b"[]")]
        lacking = (choice for choice in choices.items if choice.is_object and choice.get("delta").is_null)
        return [write.set_member(choice, "delta", b"{}") for choice in lacking]

    def envelope(self, chunk: Value) -> list[bytes]:
        # The SDK passes over a chunk that is not marked as one.
        marker = write.member("object", "chat.completion.chunk")
        return [*copy_what_fits(chunk, "choices", "usage", "obfuscation", "object", "error"), marker]

    def on_sent(self, index: int, choice: Value) -> None:
        if choice.get("delta").get("role"):
            self._introduced.add(index)

    def on_withheld(self, index: int) -> None:
        if index not in self._introduced:
            self._introduced.add(index)
            self._write_delta(index, new_object(role="assistant"))

    def write_call(self, call: Call, number: int) -> None:
        kind, key = message.call_words(call)
        arguments = write.member(kind, new_object(write.member(key, call.arguments.text)))
        for members in (message.write_call(call, whole=False), [arguments]):
            entry = new_object(write.member("index", number), *members)
            self._write_delta(call.choice, new_object(tool_calls=new_array([entry])))

    def _write_delta(self, index: int, delta: bytes) -> None:
        self.write_chunk(index, write.members(delta=delta, finish_reason=None))

    def finish_reason(self, choice: Choice) -> str:
        return choice.provider_reason if choice.reason == "other" else choice.reason

    def write_error(self, failure: Failure) -> None:
        self.out.frame(new_object(error=failure.for_openai()))
