"""`toolwire serve`: the sidecar."""

import argparse
import os
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

_TRUTH = {"1": True, "true": True, "yes": True, "on": True, "0": False, "false": False, "no": False, "off": False}


def _switch(text: str) -> bool:
    if text.lower() not in _TRUTH:
        raise ValueError("expected 1 or 0")
    return _TRUTH[text.lower()]


def _upstreams(text: str) -> list[str]:
    return text.replace(",", " ").split()


class Flag(NamedTuple):
    name: str
    """That of the argument of `toolwire.serve.run`, which has the defaults."""
    parse: Callable[[str], Any]
    metavar: str
    help: str


FLAGS = [
    Flag("upstream", _upstreams, "[/PREFIX=]URL", "a provider's base URL; repeat it with a path prefix for each"),
    Flag("host", str, "HOST", "the address to listen on (default: 127.0.0.1)"),
    Flag("port", int, "N", "the port to listen on (default: 8080)"),
    Flag("workers", int, "N", "how many threads serve (default: 1)"),
    Flag("target", str, "T", "whose history rules to meet, or none (default: by route and upstream host)"),
    Flag("repair", _switch, "", "mend what the target would refuse in a history (default: on its vendor's own host)"),
    Flag("live", _switch, "", "pass arguments on as they come"),
    Flag("hooks", str, "MODULE", "a module or a .py file whose on_call, on_event and target are used"),
    Flag("timeout", float, "S", "the longest that either side may be silent or stop reading (default: 600)"),
    Flag("drain", float, "S", "how long open requests get after SIGTERM (default: 25)"),
    Flag("proxy", str, "URL", "an HTTP proxy to reach the upstreams through"),
    Flag("body_memory", int, "MIB", "the most request bodies to hold at once, in MiB (default: 256)"),
    Flag("capture", str, "DIR", "keep each reply that was mended, broken or faulty, for toolwire check"),
]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Each flag can also be set in the environment, as TOOLWIRE_PORT or TOOLWIRE_BODY_MEMORY."
    for flag in FLAGS:
        option = "--" + flag.name.replace("_", "-")
        if flag.parse is _switch:
            parser.add_argument(option, action=argparse.BooleanOptionalAction, help=flag.help)
        elif flag.parse is _upstreams:
            parser.add_argument(option, action="append", metavar=flag.metavar, help=flag.help)
        else:
            parser.add_argument(option, type=flag.parse, metavar=flag.metavar, help=flag.help)


def run(args: argparse.Namespace) -> int:
    from .. import serve

    try:
        given = {flag.name: value for flag in FLAGS if (value := _value(flag, args)) is not None}
        if "upstream" not in given:
            return _fail("give --upstream, or set TOOLWIRE_UPSTREAM")
        serve.run(**given)
    except (ValueError, TypeError) as error:
        return _fail(str(error))
    except ImportError:
        return _fail("the sidecar is part of toolwire's native module, which this installation lacks")
    return 0


def _value(flag: Flag, args: argparse.Namespace) -> Any:
    """The flag's value, or else its variable's, or else None."""
    if (value := getattr(args, flag.name)) is not None:
        return value
    variable = f"TOOLWIRE_{flag.name.upper()}"
    text = os.environ.get(variable, "").strip()
    # Kubernetes sets TOOLWIRE_PORT=tcp://address:port in every pod, once there is a Service named toolwire.
    if not text or (flag.name == "port" and text.startswith("tcp://")):
        return None
    try:
        return flag.parse(text)
    except ValueError as error:
        raise ValueError(f"{variable} is not valid: {error}") from None


def _fail(message: str) -> int:
    print(f"toolwire serve: {message}", file=sys.stderr)
    return 2
