"""What each way in costs, from the socket to the last event: `python -m benches.end_to_end`.

The reply is Chat's, of 430 frames, each in an HTTP chunk of its own: 300 of text, and one call. A figure is this
process's CPU time for one request and its reply, as the median of interleaved rounds. The provider is another process
on loopback. Every answer is checked.
"""

import argparse
import json
import random
import statistics
import time

import httpx2
import openai

import toolwire
import toolwire.httpx2
from benches.provider import provider_process
from benches.stream_inputs import chat
from tests.gateway.provider import Reply

TEXTS = [f" word{number}" for number in range(300)]
ARGUMENT_PIECES = ['{"text":"', *(f"line {number}\\n" for number in range(123)), '"}']
FRAMES = [frame.encode() for frame in chat(random.Random(0), TEXTS, [("call_1", "write", ARGUMENT_PIECES)])]
ANSWER = "".join(TEXTS), [("write", json.loads("".join(ARGUMENT_PIECES)))]
REQUEST = {"model": "gpt-5", "messages": [{"role": "user", "content": "Write the file."}]}


def with_the_sdks_helper(sdk):
    with sdk.chat.completions.stream(**REQUEST) as stream:
        text = "".join(event.delta for event in stream if event.type == "content.delta")
        calls = stream.get_final_completion().choices[0].message.tool_calls
    return text, [(call.function.name, json.loads(call.function.arguments)) for call in calls]


def with_events(source):
    texts, calls = [], []
    for event in toolwire.events(source):
        if type(event) is toolwire.Text:
            texts.append(event.text)
        elif type(event) is toolwire.ToolCall:
            calls.append((event.name, event.parse()))
    return "".join(texts), calls


def bytes_only(response_manager):
    with response_manager as response:
        return b"".join(response.iter_bytes())


def ways_in(url):
    """By name: a function that asks for the reply and reads it, and what it must give."""
    sdk = openai.OpenAI(base_url=url, api_key="dummy")
    mended_sdk = openai.OpenAI(base_url=url, api_key="dummy", http_client=toolwire.httpx2.Client())
    http = httpx2.Client(base_url=url)

    def post():
        return http.stream("POST", "/chat/completions", json={**REQUEST, "stream": True})

    return {
        "the SDK's .stream()": (lambda: with_the_sdks_helper(sdk), ANSWER),
        "the SDK's .stream(), on toolwire's client": (lambda: with_the_sdks_helper(mended_sdk), ANSWER),
        "the SDK sends, events() reads": (
            lambda: with_events(sdk.chat.completions.create(**REQUEST, stream=True)),
            ANSWER,
        ),
        "httpx2 sends, events() reads": (lambda: with_events(post()), ANSWER),
        "httpx2 alone, with no parsing": (lambda: bytes_only(post()), b"".join(FRAMES)),
    }


def cpu_milliseconds(name, read, expected):
    start = time.process_time()
    given = read()
    spent = time.process_time() - start
    if given != expected:
        raise SystemExit(f"{name} gave a wrong answer")
    return spent * 1e3


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=41)
    rounds = parser.parse_args().rounds
    with provider_process(Reply(FRAMES)) as url:
        ways = ways_in(url + "/v1")
        times = {name: [] for name in ways}
        for _ in range(1 + rounds):
            for name, (read, expected) in ways.items():
                times[name].append(cpu_milliseconds(name, read, expected))
    print(f"A Chat reply of {len(FRAMES)} frames on the {toolwire.BACKEND} backend: ms of CPU (lowest to highest)")
    baseline = statistics.median(next(iter(times.values()))[1:])
    for name, (_warm_up, *taken) in times.items():
        median = statistics.median(taken)
        print(f"{name:44}{median:7.2f}  ({min(taken):.2f} to {max(taken):.2f})  {baseline / median:5.1f}x")


if __name__ == "__main__":
    main()
