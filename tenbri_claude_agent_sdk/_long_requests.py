"""Parsing a long request to a hook straight from the CLI's bytes.

Each hook is sent a call's whole input or output again, and the SDK copies a line three times
before it parses it. So the SDK is given such a request without its `input`, and `restore` puts that
back before the SDK looks at the request. Every other line reaches the SDK as it came.
"""

import re
from typing import Any

import anyio
import msgspec
from anyio.abc import AnyByteReceiveStream, ObjectReceiveStream
from anyio.streams.text import TextReceiveStream

from tenbri._claude.signals import Event

_TO_A_HOOK = re.compile(
    rb'\{"type":"control_request","request_id":"[^{}\n]+"request":\{"subtype":"hook_callback",'
)


class LongRequests:
    def __init__(self, transport: Any) -> None:
        """It does nothing for a transport of the application's own."""
        self._inputs: dict[str, Any] = {}
        if isinstance(text := getattr(transport, "_stdout_stream", None), TextReceiveStream):
            text.transport_stream = _Shortened(text.transport_stream, self._inputs)

    def restore(self, frame: Event) -> None:
        if self._inputs and frame.get("request_id") in self._inputs:
            frame["request"]["input"] = self._inputs.pop(frame["request_id"])


class _Shortened(ObjectReceiveStream[bytes]):
    """The CLI's output. A request to a hook that does not end with its chunk loses its input."""

    def __init__(self, source: AnyByteReceiveStream, inputs: dict[str, Any]) -> None:
        self._source, self._inputs = source, inputs
        self._is_at_line_start = True
        self._request = bytearray()

    async def receive(self) -> bytes:
        while True:
            try:
                chunk = await self._source.receive()
            except anyio.EndOfStream:
                if not self._request:
                    raise
                return self._shortened()  # the SDK decides what becomes of half a line
            if ready := self._sift(chunk):
                return ready

    async def aclose(self) -> None:
        await self._source.aclose()

    def _sift(self, chunk: bytes) -> bytes:
        """Return what the SDK can have of the lines so far."""
        ended = b""
        if self._request:
            part, newline, chunk = chunk.partition(b"\n")
            self._request += part
            if not newline:
                return b""
            ended = self._shortened() + newline
        start = chunk.rfind(b"\n") + 1
        is_line = start > 0 or self._is_at_line_start
        if is_line and _TO_A_HOOK.match(chunk, start):
            self._request += chunk[start:]
            chunk = chunk[:start]
        self._is_at_line_start = is_line and start == len(chunk)
        return ended + chunk

    def _shortened(self) -> bytes:
        line, self._request = self._request, bytearray()
        try:
            frame = msgspec.json.decode(line)
        except ValueError, RecursionError:  # such as half a surrogate pair, which the SDK takes
            return bytes(line)
        self._inputs[frame["request_id"]] = frame["request"].pop("input", None)
        return msgspec.json.encode(frame)
