"""The sidecar: a reverse proxy to one upstream, with toolwire on the way. It needs the `serve` extra."""

import json
import os
import signal
import sys
import tempfile
import threading
from contextlib import ExitStack, suppress
from typing import Any

import uvicorn
from uvicorn.config import LOGGING_CONFIG

from ._app import SETTINGS, Sidecar
from ._metrics import SHARED_FOLDER

__all__ = ["run"]


def run(
    upstream: str,
    host: str = "127.0.0.1",
    port: int = 8080,
    workers: int = 1,
    target: str | None = None,
    repair: bool = False,
    timeout: float = 600,
) -> None:
    """Serves until SIGTERM or Ctrl-C, then lets open streams finish. `timeout` is the longest upstream silence.

    Raises ValueError for a bad setting, and exits the process if it can't listen.
    """
    if not 0 <= port < 65536 or workers < 1 or not timeout > 0:
        raise ValueError("the port must be from 0 to 65535, and workers and timeout above 0")
    settings: dict[str, Any] = {"upstream": upstream, "target": target, "repair": repair, "timeout": timeout}
    app: Any = Sidecar(**settings)
    _raise_open_file_limit()
    with ExitStack() as cleanup:
        if workers > 1:
            app = "toolwire.serve._app:from_environment"
            os.environ[SETTINGS] = json.dumps(settings)
            os.environ[SHARED_FOLDER] = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="toolwire-metrics-"))
            cleanup.callback(os.environ.pop, SHARED_FOLDER)
        if threading.current_thread() is threading.main_thread():
            # uvicorn raises the signal again once it has drained; as an interrupt, that makes `run` return.
            cleanup.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, signal.default_int_handler))
        loggers = {**LOGGING_CONFIG["loggers"], "toolwire": {"handlers": ["default"], "level": "INFO"}}
        uvicorn.run(
            app,
            factory=workers > 1,
            host=host,
            port=port,
            workers=workers,
            lifespan="on",
            ws="none",
            log_config={**LOGGING_CONFIG, "loggers": loggers},
            access_log=False,  # A query can hold a key.
            proxy_headers=False,
            server_header=False,
            date_header=False,
            timeout_keep_alive=75,  # Longer than nginx's 60 s, so that it never reuses a connection that is closing.
        )


def _raise_open_file_limit() -> None:
    """A stream takes two sockets, and the usual soft limit is 1,024."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            wanted = 1 << 16 if hard == resource.RLIM_INFINITY else hard
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
