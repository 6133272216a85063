"""Hooks that several tests use."""

from toolwire import Finish, Refused

from .servers import wait_until


def allow_only_read(call, request):
    if getattr(call, "name", None) != "read":
        raise Refused('not "allowed"\n\nhere')


class Log(list):
    """An `on_event` that keeps what it is given."""

    def __call__(self, event, request):
        self.append(event)

    def finish(self):
        wait_until(lambda: any(isinstance(event, Finish) for event in self))
        (finish,) = (event for event in self if isinstance(event, Finish))
        assert finish is self[-1]
        return finish
