"""A transport that shows each frame from the CLI to our sessions before the SDK gets it."""

import json
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import suppress
from typing import Any

from claude_agent_sdk import Transport

import tenbri
from tenbri._calls.faults import cause, logger
from tenbri._calls.scope import Scope, follow
from tenbri._calls.session import Session
from tenbri._claude.frames import Frames
from tenbri._claude.prompts import Prompts
from tenbri._claude.signals import Event

from ._long_requests import LongRequests

_NOT_UNDERSTOOD = "tenbri: a message of the CLI was not understood: %s"


class Tap:
    def __init__(self, transport: Transport, sessions: Sequence[Session], prompts: Prompts) -> None:
        self._transport, self._prompts = transport, prompts
        self._readers = [Frames(session) for session in sessions]
        self._long = LongRequests(transport)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_transport"), name)

    async def read_messages(self) -> AsyncIterator[dict[str, Any]]:
        try:
            async for frame in self._transport.read_messages():
                self._long.restore(frame)
                if (denial := await self._read(frame)) is None:
                    yield frame
                else:
                    await self._send(_refusal(frame, denial))
            if self._prompts.unsent is not None:
                raise self._prompts.unsent  # of a stream of prompts, whose errors the SDK only logs
        finally:
            for reader in self._readers:
                reader.session.end_all()
            self._prompts.close()

    async def _read(self, frame: Event) -> str | None:
        denial = None
        # The SDK answers each request in a task that it starts from this one.
        follow(self._scope_of(frame))
        for reader in self._readers:
            try:
                denial = denial or await reader.read(frame)
            except Exception as error:
                logger.warning(_NOT_UNDERSTOOD, cause(error))
        for reader in self._readers:
            if reader.session.breach is not None:
                await self._stop()
                raise tenbri.UnrecordedError(reader.session.breach)
        return denial

    def _scope_of(self, frame: Event) -> Callable[[], Scope]:
        try:
            return self._prompts.read(frame)
        except Exception as error:
            logger.warning(_NOT_UNDERSTOOD, cause(error))
            return Scope

    async def _stop(self) -> None:
        # The application may be slow to hear of the error, and the CLI would work on meanwhile.
        request = {"request_id": "tenbri_stop", "request": {"subtype": "interrupt"}}
        with suppress(Exception):  # its input may be closed already
            await self._send({"type": "control_request", **request})
        await self._transport.close()

    async def _send(self, frame: Event) -> None:
        await self._transport.write(json.dumps(frame) + "\n")


def _refusal(frame: Event, denial: str) -> Event:
    """Return the answer of an MCP server that did not run the tool."""
    result = {"content": [{"type": "text", "text": denial}], "isError": True}
    answer = {"jsonrpc": "2.0", "id": frame["request"]["message"].get("id"), "result": result}
    response = {"request_id": frame["request_id"], "response": {"mcp_response": answer}}
    return {"type": "control_response", "response": {"subtype": "success", **response}}
