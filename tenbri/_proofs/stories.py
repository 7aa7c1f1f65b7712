"""The entries of one call, as evidence needs them."""

from typing import TYPE_CHECKING

from tenbri._format.values import Json
from tenbri._views.rows import Match

if TYPE_CHECKING:
    from tenbri._views.view import View

TOOL_INPUT = "claude:tool_input"
TOOL_OUTPUT = "claude:tool_output"


def whole_story(view: View, entry: int | str) -> list[Match]:
    """Return the call that `entry` is part of. Raise if a fault in the stream puts it in doubt.

    A call that ended before the first entry that a revocation voids is not in doubt.
    """
    if not view.is_voided:
        view.check()
    story = view.story(entry)
    if story[-1].entry.get("phase") != "outcome":
        view.check()
    return story


def pinned(entry: Json, ref: str) -> list[Json]:
    return [item for item in entry.get("inputs") or () if item["ref"] == ref]
