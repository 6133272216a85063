"""How much one stream may make toolwire hold."""

from msgspec import Struct


class Limits(Struct, frozen=True):
    """Past one of these a stream ends in a `LimitError`."""

    frame_bytes: int = 64 << 20
    buffered_bytes: int = 256 << 20
    calls: int = 4096
    depth: int = 128

    def __post_init__(self) -> None:
        for name in self.__struct_fields__:
            value = getattr(self, name)
            if not isinstance(value, int) or not 0 <= value < 1 << 63:
                raise ValueError(f"Limits.{name} must be a whole number from 0 to 2**63 - 1, not {value!r}")
