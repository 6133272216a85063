"""Tools that do nothing but record how they were run."""

import inspect
from functools import cache

_DEFAULT = "(default)"

# The name and the arguments of each run, until a test clears it.
runs = []


@cache
def recording_tool(name, parameters):
    """Every parameter is optional and takes any value, so no validation hides a call with lost arguments."""

    async def tool(**arguments):
        """Records the call."""
        runs.append((name, {key: value for key, value in arguments.items() if value != _DEFAULT}))
        return "ok"

    tool.__name__ = tool.__qualname__ = name
    tool.__annotations__ = dict.fromkeys(parameters, object)
    keyword = inspect.Parameter.KEYWORD_ONLY
    tool.__signature__ = inspect.Signature(
        [inspect.Parameter(parameter, keyword, default=_DEFAULT, annotation=object) for parameter in parameters]
    )
    return tool
