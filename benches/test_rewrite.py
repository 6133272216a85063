"""Rewriting IDs, against parsing, changing and serialising, and against a plain loop over messages."""

import json

import pytest

import toolwire
from tests.data import CORPUS, needs_corpus
from toolwire import pure
from toolwire._rewrite import TARGETS

from . import rewrite_baselines
from .rewrite_inputs import REPORTING, recorded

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

    compare_bodies(
        compare, "rewrite_ids", f"{target}-recorded", list(filter(is_readable, recorded(CORPUS, wire))), target, wire
    )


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
