"""`toolwire relay`: a stream, written again for clients that can only append."""

import argparse

from .._backend import core
from ._detect import add_stream_arguments, find_wire
from ._input import Source
from ._output import write_data
from ._stream import Verdict


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_stream_arguments(parser)
    parser.add_argument("--live", action="store_true", help="pass arguments on as they come, and not once whole")


def run(args: argparse.Namespace) -> int:
    source, verdict = Source(args.file), Verdict()
    relay = core.Relay(find_wire(source, args.wire), live=args.live)
    for chunk in source:
        write_data(relay.feed(chunk))
        verdict.see(relay.take_events())
        if relay.failed:
            break
    write_data(relay.close())
    verdict.see(relay.take_events())
    return verdict.report()
