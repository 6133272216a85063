"""The `toolwire` command. Each subcommand is a module with `add_arguments` and `run`."""

import argparse
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from .._backend import BACKEND
from . import check, events, relay, rewrite, serve
from ._input import Unreadable
from ._output import complain

COMMANDS = {
    "events": (events, "print a stream's text, tool calls and end"),
    "relay": (relay, "write a stream again, with each tool call whole"),
    "rewrite": (rewrite, "make a request's history acceptable to a target"),
    "check": (check, "say what is wrong with a stream or a request"),
    "serve": (serve, "run a sidecar in front of a provider"),
}

# What a shell reports for a program that these signals have ended.
INTERRUPTED, PIPE_CLOSED = 130, 141


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        complain(f"{message} (see {self.prog} --help)")
        self.exit(2)


class Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object) -> NoReturn:
        from importlib.metadata import version  # It takes longer to import than toolwire does.

        print(f"toolwire {version('toolwire')} ({BACKEND} backend)")
        parser.exit()


def make_parser() -> Parser:
    parser = Parser(prog="toolwire", description="Makes LLM tool calls survive the wire.")
    parser.add_argument("--version", action=Version, nargs=0, help="show the version and the backend, and exit")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, (module, summary) in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    try:
        args = make_parser().parse_args(argv)
        status: int = args.run(args)
        return status
    except KeyboardInterrupt:
        return INTERRUPTED
    except Unreadable as error:
        complain(str(error))
        return 2
    except OSError as error:
        # What could not be written would be tried again at exit, and fail with a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return PIPE_CLOSED
        complain(f"can't write the output: {error.strerror}")
        return 2
