"""Writing a call's entries: an intent for each input that it has had, and an outcome for each."""

from collections.abc import Mapping
from concurrent.futures import Future
from typing import Any, NamedTuple

from tenbri._format.canonical import canonical_json
from tenbri._format.entry import entry_hash
from tenbri._log.write.pending import Pending
from tenbri._recorder.protocol import NOTHING, Enclosure
from tenbri.errors import TenbriError

from .call import Intent, OpenCall
from .content import parts_of
from .describe import Description, outline, parse_description, working_directory
from .drafts import approval_draft, input_content, intent_draft, outcome_draft, output_content
from .faults import cause, logger
from .life import Ending
from .metrics import time_intent
from .outbox import Letter


class _Prepared(NamedTuple):
    """An input that is ready for its intent."""

    content: bytes
    about: Description
    enclosure: Enclosure
    parts: list[object] | None = None


async def write_intent(call: OpenCall, tool_input: Any) -> Intent | None:
    """Return the intent of `call` for `tool_input`, submitting one if that input is new.

    The answer is None if the call ended meanwhile.
    """
    if (prepared := await _prepare(call, tool_input, strict=True)) is not None:
        _submit(call, prepared, degraded=False, timeout=call.options.timeout)
    return call.intent if call.life.denial is None else None


async def write_late_intent(call: OpenCall, tool_input: Any, *, ran: bool) -> None:
    """Like `write_intent`, for a call that can no longer be stopped. Failures are logged."""
    if call.life.unrecorded:
        return
    try:
        if (prepared := await _prepare(call, tool_input, strict=False)) is not None:
            _submit_late(call, prepared, ran=ran)
    except Exception as error:
        _give_up(call, error, ran=ran)


async def write_approval(
    call: OpenCall, tool_input: Any, approver: Mapping[str, str], *, degraded: bool = False
) -> None:
    """Return once an approval of `tool_input` is durable, unless the call has another input."""
    content = await call.waits.work(tool_input, lambda: call.spell(call.tool, tool_input))
    if call.life.denial is not None:
        return
    intent, recorder, timeout = call.intent, call.options.recorder, call.options.timeout
    if intent is None:
        about = _describe(call, tool_input, strict=True)
        contents = [input_content(call, content)]
        enclosure = await call.waits.enclose(
            recorder, about.subject, content, lambda: recorder.enclose(about.subject, contents)
        )
    elif intent.content != content:
        return  # another hook's rewrite, which the approver never saw
    elif not intent.enclosure.inputs:
        return  # its intent has no digest for an approval to match
    elif intent.approval is not None and intent.approval["by"] == approver:
        return
    elif not intent.pending.done():
        about, enclosure = intent.description, intent.enclosure
    elif intent.pending.exception() is None:
        # The very digest that the intent has, even if the subject's key was rotated since.
        about, enclosure = intent.description, Enclosure((intent.pending.result()["inputs"][0],))
    else:
        return  # failing open: the call is counted as unrecorded
    draft = approval_draft(call, about, approver, degraded=degraded)
    entry = await call.waits.durable(recorder.submit(draft, enclosure, timeout=timeout), timeout)
    if intent is not None:
        intent.approval = {"by": approver, "entry": entry_hash(entry)}


async def enclose_output(call: OpenCall, value: Any) -> Enclosure:
    """Return what the outcome is to say of the tool's output. Failures are logged."""
    if call.intent is None or value is None:
        return NOTHING
    recorder, about = call.options.recorder, call.intent.description

    def work() -> Enclosure:
        data = canonical_json(value)
        contents = [output_content(call, data)]
        # No key is made: the subject may have been erased while the tool ran.
        if "output" in about.capture:
            try:
                return recorder.enclose(about.subject, contents, data, make_key=False)
            except TenbriError as error:
                logger.warning("tenbri: the outcome of %s has no body: %s", call.name, cause(error))
        return recorder.enclose(about.subject, contents, make_key=False)

    try:
        return await call.waits.work(value, work)
    except Exception as error:
        logger.warning("tenbri: the output of %s has no digest: %s", call.name, cause(error))
        return NOTHING


def write_ending(call: OpenCall, ending: Ending, output: Enclosure) -> None:
    """Queue the outcome of `call`, after an intent if it has none. Failures are logged."""
    if call.intent is None and not call.life.unrecorded:
        ran = ending.status != "refused"
        try:
            content = call.spell(call.tool, call.input)
            about = _describe(call, call.input, strict=False)
            _submit_late(call, _enclose_input(call, content, about, strict=False), ran=ran)
        except Exception as error:
            _give_up(call, error, ran=ran)
    _close_intent(call, ending, output)


def count_unrecorded(call: OpenCall, intent: Pending[Any] | None = None) -> None:
    """Count `call` as let through, once whatever its inputs, unless `intent` lands after all."""

    outbox = call.options.outbox

    def count(done: Future[Any] | None) -> None:
        if (done is None or done.exception() is not None) and call.life.count():
            outbox.count_unrecorded()
        else:
            outbox.tally(-1)

    outbox.tally(1)  # now, since the process may end before the store has answered
    if intent is None:
        count(None)
    else:
        intent.add_done_callback(count)


async def _prepare(call: OpenCall, tool_input: Any, *, strict: bool) -> _Prepared | None:
    """Return None if the call has ended, or its intent is for this input already."""
    parts = parts_of(tool_input)
    if parts is not None and call.intent is not None and call.intent.parts == parts:
        return None
    content = await call.waits.work(tool_input, lambda: call.spell(call.tool, tool_input))
    if call.life.denial is not None:
        return None
    if call.intent is not None:
        if call.intent.content == content:
            return None
        _close_intent(call, Ending("refused", "superseded"), NOTHING)
        call.life.rewrite()
    call.input = tool_input
    about = _describe(call, tool_input, strict=strict)
    prepared = await call.waits.enclose(
        call.options.recorder,
        about.subject,
        content,
        lambda: _enclose_input(call, content, about, strict=strict),
    )
    return prepared._replace(parts=parts) if call.life.denial is None else None


def _describe(call: OpenCall, tool_input: Any, *, strict: bool) -> Description:
    token = working_directory.set(call.cwd)
    try:
        if call.fault is not None:
            raise call.fault
        fields = call.options.describe(call.tool, tool_input)
        return parse_description(call.tool, fields, tool_input)
    except Exception:
        if strict:
            raise
        return outline(call.options.describe, call.tool)  # better than no record
    finally:
        working_directory.reset(token)


def _enclose_input(
    call: OpenCall, content: bytes, about: Description, *, strict: bool
) -> _Prepared:
    body = content if "input" in about.capture else None
    contents = [input_content(call, content), *about.contents]
    try:
        enclosure = call.options.recorder.enclose(about.subject, contents, body)
    except TenbriError as error:
        if strict:
            raise
        logger.warning("tenbri: the input of %s has no digest: %s", call.name, cause(error))
        enclosure = NOTHING  # better than no record
    return _Prepared(content, about, enclosure)


def _submit(
    call: OpenCall, prepared: _Prepared, *, degraded: bool, timeout: float | None = None
) -> Pending[Any]:
    content, about, enclosure, parts = prepared
    draft = intent_draft(call, about, degraded=degraded, pinned=enclosure is not NOTHING)
    pending = call.options.recorder.submit(draft, enclosure, timeout=timeout)
    time_intent(pending)
    call.intent = Intent(
        pending, about, content, enclosure._replace(body=None), degraded, parts=parts
    )
    call.input = None
    return pending


def _submit_late(call: OpenCall, prepared: _Prepared, *, ran: bool) -> None:
    def check(pending: Future[Any]) -> None:
        if (error := pending.exception()) is not None:
            _report(call, error, ran=ran)

    _submit(call, prepared, degraded=ran).add_done_callback(check)


def _give_up(call: OpenCall, error: BaseException, *, ran: bool) -> None:
    if call.intent is None:
        call.life.let_through()
    _report(call, error, ran=ran)


def _report(call: OpenCall, error: BaseException, *, ran: bool) -> None:
    logger.warning("tenbri: a call of %s was not recorded: %s", call.name, cause(error))
    if ran:
        count_unrecorded(call)


def _close_intent(call: OpenCall, ending: Ending, output: Enclosure) -> None:
    intent, call.intent = call.intent, None
    if intent is not None:
        what = f"the {ending.status} outcome of {call.name}"
        draft = outcome_draft(call, intent, ending)
        intent.outcome = call.options.outbox.send(Letter(what, draft, output, intent.pending))
