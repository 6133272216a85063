"""Legal, unique, paired tool-call IDs.

`shapes` marks where a request's IDs lie, `pairing` decides what each becomes, and `body` splices them in. `repair` then
says what else must change, and `mend` builds it. `messages` does for Python objects what `body` does for JSON.
"""

from .body import rewrite_ids
from .messages import rewrite_messages

__all__ = ["rewrite_ids", "rewrite_messages"]
