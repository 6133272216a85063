"""The official SDKs' clients, each answered in memory by the bodies that a test has queued."""

from functools import cache

import anthropic
import botocore.session
import httpx
import httpx2
import openai
from botocore.awsrequest import AWSResponse
from botocore.config import Config
from google import genai

URL = "http://127.0.0.1"
SSE, JSON, BINARY = "text/event-stream", "application/json", "application/vnd.amazon.eventstream"
ASKED = {"model": "m", "messages": []}

# The clients are slow to build, so each is built once and takes its next answer from here.
_answers = []
# The bodies of the requests since `answer_with`.
requests = []


def answer_with(*bodies, content_type=SSE):
    """Each body is bytes, or an iterable of chunks that is read only as the SDK needs them."""
    _answers[:] = [(content_type, [body] if isinstance(body, bytes) else body) for body in bodies]
    requests.clear()


def _http_client(library):
    def answer(request):
        requests.append(request.read())
        content_type, chunks = _answers.pop(0)
        return library.Response(200, headers={"content-type": content_type}, content=iter(chunks))

    return library.Client(transport=library.MockTransport(answer), trust_env=False)


@cache
def openai_client():
    return openai.OpenAI(api_key="key", base_url=URL, max_retries=0, http_client=_http_client(httpx2))


@cache
def anthropic_client(binary=False):
    options = {"base_url": URL, "max_retries": 0, "http_client": _http_client(httpx2)}
    if binary:
        return anthropic.AnthropicBedrock(aws_access_key="key", aws_secret_key="key", aws_region="us-east-1", **options)
    return anthropic.Anthropic(api_key="key", **options)


@cache
def google_client():
    options = genai.types.HttpOptions(base_url=URL, httpx_client=_http_client(httpx))
    return genai.Client(api_key="key", vertexai=False, http_options=options)


class _RawBody:
    """What botocore uses of urllib3's response."""

    def __init__(self, chunks):
        self.chunks = chunks

    def stream(self):
        return iter(self.chunks)

    def close(self):
        pass


@cache
def bedrock_client():
    def answer(request, **_):
        requests.append(request.body)
        content_type, chunks = _answers.pop(0)
        return AWSResponse(request.url, 200, {"content-type": content_type}, _RawBody(chunks))

    client = botocore.session.Session().create_client(
        "bedrock-runtime",
        region_name="us-east-1",
        endpoint_url=URL,
        aws_access_key_id="key",
        aws_secret_access_key="key",
        config=Config(retries={"total_max_attempts": 1}),
    )
    client.meta.events.register("before-send", answer)
    return client
