"""Makes the history in a request acceptable to a vendor.

`history` reads the messages, `pairing` gives the IDs, and with repair `results` and `rules` mend the rest. All of them
work on Python objects. Only `spelling` knows that a request was JSON, and keeps the bytes of what did not change.
"""

from .request import rewrite_ids, rewrite_messages, scan_request
from .vendors import choose_target, targets

__all__ = ["choose_target", "rewrite_ids", "rewrite_messages", "scan_request", "targets"]
