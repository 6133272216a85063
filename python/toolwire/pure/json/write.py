"""Writes compact JSON. `bytes` are JSON already, and a `str` is quoted, so text stays text."""

from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

from . import string
from .value import Value

Json: TypeAlias = bytes | str | int | None


def spell(value: Json) -> bytes:
    match value:
        case None:
            return b"null"
        case str():
            return b'"%b"' % string.escape(value)
        case int():
            return b"%d" % value
        case _:
            return value


def member(key: str, value: Json) -> bytes:
    return b"%b:%b" % (spell(key), spell(value))


def members(**values: Json) -> list[bytes]:
    return [member(key, value) for key, value in values.items()]


def as_spelled(field: Value) -> bytes:
    return b'"%b":%b' % (field.key_body, field.raw)


def copy(source: Value, *without: str) -> list[bytes]:
    """The members of `source` as they are spelled, but for those under the keys in `without`."""
    return [as_spelled(field) for field in source.members if field.key not in without]


def new_object(*spelled: bytes, **values: Json) -> bytes:
    """An object of members that are spelled already, and then of these values."""
    return b"{%b}" % b",".join([*spelled, *members(**values)])


def new_array(items: Iterable[bytes]) -> bytes:
    return b"[%b]" % b",".join(items)


class Edit(NamedTuple):
    start: int
    end: int
    replacement: bytes


def replace(old: Value, new: Json) -> Edit:
    return Edit(old.start, old.end, spell(new))


def set_member(holder: Value, key: str, value: Json) -> Edit:
    """The edit that gives an object this member, in place of the one that it may have."""
    if (present := holder.get(key)).raw:
        return replace(present, value)
    brace = holder.end - 1
    return Edit(brace, brace, (b"," if holder else b"") + member(key, value))


def splice(data: bytes, edits: Iterable[Edit]) -> bytes:
    """`data` with the edits made. They must not overlap."""
    pieces, at = [], 0
    for start, end, replacement in sorted(edits):
        pieces += [data[at:start], replacement]
        at = end
    return b"".join([*pieces, data[at:]])
