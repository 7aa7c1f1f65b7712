"""The filters that are decided on a call's own entries, after the index has narrowed the search."""

from tenbri._format.patterns import fits

from .filters import Filters
from .rows import Call, Match, entry_value, join_call, judge_story, principal_of


def call_passes(filters: Filters, call: Call, story: list[Match]) -> bool:
    if filters.approver is not None:
        names = map(principal_of, judge_story(story).approvals)
        if not any(fits(filters.approver, name) for name in names):
            return False
    return _meets(filters, call)


def story_passes(filters: Filters, story: list[Match]) -> bool:
    """Say whether `query` may give the entries of a call, or the one entry that is of none."""
    first = story[0].entry
    if first["kind"] == "decision":
        return _meets(filters, join_call(story))
    return all(each.selects(entry_value(first, each.name)) for each in filters.where)


def _meets(filters: Filters, call: Call) -> bool:
    if filters.unapproved and call.approver is not None:
        return False
    return all(each.selects(call.value(each.name)) for each in filters.where)
