"""Builds the list of messages that repair's steps lead to, out of the old one's parts.

What is built is plain dicts, lists and strings, with a `Node` for each part that is kept.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from . import stand_ins
from .marks import Mark, Node
from .pairing import Plan
from .repair import Step


@dataclass
class WithContent:
    """A message with other blocks in its `content`."""

    message: Node
    blocks: list[Any]


def mend(history: Node, plan: Plan) -> list[Any]:
    # Results that exist come before those that are made up.
    steps = sorted(plan.steps, key=lambda step: step[1] == "add")
    return (_mend_blocks if plan.options.has_blocks else _mend_flat)(
        history.elements() or [], steps, plan.options.shape
    )


def _mend_flat(messages: list[Node], steps: list[tuple[Mark, Step]], shape: str) -> list[Any]:
    """Chat and Responses, where each result is a message."""
    tool_calls = [message.get("tool_calls").elements() or [] for message in messages]
    lifted = {mark.message for mark, step in steps if step != "add"}
    results: defaultdict[int, list[Any]] = defaultdict(list)
    texts: defaultdict[int, list[Any]] = defaultdict(list)
    for mark, step in steps:
        node = messages[mark.message]
        if step == "add":
            call = tool_calls[mark.message][mark.block] if shape == "chat" else node
            results[mark.turn].append(stand_ins.error_result(shape, call))
        elif step == "to_text":
            texts[mark.turn].append(stand_ins.user_message(stand_ins.as_text(shape, node, mark.id, media=True)))
        else:
            results[mark.call.turn].append(node)
    out: list[Any] = []
    for at, message in enumerate(messages):
        if at not in lifted:
            out.append(message)
        out += results[at] + texts[at]
    return out


@dataclass
class _Edit:
    """What changes in one message of blocks. `front` is the client's results, which lead it."""

    front: list[Any] = field(default_factory=list)
    lifted: set[int] = field(default_factory=set)
    after: dict[int, list[Any]] = field(default_factory=dict)
    needed: bool = False


def _mend_blocks(messages: list[Node], steps: list[tuple[Mark, Step]], shape: str) -> list[Any]:
    """Anthropic and Converse, where each result is a block."""
    contents = [message.get("content").elements() for message in messages]
    edits: defaultdict[int, _Edit] = defaultdict(_Edit)
    for mark, step in steps:
        node = (contents[mark.message] or [])[mark.block]
        built: list[Any] = [node]
        if step == "add":
            built = [stand_ins.error_result(shape, node)]
        else:
            edits[mark.message].lifted.add(mark.block)
            edits[mark.message].needed |= step != "stay"
        if step == "to_text":
            edit = edits[mark.message]
            edit.after.setdefault(mark.block, []).extend(stand_ins.as_text(shape, node, mark.id, media=mark.by_user))
        elif mark.call.hosted:
            edit = edits[mark.call.message]
            edit.after.setdefault(mark.call.block, []).extend(built)
        else:
            edit = edits[mark.message if mark.answer == "later" else mark.call.turn + 1]
            edit.front += built
        edit.needed |= step != "stay"

    out: list[Any] = []
    after_user = False
    for at, (message, content) in enumerate(zip(messages, contents, strict=True)):
        by_user = message.word("role") == "user"
        edit = edits[at] if edits[at].needed else _Edit()
        takes_results = by_user and (content is not None or message.get("content").form == "text")
        if edit.front and not takes_results:
            out.append(stand_ins.user_message(edit.front))
            edit.front, after_user = [], True
        if not (edit.front or edit.lifted or edit.after):
            out.append(message)
        elif blocks := _edited(shape, edit, message.get("content"), content or []):
            out.append(WithContent(message, blocks))
        elif by_user and not after_user:
            # Without this message the model would be asked to go on with its own last one.
            out.append(WithContent(message, [stand_ins.text_block(shape, stand_ins.MOVED)]))
        else:
            continue
        after_user = by_user
    if last := edits[len(messages)].front:
        out.append(stand_ins.user_message(last))
    return out


def _edited(shape: str, edit: _Edit, text: Node, content: list[Node]) -> list[Any]:
    blocks = edit.front
    if text.form == "text" and not stand_ins.is_blank(text):
        blocks.append(stand_ins.text_block(shape, text))
    for at, block in enumerate(content):
        if at not in edit.lifted:
            blocks.append(block)
        blocks += edit.after.get(at, [])
    return blocks
