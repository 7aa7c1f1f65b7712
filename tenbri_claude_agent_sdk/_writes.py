"""Writing a call's entries: an intent for each input that it has had, and an outcome for each."""

from __future__ import annotations

from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

import tenbri

from ._calls import Ending
from ._content import off_loop_if_large
from ._describe import Description, outline, parse_description
from ._entries import Call, Intent, approval_draft, intent_draft, outcome_draft
from ._faults import cause, logger
from ._outbox import Letter


@dataclass(frozen=True, slots=True)
class Output:
    digest: str
    body: bytes | None


async def pin(call: Call, tool_input: Any) -> Intent | None:
    """Return the intent of `call` for `tool_input`, submitting one if that input is new.

    The answer is None if the call ended meanwhile. The caller holds the call's lock.
    """
    prepared = await _prepare(call, tool_input, strict=True)
    if prepared is not None:
        _submit(call, *prepared, degraded=False, timeout=call.options.timeout)
    return call.intent if call.denial is None else None


async def pin_late(call: Call, tool_input: Any, *, ran: bool) -> None:
    """Like `pin`, for a call that can no longer be stopped. Failures are logged."""
    if call.unrecorded:
        return
    try:
        if (prepared := await _prepare(call, tool_input, strict=False)) is not None:
            _submit_late(call, *prepared, ran=ran)
    except Exception as error:
        _give_up(call, error, ran=ran)


async def write_approval(
    call: Call, tool_input: Any, approver: Mapping[str, str], *, degraded: bool = False
) -> None:
    """Return once an approval of `tool_input` is durable, unless the call has another by now."""
    content = await off_loop_if_large(tool_input, lambda: tenbri.canonical_json(tool_input))
    if call.denial is not None:
        return
    intent, log, timeout = call.intent, call.options.log, call.options.timeout
    if intent is None:
        about = _describe(call, tool_input, strict=True)
        digest = await off_loop_if_large(
            content, lambda: log.digest(content, subject=about.subject)
        )
    elif intent.content != content:
        return  # another hook's rewrite, which the approver never saw
    elif intent.approval is not None and intent.approval["by"] == approver:
        return
    elif intent.pending.done() and intent.pending.exception() is not None:
        return  # failing open: the call is counted as unrecorded
    else:
        about, digest = intent.description, intent.digest
    draft = approval_draft(call, about, digest, approver, degraded=degraded)
    entry = await log.submit(draft, timeout=timeout).wait(timeout)
    if intent is not None:
        intent.approval = {"by": approver, "entry": tenbri.entry_hash(entry)}


async def digest_output(call: Call, value: Any) -> Output | None:
    """Return the digest of what the tool gave back, if it may have one."""
    if call.intent is None or value is None:
        return None
    log, about = call.options.log, call.intent.description

    def work() -> Output | None:
        if about.subject is not None and not log.has_key(about.subject):
            return None  # erased while the tool ran, and a digest would make a new key
        data = tenbri.canonical_json(value)
        body = data if "output" in about.capture else None
        return Output(log.digest(data, subject=about.subject), body)

    try:
        return await off_loop_if_large(value, work)
    except Exception as error:
        logger.warning("tenbri: the output of %s has no digest: %s", call.name, cause(error))
        return None


def write_ending(call: Call, ending: Ending, output: Output | None) -> None:
    """Queue the outcome of `call`, after an intent if it has none. Failures are logged."""
    if call.intent is None and not call.unrecorded:
        ran = ending.status != "refused"
        try:
            content = tenbri.canonical_json(call.input)
            about = _describe(call, call.input, strict=False)
            digest = call.options.log.digest(content, subject=about.subject)
            _submit_late(call, content, about, digest, ran=ran)
        except Exception as error:
            _give_up(call, error, ran=ran)
    _close_intent(call, ending, output)


def count_unrecorded(call: Call, intent: tenbri.Pending[Any] | None = None) -> None:
    """Count `call` as let through, once whatever its inputs, unless `intent` lands after all."""

    def count(done: Future[Any] | None) -> None:
        if not call.counted and (done is None or done.exception() is not None):
            call.counted = True
            call.options.outbox.count_unrecorded()

    if intent is None:
        count(None)
    else:
        intent.add_done_callback(count)


async def _prepare(
    call: Call, tool_input: Any, *, strict: bool
) -> tuple[bytes, Description, str] | None:
    content = await off_loop_if_large(tool_input, lambda: tenbri.canonical_json(tool_input))
    if call.denial is not None:
        return None
    if call.intent is not None:
        if call.intent.content == content:
            return None
        _close_intent(call, Ending("refused", "superseded"), None)
        call.rewritten = True
    call.input = tool_input
    about = _describe(call, tool_input, strict=strict)
    digest = await off_loop_if_large(
        content, lambda: call.options.log.digest(content, subject=about.subject)
    )
    return (content, about, digest) if call.denial is None else None


def _describe(call: Call, tool_input: Any, *, strict: bool) -> Description:
    try:
        if call.fault is not None:
            raise call.fault
        return parse_description(call.tool, call.options.describe(call.tool, tool_input))
    except Exception:
        if strict:
            raise
        return outline(call.options.describe, call.tool)  # better than no record


def _submit(
    call: Call,
    content: bytes,
    about: Description,
    digest: str,
    *,
    degraded: bool,
    timeout: float | None = None,
) -> tenbri.Pending[Any]:
    draft = intent_draft(call, about, digest, degraded=degraded)
    body = content if "input" in about.capture else None
    pending = call.options.log.submit(draft, body=body, timeout=timeout)
    call.intent, call.input = Intent(pending, about, content, digest, degraded), None
    return pending


def _submit_late(call: Call, content: bytes, about: Description, digest: str, *, ran: bool) -> None:
    def check(pending: Future[Any]) -> None:
        if (error := pending.exception()) is not None:
            _report(call, error, ran=ran)

    _submit(call, content, about, digest, degraded=ran).add_done_callback(check)


def _give_up(call: Call, error: BaseException, *, ran: bool) -> None:
    call.unrecorded = call.intent is None
    _report(call, error, ran=ran)


def _report(call: Call, error: BaseException, *, ran: bool) -> None:
    logger.warning("tenbri: a call of %s was not recorded: %s", call.name, cause(error))
    if ran:
        count_unrecorded(call)


def _close_intent(call: Call, ending: Ending, output: Output | None) -> None:
    intent, call.intent = call.intent, None
    if intent is not None:
        draft = outcome_draft(call, intent, ending, output.digest if output else None)
        what = f"the {ending.status} outcome of {call.name}"
        body = output.body if output else None
        call.options.outbox.send(Letter(what, draft, body, intent.pending))
