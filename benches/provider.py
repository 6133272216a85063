"""The stand-in provider in a process of its own, so that its CPU time is not counted."""

import multiprocessing
from contextlib import contextmanager

from tests.gateway.provider import Provider


def _provide(pipe, reply):
    with Provider() as provider:
        provider.reply = reply
        pipe.send(provider.url)
        pipe.recv()


@contextmanager
def provider_process(reply):
    """Gives its URL. `reply` is what the provider's attribute of that name takes."""
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.Process(target=_provide, args=(theirs, reply), daemon=True)
    process.start()
    try:
        yield ours.recv()
    finally:
        ours.send("stop")
        process.join()
