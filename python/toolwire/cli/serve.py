"""`toolwire serve`: the sidecar."""

import argparse
import sys


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--upstream", required=True, metavar="URL", help="the provider's base URL; each request's path is added to it")
    add("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    add("--port", type=int, default=8080, metavar="N", help="the port to listen on (default: %(default)s)")
    add("--workers", type=int, default=1, metavar="N", help="how many processes serve (default: %(default)s)")
    add("--target", metavar="T", help="whose ID rules to meet, or none (default: by route and upstream host)")
    add("--repair", action="store_true", help="also mend the pairing of calls and results")
    add("--timeout", type=float, default=600, metavar="S", help="the longest upstream silence (default: %(default)s s)")


def run(args: argparse.Namespace) -> int:
    try:
        from .. import serve
    except ModuleNotFoundError as error:
        return _fail(f"{error.name} is missing; install the extra toolwire[serve] (in a clone: pip install '.[serve]')")
    try:
        serve.run(args.upstream, args.host, args.port, args.workers, args.target, args.repair, args.timeout)
    except ValueError as error:
        return _fail(str(error))
    except SystemExit:  # The server has said why it could not start.
        return 2
    return 0


def _fail(message: str) -> int:
    print(f"toolwire serve: {message}", file=sys.stderr)
    return 2
