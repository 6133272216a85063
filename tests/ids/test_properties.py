from hypothesis import given
from hypothesis import strategies as st

from .checker import LEGAL, WIRES, check_ids, check_pairing, strings, uses
from .requests import encode, history, rewrite

# Few enough to repeat, and chosen so that their rewrites meet each other.
ids = st.one_of(
    st.sampled_from(["a", "a-1", "a-1-2", "a-2", "a:1", "a.1", "a-1-1", "", None, "call-1", "abcDEF123", 7, "7"]),
    st.sampled_from(["x" * 41, "x" * 65, "x" * 66, "é" * 40, "\ud83d", "😀", 'q"\n', "srvtoolu_a"]),
    st.text(max_size=4),
)
id_lists = st.lists(ids, min_size=1, max_size=4)
says = st.tuples(st.just("says"), st.sampled_from(["user", "assistant"]))
any_steps = st.lists(st.tuples(st.sampled_from(["calls", "results"]), id_lists) | says, max_size=10)
targets, wires = st.sampled_from(list(LEGAL)), st.sampled_from(WIRES)


@given(st.lists(id_lists, max_size=6), targets, wires)
def test_sound_turns_come_out_legal_unique_and_paired(core, turns, target, wire):
    messages = history(wire, *[(what, turn) for turn in turns for what in ("calls", "results")])
    out, _ = rewrite(core, messages, target, wire)
    check_ids(out, target, wire)
    check_pairing(out, target, wire)
    found = list(uses(out, wire))
    assert [use.id for use in found if use.is_call] == [use.id for use in found if not use.is_call]


@given(any_steps, targets, wires)
def test_rewriting_is_idempotent_and_stable_under_appending(core, steps, target, wire):
    messages = history(wire, *steps)
    out, _ = rewrite(core, messages, target, wire)
    check_ids(out, target, wire)
    body = encode(wire, out)
    assert core.rewrite_ids(body, target, wire=wire).body is body
    for length in range(len(messages)):
        assert core.rewrite_messages(messages[:length], target, wire=wire).body == out[:length]


@given(any_steps, targets, wires)
def test_repair_pairs_anything_once_and_loses_nothing(core, steps, target, wire):
    messages = history(wire, *steps)
    out, _ = rewrite(core, messages, target, wire, repair=True)
    check_ids(out, target, wire)
    check_pairing(out, target, wire)
    texts = list(strings(out))
    assert all(texts.count(text) == 1 for text in strings(messages) if text.startswith("<"))
    assert rewrite(core, out, target, wire, repair=True) == (out, [])
