"""Closing as `unknown` the intents whose outcome nobody is left to record."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Protocol

from tenbri._format.values import format_time
from tenbri._keys.owners import Owner, survey

from .backlog import BATCH_ENTRIES
from .committer import Claims, Committer
from .composer import now_millis
from .drafts import new_write
from .loader import Loader

ABANDONED_MILLIS = 3600 * 1000

Survey = tuple[Collection[str], Mapping[str, str]]
"""The intents whose owner lives, and those whose owner is gone, each with the reason to record."""


class Owners(Claims, Protocol):
    """Knows who is to end each open intent. The writer's thread asks, so it must answer fast."""

    def survey(self) -> AbstractContextManager[Survey]:
        """Once the block has succeeded, the intents of those who are gone are closed."""


class ProcessOwners:
    """An intent belongs to the process that stored it, for as long as that process lives."""

    def __init__(self, folder: str) -> None:
        self._folder = folder

    def claim(self, ids: list[str], still_open: Collection[str], seq: int, adding: int) -> None:
        Owner.of(self._folder).claim(ids, still_open, seq, adding)

    def release(self, still_open: Collection[str], seq: int) -> None:
        Owner.of(self._folder).release(still_open, seq)

    @contextmanager
    def survey(self) -> Iterator[Survey]:
        with survey(self._folder) as (alive, dead):
            yield alive, dict.fromkeys(dead, "process_gone")


def reconcile(loader: Loader, committer: Committer, owners: Owners) -> None:
    """Close the intents of owners who are gone, and old ones that have no known owner."""
    with owners.survey() as (alive, gone):
        with loader.watching():
            # They may have written since we last looked.
            ledger = loader.catch_up(only_new=True) if gone else loader.ledger()
        cutoff = format_time(now_millis() - ABANDONED_MILLIS)
        drafts = [
            {
                "kind": "reconcile",
                "intent": intent,
                "status": "unknown",
                "ext": {"tenbri": {"reason": gone.get(intent, "abandoned")}},
            }
            for intent, known in ledger.intents.items()
            if known.token is None  # a signer closes the others, when their lease runs out
            and (intent in gone or (intent not in alive and known.ts < cutoff))
        ]
        for start in range(0, len(drafts), BATCH_ENTRIES):
            some = drafts[start : start + BATCH_ENTRIES]
            committer.commit([new_write(draft, committer.timeout) for draft in some])
