"""What verification said of each stream, and which locations are copies of one stream."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from tenbri._log.read.verifier import Broken, VerifyReport
from tenbri._stream import Tenbri
from tenbri._views.view import View
from tenbri.errors import StreamBrokenError

from .causes import cause_of

# What follows is for the stream's owner, and names folders of the owner's machine.
_ADVICE = ". Restore the stream"


class Verdict:
    """Until `settle`, its `report` is only what the view found, which checks fewer signatures."""

    def __init__(self, log: Tenbri, name: str, view: View) -> None:
        self.log, self.name, self.view = log, name, view
        self.prunings = view.prunings()
        self.copy_of: Verdict | None = None
        self.shared = 0
        """The first this many entries are those of `copy_of`, and are shown from there."""
        fault = None
        try:
            view.check()
        except StreamBrokenError as error:
            fault = Broken.of(error)
        stream = next((first.entry["stream"] for first in view.at([1])), None)
        self.report = VerifyReport(stream, view.size, None, fault)

    def settle(self, report: VerifyReport) -> bool:
        """Take the report of a full verification. Say whether it changes what the page may show."""
        before = self.report
        if report.ok and before.broken:  # the stream changed between the two readings
            report = replace(report, entries=before.entries, broken=before.broken)
        self.report = report
        self.view.cut_to(min(report.entries, before.entries))
        self.prunings = self.view.prunings()
        return report.entries < before.entries or report.ok != before.ok

    @property
    def fingerprint(self) -> str | None:
        """The pin that the stream was held to. Unless `report` has a pinned key, nobody gave it."""
        return self.report.pinned_key or (self.log.fingerprint if self.log.is_named else None)

    @property
    def is_fork(self) -> bool:
        return self.copy_of is not None and self.shared < self.view.size

    @property
    def is_repeat(self) -> bool:
        """Whether it is `copy_of` over again, or the start of that."""
        return self.copy_of is not None and not self.is_fork

    def adds(self, first: int, last: int) -> bool:
        """Say whether the page takes from here what begins and ends at these seqs.

        An archive adds the calls that were pruned from the stream which it is a copy of.
        """
        original = self.copy_of
        if original is None or last > self.shared:
            return True
        is_old = any(first <= pruning.through for pruning in original.prunings)
        return is_old and not original.view.at([first]) and original.adds(first, last)

    @property
    def cause(self) -> str:
        return cause_of(self.report.broken.code) if self.report.broken else ""

    @property
    def detail(self) -> str:
        """The verifier's own words for the break."""
        fault = self.report.broken
        said = f"{fault.code}: {fault.message}" if fault else ""
        return said.partition(_ADVICE)[0].replace(self.log.url, self.name)


def find_copies(verdicts: Sequence[Verdict]) -> None:
    """Of locations with one stream id, the longest is the original, and a sound one if it ties."""
    seen: dict[str | None, list[Verdict]] = {}
    for verdict in sorted(verdicts, key=lambda each: (-each.view.size, not each.report.ok)):
        verdict.copy_of, verdict.shared = None, 0
        if verdict.view.size:
            longer = seen.setdefault(verdict.report.stream, [])
            for other in longer:
                if (shared := _shared(verdict.view, other.view)) > verdict.shared:
                    verdict.copy_of, verdict.shared = other, shared
            longer.append(verdict)


def shared_folder(urls: Sequence[str]) -> str:
    """Return the folder that holds them all. The page is for others, and leaves it out."""
    levels = zip(*(url.split("/")[:-1] for url in urls), strict=False)
    return "".join(f"{names[0]}/" for names in takewhile(lambda n: len(set(n)) == 1, levels))


def _shared(one: View, other: View) -> int:
    """Each hash covers all that is before it, so two streams that differ never agree again."""

    def differs(seq: int) -> bool:
        return one.subtree(0, seq - 1) != other.subtree(0, seq - 1)

    return bisect_left(range(1, one.size + 1), True, key=differs)
