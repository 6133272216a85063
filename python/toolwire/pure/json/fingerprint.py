"""Tells whether two texts are the same JSON, whatever their spacing, escapes and key order."""

import hashlib

from .scan import Error
from .value import Value, parse


def digest(*parts: bytes) -> bytes:
    """SHA-256 over the parts, each behind its length as eight little-endian bytes."""
    hasher = hashlib.sha256()
    for part in parts:
        hasher.update(len(part).to_bytes(8, "little"))
        hasher.update(part)
    return hasher.digest()


def fingerprint(text: bytes, max_depth: int) -> bytes:
    """A text that is not JSON is the same only as itself."""
    try:
        root = parse(text, max_depth)
    except Error:
        return digest(b"text", text)
    # Walking backwards finishes a container's children before it, with no recursion.
    prints: dict[Value, bytes] = {}
    for value in reversed(list(root.descendants())):
        if value.kind in ("array", "object"):
            children = sorted(value.children, key=lambda child: child.key)
            parts = [part for child in children for part in (child.key.encode(), prints.pop(child))]
        else:
            parts = [value.text.encode() if value.is_string else value.raw]
        prints[value] = digest(value.kind.encode(), *parts)
    return prints[root]


def same(left: bytes, right: bytes, max_depth: int) -> bool:
    return left == right or fingerprint(left, max_depth) == fingerprint(right, max_depth)
