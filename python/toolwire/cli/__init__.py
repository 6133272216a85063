"""The `toolwire` command."""

import argparse
from collections.abc import Sequence

from . import serve


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="toolwire")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    command = commands.add_parser("serve", help="run a sidecar in front of a provider")
    serve.add_arguments(command)
    command.set_defaults(run=serve.run)
    args = parser.parse_args(argv)
    status: int = args.run(args)
    return status
