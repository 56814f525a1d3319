"""Drives nac with the official SDK: sdk_client.py MODE (NAC | URL TOKEN), in a project that replays HELD."""

import os
import sys
from pathlib import Path

import anyio
import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

SIGNALS = Path(os.environ["SIGNALS"])
JOB = "objective: Wait for the word.\nacceptance: [{run: test -e $SIGNALS/go}]"


async def drive(client):
    async def call(tool, **arguments):
        result = await client.call_tool(tool, arguments)
        assert not result.is_error, result
        return result.structured_content

    assert len((await client.list_tools()).tools) == 12
    refused = await client.call_tool("start_job", {"job": "objectiv: x"})
    assert refused.is_error and "objective" in refused.content[0].text, refused

    session = (await call("start_job", job=JOB))["session_id"]
    status = await call("get_session_status", session_id=session)
    while "batch" not in status:
        status = await call("get_session_status", session_id=session, wait=30, version=status["version"])
    while not (SIGNALS / "begun").exists():
        await anyio.sleep(0.02)
    assert (await call("get_thread_events", session_id=session, thread="a"))["events"][1]["kind"] == "tool_call"
    await call("steer", session_id=session, text="Mind the gap.")
    assert (await call("cancel", session_id=session))["status"] == "cancelled"

    (SIGNALS / "go").touch()
    status = await call("send_message", session_id=session)
    while status["status"] == "running":
        status = await call("get_session_status", session_id=session, wait=30)
    assert status["status"] == "accepted", status
    assert (await call("get_messages", session_id=session))["messages"][0]["text"] == "Mind the gap."
    episodes = (await call("get_thread_episodes", session_id=session))["episodes"]
    assert [episode["ending"] for episode in episodes] == ["finished"], episodes
    steps = (await call("get_thread_steps", session_id=session, thread="a"))["steps"]
    assert "cut off" in steps[1]["result"]["text"], steps
    for tool in ["list_sessions", "list_templates", "list_models"]:
        assert "total" in await call(tool)
    print("all went well on", client.protocol_version)


async def main(mode, where, token=None):
    async with httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=60) as http:
        if token:
            server = streamable_http_client(where, http_client=http)
        else:
            server = StdioServerParameters(command=where, args=["mcp"], env=dict(os.environ))
        async with Client(server, mode=mode) as client:
            await drive(client)


anyio.run(main, *sys.argv[1:])
