"""Verifying long streams in a second process, while this one reads their calls.

A thread would not do: it would wait for the GIL after every signature. Whatever the second process
leaves unanswered is verified here, so that an error is raised in this process, with its own words.
"""

import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from os import PathLike
from typing import NamedTuple

from tenbri._log.read.verifier import VerifyReport
from tenbri._stores.abilities import is_local
from tenbri._stream import Tenbri
from tenbri._views.view import View
from tenbri.errors import TenbriError

from .output import progress_bar

LONG_ENTRIES = 20_000
"""Reading the calls of this many entries takes about as long as starting a process."""

_MAIN = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"


class Verification(NamedTuple):
    keys: str | PathLike[str] | None
    witnesses: Sequence[str]
    quorum: int | None

    def of(self, log: Tenbri) -> VerifyReport:
        with progress_bar("Verifying") as progress:
            return log.verify(witnesses=self.witnesses, quorum=self.quorum, progress=progress)

    @contextmanager
    def begun(
        self, logs: Sequence[Tenbri], views: Sequence[View]
    ) -> Iterator[Callable[[Tenbri], VerifyReport]]:
        """Start on `logs`, and give a function that waits for the report of one of them."""
        local = [(log, view) for log, view in zip(logs, views, strict=True) if is_local(view.store)]
        if sum(view.size for _, view in local) < LONG_ENTRIES:
            yield self.of
            return
        # With -I, nothing is imported from the current directory, which may be the stream's.
        command = [sys.executable, "-I", "-c", _MAIN, *sys.path]
        reports: dict[str, VerifyReport] = {}
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            assert process.stdin is not None
            with suppress(BrokenPipeError), process.stdin:
                pickle.dump((self, [(log.url, log.pinned_key) for log, _ in local]), process.stdin)

            def wait(log: Tenbri) -> VerifyReport:
                assert process.stdout is not None
                with suppress(EOFError, pickle.UnpicklingError):
                    reports.update(pickle.load(process.stdout))
                return reports.get(log.url) or self.of(log)

            try:
                yield wait
            finally:
                process.kill()


def serve() -> None:
    verification, streams = pickle.load(sys.stdin.buffer)
    with suppress(TenbriError, OSError, KeyboardInterrupt):
        logs = [
            Tenbri.open(url, keys=verification.keys, key=pin, read_only=True)
            for url, pin in streams
        ]
        reports = {url: verification.of(log) for (url, _), log in zip(streams, logs, strict=True)}
        sys.stdout.buffer.write(pickle.dumps(reports))
        sys.stdout.buffer.flush()
