"""What the signer counts of one stream, and the Prometheus text of it."""

import math
import time
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import accumulate

from tenbri.errors import NoSessionKeyError, StoreUnavailableError, StreamBrokenError

_BOUNDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, math.inf)
_TROUBLE_SECONDS = 5.0
_TROUBLES = (StoreUnavailableError, StreamBrokenError, NoSessionKeyError)

_Sample = tuple[str, Mapping[str, object], float]


@dataclass
class _Durations:
    counts: list[int] = field(default_factory=lambda: [0] * len(_BOUNDS))
    total: float = 0.0


class Tally:
    def __init__(self) -> None:
        self.expired = 0
        self.stored_at = -math.inf
        self._drafts: Counter[tuple[str, str]] = Counter()
        self._requests: Counter[tuple[str, int]] = Counter()
        self._durations: dict[str, _Durations] = defaultdict(_Durations)
        self._trouble: tuple[float, str] | None = None

    def count(self, token: str, error: BaseException | None, replayed: bool = False) -> None:
        """Count what became of a draft."""
        if error is None:
            result = "replayed" if replayed else "stored"
            if not replayed:
                self.stored_at, self._trouble = time.monotonic(), None
        elif isinstance(error, _TROUBLES):
            result = "failed"
            if error.reason != "deadline_exceeded":  # which a caller's own short timeout can cause
                self._trouble = time.monotonic(), str(error)
        else:
            result = "refused"
        self._drafts[token, result] += 1

    def count_request(self, route: str, status: int, seconds: float) -> None:
        self._requests[route, status] += 1
        durations = self._durations[route]
        durations.counts[bisect_left(_BOUNDS, seconds)] += 1
        durations.total += seconds

    def trouble(self) -> str | None:
        """Say why the latest write failed, if it has just done so."""
        at, why = self._trouble or (-math.inf, "")
        return why if time.monotonic() - at < _TROUBLE_SECONDS else None

    def text(self, stream: str, *, ready: bool, open_intents: int, queued: int) -> str:
        """No label needs escaping: each is a name whose spelling is restricted."""
        drafts = self._drafts.copy().items()
        families: list[tuple[str, str, str, list[_Sample]]] = [
            ("ready", "gauge", "1 if the stream can be written.", [("", {}, int(ready))]),
            ("open_intents", "gauge", "Intents with no outcome.", [("", {}, open_intents)]),
            ("queued_entries", "gauge", "Drafts waiting to be stored.", [("", {}, queued)]),
            ("expired_intents_total", "counter", "Intents whose agent went silent.",
             [("", {}, self.expired)]),
            ("drafts_total", "counter", "Drafts: stored, replayed, refused or failed.",
             [("", {"token": token, "result": result}, n) for (token, result), n in drafts]),
            ("requests_total", "counter", "Requests, by route and HTTP status.",
             [("", {"route": r, "status": s}, n) for (r, s), n in self._requests.items()]),
            ("request_seconds", "histogram", "The time to answer.", list(self._histogram())),
        ]  # fmt: skip
        lines = []
        for name, kind, meaning, samples in families:
            name = f"tenbri_signer_{name}"
            lines += [f"# HELP {name} {meaning}", f"# TYPE {name} {kind}"]
            for suffix, labels, value in samples:
                spelt = ",".join(f'{k}="{v}"' for k, v in {"stream": stream, **labels}.items())
                lines.append(f"{name}{suffix}{{{spelt}}} {value}")
        return "\n".join([*lines, ""])

    def _histogram(self) -> Iterator[_Sample]:
        for route, durations in self._durations.items():
            for bound, count in zip(_BOUNDS, accumulate(durations.counts), strict=True):
                yield "_bucket", {"route": route, "le": str(bound).replace("inf", "+Inf")}, count
            yield "_sum", {"route": route}, durations.total
            yield "_count", {"route": route}, sum(durations.counts)
