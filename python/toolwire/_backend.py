"""Picks the core: the Rust extension, or its twin."""

import os
import warnings
from typing import TYPE_CHECKING, Literal

BACKEND: Literal["native", "python"] = "native"

if TYPE_CHECKING:
    from . import _native as core
elif os.environ.get("TOOLWIRE_PURE") == "1":
    from . import pure as core

    BACKEND = "python"
else:
    try:
        from . import _native as core
    except ImportError as error:
        from . import pure as core

        BACKEND = "python"
        message = f"toolwire is using its Python core, which reads streams about 20 times more slowly: {error}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)

__all__ = ["BACKEND", "core"]
