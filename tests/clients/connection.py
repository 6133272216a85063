"""The official SDKs, pointed at the stand-in with dummy credentials, with or without toolwire under them."""

from functools import cached_property

import anthropic
import boto3
import botocore.config
import httpx2
import openai
from google import genai

import toolwire.httpx2

AWS_REGION = "us-east-1"
_SECONDS = 60


class Connection:
    """`options` are toolwire's, or None to go direct. No SDK retries, so each request is one that its user made."""

    def __init__(self, url, options):
        self.url = url
        self.options = options

    @cached_property
    def http(self):
        if self.options is None:
            return httpx2.AsyncClient(timeout=_SECONDS, trust_env=False)
        return toolwire.httpx2.AsyncClient(timeout=_SECONDS, trust_env=False, **self.options)

    @cached_property
    def openai(self):
        return openai.AsyncOpenAI(base_url=self.url + "/v1", api_key="dummy", http_client=self.http, max_retries=0)

    @cached_property
    def anthropic(self):
        return anthropic.AsyncAnthropic(base_url=self.url, api_key="dummy", http_client=self.http, max_retries=0)

    @cached_property
    def anthropic_bedrock(self):
        return anthropic.AsyncAnthropicBedrock(
            base_url=self.url,
            aws_access_key="dummy",
            aws_secret_key="dummy",
            aws_region=AWS_REGION,
            http_client=self.http,
            max_retries=0,
        )

    @cached_property
    def genai(self):
        options = {"base_url": self.url, "httpx_async_client": self.http, "retry_options": {"attempts": 1}}
        return genai.Client(vertexai=False, api_key="dummy", http_options=options)

    def aws(self, service):
        return boto3.client(
            service,
            endpoint_url=self.url,
            region_name=AWS_REGION,
            aws_access_key_id="dummy",
            aws_secret_access_key="dummy",
            config=botocore.config.Config(retries={"total_max_attempts": 1}, proxies={}),
        )

    @cached_property
    def boto3(self):
        client = self.aws("bedrock-runtime")
        if self.options is not None:
            from toolwire.botocore import attach

            attach(client, **self.options)
        return client
