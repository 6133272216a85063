import json

from hypothesis import given, settings
from hypothesis import strategies as st

from .checker import FLAT, LEGAL, WIRES, check_ids, check_pairing, history_key, parts_key, strings, uses
from .requests import encode, history, rewrite, text
from .vendor_rules import check_request

# Few enough to repeat, and chosen so that their rewrites meet each other.
ids = st.one_of(
    st.sampled_from(["a", "a-1", "a-1-2", "a-2", "a:1", "a.1", "a-1-1", "", None, "call-1", "abcDEF123", 7, "7"]),
    st.sampled_from(["x" * 41, "x" * 65, "x" * 66, "é" * 40, "\ud83d", "😀", 'q"\n', "srvtoolu_a", "a:2"]),
    st.text(max_size=4),
)
says = st.tuples(st.just("says"), st.sampled_from(["user", "assistant"]))
targets, wires = st.sampled_from(list(LEGAL)), st.sampled_from(WIRES)


def steps_of(ids):
    return st.lists(
        st.tuples(st.sampled_from(["calls", "results"]), st.lists(ids, min_size=1, max_size=4)) | says, max_size=10
    )


@given(st.lists(st.lists(ids, min_size=1, max_size=4), max_size=6), targets, wires)
def test_sound_turns_come_out_legal_unique_and_paired(core, turns, target, wire):
    messages = history(wire, *[(what, turn) for turn in turns for what in ("calls", "results")])
    out, _ = rewrite(core, messages, target, wire)
    check_ids(out, target, wire)
    check_pairing(out, target, wire)
    found = list(uses(out, wire))
    assert [use.id for use in found if use.is_call] == [use.id for use in found if not use.is_call]


def with_ids_throughout(steps, wire):
    """On Gemini a response whose call has no ID keeps its own as it is, legal or not."""
    if wire != "gemini":
        return steps
    return [(what, given if what == "says" else [id or "b" for id in given]) for what, given in steps]


@given(steps_of(ids), targets, wires)
def test_rewriting_is_idempotent_and_stable_under_appending(core, steps, target, wire):
    messages = history(wire, *with_ids_throughout(steps, wire))
    out, _ = rewrite(core, messages, target, wire)
    check_ids(out, target, wire)
    body = encode(wire, out)
    assert core.rewrite_ids(body, target, wire=wire).body is body
    for length in range(len(messages)):
        assert core.rewrite_messages(messages[:length], target, wire=wire).body == out[:length]


@given(steps_of(ids), targets, wires)
def test_repair_pairs_anything_once_and_loses_nothing(core, steps, target, wire):
    messages = history(wire, *with_ids_throughout(steps, wire))
    out, _ = rewrite(core, messages, target, wire, repair=True)
    check_ids(out, target, wire)
    check_pairing(out, target, wire)
    assert_all_is_said_once(messages, out)
    assert rewrite(core, out, target, wire, repair=True) == (out, [])


def assert_all_is_said_once(messages, out):
    said = "\n".join(strings(out))
    assert all(said.count(words) == 1 for words in strings(messages) if words.startswith("<"))


def is_models(message):
    return message.get("role") in ("assistant", "model") or message.get("type") in (
        "function_call",
        "reasoning",
        "model_output",
    )


def from_other_vendors(rng, messages, wire):
    """Adds what other vendors leave in a history."""
    for at, use in enumerate(
        use for use in uses(messages, wire) if use.is_call and wire in ("anthropic", "converse", "chat")
    ):
        call = use.part.get("function") or use.part.get("toolUse") or use.part
        call["name"] = rng.choice(["ls", "ls", "a.b", "", "x" * 201])
        call["arguments" if wire == "chat" else "input"] = rng.choice(["{}", "", f"<cut {at}>", "[1]", '{"a": 1}'])
    signature = rng.choice(["", "gAAAAB", "EqQBclaude"])
    for message in list(filter(is_models, messages)):
        if wire == "chat":
            message |= rng.choice([{}, {"reasoning_content": "Hm"}, {"reasoning": "Hm", "refusal": None}])
            message["tool_calls"] = message.get("tool_calls", [])
        elif wire == "responses":
            thought = {"type": "reasoning", "id": rng.choice(["rs_1", "7"]), "encrypted_content": signature}
            message |= rng.choice([{}, {"id": f"fc_{rng.random() * 1e9:.0f}" if "call_id" in message else "msg_1"}])
            messages.insert(next(at for at, it in enumerate(messages) if it is message), thought)
        elif wire not in FLAT and isinstance(message[parts_key(wire)], list):
            blocks = {
                "anthropic": [text(""), {"type": "thinking", "thinking": "Hm", "signature": signature}],
                "converse": [
                    {"text": ""},
                    {"reasoningContent": {"reasoningText": {"text": "Hm", "signature": signature}}},
                ],
                "gemini": [{"text": "Hm", "thought": True}],
            }
            message[parts_key(wire)].insert(0, rng.choice(blocks[wire]))


@settings(max_examples=300)
@given(steps_of(st.sampled_from(["a", "b", "a:1", None])), targets, st.randoms(use_true_random=True))
def test_a_switched_history_is_accepted_and_its_repair_does_not_change_as_it_grows(core, steps, target, rng):
    wire = rng.choice(core.targets()[target])
    messages = history(wire, *steps)
    from_other_vendors(rng, messages, wire)

    def mend(messages, model="gemini-3-claude"):
        body = core.rewrite_ids(encode(wire, messages), target, wire=wire, repair=True, model=model).body
        assert core.rewrite_ids(body, target, wire=wire, repair=True, model=model).body is body
        return json.loads(body)

    check_request(mend(messages), target, wire, "gemini-3-claude")
    assert_all_is_said_once(messages, mend(messages)[history_key(wire)])
    # Two things can't be stable: Gemini 3's placeholder, which only the current turn may get, and the error for an
    # output that is yet to come, which the Responses API would take.
    if target != "responses":
        whole = mend(messages, "m")[history_key(wire)]
        for length in range(1, len(messages)):
            if is_models(messages[length]) and not is_models(messages[length - 1]):
                sent = mend(messages[:length], "m")[history_key(wire)]
                assert whole[: len(sent)] == sent
