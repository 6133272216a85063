"""Runs in LiteLLM's environment. Each line of standard input names a function below, and its arguments."""

import asyncio
import json
import sys

import litellm

from toolwire.litellm import Callback


async def hook(call_type, kwargs):
    """The arguments as LiteLLM's hooks leave them. Nothing is sent, so any host may be named."""
    return await litellm.utils.async_pre_call_deployment_hook(kwargs, call_type)


async def send(function, args, kwargs):
    """The error, if any. What was sent is for the stand-in provider to tell."""
    assert kwargs["api_base"].startswith("http://127.0.0.1:")
    try:
        await getattr(litellm, function)(*args, **kwargs)
    except Exception as error:
        return str(error)


async def main(answers):
    for line in sys.stdin:
        name, options, *arguments = json.loads(line)
        litellm.callbacks = [Callback(**options)]
        print(json.dumps(await {"hook": hook, "send": send}[name](*arguments)), file=answers, flush=True)


if __name__ == "__main__":
    answers, sys.stdout = sys.stdout, sys.stderr  # LiteLLM prints advice.
    asyncio.run(main(answers))
