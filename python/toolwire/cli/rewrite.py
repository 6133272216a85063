"""`toolwire rewrite`: a request whose history its target accepts."""

import argparse

from .._rewrite import SHAPES
from ._input import Source, add_file
from ._output import complain, write_data
from ._request import NO_MESSAGES, SavedRequest, add_target_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_file(parser)
    add_target_arguments(parser)
    parser.add_argument("--wire", choices=SHAPES, help="the request's shape (default: found from the content)")
    parser.add_argument("--repair", action="store_true", help="also mend all else that the target refuses in a history")


def run(args: argparse.Namespace) -> int:
    source = Source(args.file)
    request = SavedRequest(source, args.wire, args.target, args.model)
    body, notices = request.rewrite(repair=args.repair)
    write_data(body)
    if request.messages is None:
        complain(f"{source.name}: {NO_MESSAGES}")
    for notice in notices:
        complain(notice.message)
    if args.repair or not request.faults(body):
        return 0
    complain(f"{request.target} would still refuse this history; --repair mends that, and toolwire check says why")
    return 1
