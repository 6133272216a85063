"""What every adapter goes through: one route table, and one exchange that does no I/O."""

from ._request import Request

__all__ = ["Request"]
