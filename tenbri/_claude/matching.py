"""Which call a hook event or a message is about. Each function takes one kind of signal.

Nearly always its tool use id has one use, and that is the answer. Where an id is used again, the
signal goes to a use that has not had a signal of that kind. Among several, the input decides.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

from tenbri._calls.call import OpenCall
from tenbri._calls.content import detached
from tenbri._calls.life import Stage
from tenbri._calls.session import Session
from tenbri._calls.uses import Use

from .respelling import spell
from .signals import Event, origin_of

_MAX_VALUES, _MAX_TEXT = 64, 4096
"""How much of an input is compared."""


def announced(session: Session, event: Event, use_id: str) -> OpenCall | None:
    """PreToolUse, to our own hook. It fires once for each attempt."""
    here = _here(session, event, use_id)
    for use in here:
        if use.announced and use.call and use.call.life.vetoed:  # deferred, and now resumed
            session.end(use.call, use.call.life.on_silence("disconnected"))
    waiting = [use for use in here if not use.announced and not _is_over(use)]
    use = _likeliest(waiting[::-1], event) or _open(session, event, use_id)
    _locate(use, event).announced = True
    if use.request is not None:
        use.marks = _marks(event["tool_input"])  # later signals spell it as the hooks do
    return use.call


def hooked(session: Session, event: Event, use_id: str) -> OpenCall | None:
    """PreToolUse, to a hook of the application's, which may run before ours or after it."""
    here = _here(session, event, use_id) or [_open(session, event, use_id)]
    use = _likeliest([use for use in here if use.returned is None and not use.past], event)
    return use.call if use else None


def finished(session: Session, event: Event, use_id: str, *, ok: bool) -> OpenCall | None:
    """PostToolUse or PostToolUseFailure. A call that ran after its refusal is a new call."""
    here = [use for use in _here(session, event, use_id) if use.returned is None and not use.past]
    running = [use for use in here if use.ending is None]
    use = _likeliest([use for use in running if use.announced] or running, event)
    if use is None and here:
        use = here[-1]
        if use.ending is not None and use.ending.status == "refused" and (ok or not use.withheld):
            use.call, use.ending = _call(session, event, use_id), None
    use = use or _open(session, event, use_id)
    _locate(use, event).returned = ok
    return use.call


def listed(session: Session, batch: Event) -> Iterator[OpenCall]:
    """PostToolBatch, which names every call of a turn once. Give those that are still open."""
    events: dict[str, list[Event]] = {}
    for item in batch["tool_calls"]:
        events.setdefault(item["tool_use_id"], []).append({**batch, **item})
    for use_id, named in events.items():
        known = [
            use
            for use in _here(session, named[0], use_id)
            # An interrupted or deferred call is in no batch. A subagent can outlive its prompt.
            if not (use.listed or use.past)
            and (use.nested or use.prompt in (None, batch.get("prompt_id")))
        ]
        known = sorted(known, key=lambda use: use.place is not None)[-len(named) :]
        if len(known) < len(named):  # no hook has seen the others, such as invalid ones
            for use in known:
                named.remove(max(named, key=partial(_rank, use)))
            known += [_open(session, event, use_id) for event in named]
        for use in known:
            _locate(use, batch).listed = True
        yield from (use.call for use in known if use.call)


def requested(session: Session, frame: Event, index: int, agent: str | None) -> OpenCall | None:
    """The model's request, in a frame's block. Return the call only if it is news."""
    block = frame["message"]["content"][index]
    parent, uses = frame.get("parent_tool_use_id"), session.uses.of(block["id"])
    request = parent, frame["message"].get("id"), (frame.get("uuid"), index)
    if any(use.request == request for use in uses):
        return None
    for use in _of_agent(uses, parent):
        if use.request is None and not use.answered:  # a subagent's messages can lag its hooks
            use.request = request
            return None
        if (use.request is None or use.request[1] != request[1]) and (use.listed or not parent):
            use.past = True
    event = {
        "session_id": frame.get("session_id"),
        "model": frame["message"].get("model"),
        "agent_id": agent,
        "tool_name": block["name"],
        # The application is handed this very block, and may redact it in place.
        "tool_input": detached(block.get("input")),
    }
    use = _open(session, event, block["id"])
    use.request, use.nested = request, bool(parent)
    return use.call


def answered(session: Session, frame: Event, block: Event, meta: Event) -> OpenCall | None:
    """A result for the model, which has an id and no input.

    Where several calls of the turn have that id, an error is left for PostToolBatch to settle.
    """
    uses = session.uses.of(block.get("tool_use_id"))
    turn = [
        use
        for use in _of_agent(uses, frame.get("parent_tool_use_id"))
        if not use.past and not (use.ending and use.ending.reason == "deferred")
    ]
    unanswered = [use for use in turn if not use.answered]
    if len(turn) > 1:
        unanswered = _may_be_answered(unanswered, bool(block.get("is_error")), meta)
    if not unanswered:
        return None
    unanswered[0].answered = True
    return unanswered[0].call


def under_way(
    session: Session, use_id: object, event: Event, fits: Callable[[OpenCall], bool] = bool
) -> OpenCall | None:
    """A signal from between a call's first hook and its end. Calls that it `fits` come first."""
    use = use_under_way(session, use_id, event, fits)
    return use.call if use else None


def use_under_way(
    session: Session, use_id: object, event: Event, fits: Callable[[OpenCall], bool]
) -> Use | None:
    uses = [use for use in _here(session, event, use_id) if use.call and use.returned is None]
    uses = [use for use in uses if use.announced] or uses
    fitting = [use for use in uses if use.call and fits(use.call)]
    return _likeliest(fitting or uses, event)


def asked_about(session: Session, event: Event) -> OpenCall | None:
    """PermissionRequest to a hook in the settings, which is given no tool use id."""
    uses = [
        use
        for call in session.open_calls()
        if call.life.stage is Stage.RELEASED and not call.life.asked
        for use in _here(session, event, call.id)
        if use.call is call and use.tool == event["tool_name"]
    ]
    use = _likeliest(uses, event)
    if use is None or use.call is None:
        return None
    # Another hook may have rewritten the input, and only a lone call is then known to be this one.
    return use.call if len(uses) == 1 or has_input(use.call, event["tool_input"]) else None


def has_input(call: OpenCall, tool_input: Any) -> bool:
    return call.intent is not None and call.intent.content == spell(call.tool, tool_input)


def launcher(session: Session, frame: Event, taken: Sequence[object]) -> OpenCall | None:
    """A message about a task, which may come after the call that launched it has returned."""
    uses = [use for use in session.uses.of(frame.get("tool_use_id")) if use.call not in taken]
    uses = [use for use in uses if use.call]
    # The frame repeats the call's description and prompt, under the same names.
    use = _likeliest([use for use in uses if use.announced] or uses, {"tool_input": frame})
    return use.call if use else None


def denied(session: Session, use_id: object) -> Sequence[OpenCall]:
    """The id of a call that a prompt's result lists as denied or deferred."""
    uses = session.uses.of(use_id)
    return [use.call for use in uses if use.call and (len(uses) == 1 or not use.nested)]


def _may_be_answered(uses: list[Use], is_error: bool, meta: Event) -> list[Use]:
    if not is_error:
        unseen = [use for use in uses if use.call and use.call.life.unseen]
        return [use for use in uses if use.returned] or unseen
    stages = {
        "stopped_before_run": (Stage.REQUESTED, Stage.HELD),
        "stopped_during_run": (Stage.RELEASED, Stage.RUNNING),
    }.get(meta.get("call_ended", ""), ())
    return [use for use in uses[::-1] if use.call and use.call.life.stage in stages]


def _here(session: Session, event: Event, use_id: object) -> list[Use]:
    """Return the uses of an id that can belong to the conversation or subagent of `event`."""
    uses = session.uses.of(use_id)
    if (place := _place(event)) is None:
        return list(uses)
    nested = bool(event.get("agent_id"))
    return [
        use
        for use in uses
        if use.place == place
        or (use.place is None and use.nested == nested)
        or (use.place is None and len(uses) == 1 and use.tool == event.get("tool_name"))
    ]


def _of_agent(uses: Sequence[Use], parent: object) -> list[Use]:
    return [
        use
        for use in uses
        if (use.request[0] == parent if use.request else use.nested == bool(parent))
    ]


def _likeliest(uses: Sequence[Use], event: Event) -> Use | None:
    """Return the use whose tool and input are most like those of `event`; of equals, the last."""
    if len(uses) < 2:
        return uses[0] if uses else None
    return max(reversed(uses), key=lambda use: _rank(use, event))


def _rank(use: Use, event: Event) -> tuple[bool, int, bool]:
    call, ours, theirs = use.call, use.marks, _marks(event.get("tool_input"))
    if call and call.intent and call.life.rewritten:
        with suppress(RecursionError):
            ours = _marks(json.loads(call.intent.content))
    likeness = len(ours & theirs) - len(ours - theirs)
    return use.tool == event.get("tool_name"), likeness, bool(call and not call.life.vetoed)


def _marks(tool_input: Any) -> frozenset[int]:
    """Hash the first values of an input one by one, since the CLI may respell some of them."""
    values: list[tuple[object, Any]] = [((), tool_input)]
    marks = set()
    for path, value in values:
        if isinstance(value, (dict, list)):
            members = value.items() if isinstance(value, dict) else enumerate(value)
            room = _MAX_VALUES - len(values)
            values += [((path, name), member) for name, member in islice(members, room)]
        elif isinstance(value, str):
            marks.add(hash((path, len(value), value[:_MAX_TEXT])))
        else:
            marks.add(hash((path, repr(value))))
    return frozenset(marks)


def _is_over(use: Use) -> bool:
    return use.ending is not None or use.returned is not None or use.listed or use.past


def _open(session: Session, event: Event, use_id: str) -> Use:
    use = Use(event["tool_name"], _call(session, event, use_id), bool(event.get("agent_id")))
    use.marks = _marks(event["tool_input"])
    session.uses.add(use_id, use)
    return use


def _call(session: Session, event: Event, use_id: str) -> OpenCall | None:
    call = session.open(use_id, event["tool_name"], event["tool_input"], origin_of(event))
    if call is not None:
        call.spell = spell
    return call


def _locate(use: Use, event: Event) -> Use:
    use.place, use.nested = _place(event), bool(event.get("agent_id"))
    use.prompt = use.prompt or event.get("prompt_id")
    return use


def _place(event: Event) -> str | None:
    return event.get("agent_id") or event.get("session_id") or None
