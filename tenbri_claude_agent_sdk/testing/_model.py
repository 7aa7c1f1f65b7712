"""A Messages API on loopback that plays a script to the real Claude Code CLI."""

from __future__ import annotations  # or inspect.signature() fails on what is imported late

import dataclasses
import json
import os
import re
import tempfile
import threading
import uuid
from collections.abc import Iterator, Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._script import Block, Turn, reply

if TYPE_CHECKING:
    from claude_agent_sdk import ClaudeAgentOptions

# Whatever could lead the CLI to a real account or another host.
_FOREIGN = re.compile(r"(ANTHROPIC|CLAUDE|AWS_|GOOGLE_|GCLOUD|CLOUD|AZURE_|OTEL_).*|.*_PROXY", re.I)


class ScriptedModel:
    """A stand-in for the model, so that the real SDK and CLI run with no key and no network.

    `turns` are played in answer to any prompt; see `script()` for more than one conversation.
    """

    def __init__(self, *turns: Turn) -> None:
        self._server = _Server({"": turns})
        self._home = tempfile.TemporaryDirectory(prefix="tenbri-cli-", ignore_cleanup_errors=True)
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def script(self, *turns: Turn, cue: str = "") -> None:
        """Play `turns` after each prompt that contains `cue`, a subagent's prompt included."""
        self._server.scripts[cue] = turns

    @property
    def config_dir(self) -> Path:
        """The CLI's temporary `CLAUDE_CONFIG_DIR`. Its transcripts are under `projects/`."""
        return Path(self._home.name, ".claude")

    @property
    def env(self) -> dict[str, str]:
        """Variables that point the CLI here, and blank the real credentials it would inherit."""
        return {
            **{name: "" for name in os.environ if _FOREIGN.fullmatch(name)},
            "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{self._server.server_port}",
            "ANTHROPIC_API_KEY": "scripted-model-needs-no-key",
            "AWS_EC2_METADATA_DISABLED": "true",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CONFIG_DIR": str(self.config_dir),
            "HOME": self._home.name,
        }

    def options(
        self, options: ClaudeAgentOptions | None = None, **fields: Any
    ) -> ClaudeAgentOptions:
        """Return a copy of `options`, with `fields` set, whose sessions talk to this model."""
        from claude_agent_sdk import ClaudeAgentOptions  # slow to import

        options = dataclasses.replace(options or ClaudeAgentOptions(), **fields)
        return dataclasses.replace(
            options, env={**options.env, **self.env, **fields.get("env", {})}
        )

    def close(self) -> None:
        """Stop the server and delete the CLI's temporary home."""
        self._server.shutdown()
        self._server.server_close()
        self._home.cleanup()

    def __enter__(self) -> ScriptedModel:
        return self

    def __exit__(self, *exc: object) -> None:
        self.close()


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, scripts: dict[str, Sequence[Turn]]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.scripts = scripts


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def handle(self) -> None:
        try:
            super().handle()
        except ConnectionError:
            self.close_connection = True  # the CLI was stopped

    def do_HEAD(self) -> None:
        self._answer("text/plain", "")

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if not self.path.split("?")[0].endswith("/v1/messages"):
            self._answer("application/json", '{"input_tokens":1}')
            return
        request = json.loads(body)
        # The CLI's own side requests (titles, safety checks) come without streaming or tools.
        blocks = reply(self.server.scripts if request.get("tools") else {}, request["messages"])
        calls = any(block["type"] == "tool_use" for block in blocks)
        message = {
            "id": f"msg_{uuid.uuid4().hex}",
            "type": "message",
            "role": "assistant",
            "model": request["model"],
            "content": blocks,
            "stop_reason": "tool_use" if calls else "end_turn",
            "usage": {"input_tokens": 1, "output_tokens": 1},
        }
        if request.get("stream"):
            events = (f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in _events(message))
            self._answer("text/event-stream", "".join(events))
        else:
            self._answer("application/json", json.dumps(message))

    def _answer(self, content_type: str, text: str) -> None:
        body = text.encode()
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def _events(message: Block) -> Iterator[Block]:
    yield {"type": "message_start", "message": {**message, "content": [], "stop_reason": None}}
    for index, block in enumerate(message["content"]):
        start, delta = block, None
        if "input" in block:
            text = block["input"] if isinstance(block["input"], str) else json.dumps(block["input"])
            start = {**block, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": text}
        elif "text" in block:
            start, delta = {**block, "text": ""}, {"type": "text_delta", "text": block["text"]}
        yield {"type": "content_block_start", "index": index, "content_block": start}
        if delta:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    delta = {"stop_reason": message["stop_reason"]}
    yield {"type": "message_delta", "delta": delta, "usage": message["usage"]}
    yield {"type": "message_stop"}
