"""The sidecar's Prometheus metrics. Labels come from toolwire's own words, never from a request or a reply."""

import os
from pathlib import Path

from prometheus_client import CollectorRegistry, Counter, Gauge, generate_latest, multiprocess

from .._events import Event, Finish, Notice
from ..gateway._request import Request

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
_TOKEN_KINDS = ("input", "output", "cached", "cache_write", "reasoning")


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        self.requests = Counter("toolwire_requests", "Requests answered", ["wire", "status"], registry=registry)
        self.open_streams = Gauge(
            "toolwire_open_streams", "Replies begun and not ended", registry=registry, multiprocess_mode="livesum"
        )
        self._finishes = Counter("toolwire_finishes", "Model replies, by how they ended", ["reason"], registry=registry)
        self._notices = Counter("toolwire_notices", "Faults found", ["code"], registry=registry)
        tokens = Counter("toolwire_tokens", "Tokens that the upstream reported", ["kind"], registry=registry)
        self._tokens = {f"{kind}_tokens": tokens.labels(kind) for kind in _TOKEN_KINDS}

    def on_event(self, event: Event, request: Request) -> None:
        if isinstance(event, Notice):
            self._notices.labels(event.code).inc()
        elif isinstance(event, Finish):
            self._finishes.labels(event.reason).inc()
            for field, counter in self._tokens.items():
                if (count := getattr(event.usage, field, 0)) > 0:
                    counter.inc(count)

    def render(self) -> bytes:
        if SHARED_FOLDER not in os.environ:
            return generate_latest(self._registry)
        _forget_dead_workers()
        registry = CollectorRegistry()
        multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
        return generate_latest(registry)


def _forget_dead_workers() -> None:
    """The streams of a worker that crashed would otherwise count as open for ever."""
    if os.name != "posix":  # where signal 0 is not a mere question
        return
    for file in Path(os.environ[SHARED_FOLDER]).glob("gauge_livesum_*.db"):
        pid = int(file.stem.rpartition("_")[2])
        try:
            os.kill(pid, 0)
        except OSError:
            file.unlink(missing_ok=True)
