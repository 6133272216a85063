"""Makes the history in a request acceptable to a vendor.

`history` reads the messages and `pairing` gives the IDs. With repair, `layout` places the results and `rules` mends the
rest. They all work on Python objects. Only `spans` knows that a request was JSON, and keeps the bytes that stay.
"""

from .request import rewrite_ids, rewrite_messages, scan_request
from .vendors import choose_target, targets

__all__ = ["choose_target", "rewrite_ids", "rewrite_messages", "scan_request", "targets"]
