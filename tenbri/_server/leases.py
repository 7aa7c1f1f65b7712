"""Which open intents still have a living agent.

An agent names its open intents several times a lease. A signer keeps what it hears in memory, and
copies it to the keys directory, where another signer and its own successor look. None of this is
on the path of a write, and none of it need be durable: a signer that has just started, or has been
cut off, waits one whole lease before it takes silence for death.
"""

import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress

import msgspec

from tenbri import _files
from tenbri._format.values import format_time
from tenbri._keys.directory import PRIVATE_FILE, PRIVATE_FOLDER
from tenbri._log.write.ledger import OpenIntent
from tenbri.errors import StoreRefusedError

LEASE_SECONDS = 40.0
MOST_OPEN = 100_000
"""How many intents one token can have open. They are counted at each review."""
MOST_UNSEEN = 100_000
"""How many intents one token can hold that the signer has not seen open."""

_Held = dict[str, dict[str, tuple[float, int]]]
"""For each token and intent: until when it is held, and its seq or 0."""

_decode = msgspec.json.Decoder(_Held).decode


class Leases:
    def __init__(
        self, folder: str, seconds: float = LEASE_SECONDS, clock: Callable[[], float] = time.time
    ) -> None:
        self.seconds, self._clock = seconds, clock
        self._folder = os.path.join(folder, "leases")
        self._name = os.urandom(8).hex()
        self._guard = threading.Lock()
        self._held: _Held = {}
        self._shared = b"{}"
        self._seq = 0
        self._open: Mapping[str, OpenIntent] = {}
        self._counts: Counter[str | None] = Counter()
        self._listening_since = self._reviewed_at = clock()

    @property
    def open_intents(self) -> int:
        return len(self._open)

    def is_full(self, token: str) -> bool:
        return self._counts[token] >= MOST_OPEN

    def renew(self, token: str, intents: Mapping[str, int], seconds: float | None) -> list[str]:
        until, ended = self._clock() + (self.seconds if seconds is None else seconds), []
        with self._guard:
            held = self._held.setdefault(token, {})
            if len(held) > len(self._open) + MOST_UNSEEN:
                raise StoreRefusedError("this token holds too many leases", reason="busy")
            for intent, seq in intents.items():
                if self._has_ended(token, intent, seq):
                    ended.append(intent)
                else:
                    held[intent] = until, seq
        return ended

    def share(self) -> None:
        """Forget what has run out, and write the rest where other signers look."""
        now = self._clock()
        with self._guard:
            for token, held in list(self._held.items()):
                self._held[token] = {
                    intent: (until, seq)
                    for intent, (until, seq) in held.items()
                    if until > now and not self._has_ended(token, intent, seq)
                }
            data = msgspec.json.encode({token: held for token, held in self._held.items() if held})
        if data != self._shared:
            with _files.reporting(f"write the leases in {self._folder}"):
                with suppress(FileExistsError):
                    _files.make_inner_directory(self._folder, PRIVATE_FOLDER)
                path = os.path.join(self._folder, self._name)
                _files.replace(path, data, PRIVATE_FILE, durable=False)
            self._shared = data

    def review(self, seq: int, intents: Mapping[str, OpenIntent]) -> list[str]:
        """Take the intents that are open after entry `seq`. Return those whose lease ran out."""
        now = self._clock()
        if not 0 <= now - self._reviewed_at < self.seconds / 2:
            self._listening_since = now  # we were stopped or cut off, or the clock was set
        with self._guard:
            self._seq, self._open, self._reviewed_at = seq, intents, now
            ours = {token: dict(held) for token, held in self._held.items()}
        self._counts = Counter(intent.token for intent in intents.values())
        if now - self._listening_since < self.seconds:
            return []
        cutoff = format_time(int((now - self.seconds) * 1000))
        old = {name: it.token for name, it in intents.items() if it.token and it.ts < cutoff}
        known = [ours, *self._of_others(now)]
        return [
            intent
            for intent, token in old.items()
            if all(each.get(token, {}).get(intent, (0, 0))[0] <= now for each in known)
        ]

    def _has_ended(self, token: str, intent: str, seq: int) -> bool:
        known = self._open.get(intent)
        return 0 < seq <= self._seq if known is None else known.token != token

    def _of_others(self, now: float) -> list[_Held]:
        found = []
        with _files.reporting(f"read the leases in {self._folder}"):
            for name in os.listdir(self._folder) if os.path.isdir(self._folder) else ():
                path = os.path.join(self._folder, name)
                if name == self._name or "." in name:
                    continue
                with suppress(FileNotFoundError):
                    is_stale = os.stat(path).st_mtime < now - 2 * self.seconds
                    held: _Held = {}
                    with suppress(msgspec.DecodeError):  # torn by a power loss
                        held = _decode(_files.read(path, 0, 1 << 28) or b"{}")
                    if any(until > now for each in held.values() for until, _ in each.values()):
                        found.append(held)
                    elif is_stale:
                        os.unlink(path)
        return found
