"""Beside tracing libraries: their spans and our entries both survive."""

import json
import subprocess
import sys

import pytest
from opentelemetry.sdk.trace import TracerProvider

from .harness import APPROVED, ROOT, allow, drain, python, refund


@pytest.mark.anyio
async def test_entries_carry_the_trace_of_the_prompt(agent):
    span = TracerProvider(shutdown_on_exit=False).get_tracer("test").start_as_current_span
    await agent.run(refund("none"))
    with span("query") as first:
        await agent.run(refund("a"), can_use_tool=allow)
    with span("connect"):
        async with agent.client(refund("b")) as client:
            with span("later prompt") as second:
                await client.query("go")
                await drain(client)

    assert "trace" not in agent.entries("none")[0]
    for id, context in (("a", first.get_span_context()), ("b", second.get_span_context())):
        trace = {"trace_id": f"{context.trace_id:032x}", "span_id": f"{context.span_id:016x}"}
        assert all(entry["trace"] == trace for entry in agent.entries(id))


@pytest.mark.parametrize("first", ["ours", "theirs"])
@pytest.mark.parametrize("library", ["logfire", "openinference"])
def test_either_order_and_either_removed(library, first, tmp_path):
    if library == "openinference" and sys.version_info >= (3, 15):
        pytest.skip("OpenInference has no release for Python 3.15")
    # In a process of its own, as these libraries set global state.
    command = python("-m", "tests.adapter.beside", library, first, tmp_path)
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)
    assert seen["ran"] == ["both", "only-theirs", "only-ours"]
    assert seen["record"] == {"both": APPROVED, "only-ours": APPROVED}
    assert seen["traced"] == ["both", "only-theirs"]
