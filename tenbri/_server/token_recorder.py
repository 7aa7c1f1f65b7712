"""Recording inside the signer on behalf of one token. Every route that writes goes through it."""

import time
from collections import OrderedDict
from collections.abc import Mapping
from concurrent.futures import Future
from typing import Any

from tenbri._format.values import Json
from tenbri._format.wire import Rights
from tenbri._handle import Handle
from tenbri._log.write.composer import now_millis
from tenbri._log.write.drafts import parse_draft
from tenbri._log.write.pending import Pending
from tenbri._recorder.local import LocalRecorder
from tenbri._recorder.protocol import NOTHING, Enclosure

from .leases import MOST_OPEN, Leases
from .metrics import Tally
from .rules import forbidden, stamp

_MAX_RECENT = 256
UNRENEWED_SECONDS = 3600.0
"""How long an intent stays open for a client that does not renew leases."""
OUTCOME_SECONDS = 0.05
"""How long an outcome waits to share a commit with the next entry.

No hook waits for an outcome, but the next one would wait behind the outcome's own commit.
"""


class TokenRecorder(LocalRecorder):
    """A `Recorder` that stamps each draft with the token's name, and refuses what it may not write.

    Closing it leaves the stream open.
    """

    def __init__(self, handle: Handle, rights: Rights, leases: Leases, tally: Tally) -> None:
        super().__init__(handle)
        self.rights, self._leases, self._tally = rights, leases, tally
        self.recent: OrderedDict[str, Pending[Json]] = OrderedDict()
        """The latest intents of a client that renews its leases, by tool use id."""

    @property
    def writable(self) -> bool:
        return bool(self.rights.principals)

    def admit(self, draft: Mapping[str, Any]) -> Json:
        """Return `draft` as it will be stored. Raise `InvalidEntryError` if it is forbidden."""
        if not self.writable:
            raise forbidden(f"the token {self.rights.name} was made without --principal")
        if isinstance(draft, Mapping) and draft.get("kind") == "key":
            raise forbidden("a token cannot write keys")
        durability = self._handle.store.durability
        fields = parse_draft(draft, durability)
        if fields.get("phase") == "intent" and self._leases.is_full(self.rights.name):
            raise forbidden(f"this token is at its limit of {MOST_OPEN:,} open intents: end some")
        return stamp(fields, self.rights, durability, now_millis())

    def submit(
        self,
        draft: Mapping[str, Any],
        enclosure: Enclosure = NOTHING,
        *,
        timeout: float | None = None,
    ) -> Pending[Json]:
        """For the hooks. An intent stays open for an hour, or as `renew` says."""
        fields = self.admit(draft)
        until = time.monotonic() + OUTCOME_SECONDS if fields.get("phase") == "outcome" else 0.0
        return self.store(fields, enclosure, timeout=timeout, renewed=False, waits_until=until)

    def store(
        self,
        admitted: Json,
        enclosure: Enclosure,
        *,
        timeout: float | None,
        renewed: bool,
        waits_until: float = 0.0,
    ) -> Pending[Json]:
        """Queue what `admit` returned. `renewed` says that the client renews its leases."""
        pending = self._queue(admitted, enclosure, timeout, waits_until)
        is_held = not renewed and admitted.get("phase") == "intent"
        if renewed and admitted.get("phase") == "intent" and enclosure.inputs:
            self.recent[use_id := enclosure.inputs[0]["version"]] = pending
            self.recent.move_to_end(use_id)
            if len(self.recent) > _MAX_RECENT:
                self.recent.popitem(last=False)

        def count(done: Future[Json]) -> None:
            self._tally.count(self.rights.name, done.exception(), pending.replayed)
            if is_held and done.exception() is None:
                self.renew({pending.id: done.result()["seq"]}, UNRENEWED_SECONDS)

        pending.add_done_callback(count)
        return pending

    def renew(self, intents: Mapping[str, int], seconds: float | None = None) -> list[str]:
        """Keep these intents (id: seq, or 0) open from now on, and return those that have ended."""
        return self._leases.renew(self.rights.name, intents, seconds)

    def close(self) -> None:
        return None
