"""Shows toolwire's two jobs on the samples beside this file. Run it with `make demo`."""

import json
from pathlib import Path

import toolwire

SAMPLES = Path(__file__).parent / "samples"


def show_stream() -> None:
    stream = (SAMPLES / "corrected.sse").read_bytes()
    print("1. A Responses stream whose final arguments correct its deltas (examples/samples/corrected.sse)\n")

    payloads = [json.loads(frame.data) for frame in toolwire.frames([stream])]
    appended = "".join(each["delta"] for each in payloads if each["type"] == "response.function_call_arguments.delta")

    events = list(toolwire.events([stream], "responses"))
    [call] = [event for event in events if isinstance(event, toolwire.ToolCall)]
    print(f"   an append-only client runs  {call.name} {appended}")
    print(f"   toolwire gives              {call.name} {call.arguments}\n")
    show_notices([event for event in events if isinstance(event, toolwire.Notice)])


def show_request() -> None:
    print("2. A history whose tool-call IDs Anthropic would refuse (examples/samples/history.json)\n")
    result = toolwire.rewrite_ids((SAMPLES / "history.json").read_bytes(), target="anthropic")
    for change in result.changes:
        print(f"   {change.path:36}{change.old} -> {change.new}")
    print()
    show_notices(result.notices)


def show_notices(notices: list[toolwire.Notice]) -> None:
    for notice in notices:
        print(f"   {notice.code}: {notice.message}")
    print()


if __name__ == "__main__":
    show_stream()
    show_request()
    print(f"This ran on the {toolwire.BACKEND} backend.")
