"""Saying whether a value is the input or the output that a call's entries pin."""

import hmac
from collections.abc import Sequence
from contextlib import closing
from typing import Any, Literal

from msgspec import Struct

from tenbri._format import secrecy
from tenbri._format.canonical import canonical_json
from tenbri._format.turns import PROMPT, REPLY, SYSTEM_PROMPT
from tenbri._format.values import Json
from tenbri._handle import Handle
from tenbri._views.rows import Call, join_call
from tenbri._views.turns import Turn, is_turn, turn_of
from tenbri.errors import InvalidRequestError, NotFoundError

from .digests import Digests, made_later, placed_later
from .exported_keys import keys_in, parse_exports, whose
from .stories import TOOL_INPUT, TOOL_OUTPUT, pinned, whole_story

NOT_GIVEN: Any = object()
"""None is a JSON value, so it cannot stand for an argument that was left out."""

_OF_TURN = {"input": PROMPT, "output": REPLY, "system_prompt": SYSTEM_PROMPT}
_ALWAYS_JSON = (TOOL_INPUT, TOOL_OUTPUT, *_OF_TURN.values())


class Confirmation(Struct, frozen=True):
    """True if the value matches the digest in entry `seq`. See `call` for whether it ran."""

    matches: bool
    seq: int
    call: Call | None
    turn: Turn | None = None
    """Given in place of `call`, if the entry is of a turn."""

    def __bool__(self) -> bool:
        return self.matches


class Claim(Struct, frozen=True):
    """That `value` was a call's input, or its output: bytes as they are, or else a JSON value.

    The input of a turn is its prompt, and the output is its reply.
    """

    part: Literal["input", "output", "system_prompt"]
    value: object

    def pinned_in(self, call: Call) -> tuple[Json, list[Json]]:
        """Return the entry of `call` that can settle it, and the inputs of that entry that do."""
        if self.part == "system_prompt":
            raise InvalidRequestError(
                f"entry {call.seq} is of a call: only a turn has a system prompt"
            )
        ref, phase = (TOOL_INPUT, "intent") if self.part == "input" else (TOOL_OUTPUT, "outcome")
        holder = next((each for each in call.entries if each.get("phase") == phase), {})
        # An entry written by hand may call its inputs anything.
        if not (items := pinned(holder, ref) or holder.get("inputs")):
            raise NotFoundError(f"call {call.seq} ({call.status}) has no digest of its {self.part}")
        return holder, items

    def pinned_in_turn(self, turn: Turn) -> tuple[Json, list[Json]]:
        ref = _OF_TURN[self.part]
        for entry in turn.entries:
            if items := pinned(entry, ref):
                return entry, items
        what = ref.removeprefix("claude:").replace("_", " ")
        raise NotFoundError(f"turn {turn.seq} ({turn.status}) has no digest of its {what}")

    def holds(self, items: list[Json], keys: list[bytes]) -> bool:
        value = self.value
        forms = [value if isinstance(value, bytes) else canonical_json(value)]
        if isinstance(value, str) and items[0]["ref"] not in _ALWAYS_JSON:
            forms.append(value.encode(errors="surrogatepass"))  # as `Tenbri.digest` takes text
        ours = [secrecy.digest(key, form) for key in keys for form in forms]
        return any(hmac.compare_digest(one, item["digest"]) for one in ours for item in items)


def parse_claims(sent: object, got: object, system_prompt: object = NOT_GIVEN) -> list[Claim]:
    claims = Claim("input", sent), Claim("output", got), Claim("system_prompt", system_prompt)
    return [claim for claim in claims if claim.value is not NOT_GIVEN]


def confirm(
    handle: Handle, entry: int | str, claim: Claim, digest_keys: Sequence[bytes | str]
) -> Confirmation:
    with closing(handle.view()) as view:
        story = whole_story(view, entry)
        call = turn = None
        if is_turn(story[0].entry):
            holder, items = claim.pinned_in_turn(turn := turn_of(view, story[0]))
        elif story[0].entry["kind"] == "decision":
            holder, items = claim.pinned_in(call := join_call(story))
        else:
            raise InvalidRequestError(f"entry {story[0].seq} is not part of a call or a turn")
        keys = Digests(handle, view, digest_keys)
        subject, seq = holder.get("subject"), holder["seq"]
        matches = claim.holds(items, keys.keys(subject))
        if not matches and (
            why := keys.why_blind(subject, seq) or keys.why_displaced(subject, holder)
        ):
            raise NotFoundError(f"cannot tell: {why}")
    return Confirmation(matches, seq, call, turn)


def confirm_in_receipt(
    calls: list[Call], claim: Claim, digest_keys: Sequence[bytes | str]
) -> Confirmation:
    if len(calls) != 1:
        raise InvalidRequestError(f"confirming takes a receipt of one call, not of {len(calls)}")
    holder, items = claim.pinned_in(calls[0])
    subject = holder.get("subject")
    exports = parse_exports(digest_keys, calls[0].stream).get(subject, [])
    if not (keys := keys_in(exports)):
        raise NotFoundError(f"cannot tell: no digest key of {whose(subject)} was given")
    matches = claim.holds(items, keys)
    created, placed = min(each.created for each in exports), min(each.placed for each in exports)
    why = made_later(subject, created, holder) or placed_later(subject, placed, holder)
    if not matches and why:
        raise NotFoundError(f"cannot tell: {why}")
    return Confirmation(matches, holder["seq"], calls[0])
