"""Recording each turn as two notes, so that a prompt leaves a record even if no tool is called."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from tenbri._calls.describe import tool_name
from tenbri._calls.faults import cause, logger
from tenbri._calls.options import Options
from tenbri._calls.outbox import Letter
from tenbri._format.canonical import canonical_json
from tenbri._format.turns import END, PROMPT, REPLY, START, SYSTEM_PROMPT, TURN
from tenbri._format.values import MAX_INTEGER, Json
from tenbri._recorder.protocol import NOTHING, Content
from tenbri.errors import TenbriError

from .prompts import Prompt
from .signals import Event, milliseconds

MAX_TOOLS = 500
"""How many of the tools on offer are named. `tool_count` counts them all."""

_BLOCKED = {"status": "refused", "reason": "hook"}

# Our name, then the CLI's in the usage of one model, and in that of the main agent.
_TOKENS = (
    ("input_tokens", "inputTokens", "input_tokens"),
    ("output_tokens", "outputTokens", "output_tokens"),
    ("cache_read_tokens", "cacheReadInputTokens", "cache_read_input_tokens"),
    ("cache_write_tokens", "cacheCreationInputTokens", "cache_creation_input_tokens"),
)


class TurnNotes:
    """A `TurnListener`. No turn waits for its notes: the outbox retries those that fail."""

    def __init__(self, options: Options, system_prompt: Any, sdk_version: str) -> None:
        """`system_prompt` is None if it is not known."""
        self._options, self._system_prompt, self._sdk = options, system_prompt, sdk_version
        self._where: Json = {}
        self._spent = 0.0

    def began(self, prompt: Prompt, init: Event) -> None:
        tools = init.get("tools")
        self._where = {"session": _name(init.get("session_id")), "model": _name(init.get("model"))}
        facts = {
            **self._where,
            "permission_mode": _name(init.get("permissionMode")),
            "cli_version": _name(init.get("claude_code_version")),
        }
        if isinstance(tools, list):
            facts |= {"tools": list(map(_name, tools[:MAX_TOOLS])), "tool_count": len(tools)}
        self._start(prompt, facts)

    def ended(self, prompts: Sequence[Prompt], result: Event | None) -> None:
        if not prompts:
            return
        *earlier, last = prompts
        facts = {**self._where, **_ending(result)}
        reply = {REPLY: _reply(result)} if result else {}
        # The turn's cost is told once, so that adding up a column gives what was spent.
        for prompt in earlier:
            self._write(END, prompt, {**facts, "merged_into": last.scope.turn}, reply)
        self._write(END, last, {**facts, **(self._usage(result) if result else {})}, reply)

    def blocked(self, prompt: Prompt) -> None:
        self._write(END, prompt, {**self._where, **_BLOCKED}, {})

    def dropped(self, prompt: Prompt, session: str | None) -> None:
        where = {"session": _name(session)}
        self._start(prompt, where)
        self._write(END, prompt, {**where, "status": "refused", "reason": "not_started"}, {})

    def _start(self, prompt: Prompt, facts: Json) -> None:
        contents = {PROMPT: prompt.content, SYSTEM_PROMPT: self._system_prompt}
        facts = {**facts, "sdk_version": self._sdk, "unprompted": prompt.content is None or None}
        self._write(START, prompt, facts, contents)

    def _usage(self, result: Event) -> Json:
        """Return this turn's tokens and cost. `total_cost_usd` is that of the process so far."""
        total, before = _amount(result.get("total_cost_usd")), self._spent
        self._spent = total
        if isinstance(by_model := result.get("model_usage_since_last_result"), Mapping):
            models = list(by_model.values())
            tokens = {ours: sum(_amount(m.get(name)) for m in models) for ours, name, _ in _TOKENS}
            cost = sum(_amount(model.get("costUSD")) for model in models)
        else:  # an older CLI, whose tokens leave out the subagents'
            usage = result.get("usage") or {}
            tokens = {ours: _amount(usage.get(name)) for ours, _, name in _TOKENS}
            cost = total - before if total >= before else total
        counts = {name: round(count) for name, count in tokens.items()}
        return {**counts, "cost_usd": f"{cost:.9f}".rstrip("0").rstrip(".")}

    def _write(self, target: str, prompt: Prompt, facts: Json, values: Json) -> None:
        scope, options, what = prompt.scope, self._options, f"the {target} of a turn"
        if not options.has_actor(scope):
            logger.warning("tenbri: %s is not recorded: nothing says which agent it is of", what)
            return
        ext: Json = {"claude": {k: v for k, v in facts.items() if v is not None}}
        ext["claude"]["turn"] = scope.turn
        if scope.context:
            ext["tenbri"] = {"context": dict(scope.context)}
        draft = {
            "kind": "note",
            "principal": options.actor(scope),
            "action": {"type": TURN, "target": target},
            "trace": scope.trace,
            "ext": ext,
        }
        contents = [
            Content(ref, str(scope.turn), canonical_json(value))
            for ref, value in values.items()
            if value is not None
        ]
        try:
            enclosure = options.recorder.enclose(None, contents)
        except TenbriError as error:
            logger.warning("tenbri: %s has no digests: %s", what, cause(error))
            enclosure = NOTHING
        options.outbox.send(Letter(what, draft, enclosure))


def _ending(result: Event | None) -> Json:
    if result is None:
        return {"status": "unknown", "reason": "disconnected"}
    why, facts = _name(result.get("terminal_reason")), {}
    if _was_blocked(result):
        facts = _BLOCKED
    elif result.get("deferred_tool_use"):
        facts = {"status": "ok", "reason": "deferred"}
    elif why is not None and why.startswith("aborted"):
        facts = {"status": "unknown", "reason": "interrupted"}
    elif result.get("is_error"):
        facts = {"status": "error", "reason": why or _name(result.get("subtype")) or "error"}
    return {"status": "ok", **facts, "duration_ms": milliseconds(result.get("duration_ms"))}


def _was_blocked(result: Event) -> bool:
    if "prompt_ending" in result:
        return bool((result["prompt_ending"] or {}).get("kind") == "blocked_by_hook")
    # An older CLI says so only in words. They are its own, since the model had no turn.
    said = str(result.get("result"))
    return result.get("num_turns") == 0 and said.startswith("UserPromptSubmit operation blocked")


def _reply(result: Event) -> Any:
    structured = result.get("structured_output")
    return result.get("result") if structured is None else structured


def _name(value: object) -> str | None:
    return tool_name(value) if isinstance(value, str) and value else None


def _amount(value: Any) -> float:
    with suppress(TypeError):
        if 0 <= value <= MAX_INTEGER >> 8:
            return float(value)
    return 0.0
