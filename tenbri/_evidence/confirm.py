"""Saying whether a value is the input or the output that a call's entries pin."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from typing import Literal

from msgspec import Struct

from tenbri._format.canonical import canonical_json
from tenbri._handle import Handle
from tenbri._views.rows import Call, join_call
from tenbri.errors import InvalidRequestError, NotFoundError

from .digests import Digests
from .stories import TOOL_INPUT, TOOL_OUTPUT, pinned, whole_story


class Confirmation(Struct, frozen=True):
    """True if the value matches the digest in entry `seq`. See `call` for whether it ran."""

    matches: bool
    seq: int
    call: Call

    def __bool__(self) -> bool:
        return self.matches


def confirm(
    handle: Handle,
    entry: int | str,
    part: Literal["input", "output"],
    value: object,
    digest_keys: Sequence[bytes | str],
) -> Confirmation:
    content = value if isinstance(value, bytes) else canonical_json(value)
    with closing(handle.view()) as view:
        story = whole_story(view, entry)
        if story[0].entry["kind"] != "decision":
            raise InvalidRequestError(f"entry {story[0].seq} is not part of a call")
        call = join_call(story)
        ref, phase = (TOOL_INPUT, "intent") if part == "input" else (TOOL_OUTPUT, "outcome")
        holder = next((each for each in call.entries if each.get("phase") == phase), {})
        # An entry written by hand may call its inputs anything.
        items = pinned(holder, ref) or holder.get("inputs")
        if not items:
            raise NotFoundError(f"call {call.seq} ({call.status}) has no digest of its {part}")
        digests = [item["digest"] for item in items]
        matches = Digests(handle, view, digest_keys).matches(holder, digests, content)
    return Confirmation(matches, holder["seq"], call)
