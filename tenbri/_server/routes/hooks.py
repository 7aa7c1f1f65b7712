"""The routes that Claude Code calls: its hooks, its telemetry, and an application's decisions."""

import json
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct
from starlette.responses import Response

from tenbri._claude.hooks import deny_before
from tenbri._format.values import Json, format_principal, parse_principal
from tenbri._format.wire import PASS_HEADER, HookRights
from tenbri._hooks.events import parse_event
from tenbri._hooks.receiver import Receiver
from tenbri._hooks.settings import ANSWER_MARK, CLIENT_HEADER
from tenbri._hooks.telemetry import parse_verdicts

from .. import limits
from ..relay import await_adapter, person_of, principal_of
from ..routing import STREAM, Route, Visit
from ..rules import check_among

_INLINE_BYTES = 1 << 17


class PersonsDecision(Struct, forbid_unknown_fields=True):
    tool_use_id: Annotated[str, Meta(min_length=1)]
    tool_input: Json
    """The input that the person saw, and that the tool will be given."""
    decision: Literal["allow", "deny"]
    by: str
    session_id: str | None = None


class Noted(Struct):
    status: str = "recorded"


async def hook(visit: Visit) -> Response:
    """Record one of Claude Code's hook events, and answer as a hook does.

    The intent of a PreToolUse is durable when the answer comes. The answer never allows a call.
    When there is nothing to say, Claude Code's own HTTP client gets 204.
    """
    data = visit.body
    is_small = len(data) < _INLINE_BYTES
    event = parse_event(data) if is_small else await visit.share.enclose(lambda: parse_event(data))
    name, headers = event["hook_event_name"], visit.request.headers
    if not visit.has_only_pass:
        route = headers.get("host"), headers.get("user-agent")
        in_terminal = headers.get(CLIENT_HEADER) == "cli"
        answer = await _receiver(visit).hear(event, route=route, in_terminal=in_terminal)
    elif name in ("PreToolUse", "PreSkillShellCommand"):
        denial = await await_adapter(visit.recorder, event["tool_use_id"])
        answer = deny_before(denial, name) if denial else {}
    else:
        answer = {}
    # Claude Code's own client reads an empty answer sooner. A curl hook must see the mark.
    if not answer and headers.get("user-agent", "").startswith("axios/"):
        return Response(status_code=204)
    # A refusal can quote half a surrogate pair, which only this encoder takes.
    return Response(json.dumps({**answer, ANSWER_MARK: True}), media_type="application/json")


async def hook_rights(visit: Visit) -> HookRights:
    """Say as whom this token's hooks record, or why they could not record now."""
    principal, person = principal_of(visit.rights), person_of(visit.rights)
    await visit.stream.check_ready()
    return HookRights(format_principal(principal), format_principal(person) if person else None)


async def hook_logs(visit: Visit) -> Json:
    """Take a batch of Claude Code's telemetry, as OTLP logs in JSON.

    Only a person's answers to permission prompts are kept.
    """
    verdicts = await visit.share.enclose(lambda: parse_verdicts(visit.body))
    await _receiver(visit).take(verdicts)
    return {}


async def hook_decision(visit: Visit) -> Noted:
    """Record that a person allowed or denied a call whose hooks have recorded it.

    An approval is durable when the answer comes. After an error, deny the call.
    """
    said: PersonsDecision = visit.body
    check_among(said.by, visit.rights, "approver")
    await _receiver(visit).decide(
        said.session_id,
        said.tool_use_id,
        said.tool_input,
        parse_principal(said.by),
        allows=said.decision == "allow",
    )
    return Noted()


def _receiver(visit: Visit) -> Receiver:
    return visit.stream.relay.receiver(visit.recorder, visit.share)


_large: dict[str, Any] = {"most_bytes": limits.ENCLOSING_BYTES}
_HEADERS = {
    CLIENT_HEADER: "How Claude Code was started: `cli` is a terminal.",
    PASS_HEADER: "In place of a token, from a CLI that the Python adapter records.",
}

ROUTES = [
    Route(
        "POST",
        f"{STREAM}/hooks",
        hook,
        "write",
        Json,
        body=Json,
        is_raw=True,
        takes_pass=True,
        statuses=(200, 204),
        headers=_HEADERS,
        **_large,
    ),
    Route("GET", f"{STREAM}/hooks", hook_rights, "write", HookRights),
    Route("POST", f"{STREAM}/hooks/logs", hook_logs, "write", Json, body=Json, is_raw=True),
    Route(
        "POST",
        f"{STREAM}/hooks/decisions",
        hook_decision,
        "write",
        Noted,
        body=PersonsDecision,
        **_large,
    ),
]
