"""`toolwire check`: what is wrong with a stream or a request, and what toolwire does about it."""

import argparse
from collections.abc import Iterable

from .._events import Notice
from ._detect import WIRES, detect, find_wire
from ._findings import Findings
from ._input import Source, add_file
from ._output import escape, write_text
from ._request import NO_MESSAGES, SavedRequest, add_target_arguments

# Every other notice about a request tells of a step of repair.
_PAIRING_FAULTS = ("missing_result", "orphan_result", "duplicate_result")
_NEW_IDS = ("illegal_id", "duplicate_id", "collision")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_file(parser)
    parser.add_argument("--wire", choices=WIRES, help="the wire or request shape (default: found from the content)")
    add_target_arguments(parser)


def run(args: argparse.Namespace) -> int:
    source = Source(args.file)
    kind = detect(source)
    if kind == "request" or (kind is None and (args.target or args.model)):
        return _check_request(source, args)
    findings = Findings(source, wire := find_wire(source, args.wire))
    form = "a binary stream" if source.is_binary else "a stream" if findings.framed else "unframed JSON"
    calls = _count(len(findings.calls), "whole call")
    summary = f"{form} on the {wire} wire, with {calls}, that ends in {findings.finish.reason}"
    return _report(f"{source.name}: {summary}", findings.faults(), findings.notes())


def _check_request(source: Source, args: argparse.Namespace) -> int:
    request = SavedRequest(source, args.wire, args.target, args.model)
    if request.messages is None:
        raise source.unreadable(NO_MESSAGES)
    summary = f"a request with {_count(len(request.messages), 'message')}"
    if request.shows_its_shape:
        summary += f" in the {request.shape} shape"
    if not request.has_calls:
        summary += " and no tool calls"
    if request.shows_its_shape or args.target:
        summary += f", checked for {request.target}"
    return _report(f"{source.name}: {summary}", map(_with_remedy, request.faults()), ())


def _with_remedy(notice: Notice) -> str:
    if notice.code in _PAIRING_FAULTS:
        return notice.message
    return f"{notice.message} under toolwire rewrite{'' if notice.code in _NEW_IDS else ' --repair'}"


def _count(number: int, thing: str) -> str:
    return f"{number} {thing}" if number == 1 else f"{number} {thing}s"


def _report(summary: str, faults: Iterable[str], notes: Iterable[str]) -> int:
    lines = [f"fault: {fault}" for fault in faults]
    verdict = lines or ["no faults"]
    write_text("".join(f"{escape(line)}\n" for line in (summary, *verdict, *(f"note: {note}" for note in notes))))
    return 1 if lines else 0
