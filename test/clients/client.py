"""Usage: python client.py CALLS (URL TOKEN | COMMAND ARG...)

Makes each call, and prints a line for it. The client raises when a reply does not fit its schema.
"""

import asyncio
import json
import os
import sys

import httpx
from mcp import ClientSession, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client


async def main(calls: str, target: str, *rest: str) -> None:
    if target.startswith("http:"):
        http = httpx.AsyncClient(headers={"Authorization": f"Bearer {rest[0]}"}, timeout=60, trust_env=False)
        transport = streamable_http_client(target, http_client=http)
    else:
        transport = stdio_client(StdioServerParameters(command=target, args=list(rest), env=dict(os.environ)))
    async with transport as (read, write, *_), ClientSession(read, write) as session:
        await session.initialize()
        await session.list_tools()
        for call in json.loads(calls):
            result = await session.call_tool(call["name"], call["arguments"])
            print(result.model_dump_json(by_alias=True))


asyncio.run(main(*sys.argv[1:]))
