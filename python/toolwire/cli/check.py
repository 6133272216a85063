"""`toolwire check`: what is wrong with a stream or a request, and what toolwire does about it."""

import argparse
from collections.abc import Iterable

from .._events import Notice
from .._rewrite import SHAPES
from ._detect import WIRES, detect, find_wire
from ._findings import Findings
from ._input import Source, add_file
from ._output import escape, write_text
from ._request import NO_MESSAGES, Request, add_target

_REPAIRS = ("result_added", "result_moved", "result_to_text")
_NEW_IDS = ("illegal_id", "duplicate_id", "collision")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_file(parser)
    names = dict.fromkeys((*WIRES, *SHAPES))
    parser.add_argument("--wire", choices=names, help="the wire or request shape (default: found from the content)")
    add_target(parser)


def run(args: argparse.Namespace) -> int:
    source = Source(args.file)
    kind = detect(source)
    if kind == "request" or (kind is None and (args.target or args.wire == "converse")):
        return _check_request(source, args)
    findings = Findings(source, wire := find_wire(source, args.wire))
    form = f"a stream on the {wire} wire" if findings.framed else f"unframed JSON on the {wire} wire"
    summary = f"{form}, with {_count(len(findings.calls), 'whole call')}, that ends in {findings.finish.reason}"
    return _report(f"{source.name}: {summary}", findings.faults(), findings.notes())


def _check_request(source: Source, args: argparse.Namespace) -> int:
    if args.wire not in (None, *SHAPES):
        raise source.unreadable(f"it is a request, and toolwire has no ID rules for the {args.wire} shape")
    request = Request(source, args.wire, args.target)
    if request.messages is None:
        raise source.unreadable(NO_MESSAGES)
    summary = f"a request with {_count(len(request.messages), 'message')}"
    summary += (
        f" in the {request.shape} shape, checked for {request.target}" if request.shapes else " and no tool calls"
    )
    return _report(f"{source.name}: {summary}", map(_with_remedy, request.faults()), ())


def _with_remedy(notice: Notice) -> str:
    if notice.code in _REPAIRS:
        return f"{notice.message} under toolwire rewrite --repair"
    return f"{notice.message} under toolwire rewrite" if notice.code in _NEW_IDS else notice.message


def _count(number: int, thing: str) -> str:
    return f"{number} {thing}{'s' * (number != 1)}"


def _report(summary: str, faults: Iterable[str], notes: Iterable[str]) -> int:
    lines = [f"fault: {fault}" for fault in faults]
    verdict = lines or ["no faults"]
    write_text("".join(f"{escape(line)}\n" for line in (summary, *verdict, *(f"note: {note}" for note in notes))))
    return 1 if lines else 0
