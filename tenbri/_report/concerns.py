"""Why a call needs a reader's attention."""

from collections.abc import Sequence
from typing import NamedTuple

from tenbri._format.approvals import Judgement, judge
from tenbri._format.conformance import Checker
from tenbri._format.entry import entry_hash
from tenbri._format.schema import Schema
from tenbri._views.rows import Call, principal_of


class Concern(NamedTuple):
    label: str
    meaning: str
    mark: str
    """What a row says before the cause. Empty if the row's status already says it."""


CONCERNS = {
    "violation": Concern(
        "Schema violations", "An entry of the call breaks its action's schema.", "Breaks schema"
    ),
    "doubted": Concern(
        "Approvals that do not count", "The call cites an approval of something else.", "Approval"
    ),
    "cut": Concern(
        "Endings past a break", "The call may have ended in the part that cannot be read.", ""
    ),
    "unknown": Concern("Unknown endings", "The tool may have run. Nobody saw how it ended.", ""),
    "degraded": Concern(
        "Degraded", "The tool may have run before its entries were stored.", "Degraded"
    ),
    "reach": Concern(
        "Keys in reach",
        "A shell ran outside a sandbox, on the machine with the keys.",
        "Keys in reach",
    ),
    "refused": Concern("Refused", "The agent asked, and the tool did not run.", ""),
    "open": Concern("Still open", "The record holds no ending yet.", ""),
    "warning": Concern(
        "Schema warnings", "The schema cannot vouch for the call.", "Schema warning"
    ),
}


class Remark(NamedTuple):
    concern: str
    why: str | None = None
    seq: int | None = None
    """Set if it is about one entry of the call."""


class Inspector:
    """Without a `schema`, nothing is checked against one."""

    def __init__(self, schema: Schema | None) -> None:
        self._checker = schema and Checker(schema)

    def remarks(self, call: Call, *, is_broken: bool) -> Sequence[Remark]:
        """`is_broken` says that the call's stream has entries which cannot be read."""
        found = []
        if self._checker:
            for each in self._checker.violations(call.entries):
                concern = "warning" if each.warning else "violation"
                found.append(Remark(concern, f"{each.path}: {each.message}", each.seq))
        if call.approver is None and any("approval" in entry for entry in call.entries):
            for seq, why in _judge(call).objections.items():
                found.append(Remark("doubted", f"the one that it cites {why}", seq))
        if call.degraded:
            found.append(Remark("degraded"))
        if call.keys_in_reach and call.status != "refused":
            found.append(Remark("reach"))
        if call.status in CONCERNS:
            concern = "cut" if is_broken and call.status == "open" else call.status
            by = call.refused_by and f"by {call.refused_by}"
            found.append(Remark(concern, by or call.reason))
        return found


def approvers_of(call: Call) -> list[str] | None:
    """Return all whose approvals count, if there may be more than `call.approver`."""
    if call.approver is None or sum(entry["kind"] == "approval" for entry in call.entries) < 2:
        return None
    return list(dict.fromkeys(map(principal_of, _judge(call).approvals)))


def _judge(call: Call) -> Judgement:
    given = {entry_hash(entry): entry for entry in call.entries if entry["kind"] == "approval"}
    return judge(call.entries, given)
