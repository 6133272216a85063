from collections.abc import Iterable
from typing import Any, TypeVar

from typing_extensions import Buffer

from ._rewrite import Rewrite

__all__ = ["rewrite_ids", "rewrite_messages"]

_Body = TypeVar("_Body", bound=Buffer)

def rewrite_ids(
    body: _Body, target: str = "anthropic", *, wire: str | None = None, repair: bool = False
) -> Rewrite[_Body | bytes]: ...
def rewrite_messages(
    messages: Iterable[Any],
    target: str = "anthropic",
    *,
    wire: str | None = None,
    repair: bool = False,
    stored: bool = False,
) -> Rewrite[list[Any]]: ...
