"""Two regions' agents run at once in one process, each recorded on a stream of its own."""

import asyncio

from _billing import REFUND, command_line, model, places, refund_call, show
from claude_agent_sdk import query

from tenbri import AsyncTenbri
from tenbri_claude_agent_sdk import TenbriHooks, default_describe


def describe(tool, tool_input):
    if tool == REFUND:
        return {"action": "issue_refund", "target": f"stripe:{tool_input['charge']}"}
    return default_describe(tool, tool_input)


async def serve(region, charge, real, prefix, keys):
    async with await AsyncTenbri.open(f"{prefix}/{region}", keys=keys, create=True) as log:
        with model(real, refund_call(charge, 30)) as options:
            async with TenbriHooks(log, f"agent:support-{region}", describe=describe) as hooks:
                recorded = hooks.instrument(options(allowed_tools=[REFUND]))
                async for _ in query(prompt=f"Refund {charge} (30 EUR).", options=recorded):
                    pass
    return log


async def main(real):
    prefix, keys = places()
    regions = serve("eu", "ch_eu", real, prefix, keys), serve("us", "ch_us", real, prefix, keys)
    for log in await asyncio.gather(*regions):
        show(log.sync)


if __name__ == "__main__":
    asyncio.run(main(command_line(__doc__).parse_args().real))
