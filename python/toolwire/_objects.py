"""How `rewrite_messages` reads and copies what is not a plain dict: SDK models, dataclasses and other mappings."""

import base64
import copy
import json
from collections.abc import Iterable, Mapping
from typing import Any


def listed(messages: Iterable[Any]) -> list[Any]:
    if isinstance(messages, str | bytes | bytearray | memoryview | Mapping):
        raise TypeError(f"messages must be a list, not {type(messages).__name__}; rewrite_ids takes a whole body")
    return messages if isinstance(messages, list) else list(messages)


def fields(value: Any) -> dict[Any, Any] | None:
    """The members of `value`, if it is any kind of object."""
    if isinstance(value, dict):
        return value
    if value is None or isinstance(value, str | int | float | bytes | list | tuple):
        return None
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "__dict__"):
        if (fields_set := getattr(value, "__pydantic_fields_set__", None)) is None:
            return dict(vars(value))
        # The SDKs don't send a field that was never set. Pydantic keeps apart those that a model does not declare.
        declared = {key: member for key, member in vars(value).items() if member is not None or key in fields_set}
        return declared | (getattr(value, "__pydantic_extra__", None) or {})
    names = getattr(value, "__struct_fields__", None) or getattr(value, "__dataclass_fields__", None)
    return {name: getattr(value, name) for name in names} if names else None


def changed(value: Any, key: str, member: Any) -> Any:
    """A copy of `value` with `member` under `key`, or without that key if `member` is None."""
    if hasattr(value, "model_copy"):
        return _changed_model(value, key, member)
    if not isinstance(value, Mapping) and hasattr(value, "__dict__"):
        duplicate = copy.copy(value)
        vars(duplicate)[key] = member
        return duplicate
    members = {**(fields(value) or {}), key: member}
    if not isinstance(value, Mapping):
        return type(value)(**members)
    if member is None:
        del members[key]
    return members


def _changed_model(value: Any, key: str, member: Any) -> Any:
    if key == "thought_signature":
        member = base64.urlsafe_b64decode(member) if member else None  # google-genai holds it as bytes.
    model = value.model_copy(update={key: member})
    if member is None:
        model.model_fields_set.discard(key)  # The SDKs send the fields that are set.
        (model.model_extra or {}).pop(key, None)
    return model


def spelled(value: Any) -> bytes:
    """A string as WTF-8, or a whole number's digits, or nothing."""
    if isinstance(value, str):
        return value.encode("utf-8", "surrogatepass")
    return b"%d" % value if isinstance(value, int) and not isinstance(value, bool) else b""


def as_json(value: Any) -> str:
    def plain(other: Any) -> Any:
        return base64.b64encode(other).decode() if isinstance(other, bytes) else fields(other) or str(other)

    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=plain)
    return text.encode(errors="backslashreplace").decode()
