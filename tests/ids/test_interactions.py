"""The IDs and pairing of Gemini's Interactions requests, judged by google-genai's types."""

import json

import pytest
from google.genai import interactions
from pydantic import TypeAdapter

from .requests import call, encode, history, result, rewrite, says

WIRE = "interactions"


def test_repeated_ids_are_made_unique_and_the_shape_is_found(core):
    steps = history(WIRE, *[("calls", ["a"]), ("results", ["a"])] * 2)
    out = json.loads(core.rewrite_ids(encode(WIRE, steps), "gemini").body)["input"]
    assert [step.get("id") or step["call_id"] for step in out] == ["a", "a", "a-2", "a-2"]


def test_the_sdk_reads_what_repair_adds(core):
    steps = history(WIRE, ("results", ["x"]), ("calls", ["a", "b"]), ("says", "user"), ("results", ["b"]))
    out, _ = rewrite(core, steps, "gemini", WIRE, repair=True)
    read = TypeAdapter(list[interactions.Step]).validate_python(out)
    assert [step.model_dump(exclude_unset=True) for step in read] == out
    assert [step.type for step in read] == [
        "user_input",
        *["function_call"] * 2,
        *["function_result"] * 2,
        "user_input",
    ]
    assert [(step.call_id, step.is_error) for step in read[3:5]] == [("b", None), ("a", True)]


def test_steps_that_are_sdk_objects(core):
    made, answer = (
        interactions.FunctionCallStep(**call(WIRE, "a")),
        interactions.FunctionResultStep(**result(WIRE, "a")),
    )
    out = core.rewrite_messages([made, answer] * 2, "gemini").body
    assert (out[2].id, out[3].call_id, made.id) == ("a-2", "a-2", "a")


SEARCH = [
    {"type": "google_search_call", "id": "a", "signature": "c2ln"},
    {"type": "google_search_result", "call_id": "a"},
]


@pytest.mark.parametrize(
    ("steps", "more"),
    [
        ([result(WIRE, "a")], {"previous_interaction_id": "v1_1"}),
        ([says(WIRE, "user", "go"), call(WIRE, "a")], {"continuation_token": "t"}),
        ([*SEARCH, call(WIRE, "a"), {"type": "thought"}, says(WIRE, "assistant", "so"), result(WIRE, "a")], {}),
        ([{"type": "text", "text": "go"}], {}),
        ("go", {}),
    ],
    ids=["stored call", "resumed", "google's tools", "bare content", "a string"],
)
def test_a_sound_request_stays(core, steps, more):
    body = encode(WIRE, steps, **more)
    for wire in (WIRE, None):
        assert core.rewrite_ids(body, "gemini", wire=wire, repair=True).body is body
