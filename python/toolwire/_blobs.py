"""Converse's binary fields, which are base64 on the wire and `bytes` in boto3."""

import binascii
import contextlib
import re
from typing import Any

_BLOB_PATHS = (("reasoningContent", "redactedContent"), ("image", "source", "bytes"))


def decode_blobs(turn: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Makes a turn's blobs `bytes`, in place. boto3 would encode a string a second time."""
    for block in (block for message in turn for block in message["content"]):
        for *parents, key in _BLOB_PATHS:
            # A block of another kind, or one that is not base64, stays as it came.
            with contextlib.suppress(KeyError, TypeError, ValueError):
                holder = block
                for parent in parents:
                    holder = holder[parent]
                # Each delta has padding of its own.
                holder[key] = b"".join(map(binascii.a2b_base64, re.findall("[^=]+=*", holder[key])))
    return turn
