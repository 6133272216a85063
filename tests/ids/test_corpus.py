import json
import random
import re

import pytest

from tests.data import CORPUS, needs_corpus

from .checker import LEGAL, check_ids, check_pairing, history_key, parts_key, strings, uses
from .vendor_rules import check_request

pytestmark = needs_corpus
each_wire = pytest.mark.parametrize("wire", ["anthropic", "converse", "chat", "responses", "gemini"])

ONE_ID_TWICE = {"anthropic-b7b6e7", "anthropic-045442"}


def recordings(wire):
    """Each name, body and model. A Gemini request's model is in its URL, and so in the file's name."""
    paths = sorted((CORPUS / "requests" / wire).glob("*.json"))
    assert paths
    return [(path.stem, path.read_bytes(), path.stem[7:-7] or None if wire == "gemini" else None) for path in paths]


def is_stored(request):
    return bool(request.get("previous_response_id") or request.get("conversation"))


def accepting_target(name, wire):
    provider = name.split("-")[0]
    if wire == "chat":
        # The other Chat hosts have no target. Some of them issue, and take, IDs of over 40 characters.
        known = ("openai", "mistral", "deepseek", "groq", "cerebras")
        return provider if provider in known else "openai" if provider == "azure" else "responses"
    return "deepseek" if provider == "deepseek" else "bedrock" if wire == "converse" else wire


@each_wire
@pytest.mark.parametrize("repair", [False, True])
def test_an_accepted_request_is_left_alone(core, wire, repair):
    for name, body, model in recordings(wire):
        target = "gemini" if name.startswith("google") else accepting_target(name, wire)
        result = core.rewrite_ids(body, target, wire=wire, repair=repair, model=model)
        assert (result.body is body) == (result.notices == []) == (name not in ONE_ID_TWICE), name


@each_wire
def test_the_shape_is_found(core, wire):
    for name, body, _ in recordings(wire):
        assert core.scan_request(body).wire == wire, name
        for target in ("anthropic", "mistral"):
            assert core.rewrite_ids(body, target) == core.rewrite_ids(body, target, wire=wire), name


@each_wire
@pytest.mark.parametrize("target", LEGAL)
def test_every_target_accepts_the_new_ids(core, wire, target):
    for _, body, _ in recordings(wire):
        request = json.loads(core.rewrite_ids(body, target, wire=wire).body)
        if not is_stored(request):
            check_ids(request[history_key(wire)], target, wire)
        check_pairing(request[history_key(wire)], target, wire, is_stored(request))


def mend(core, body, target, wire):
    """Repairs for a model that the target has, and checks the result by the vendor's rules."""
    model = {"gemini": "gemini-3-pro", "bedrock": "anthropic.claude"}.get(target, "m")
    mended = core.rewrite_ids(body, target, wire=wire, repair=True, model=model).body
    assert core.rewrite_ids(mended, target, wire=wire, repair=True, model=model).body is mended
    request = json.loads(mended)
    check_request(request, target, wire, model)
    kept = "\n".join(strings(request[history_key(wire)]))
    assert all(text in kept or json.dumps(text) in kept for text in strings(json.loads(body)[history_key(wire)]))
    return request


def targets_of(core, wire):
    return [target for target, shapes in core.targets().items() if wire in shapes]


@each_wire
def test_every_other_vendor_accepts_the_repair(core, wire):
    for target in targets_of(core, wire):
        for _, body, _ in recordings(wire):
            mend(core, body, target, wire)


def test_mistrals_own_validator_accepts_the_repair(core):
    validator = pytest.importorskip("mistral_common.protocol.instruct.validator")
    from mistral_common.protocol.instruct.converters import convert_openai_messages

    def is_accepted(body):
        messages = json.loads(body)["messages"]
        for message in messages:  # The library knows fewer kinds of media than the API.
            if isinstance(message.get("content"), list):
                message["content"] = "\n".join(part.get("text", "media") for part in message["content"])
        try:
            validator.MistralRequestValidatorV11(validator.ValidationMode.serving).validate_messages(
                convert_openai_messages(messages)
            )
        except validator.MistralCommonException:
            return False
        return True

    bodies = {name: body for name, body, _ in recordings("chat")}
    assert sum(map(is_accepted, bodies.values())) < len(bodies) / 4
    for name, body in bodies.items():
        assert is_accepted(core.rewrite_ids(body, "mistral", repair=True).body), name


def disturb(rng, messages, wire):
    """Removes, repeats or moves one result."""
    results, key = [use for use in uses(messages, wire) if not use.is_call], parts_key(wire)
    if not results:
        return
    use, action = rng.choice(results), rng.choice(["remove", "repeat", "move"])
    if action != "repeat" and use.block is None:
        del messages[use.message]
    elif action != "repeat":
        del messages[use.message][key][use.block]
        messages[:] = [message for message in messages if message[key]]
    if action != "remove":
        lists = [message[key] for message in messages if isinstance(message.get(key), list)]
        place = messages if use.block is None else rng.choice(lists)
        place.insert(rng.randint(0, len(place)), use.part)


@each_wire
def test_repair_mends_disturbed_results_and_loses_nothing(core, wire):
    for target in targets_of(core, wire):
        rng = random.Random(target)
        for _, body, _ in recordings(wire):
            request = json.loads(body)
            if not is_stored(request):
                for _ in range(rng.randint(1, 3)):
                    disturb(rng, request[history_key(wire)], wire)
                mend(core, json.dumps(request).encode(), target, wire)


def test_of_the_recorded_signatures_claude_keeps_its_own_and_loses_those_of_known_vendors(core):
    def is_kept(signature):
        messages = [{"role": "assistant", "content": [{"type": "thinking", "signature": signature}]}]
        return core.rewrite_messages(messages, repair=True).body is messages

    def signatures(pattern, key):
        texts = (path.read_text() for path in CORPUS.glob(pattern))
        found = {signature for text in texts for signature in re.findall(rf'"{key}": ?"([\w+/=-]+)"', text)}
        assert len(found) > 5
        return {signature for signature in found if "REDACTED" not in signature}

    assert all(map(is_kept, signatures("*/anthropic/anthropic-*", "signature")))
    assert not any(map(is_kept, signatures("*/responses/openai-*", "encrypted_content")))
    geminis = signatures("*/gemini/*", "thought_?[sS]ignature")
    assert [signature[:12] for signature in geminis if is_kept(signature)] == []
