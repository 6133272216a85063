"""Where each shape of request keeps its IDs."""

from collections.abc import Callable, Iterator

from .marks import Kind, Mark, Node, Place, Role
from .targets import Options

BLOCK_ID = Place("content", None, "id")
BLOCK_RESULT = Place("content", None, "tool_use_id")
BLOCK_CALLER = Place("content", "caller", "tool_id")
TOOL_CALL = Place("tool_calls", None, "id")
TOOL_MESSAGE = Place(None, None, "tool_call_id")
CALL_ID = Place(None, None, "call_id")
ITEM_ID = Place(None, None, "id")
ITEM_CALLER = Place(None, "caller", "caller_id")

_BLOCKS: dict[str, tuple[Role, Kind]] = {
    "tool_use": ("call", "client"),
    "tool_result": ("result", "client"),
    "server_tool_use": ("call", "server"),
    "mcp_tool_use": ("call", "mcp"),
    "mcp_tool_result": ("result", "mcp"),
}
_OPTIONAL_ITEM_ID = ("function_call", "custom_tool_call", "shell_call", "apply_patch_call", "tool_search_call")
_CLIENT_CALLS = (
    "function_call",
    "custom_tool_call",
    "shell_call",
    "apply_patch_call",
    "computer_call",
    "local_shell_call",
)


def read_messages(history: Node, options: Options) -> list[Mark]:
    """The marks, in the order in which the rules take them. An ID that is no string, number or null is passed over."""
    messages = history.elements() or []
    match options.shape:
        case "anthropic":
            marks = _messages(messages, _anthropic_block)
        case "converse":
            marks = _messages(messages, _converse_block)
        case "chat":
            marks = list(_chat_messages(messages))
        case _:
            marks = _responses_items(messages, options.is_native)
    return [mark for mark in marks if mark.form != "other" or mark.role == "item"]


def _caller(holder: Node, role: Role, place: Place, message: int, block: int) -> Iterator[Mark]:
    """A caller is marked before the call that holds it, which it can't mean."""
    if holder.get("caller").get(place.key).given:
        yield Mark(place, "caller", "server", message, block, holder.get("caller"), running=role == "call")


def _turns(by_model: list[bool]) -> list[int]:
    """For each message, the last of its turn. Providers read a run of the model's messages or items as one."""
    turns = list(range(len(by_model)))
    for at in reversed(turns[:-1]):
        if by_model[at] and by_model[at + 1]:
            turns[at] = turns[at + 1]
    return turns


def _messages(messages: list[Node], read_block: Callable[[Node, int, int], Iterator[Mark]]) -> list[Mark]:
    marks = []
    roles = [message.word("role") for message in messages]
    turns = _turns([role == "assistant" for role in roles])
    last_turn = max((at for at, role in enumerate(roles) if role == "assistant"), default=0)
    for at, message in enumerate(messages):
        for position, block in enumerate(message.get("content").elements() or []):
            for mark in read_block(block, at, position):
                mark.turn, mark.by_user = turns[at], roles[at] == "user"
                mark.overdue = mark.kind != "client" and mark.turn < last_turn
                marks.append(mark)
    return marks


def _anthropic_block(node: Node, message: int, block: int) -> Iterator[Mark]:
    name = node.word("type")
    if name not in _BLOCKS and not name.endswith("_tool_result"):
        return
    role, kind = _BLOCKS.get(name, ("result", "server"))
    yield from _caller(node, role, BLOCK_CALLER, message, block)
    place = BLOCK_ID if role == "call" else BLOCK_RESULT
    yield Mark(place, role, kind, message, block, node, kind != "client", running=node.word("status") == "running")


def _converse_block(node: Node, message: int, block: int) -> Iterator[Mark]:
    # A block is a union: it holds one of the two.
    for key, tool in [member for member in node.members() or [] if member[0] in ("toolUse", "toolResult")][-1:]:
        if tool.members() is not None:
            place, hosted = (
                Place("content", key, "toolUseId"),
                key == "toolUse" and tool.word("type") == "server_tool_use",
            )
            yield Mark(place, "call" if key == "toolUse" else "result", "client", message, block, tool, hosted)


def _chat_messages(messages: list[Node]) -> Iterator[Mark]:
    for at, message in enumerate(messages):
        if message.word("role") == "tool":
            yield Mark(TOOL_MESSAGE, "result", "client", at, 0, message)
            continue
        for block, call in enumerate(message.get("tool_calls").elements() or []):
            if call.members() is not None:
                yield Mark(TOOL_CALL, "call", "client", at, block, call)


def _responses_items(items: list[Node], item_ids: bool) -> list[Mark]:
    read = [_responses_item(item, at, item_ids) for at, item in enumerate(items)]
    turns = _turns([by_model for _, by_model in read])
    marks = [mark for found, _ in read for mark in found]
    for mark in marks:
        mark.turn = turns[mark.message]
    return marks


def _responses_item(item: Node, at: int, item_ids: bool) -> tuple[list[Mark], bool]:
    """The item's marks, and whether it belongs to the model's turn."""
    name = item.word("type")
    has_call_id, has_id = item.get("call_id").given, item.get("id").given
    role: Role = "result" if name.endswith("_output") else "call"
    kind: Kind = "server" if name in ("program", "program_output") else "client"
    if name in ("tool_search_call", "tool_search_output"):
        hosted = item.word("execution") != "client" if item.word("execution") else not has_call_id
    elif kind == "server" or name.endswith(("_call", "_call_output")):
        hosted = name.removesuffix("_output") not in _CLIENT_CALLS
    else:
        return [], item.word("role") in ("", "assistant")

    marks = [Mark(ITEM_ID, "item", kind, at, 0, item)] if item_ids and has_id and name in _OPTIONAL_ITEM_ID else []
    marks += _caller(item, role, ITEM_CALLER, at, 0)
    # The SDK's type for this one output holds the call's ID in `id`.
    place = ITEM_ID if name == "local_shell_call_output" and has_id and not has_call_id else CALL_ID
    named = item.get(place.key).given
    if named or not hosted:
        marks.append(Mark(place, role, kind, at, 0, item, hosted, standalone=not named and item.get("name").given))
    return marks, role == "call" or hosted
