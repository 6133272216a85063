"""Strategies that send known calls down a wire, in pieces, interleaved, and with the faults seen in the field."""

import itertools
import json

from hypothesis import strategies as st

from .build import (
    CLEAN_END,
    CREATED,
    DONE,
    FINISH,
    MESSAGE_START,
    ROLE,
    START,
    STOP,
    TEXT_END,
    B,
    added,
    arguments_done,
    block_stop,
    call_frames,
    call_step,
    completed,
    delta,
    function_call,
    header,
    item,
    item_done,
    json_delta,
    message_end,
    partial,
    parts,
    piece,
    say,
    step_start,
    text_block,
    text_frames,
    tool_start,
)
from .eventstream import from_sse

words = st.text('ab {}[]":,\\\né\u2028\U0001f600', max_size=6)
scalars = st.none() | st.booleans() | st.integers(-9, 10**12) | st.sampled_from([0.5, -1e-7]) | words
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, min_size=1, max_size=2) | st.dictionaries(words, inner, min_size=1, max_size=2),
    max_leaves=3,
)
tools = st.tuples(st.sampled_from(["read", "write"]), st.dictionaries(words, values, max_size=2))


def some(draw, *faults):
    return draw(st.sets(st.sampled_from(faults), max_size=3))


def pieces_of(draw, text):
    """Cut between UTF-16 units, as a JavaScript server would."""
    units = "".join(map(chr, memoryview(text.encode("utf-16")).cast("H")[1:]))
    cuts = sorted(draw(st.sets(st.integers(1, len(units) - 1), max_size=3)))
    return [units[start:end] for start, end in itertools.pairwise([0, *cuts, len(units)])]


def spelled(draw, arguments):
    return json.dumps(arguments, **draw(st.sampled_from([{}, {"ensure_ascii": False}, {"indent": 1}])))


def streamed_pieces(draw, text):
    """Deltas that can be read as `text`, with a recovery if need be."""
    pieces = pieces_of(draw, text)
    ways = [
        pieces,
        pieces,
        list(itertools.accumulate(pieces)),
        [*pieces, text],
        ["{}", *pieces],
        [json.dumps(text)],
        [*pieces, "<|call|>"],
    ]
    return draw(st.sampled_from([*ways, [], [""]] if text == "{}" else ways))


def interleaved(draw, runs):
    """The runs start in their order."""
    started, waiting, frames = [], [list(run) for run in runs if run], []
    while choices := [run for run in started if run] + waiting[:1]:
        run = choices[draw(st.integers(0, len(choices) - 1))]
        if waiting and run is waiting[0]:
            started.append(waiting.pop(0))
        frames.append(run.pop(0))
    return frames


def responses(draw, calls):
    keys = draw(st.sampled_from(["all", "changing item IDs", "one index", "no index"]))
    serial, runs, output = itertools.count(), [], []

    def place(n, id_key):
        index = {"one index": 0, "no index": ...}.get(keys, n)
        return {"output_index": index, id_key: f"x{next(serial)}" if keys == "changing item IDs" else f"fc_{n}"}

    for n, (name, arguments) in enumerate(calls):
        text, final = spelled(draw, arguments), some(draw, "arguments", "item", "terminal")
        pieces = (
            draw(st.sampled_from([[], [B], [text[:-1]], pieces_of(draw, text)]))
            if final
            else streamed_pieces(draw, text)
        )
        run = [added(n, name=name, **place(n, "id")), *(delta(n, piece, **place(n, "item_id")) for piece in pieces)]
        # Without an index of its own, a delta before its header could be another call's.
        if "index" not in keys and any(pieces[:1]) and draw(st.booleans()):
            run[:2] = run[1::-1]
        if "arguments" in final:
            run.append(arguments_done(n, B if "item" in final else text, **place(n, "item_id")))
        if "item" in final or draw(st.booleans()):
            run += [item_done(n, text if "item" in final else "", name=name, **place(n, "id"))] * draw(
                st.integers(1, 2)
            )
        if "terminal" in final:
            output.append(item(n, text, name=name))
        runs.append(run)
    return [CREATED, *interleaved(draw, runs), completed(*output)]


def chat(draw, calls):
    indexes = draw(st.sampled_from([[0, 1, 2], [1, 2, 3], [-1, 0, 1], [0] * 3, [...] * 3]))
    faults = some(draw, "ID again", "name again", "empty labels", "finish reasons", "an object", "no empty header")
    finish, empty, runs = "stop" if "finish reasons" in faults else None, "" if "empty labels" in faults else ..., []
    for n, (name, arguments) in enumerate(calls):
        text = spelled(draw, arguments)
        pieces = [arguments] if "an object" in faults else streamed_pieces(draw, text)
        if len(set(indexes)) == 1:
            pieces = pieces_of(draw, text)  # Where calls share an index, only a whole object shows that one has ended.
        id, again = f"call_{n}" if "ID again" in faults else empty, name if "name again" in faults else empty
        if "name again" in faults:
            id = f"call_{n}"  # With no ID, a name beside a second object opens another call.
        first, *others = pieces if pieces and "no empty header" in faults else ["", *pieces]
        runs.append(
            [
                header(indexes[n], f"call_{n}", first, name, finish),
                *(piece(indexes[n], text, id, again, finish) for text in others),
            ]
        )
    frames = interleaved(draw, runs) if len(set(indexes)) > 1 else itertools.chain(*runs)
    return [ROLE, *frames, draw(st.sampled_from([FINISH, DONE, say("stop"), say("tool_calls") + say("stop") + DONE]))]


def anthropic(draw, calls):
    runs = []
    for n, (name, arguments) in enumerate(calls):
        faults = some(draw, "input in the start", "no input", "no stop")
        whole = "input in the start" in faults
        pieces = [] if whole else streamed_pieces(draw, spelled(draw, arguments))
        start = tool_start(n, name=name, input=arguments if whole else ... if "no input" in faults else {})
        runs.append([start, *(json_delta(n, piece) for piece in pieces), b"" if "no stop" in faults else block_stop(n)])
    runs.append(text_frames(len(calls), "Hi"))
    return [
        MESSAGE_START * draw(st.integers(1, 2)),
        *interleaved(draw, runs),
        message_end(draw(st.sampled_from(["tool_use", "end_turn"]))),
    ]


def blocks(wire, draw, calls):
    """Converse and Interactions."""
    runs = []
    for n, (name, arguments) in enumerate(calls):
        *run, stop = call_frames(wire, n, *streamed_pieces(draw, spelled(draw, arguments)), name=name)
        faults = some(draw, "arguments in the start", "no stop")
        if wire == "interactions" and "arguments in the start" in faults:
            run = [step_start(n, call_step(n, name=name, arguments=arguments))]
        runs.append(run if "no stop" in faults else [*run, stop])
    runs.append(text_block(wire, len(calls), "Hi"))
    return [START[wire], *interleaved(draw, runs), draw(st.sampled_from([CLEAN_END, TEXT_END]))[wire]]


def by_path(draw, path, value):
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from by_path(draw, f"{path}[{json.dumps(key)}]", inner)
    elif isinstance(value, str):
        cut = draw(st.integers(0, len(value)))
        yield partial(path, stringValue=value[:cut], willContinue=True) + partial(path, stringValue=value[cut:])
    else:
        yield partial(path, **{{bool: "boolValue", type(None): "nullValue"}.get(type(value), "numberValue"): value})


def gemini(draw, calls):
    frames = []
    for n, (name, arguments) in enumerate(calls):
        text, id = json.dumps(arguments), f"call_{n}"
        match draw(st.sampled_from(["whole", "nameless", "by path"])):
            case "whole":
                frames.append(parts(function_call(text, name, id=id)))
            case "nameless":
                frames += [parts(function_call("{}", name, id=id)), parts(function_call(text, ...))]
            case _:
                opening = parts(function_call(name=name, id=id, willContinue=True))
                frames += [opening, *by_path(draw, "$", arguments), parts(function_call(name=...))]
    return [*frames, STOP]


@st.composite
def streams(draw, wire):
    """A stream, and its calls as (ID, name, arguments)."""
    calls = draw(st.lists(tools, min_size=1, max_size=3))
    own = {"responses": responses, "chat": chat, "anthropic": anthropic, "gemini": gemini}
    body = b"".join(own[wire](draw, calls) if wire in own else blocks(wire, draw, calls))
    if wire == "anthropic" and draw(st.booleans()):
        body = from_sse(body)
    elif wire != "converse" and draw(st.booleans()):
        body = body.replace(b"\n", b"\r\n")
    return body, [(f"call_{n}", *call) for n, call in enumerate(calls)]
