"""A support service: customers write in at the same time, and staff decide large refunds by HTTP.

It needs FastAPI (`pip install fastapi`). Start it, and in another terminal:

    curl -H 'X-User: u1' --json '{"text": "Refund 900 EUR on ch_1"}' localhost:8000/tickets/T-1 &
    curl localhost:8000/approvals
    curl -H 'X-User: maria' --json '{"allow": true}' localhost:8000/approvals/ID

Every refund over 500 EUR in the last month, for whom, and who approved or refused it:

    tenbri calls STREAM --key PIN --action issue_refund --where 'amount_eur>500' --since 31d

`X-User` stands for your own sign-in. The record holds whichever name the service is given.
"""

import asyncio
import re
import socket
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import uvicorn
from _billing import command_line, model, places, refund_call
from claude_agent_sdk import PermissionResultAllow, PermissionResultDeny, ResultMessage, query
from fastapi import Body, FastAPI, Header, HTTPException

import tenbri
from tenbri_claude_agent_sdk.testing import ScriptedModel

FREE_EUR = 100
PATIENCE_SECONDS = 600

User = Annotated[str, Header(alias="X-User", pattern=r"^[\w.@-]{1,64}$")]

app = FastAPI()


@dataclass
class Question:
    ticket: str
    refund: dict
    answer: asyncio.Future


questions: dict[str, Question] = {}
decided_by: dict[str, str] = {}


@app.post("/tickets/{ticket}")
async def answer_ticket(ticket: str, user: User, text: Annotated[str, Body(embed=True)]):
    async def ask_staff(tool, refund, call):
        if refund["amount_eur"] <= FREE_EUR:
            return PermissionResultAllow()
        answer = asyncio.get_running_loop().create_future()
        questions[call.tool_use_id] = Question(ticket, refund, answer)
        try:
            allow, decided_by[call.tool_use_id] = await asyncio.wait_for(answer, PATIENCE_SECONDS)
        except TimeoutError:
            allow = False
        finally:
            del questions[call.tool_use_id]
        return PermissionResultAllow() if allow else PermissionResultDeny(message="Not approved.")

    reply, options = None, app.state.options(text, can_use_tool=ask_staff)
    with tenbri.context(on_behalf_of=f"person:{user}", ticket=ticket):
        async for message in query(prompt=text, options=options):
            if isinstance(message, ResultMessage):
                reply = message.result
    return {"reply": reply}


def who_decided(tool, refund, call):
    return decided_by.pop(call.tool_use_id, None)  # None: the code decided, and no person did


@app.get("/approvals")
async def list_questions():
    return [{"id": id, "ticket": each.ticket, **each.refund} for id, each in questions.items()]


@app.post("/approvals/{id}", status_code=204)
async def decide(id: str, user: User, allow: Annotated[bool, Body(embed=True)]):
    if id not in questions or questions[id].answer.done():
        raise HTTPException(404, "nothing is waiting under this id")
    questions[id].answer.set_result((allow, f"person:{user}"))


@app.get("/ready", status_code=204)
def ready():
    if not (health := tenbri.default().health()):
        raise HTTPException(503, health.reason)


def main(real, port):
    stream, keys = places()
    log = tenbri.init(stream, keys=keys, schema=Path(__file__).with_suffix(".toml"))
    tenbri.instrument_claude_agent_sdk(approver=who_decided, timeout=10)

    with log, model(True) as options, nullcontext() if real else ScriptedModel() as scripted:

        def options_for(text, **fields):
            if real:
                return options(**fields)
            asked = re.findall(r"(\d+) EUR on (\w+)", text)
            scripted.script(*(refund_call(charge, int(eur)) for eur, charge in asked), cue=text)
            return scripted.options(options(**fields))

        app.state.options = options_for
        listener = socket.create_server(("127.0.0.1", port))
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        print(f"stream: {log.url}\npin: {log.fingerprint}\nserving: {address}", flush=True)
        server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
        with suppress(KeyboardInterrupt):
            server.run([listener])


if __name__ == "__main__":
    parser = command_line(__doc__)
    parser.add_argument("--port", type=int, default=8000)
    main(**vars(parser.parse_args()))
