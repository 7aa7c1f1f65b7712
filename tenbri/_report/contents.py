"""Reading the chosen calls into all that the page holds of them."""

from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import batched

from tenbri._format.schema import Schema
from tenbri._format.values import PRINCIPAL_KINDS
from tenbri._views.filters import SHORT_SESSION, STATUSES, Filters
from tenbri._views.rows import COLUMNS
from tenbri._views.tables import MAX_EXTRA_COLUMNS
from tenbri.errors import InvalidRequestError

from .concerns import CONCERNS, Inspector
from .packing import BLOCK_CALLS, pack, pack_entries, pack_rows
from .selection import chosen_calls, whole_sessions
from .spending import spending_of
from .summary import MOST_USED, Summary
from .verdicts import Verdict

# What the page's script must agree on with the commands.
_CONSTANTS = {
    "blockCalls": BLOCK_CALLS,
    "columns": COLUMNS,
    "statuses": STATUSES,
    "principalKinds": PRINCIPAL_KINDS,
    "shortSession": SHORT_SESSION,
    "maxNamedColumns": MAX_EXTRA_COLUMNS,
    "concerns": {name: concern._asdict() for name, concern in CONCERNS.items()},
}


class Contents:
    """`summary` and `spending` are for the template, and `blocks` for the script."""

    def __init__(
        self,
        verdicts: Sequence[Verdict],
        filters: Filters,
        schema: Schema | None,
        *,
        full: bool,
        most_calls: int,
    ) -> None:
        self.made = datetime.now(UTC).isoformat(timespec="milliseconds")[:23] + "Z"
        self.summary = summary = Summary()
        self.blocks: dict[str, list[str]] = {"about": [], "rows": [], "entries": []}
        inspector, is_broken = Inspector(schema), [not each.report.ok for each in verdicts]
        for block in batched(chosen_calls(verdicts, filters), BLOCK_CALLS, strict=False):
            sources, calls = zip(*block, strict=True)
            remarks = [inspector.remarks(call, is_broken=is_broken[at]) for at, call in block]
            summary.add(calls, remarks)
            if summary.calls > most_calls:
                raise InvalidRequestError(
                    f"the period has over {most_calls:,} calls: choose a shorter one, "
                    "or run `tenbri report` on the stream's URL",
                    reason="too_large",
                )
            self.blocks["rows"].append(pack_rows(calls, sources, remarks))
            self.blocks["entries"].append(pack_entries(calls, full=full))
        self.spending = spending_of(verdicts, filters, summary.sessions)
        partial = sorted(summary.sessions) if filters != Filters() else ()
        about = {
            "made": self.made,
            "calls": summary.calls,
            "sources": [verdict.name for verdict in verdicts],
            "actions": [action for action, _ in summary.by_action()[:MOST_USED]],
            "wholeSessions": list(whole_sessions(verdicts, partial, inspector)),
            "turns": self.spending.turns,
        }
        self.blocks["about"].append(pack(about | _CONSTANTS))
