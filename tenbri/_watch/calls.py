"""Joining entries into calls as they come, with only the unfinished ones in memory."""

from collections.abc import Container

from msgspec import Struct

from tenbri._format.approvals import may_claim, named_intent
from tenbri._views.rows import Match

REMEMBERED = 1000
"""How many reconciled calls, and how many unused approvals, are kept in case more follows."""


class OpenCalls(Struct):
    open: dict[str, list[Match]] = {}
    reconciled: dict[str, list[Match]] = {}
    approvals: dict[str, Match] = {}
    """By hash: those that are part of no call yet."""

    def add(self, match: Match) -> list[Match] | None:
        """Return the story of the call that `match` ends, or `match` alone if it is of no call."""
        entry = match.entry
        if entry["kind"] == "approval":
            intent = named_intent(entry.get("ext")) or ""
            if story := self.open.get(intent) or self.reconciled.get(intent):
                story.append(match)
                return None
            _remember(self.approvals, match.hash, match)
            return [match]
        if entry["kind"] not in ("decision", "reconcile"):
            return [match]
        intent = entry.get("intent") or ""
        story = [*self.open.pop(intent, []), *self.reconciled.pop(intent, []), match]
        if cited := entry.get("approval"):
            approval = self.approvals.get(cited["entry"])
            if approval and may_claim(approval.entry, story[0].entry, entry):
                story.insert(max(len(story) - 1, 1), self.approvals.pop(approval.hash))
        if entry.get("phase") == "intent":
            self.open[entry["id"]] = story
            return None
        if entry["kind"] == "reconcile":
            _remember(self.reconciled, intent, story[:])
        return story

    def approval_hashes(self) -> set[str]:
        stories = *self.open.values(), *self.reconciled.values(), self.approvals.values()
        return {m.hash for story in stories for m in story if m.entry["kind"] == "approval"}

    def keep_only(self, still_open: Container[str]) -> None:
        """Forget the calls whose end was pruned before the watcher came to it."""
        self.open = {intent: story for intent, story in self.open.items() if intent in still_open}


def _remember[T](kept: dict[str, T], key: str, value: T) -> None:
    kept[key] = value
    if len(kept) > REMEMBERED:
        del kept[next(iter(kept))]
