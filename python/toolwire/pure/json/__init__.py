"""JSON with the byte range of every value, which the standard `json` module does not give."""

from .scan import Error
from .value import MISSING, Value, parse, parse_checked, parse_first

__all__ = ["MISSING", "Error", "Value", "parse", "parse_checked", "parse_first"]
