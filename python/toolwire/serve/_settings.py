"""Checks what the sidecar is started with."""

import importlib
import os
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from msgspec import Struct

_MAX_WORKERS = 1024
_MAX_SECONDS = 365 * 24 * 3600  # stands for infinity, which Rust's timers can't take
_MAX_BODY_MEBIBYTES = 1 << 20


class Settings(Struct, frozen=True):
    """What the Rust side reads. It checks the URLs itself."""

    upstreams: list[tuple[str, str]]
    host: str
    port: int
    workers: int
    timeout: float
    proxy: str | None
    body_bytes: int
    capture: str | os.PathLike[str] | None
    live: bool


def check_settings(
    upstream: str | Sequence[str],
    host: str,
    port: int,
    workers: int,
    timeout: float,
    drain: float,
    proxy: str | None,
    body_memory: int,
    capture: str | os.PathLike[str] | None,
    live: bool,
) -> Settings:
    upstreams = [_split_prefix(each) for each in ([upstream] if isinstance(upstream, str) else upstream)]
    for holds, rule in [
        (upstreams, "an upstream is needed"),
        (0 <= port < 65536, "the port must be from 0 to 65535"),
        (1 <= workers <= _MAX_WORKERS, f"the number of workers must be from 1 to {_MAX_WORKERS}"),
        (timeout > 0, "the timeout must be above 0"),
        (drain >= 0, "the time to drain must be 0 or more"),
        (1 <= body_memory <= _MAX_BODY_MEBIBYTES, f"the body memory must be from 1 to {_MAX_BODY_MEBIBYTES} MiB"),
    ]:
        if not holds:
            raise ValueError(rule)
    timeout = min(timeout, _MAX_SECONDS)
    return Settings(upstreams, host or "0.0.0.0", port, workers, timeout, proxy, body_memory << 20, capture, bool(live))


def _split_prefix(upstream: str) -> tuple[str, str]:
    if not upstream.startswith("/"):
        return "", upstream
    prefix, _, url = upstream.partition("=")
    return prefix, url


def load_hooks(module: str | ModuleType | None, **given: Any) -> dict[str, Any]:
    """`given`, with the module's own attributes for those that are None."""
    if module is None:
        return given
    found = vars(_import(module) if isinstance(module, str) else module)
    # A misspelt on_call must not leave the sidecar running with no check.
    if all(found.get(name) is None for name in given):
        raise ValueError(f"the hooks module defines none of {', '.join(given)}")
    for name in ("on_call", "on_event"):
        if found.get(name) is not None and not callable(found[name]):
            raise ValueError(f"the hooks module's {name} is not a function")
    return {name: found.get(name) if value is None else value for name, value in given.items()}


def _import(name: str) -> ModuleType:
    """`name` is a module's, which may be in the working directory, or the path of a .py file."""
    folder = ""
    if name.endswith(".py"):
        folder, name = os.path.split(name.removesuffix(".py"))
    sys.path.insert(0, os.path.abspath(folder))
    try:
        return importlib.import_module(name)
    except Exception as error:
        raise ValueError(f"can't import the hooks module {name!r}: {type(error).__name__}: {error}") from error
