"""A baseline: aiohttp as server and client around `Relay`, and nothing else. Its arguments are a port and a URL."""

import sys

import aiohttp
import uvloop
from aiohttp import web

import toolwire


async def make_app(upstream):
    session = aiohttp.ClientSession(upstream, connector=aiohttp.TCPConnector(limit=0))

    async def forward(request):
        async with session.post(request.path, data=await request.read()) as reply:
            response, relay = web.StreamResponse(headers={"content-type": reply.content_type}), toolwire.Relay("chat")
            await response.prepare(request)
            while chunk := await reply.content.readany():
                await response.write(relay.feed(chunk))
            await response.write_eof(relay.close())
            return response

    app = web.Application()
    app.router.add_post("/{path:.*}", forward)
    return app


if __name__ == "__main__":
    _, port, upstream = sys.argv
    web.run_app(make_app(upstream), host="127.0.0.1", port=int(port), access_log=None, loop=uvloop.new_event_loop())
