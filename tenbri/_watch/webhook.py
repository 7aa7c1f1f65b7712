"""Delivering alerts to a webhook. They wait on disk, so an outage or a crash loses none."""

import html
import os
import threading
import time
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from urllib.parse import urlsplit

from tenbri import _files, _http
from tenbri._format.values import Json
from tenbri._views.text import json_line, visible
from tenbri.errors import StoreUnavailableError

PAUSES = (1.0, 2.0, 4.0, 8.0, 15.0, 30.0, 60.0)
_ATTEMPTS_IN_ONE_RUN = 3
_SECONDS = 10


class Webhook:
    def __init__(self, url: str, state: str, warn: Callable[[str], None]) -> None:
        self._url, self._warn = url, warn
        self._folder = Path(state, "outbox")
        self._news = threading.Event()
        self._sent = Path(), 0
        """The file being delivered, and how many of its lines have been."""
        _files.make_directories(str(self._folder), 0o700)

    def queue(self, alerts: list[Json]) -> None:
        """Durably keep `alerts`. Those that still wait from an earlier run are not kept twice."""
        name = sha256(" ".join(alert["id"] for alert in alerts).encode()).hexdigest()[:32]
        lines = b"".join(json_line(alert | {"text": _for_chat(alert)}) for alert in alerts)
        _files.create(str(self._folder / f"{name}.jsonl"), lines, 0o600)
        self._news.set()

    def deliver(self) -> bool:
        """Try a few times, and say whether nothing is left."""
        for failures in range(_ATTEMPTS_IN_ONE_RUN):
            time.sleep(PAUSES[failures - 1] if failures else 0)
            if self._attempt(failures):
                return True
        return False

    def deliver_in_background(self) -> None:
        threading.Thread(target=self._keep_delivering, name="tenbri-webhook", daemon=True).start()

    def _keep_delivering(self) -> None:
        failures = 0
        while True:
            self._news.clear()
            if self._attempt(failures):
                failures = 0
                self._news.wait()
            else:
                time.sleep(PAUSES[min(failures, len(PAUSES) - 1)])
                failures += 1

    def _attempt(self, failures: int) -> bool:
        try:
            for path in sorted(self._folder.glob("[!.]*.jsonl"), key=os.path.getmtime):
                self._send(path)
        except (StoreUnavailableError, OSError) as error:
            if not failures:
                self._warn(f"webhook: {error}; its alerts are kept, and will be sent again")
            return False
        return True

    def _send(self, path: Path) -> None:
        done = self._sent[1] if self._sent[0] == path else 0
        for number, line in enumerate(path.read_bytes().splitlines()[done:], done + 1):
            status, _ = _http.post(self._url, line, "application/json", _SECONDS)
            if not 200 <= status < 300:
                host = urlsplit(self._url).netloc  # the rest of the URL is often a secret
                raise StoreUnavailableError(f"{host} answered with status {status}")
            self._sent = path, number
        path.unlink()
        self._sent = Path(), 0


def _for_chat(alert: Json) -> str:
    """Slack shows `text`, and would act on a `<!channel>` or a link that a model wrote."""
    where = f" in {alert['location']}" if alert["location"] else ""
    return html.escape(visible(f"Tenbri: {alert['alert']}{where}: {alert['message']}"), quote=False)
