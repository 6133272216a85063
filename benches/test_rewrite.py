"""Rewriting and repair, against parsing, changing and serialising, and against a plain loop over messages."""

import json

import msgspec
import orjson
import pytest

import toolwire
from tests.data import CORPUS, needs_corpus
from toolwire import pure

from . import rewrite_baselines
from .rewrite_inputs import REPORTING, TARGETS, Input, recorded
from .rewrite_repairs import FAULTS

LONGEST_FOR_THE_TWIN = 1 << 20
each_input = pytest.mark.parametrize("given", REPORTING, ids=lambda given: given.name)


def and_report(*arguments, **options):
    result = toolwire.rewrite_ids(*arguments, **options)
    return result, result.changes, result.notices


def compare_bodies(compare, interface, name, bodies, target, wire, rewrite=toolwire.rewrite_ids):
    rivals = rewrite_baselines.rewrite_ids(target, wire).values()
    for body in bodies:
        answer = json.loads(toolwire.rewrite_ids(body, target, wire=wire).body)
        assert all(json.loads(rival(body)) == answer for rival in rivals)

    def run(function, *arguments, **options):
        return lambda: [function(body, *arguments, **options) for body in bodies]

    size = sum(map(len, bodies))
    shape = {} if TARGETS[target] == wire else {"wire": wire}
    twin = (
        run(pure.rewrite_ids, target, wire=wire) if size < LONGEST_FOR_THE_TWIN and rewrite is not and_report else None
    )
    compare(interface, name, (size, "byte"), run(rewrite, target, **shape), [run(rival) for rival in rivals], twin)


@each_input
def test_rewrite_ids(compare, given):
    compare_bodies(compare, "rewrite_ids", given.name, [given.body()], given.target, given.wire)


@needs_corpus
@pytest.mark.parametrize(
    ("target", "wire"),
    [("anthropic", "anthropic"), ("bedrock", "converse"), ("openai", "chat"), ("responses", "responses")],
)
def test_recorded_requests(compare, target, wire):
    def is_readable(body):
        """The baselines know only plain calls and results."""
        try:
            rewritten = rewrite_baselines.rewrite_ids(target, wire)["orjson"](body)
        except (KeyError, TypeError):
            return False
        return json.loads(rewritten) == json.loads(toolwire.rewrite_ids(body, target).body)

    bodies = list(filter(is_readable, recorded(CORPUS, wire).values()))
    compare_bodies(compare, "rewrite_ids on recordings", f"{target}, {len(bodies)} requests", bodies, target, wire)


@each_input
def test_rewrite_ids_and_read_the_report(compare, given):
    interface = "rewrite_ids, reading changes and notices"
    compare_bodies(compare, interface, given.name, [given.body()], given.target, given.wire, and_report)


@each_input
def test_rewrite_messages(compare, given):
    messages, loop = given.messages(), rewrite_baselines.rewrite_messages(given.target, given.wire)

    def ours():
        return toolwire.rewrite_messages(messages, given.target, wire=given.wire).body

    assert ours() == loop(messages)
    compare("rewrite_messages", given.name, (len(messages), "message"), ours, [lambda: loop(messages)])


def compare_sound(compare, name, bodies, target, wire):
    assert all(toolwire.rewrite_ids(body, target, wire=wire, repair=True).body is body for body in bodies)

    def run(repair):
        return lambda: [toolwire.rewrite_ids(body, target, wire=wire, repair=repair) for body in bodies]

    # A ratio of 0.8 means that repair costs 1.25 times as much.
    compare("sound request: repair on against off", name, (sum(map(len, bodies)), "byte"), run(True), [run(False)])


@pytest.mark.parametrize("given", [it for it in REPORTING if it.ids == "clean"], ids=lambda given: given.name)
def test_repair_of_a_sound_request(compare, given):
    compare_sound(compare, given.name, [given.body()], given.target, given.wire)


@needs_corpus
@pytest.mark.parametrize(("target", "wire"), [*TARGETS.items(), ("gemini", "gemini"), ("groq", "chat")])
def test_repair_of_sound_recordings(compare, target, wire):
    bodies = recorded(CORPUS, wire).values()
    sound = [body for body in bodies if toolwire.rewrite_ids(body, target, wire=wire, repair=True).body is body]
    compare_sound(compare, f"{target}, {len(sound)} recordings", sound, target, wire)


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.name)
@pytest.mark.parametrize(
    "size",
    [
        (3, 300, "code", "compact"),
        (25, 1000, "prose", "ascii"),
        (150, 3000, "unicode", "compact"),
        (5000, 60, "code", "compact"),
    ],
    ids=str,
)
def test_mending(compare, fault, size):
    body = Input(fault.target, fault.wire, "clean", *size, seed=2).body(fault.damage)

    def ours():
        return toolwire.rewrite_ids(body, fault.target, wire=fault.wire, repair=True).body

    def by_hand(loads, dumps):
        def run():
            fault.mend(request := loads(body))
            return dumps(request)

        return run

    rivals = [by_hand(orjson.loads, orjson.dumps), by_hand(msgspec.json.decode, msgspec.json.encode)]
    assert ours() is not body and all(json.loads(rival()) == json.loads(ours()) for rival in rivals)
    compare("mending", f"{fault.target}: {fault.name}, {size[0]}x{size[1]}", (len(body), "byte"), ours, rivals)
