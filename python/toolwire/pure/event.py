"""The words that events are made of. The events themselves, and the faults, are the package's public classes."""

from enum import Enum
from typing import TypeAlias

from .._errors import ProviderError, provider_error
from .._events import Notice, Reasoning, Refusal, Text
from .json import Value
from .values import to_python

TextKind: TypeAlias = type[Text] | type[Reasoning] | type[Refusal]
TEXT_KINDS: tuple[TextKind, ...] = (Text, Reasoning, Refusal)

SUCCESSES = ("stop", "tool_calls")
# These reasons themselves tell a client that output is missing.
CUTS = ("length", "content_filter")


class Broken(Enum):
    """Why a call must not be run."""

    CUT_OFF = "cut_off"
    NOT_AN_OBJECT = "invalid_json"
    INVALID_UTF8 = "invalid_utf8"
    NO_NAME = "no_name"
    AMBIGUOUS = "ambiguous"
    TOO_DEEP = "too_deep"
    TOO_LARGE = "too_large"
    REFUSED = "refused"
    WITHDRAWN = "withdrawn"


class Correction(Enum):
    """A notice's code and words. Those that an open call has gathered are given in this order."""

    FINAL_DIFFERS = "its final arguments differ from the streamed ones, and won"
    SNAPSHOTS = "its last piece repeats all before it, and was taken alone"
    REPEATED_ARGUMENTS = "its arguments came twice or beside {}, and count once"
    DOUBLE_ENCODED = "its arguments came inside a JSON string, and were taken out"
    CONTROL_CHARACTERS = "raw control characters in its strings were escaped"
    DUPLICATE_CALL = "it was sent again, and counts once"
    SHARED_ID = "it has an earlier call's ID, and was relayed under a made-up one"
    SHARED_INDEX = "it came without an index of its own, and was kept apart"
    STRAY_INDEX = "its pieces came at several indexes, and were joined"
    CHANGED_ID = "its ID changed while it streamed, and the first was kept"
    SPLIT_NAME = "its name came in pieces, which were joined"
    WITHDRAWN = "the provider took it back after it had settled, so it must not be run"

    def describe(self, index: int, choice: int) -> Notice:
        subject = f"call {index} of choice {choice}" if choice else f"call {index}"
        return Notice(self.name.lower(), f"{subject}: {self.value}")


INCOMPLETE_ITEM = Notice("incomplete_item", "a built-in tool's call was cut off, and left out")


# A relay's own errors have this member, so that a reader behind it does not take a sent `{}` for a placeholder.
SENT_CALLS_ARE_WHOLE = "sent_calls_are_whole"


class VouchingError(ProviderError):
    """An error with that member. Users are given a plain `ProviderError`."""


def reported(error: Value) -> ProviderError:
    """The fault that a provider's error value stands for."""
    fault = provider_error(to_python(error))
    is_flat = all(member.kind not in ("array", "object") for member in error.members)
    if is_flat and error.get(SENT_CALLS_ARE_WHOLE).is_true:
        return VouchingError(fault.message, fault.type, fault.code)
    return fault


def described(message: str, kind: str | None = None) -> ProviderError:
    """A provider's fault that came as words, not as an error object."""
    return provider_error({"message": message, "type": kind, "code": kind})
