"""Decides what is done with a request: its wire, what its reply may hold, and whose history rules it must meet.

Both steps are pure functions that return plain data, so the sidecar asks once and keeps the answer.
"""

import posixpath
import re
from functools import lru_cache
from typing import Literal, TypeAlias

from msgspec import Struct, structs

from .._backend import core
from .._events import Wire

ReplyKind: TypeAlias = Literal["turn", "stored", "listed", "foreign", "none"]
"""What a reply may hold.

turn: a model's new turn. It is mended, screened by `on_call` and reported.
stored: an earlier turn, fetched again or resumed. It is mended and screened, but its usage is not new.
listed: items of earlier turns. They are only screened: a new ID would part a call from its result.
foreign: perhaps calls, in a format that is none of the wires. `on_call` can't see them, so it lets none through.
none: no calls.
"""


class Route(Struct, frozen=True):
    """What the method and the path show."""

    wire: Wire
    reply: ReplyKind
    has_history: bool = False
    """Whether the request's body must be read."""
    is_generic: bool = False
    """Whether an app may well have the same path for something else, as with /chats/1/messages."""
    marker: bytes = b""
    """Bytes that the body holds if it has the wire's shape."""
    model: str = ""
    """The model that the path names."""
    streams: bool = False
    """Whether the path asks for Bedrock's binary event stream."""
    is_bedrock: bool = False

    @property
    def error_format(self) -> str:
        return "bedrock" if self.is_bedrock else self.wire


class Plan(Struct, frozen=True):
    """`target` is None if the history is to be left alone."""

    wire: Wire
    reply: ReplyKind
    target: str | None = None
    repair: bool = False
    model: str = ""


def _turn(wire: Wire, *, is_generic: bool = False, marker: bytes = b"") -> Route:
    return Route(wire, "turn", has_history=True, is_generic=is_generic, marker=marker)


_ID = r"[^/]+"
_VERSION = r"/v\d\w*"  # /v1, /v1beta, /v1beta1
_VERTEX = r":(stream)?rawPredict"
_BEDROCK = r"/invoke(-with-response-stream)?"
_CALLS_IN_ANOTHER_FORMAT = (
    rf"{_VERSION}/threads/runs|/threads/thread_[^/]*/runs(/.+)?",  # OpenAI's Assistants
    rf"{_VERSION}/agents/sessions(/.+)?",  # OpenAI's agents
    rf"{_VERSION}/sessions/{_ID}/(events|threads)(/.+)?",  # Anthropic's managed agents
    rf"{_VERSION}/conversations(/{_ID}(/history|/restart)?)?",  # Mistral's agents
    rf"/chatkit/threads/{_ID}/items|/evals/{_ID}/runs/{_ID}/output_items(/{_ID})?",
    rf"/messages/batches/{_ID}/results|{_VERSION}/batches(/{_ID})?",  # Gemini puts a batch's replies in its status
    rf"{_VERSION}/files/{_ID}(/content|:download)",  # a batch's output
)

# By the end of the path; the first match wins.
_ROUTES = [
    (methods.split(), re.compile(f"({ending})/*$", re.IGNORECASE), route)
    for methods, ending, route in [
        ("POST", r"/(chat|agents)/completions", _turn("chat")),
        ("POST", rf"/publishers/mistralai/models/{_ID}{_VERTEX}", _turn("chat")),
        ("GET", rf"/chat/completions(/{_ID}/messages)?", Route("chat", "listed")),
        ("GET POST", rf"/chat/completions/{_ID}", Route("chat", "stored")),
        ("POST", rf"{_VERSION}/responses", _turn("responses")),
        ("POST", r"/responses", _turn("responses", is_generic=True)),
        ("POST", r"/responses/compact", Route("responses", "listed", has_history=True)),
        ("POST", r"/responses/input_tokens", Route("responses", "none", has_history=True)),
        ("GET", rf"/responses/{_ID}/input_items", Route("responses", "listed")),
        ("POST", r"/responses/.+/cancel", Route("responses", "stored")),
        ("GET", r"/responses/.+", Route("responses", "stored")),  # A gateway's IDs may be base64, with slashes.
        ("GET POST", rf"/conversations/{_ID}/items(/{_ID})?", Route("responses", "listed")),
        ("POST", rf"{_VERSION}/messages", _turn("anthropic")),
        ("POST", rf"/threads/{_ID}/messages", None),  # OpenAI's Assistants
        ("POST", r"/messages", _turn("anthropic", is_generic=True, marker=b'"max_tokens"')),
        ("POST", rf"/messages/count_tokens|/models/count-tokens{_VERTEX}", Route("anthropic", "none", True)),
        ("POST", rf"(/anthropic/models/|[/.]anthropic\.)[^/]{{1,256}}({_VERTEX}|{_BEDROCK})", _turn("anthropic")),
        # The ARN of an inference profile, for one, does not name its vendor.
        ("POST", rf"{_VERTEX}|{_BEDROCK}", _turn("anthropic", marker=b'"anthropic_version"')),
        ("POST", r"/converse(-stream)?", _turn("converse")),
        ("POST", r":(stream)?GenerateContent", _turn("gemini")),
        ("POST", rf"({_VERSION}|/locations/{_ID})/interactions", _turn("interactions")),
        ("POST", r"/interactions", _turn("interactions", is_generic=True)),
        ("POST", rf"/interactions/{_ID}[/:]cancel", Route("interactions", "stored")),
        ("GET", rf"/interactions/{_ID}", Route("interactions", "stored")),
        # Every SDK finds the message in Anthropic's error format.
        ("GET POST", "|".join(_CALLS_IN_ANOTHER_FORMAT), Route("anthropic", "foreign")),
    ]
]

_GOOGLE_MODEL = re.compile(r"/(?:tunedM|m)odels/([^/]+):\w+/*$")
_BEDROCK_MODEL = re.compile(r"/model/(.+)/(?:converse|invoke)(-stream|-with-response-stream)?/*$")
_MODEL_SOCKET = re.compile(rf"(/responses|/realtime|{_VERSION}/live(/.+)?|/interactions|Bidi\w+)/*$", re.IGNORECASE)
_NOT_PATH = re.compile(r"[?#].*|;[^/]*", re.DOTALL)
_LONGEST_PATH = 4096  # Bedrock's model IDs, the longest part, have at most 2,048 characters.


def find_route(method: str, host: str, path: str) -> Route | None:
    """`path` is percent-decoded and has no query. Any host may serve any route."""
    # A cache of long paths would hold as much memory as a client cared to send.
    return (_find_cached if len(path) <= _LONGEST_PATH else _find)(method, path)


def _find(method: str, path: str) -> Route | None:
    # A gateway's own HTTP client may turn /chat/./completions or /chat/completions%3F into the real route.
    resolved = posixpath.normpath(_NOT_PATH.sub("", path))
    route = _match(method, resolved[-_LONGEST_PATH:])
    if route is None and resolved != path:
        return _match(method, path[-_LONGEST_PATH:])
    return route


_find_cached = lru_cache(maxsize=256)(_find)


def _match(method: str, path: str) -> Route | None:
    route = next((route for methods, ending, route in _ROUTES if method in methods and ending.search(path)), None)
    if route is None:
        return None
    if bedrock := _BEDROCK_MODEL.search(path):
        return structs.replace(route, model=bedrock[1], streams=bool(bedrock[2]), is_bedrock=True)
    if google := _GOOGLE_MODEL.search(path):
        return structs.replace(route, model=google[1])
    if path.lower().rstrip("/").endswith(("/invoke", "/converse")):
        return structs.replace(route, is_generic=True)
    return route


def is_model_socket(path: str) -> bool:
    """Whether a WebSocket at this path carries a model's calls."""
    return _MODEL_SOCKET.search(path[-_LONGEST_PATH:]) is not None


def decide(
    method: str,
    host: str,
    path: str,
    model: str,
    *,
    has_shape: bool = True,
    has_marker: bool = True,
    target: str | None = None,
    repair: bool | None = None,
    chosen: str | None = None,
) -> Plan | None:
    """None if the request and its reply are not ours.

    `model`, `has_shape` and `has_marker` describe the body. `target` and `repair` are the options. `chosen` is what a
    `target` function gave for this very request, so unlike a named target it holds on any wire.
    """
    route = find_route(method, host, path)
    if route is None:
        return None
    if not route.has_history:
        return Plan(route.wire, route.reply)
    if not (has_marker and _speaks_the_wire(route, path, model, has_shape)):
        if route.reply == "none" or (route.is_generic and not model and not has_shape):
            return None
        return Plan(route.wire, "foreign")  # A lenient server may still answer it with calls.
    model = model or route.model
    if (chosen or target) == "none":
        return Plan(route.wire, route.reply, model=model)
    target, repairs = core.choose_target(host, route.wire, model, target=chosen or target, repair=repair)
    if chosen and chosen != target:
        target, repairs = chosen, bool(repair)
    return Plan(route.wire, route.reply, target, repairs, model)


def decide_unread(route: Route, may_be_json: bool) -> Plan:
    """For a body that toolwire can't read. The server may be able to, so on a provider's path its reply counts."""
    if route.is_generic or route.marker or not may_be_json:
        return Plan(route.wire, "foreign")
    return Plan(route.wire, route.reply)


def reads_reply(plan: Plan, has_on_call: bool) -> bool:
    return has_on_call if plan.reply in ("listed", "foreign") else plan.reply != "none"


def _speaks_the_wire(route: Route, path: str, model: str, has_shape: bool) -> bool:
    if route.is_generic:
        return has_shape and bool(model)
    # A request that names a model on a provider's own path needs no history, as with a stored prompt.
    is_providers_path = route.wire == "chat" or path.count("/") <= 2
    return has_shape or bool(route.model) or (bool(model) and is_providers_path)
