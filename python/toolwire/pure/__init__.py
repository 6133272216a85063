"""The Rust core's twin in plain Python: the fallback, and the reference for differential tests."""

from .ids import rewrite_ids, rewrite_messages

__all__ = ["rewrite_ids", "rewrite_messages"]
