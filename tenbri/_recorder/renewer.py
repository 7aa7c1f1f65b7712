"""Telling a signer which intents this process still has open, for as long as the process lives."""

import logging
import threading
from collections.abc import Iterable
from itertools import batched

from tenbri._format.values import Json
from tenbri._format.wire import MAX_RENEWED, Renewal, Renewed
from tenbri._stores.signer_client import SignerClient
from tenbri.errors import TenbriError

_RETRY_SECONDS = 2.0

logger = logging.getLogger("tenbri")


class Renewer:
    """It has its own thread, so that neither a long queue nor a busy event loop delays it."""

    def __init__(self, client: SignerClient, seconds: float) -> None:
        self._client, self._seconds = client, seconds
        self._open: dict[str, int] = {}
        self._finished = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._work, name="tenbri-lease", daemon=True).start()

    def hold(self, intents: Iterable[str]) -> None:
        """Keep open intents that may have been stored."""
        for intent in intents:
            self._open.setdefault(intent, 0)

    def drop(self, intent: str) -> None:
        """Forget an intent that was certainly not stored."""
        if self._open.get(intent) == 0:
            self._open.pop(intent, None)

    def note(self, entry: Json) -> None:
        if entry.get("phase") == "intent":
            self._open[entry["id"]] = entry.get("seq", 0)
        elif "intent" in entry:
            self._open.pop(entry["intent"], None)

    def finish(self) -> None:
        """End the thread once no intent is open. Closing a stream does not abandon them."""
        self._finished.set()

    def _work(self) -> None:
        pause, never = self._seconds, threading.Event()
        while self._open or not self._finished.is_set():
            (never if self._finished.is_set() else self._finished).wait(pause)
            try:
                self._renew()
                pause = self._seconds
            except TenbriError as error:
                logger.debug("tenbri: a lease was not renewed: %s", error)
                pause = min(self._seconds, _RETRY_SECONDS)

    def _renew(self) -> None:
        for some in map(dict, batched(self._open.copy().items(), MAX_RENEWED, strict=False)):
            answer = self._client.ask("/leases", Renewed, Renewal(some), timeout=5)
            for intent in answer.ended:  # by another process that has this token
                self._open.pop(intent, None)
