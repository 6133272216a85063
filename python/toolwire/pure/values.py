"""JSON as Python values."""

import re
from typing import Any

from .json import Value

# Python reads longer whole numbers in quadratic time, or refuses to.
_SHORT_WHOLE_NUMBER = re.compile(rb"-?\d{1,39}")


def _shallow(value: Value) -> Any:
    """A scalar, or an empty container."""
    match value.kind:
        case "null":
            return None
        case "bool":
            return value.is_true
        case "string":
            return value.text
        case "array":
            return []
        case "object":
            return {}
    if _SHORT_WHOLE_NUMBER.fullmatch(value.raw) and -(1 << 127) <= (number := int(value.raw)) < 1 << 127:
        return number
    return float(value.raw)


def to_python(value: Value) -> Any:
    root = _shallow(value)
    # Containers wait here to be filled, as recursion would bound the depth.
    unfilled = [(value, root)]
    while unfilled:
        value, container = unfilled.pop()
        for child in value.children:
            converted = _shallow(child)
            if value.is_object:
                container[child.key] = converted
            else:
                container.append(converted)
            unfilled.append((child, converted))
    return root
