"""The `toolwire` command. Each subcommand is a module with `add_arguments` and `run`."""

import argparse
import importlib
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from .._backend import BACKEND
from ._input import Unreadable
from ._output import complain

COMMANDS = {
    "events": "print a stream's text, tool calls and end",
    "relay": "write a stream again, with each tool call whole",
    "rewrite": "make a request's history acceptable to a target",
    "check": "say what is wrong with a stream or a request",
    "serve": "run a sidecar in front of a provider",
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


def make_parser(argv: Sequence[str]) -> Parser:
    parser = Parser(prog="toolwire", description="Makes LLM tool calls survive the wire.")
    parser.add_argument("--version", action=Version, nargs=0, help="show the version and the backend, and exit")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        # The other commands' modules would cost a sidecar a megabyte, and each command its start-up time.
        if name in argv:
            module = importlib.import_module(f".{name}", __name__)
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    try:
        argv = sys.argv[1:] if argv is None else argv
        args = make_parser(argv).parse_args(argv)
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
