"""The `--follows` links among the streams that a command verifies."""

from collections.abc import Sequence
from dataclasses import replace

from tenbri._log.read.verifier import VerifyReport
from tenbri._stream import Tenbri
from tenbri._stream.commands import predecessors_of, verify_reach_of


class Succession:
    def __init__(self, logs: Sequence[Tenbri]) -> None:
        self._links = [(link, log.url) for log in logs for link in predecessors_of(log)]
        here = {log.id for log in logs if log.is_named}
        self.unchecked = [
            f"{url} follows entry {link.seq} of stream {link.stream}, which was not given"
            for link, url in self._links
            if link.stream not in here
        ]

    def apply(self, log: Tenbri, report: VerifyReport) -> VerifyReport:
        """Return `report`, broken if the stream lacks an entry that another one follows."""
        for link, successor in self._links:
            is_followed = report.ok and link.stream == report.stream
            if is_followed and (fault := verify_reach_of(log, link, successor)):
                return replace(report, broken=fault, entries=fault.seq - 1)
        return report
