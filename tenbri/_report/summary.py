"""The counts at the top of the page, gathered in one pass over the calls."""

from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from typing import NamedTuple

from tenbri._views.rows import Call

from .concerns import CONCERNS, Remark

MOST_USED = 200
"""How many actions the page lists."""

_EXAMPLES = 3


class Example(NamedTuple):
    number: int
    """The call's place in the page's list."""
    call: Call
    why: str | None


class Summary:
    def __init__(self) -> None:
        self.calls = self.approved = 0
        self.first = self.last = ""
        self.sessions: set[str] = set()
        self.statuses: Counter[str] = Counter()
        self.seconds: Counter[tuple[str, str]] = Counter()
        self.concerns: Counter[str] = Counter()
        self.examples = {name: deque[Example](maxlen=_EXAMPLES) for name in CONCERNS}
        self._actions: Counter[tuple[str, str]] = Counter()

    def add(self, calls: Sequence[Call], remarks: Sequence[Sequence[Remark]]) -> None:
        """Count some calls, each with what was found of it."""
        for at, found in enumerate(remarks):
            if found:
                for name, why in {each.concern: each.why for each in reversed(found)}.items():
                    self.concerns[name] += 1
                    self.examples[name].appendleft(Example(self.calls + at, calls[at], why))
        times, statuses = [call.time for call in calls], [call.status for call in calls]
        self.calls += len(calls)
        self.approved += sum(call.approver is not None for call in calls)
        self.first, self.last = min(self.first or times[0], *times), max(self.last, *times)
        self.sessions.update([call.session for call in calls if call.session])
        self.statuses.update(statuses)
        self.seconds.update(zip([time[:19] for time in times], statuses, strict=True))
        self._actions.update(zip([call.action for call in calls], statuses, strict=True))

    def by_action(self) -> list[tuple[str, Counter[str]]]:
        """Return each action with its counts by status, the most used first."""
        actions: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for (action, status), count in self._actions.items():
            actions[action][status] = count
        return sorted(actions.items(), key=lambda item: (-item[1].total(), item[0]))
