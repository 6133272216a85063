import json
import random

import pytest

from tests.data import CORPUS, needs_corpus

from .checker import LEGAL, WIRES, check_ids, check_pairing, history_key, strings, uses

pytestmark = [needs_corpus, pytest.mark.parametrize("wire", WIRES)]

ONE_ID_TWICE = {"anthropic-b7b6e7", "anthropic-045442"}


def recordings(wire):
    paths = sorted((CORPUS / "requests" / wire).glob("*.json"))
    assert paths
    return [(path.stem, path.read_bytes()) for path in paths]


def is_stored(request):
    return bool(request.get("previous_response_id") or request.get("conversation"))


def accepting_target(name, wire):
    """Other Chat hosts have no target: some of them issue, and take, IDs of over 40 characters."""
    if wire == "chat":
        return {"openai": "openai", "azure": "openai", "mistral": "mistral"}.get(name.split("-")[0], "responses")
    return "bedrock" if wire == "converse" else wire


@pytest.mark.parametrize("repair", [False, True])
def test_an_accepted_request_is_left_alone(core, wire, repair):
    for name, body in recordings(wire):
        result = core.rewrite_ids(body, accepting_target(name, wire), wire=wire, repair=repair)
        assert (result.body is body) == (result.notices == []) == (name not in ONE_ID_TWICE), name


@pytest.mark.parametrize("target", LEGAL)
def test_every_target_accepts_the_rewrite(core, wire, target):
    for _, body in recordings(wire):
        request = json.loads(core.rewrite_ids(body, target, wire=wire).body)
        if not is_stored(request):
            check_ids(request[history_key(wire)], target, wire)
        check_pairing(request[history_key(wire)], target, wire, is_stored(request))


def disturb(rng, messages, wire):
    """Removes, repeats or moves one result."""
    results = [use for use in uses(messages, wire) if not use.is_call]
    if not results:
        return
    use, action = rng.choice(results), rng.choice(["remove", "repeat", "move"])
    if action != "repeat" and use.block is None:
        del messages[use.message]
    elif action != "repeat":
        del messages[use.message]["content"][use.block]
        messages[:] = [message for message in messages if message["content"]]
    if action != "remove":
        lists = [message["content"] for message in messages if isinstance(message.get("content"), list)]
        place = messages if use.block is None else rng.choice(lists)
        place.insert(rng.randint(0, len(place)), use.part)


@pytest.mark.parametrize("target", LEGAL)
def test_repair_mends_disturbed_results_and_loses_nothing(core, wire, target):
    rng = random.Random(target)
    for name, body in recordings(wire):
        request = json.loads(body)
        if is_stored(request):
            continue
        messages = request[history_key(wire)]
        for _ in range(rng.randint(1, 3)):
            disturb(rng, messages, wire)
        body = json.dumps({history_key(wire): messages}).encode()
        mended = json.loads(core.rewrite_ids(body, target, wire=wire, repair=True).body)[history_key(wire)]
        check_ids(mended, target, wire)
        check_pairing(mended, target, wire)
        kept = "\n".join(strings(mended))
        assert all(text in kept or json.dumps(text) in kept for text in strings(messages)), name
