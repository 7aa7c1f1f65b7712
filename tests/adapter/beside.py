"""Run an agent beside a tracing library, and print what each side saw."""

import asyncio
import contextlib
import json
import sys
from pathlib import Path

from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import tenbri
from tenbri_claude_agent_sdk import uninstrument
from tenbri_claude_agent_sdk.testing import ScriptedModel

from .harness import Agent, allow, drain, refund


def logfire(processor):
    import logfire

    logfire.configure(send_to_logfire=False, console=False, additional_span_processors=[processor])
    return logfire.instrument_claude_agent_sdk()


@contextlib.contextmanager
def openinference(processor):
    from openinference.instrumentation.claude_agent_sdk import ClaudeAgentSDKInstrumentor

    provider = TracerProvider()
    provider.add_span_processor(processor)
    ClaudeAgentSDKInstrumentor().instrument(tracer_provider=provider)
    yield
    ClaudeAgentSDKInstrumentor().uninstrument()


async def main(library, first, folder):
    async def play(name):
        spans.clear()
        async with agent.client(refund(name), can_use_tool=allow) as client:
            await client.query("go")
            await drain(client)
        # The MCP library makes spans of its own.
        theirs = [s for s in spans.get_finished_spans() if "claude" in s.instrumentation_scope.name]
        if any("issue_refund" in span.to_json() for span in theirs):
            traced.append(name)

    spans, traced = InMemorySpanExporter(), []
    log = tenbri.init(folder / "audit", agent="agent:support", approver="person:alice")
    with ScriptedModel() as model:
        agent = Agent(log, model, folder / "work")
        if first == "ours":
            agent.instrument()
        with library(SimpleSpanProcessor(spans)):
            if first == "theirs":
                agent.instrument()
            await play("both")
            uninstrument()
            await play("only-theirs")
            agent.instrument()
        await play("only-ours")
    print(json.dumps({"ran": agent.charges, "record": agent.record(), "traced": traced}))


if __name__ == "__main__":
    library = {"logfire": logfire, "openinference": openinference}[sys.argv[1]]
    asyncio.run(main(library, sys.argv[2], Path(sys.argv[3])))
