"""The sidecar: a reverse proxy with toolwire on the way. The proxy itself is in Rust, in rust/sidecar."""

import os
import signal
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from types import ModuleType

from ..gateway._options import OnCall, OnEvent, Options, Target
from ._policy import Policy
from ._settings import check_settings, load_hooks

__all__ = ["run"]

_SIGNAL_CHECK_SECONDS = 0.1


def run(
    upstream: str | Sequence[str],
    host: str = "127.0.0.1",
    port: int = 8080,
    workers: int = 1,
    target: Target = None,
    repair: bool | None = None,
    timeout: float = 600,
    *,
    drain: float = 25,
    proxy: str | None = None,
    hooks: str | ModuleType | None = None,
    on_call: OnCall = None,
    on_event: OnEvent = None,
    live: bool = False,
    capture: str | os.PathLike[str] | None = None,
    body_memory: int = 256,
) -> None:
    """Serves until SIGTERM or Ctrl-C, and then gives open streams `drain` seconds to finish.

    The arguments are the flags of `toolwire serve`, and the hooks. Raises ValueError for a bad setting, such as an
    address that it can't listen on, and ImportError if toolwire's native module is missing.
    """
    from .._native import Sidecar

    settings = check_settings(upstream, host, port, workers, timeout, drain, proxy, body_memory, capture, live)
    options = Options(repair=repair, live=live, **load_hooks(hooks, target=target, on_call=on_call, on_event=on_event))
    _raise_open_file_limit()
    with _catching_stop_signals() as signals:
        sidecar = Sidecar(settings, Policy(options))
        try:
            _tell(f"listening on http://{sidecar.address}")
            while not signals:
                time.sleep(_SIGNAL_CHECK_SECONDS)
            deadline = time.monotonic() + drain
            is_idle = sidecar.drain(0)
            _tell(f"stopping; open requests have {drain:g} s to finish")
            # A second signal brings the deadline forward.
            while not is_idle and len(signals) == 1 and time.monotonic() < deadline:
                is_idle = sidecar.drain(_SIGNAL_CHECK_SECONDS)
        finally:
            sidecar.stop()


def _tell(message: str) -> None:
    print(f"toolwire serve: {message}", file=sys.stderr, flush=True)


@contextmanager
def _catching_stop_signals() -> Iterator[list[int]]:
    """Gives a list that the signals are added to as they come. Only the main thread can catch any."""
    received: list[int] = []
    with ExitStack() as cleanup:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGINT):
                previous = signal.signal(number, lambda number, _: received.append(number))
                cleanup.callback(signal.signal, number, previous)
        yield received


def _raise_open_file_limit() -> None:
    """A stream takes two sockets, and the usual soft limit is 1,024."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            wanted = 1 << 16 if hard == resource.RLIM_INFINITY else hard
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
