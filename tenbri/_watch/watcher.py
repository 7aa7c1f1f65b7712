"""One pass over a fleet: finding its streams, giving each its pin, and saying each alert once."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from tenbri._log.write.genesis import read_genesis
from tenbri._stores.location import find_streams, holds_stream, open_store
from tenbri._stores.protocol import Store
from tenbri._views.rows import COLUMNS
from tenbri.errors import InvalidRequestError, TenbriError

from .advance import Duty
from .alerts import Alert
from .state import StreamState
from .stream import StreamWatch

OUTAGE_SECONDS = 60.0
"""A watcher that keeps running waits so long before it calls a store unreachable."""

_REREADS = 2  # at once: each holds every id of its stream

_Found = tuple[str | None, str | None, Alert]
"""A location, its pin, and what is wrong there."""


@dataclass(frozen=True)
class Trust:
    required: Sequence[str]
    """Pins that some stream must have."""
    listed: Sequence[str]
    """Pins that a stream may have. In a fleet, some stream must."""
    placed: Mapping[str, str]
    """The pins of particular locations."""

    @cached_property
    def pins(self) -> set[str]:
        return {*self.required, *self.listed, *self.placed.values()}


class Watcher:
    def __init__(
        self, duty: Duty, roots: Sequence[Store], store_at: Callable[[str], Store]
    ) -> None:
        self._duty, self._roots, self._store_at = duty, roots, store_at
        self._saved = duty.folder.load()
        self.watches: dict[str, StreamWatch] = {}
        self._pins: dict[str, str] = {}
        self._standing: set[str] = set()
        """The ids of the alerts that held at the last pass."""
        self._down_since: dict[str, float] = {}

    def make_pass(self, trust: Trust) -> None:
        standing = set()
        for location, pin, alert in self._survey(trust):
            row = alert.row(location, pin, self._duty.clock())
            if row["id"] not in self._standing and row["id"] not in standing:
                self._duty.report([row])
            standing.add(row["id"])
        self._standing = standing

    def unmet_names(self) -> list[str]:
        """Return the names in `--where` that no call has had yet. They may be mistyped."""
        asked = {condition.name for condition in self._duty.filters.where}
        met = (watch.state.names_met for watch in self.watches.values() if watch.state)
        return sorted(asked.difference(COLUMNS, *met))

    def _survey(self, trust: Trust) -> Iterator[_Found]:
        was_down, self._down_since = self._down_since, {}
        for root in self._roots:
            try:
                yield from self._discover(root, trust)
            except TenbriError as error:
                if root.url not in self.watches:
                    yield from self._outage(root.url, error, was_down)
        sound = []
        for url, watch in self.watches.items():
            try:
                for alert in (found := list(self._look(watch, trust))):
                    yield url, self._pins.get(url), alert
                if all(alert.kind in ("silent", "unpinned") for alert in found):
                    sound.append(watch)
            except TenbriError as error:
                yield from self._outage(url, error, was_down)
        yield from self._check_histories(sound)
        if not self._down_since:
            is_fleet = any(root.url not in self.watches for root in self._roots)
            expected = {*trust.required, *(trust.listed if is_fleet else ())}
            for pin in sorted(expected - set(self._pins.values())):
                yield None, pin, Alert("gone", f"no stream here has the pin {pin}")

    def _discover(self, root: Store, trust: Trust) -> Iterator[_Found]:
        """A stream that was deleted whole is known only by its state, or its place in the pins."""
        for url in (*self._saved, *trust.placed):
            is_below = url == root.url or url.startswith((root.url + "/", root.url + os.sep))
            if is_below and url not in self.watches:
                self._add(root if url == root.url else self._store_at(url))
        for store in find_streams(root):
            if store.url not in self.watches:
                try:
                    self._add(open_store(store))
                except InvalidRequestError as error:  # a folder with a name that no pin could have
                    yield ascii(store.url), None, Alert("broken", str(error), code="bad_location")

    def _add(self, store: Store) -> None:
        state = self._saved.pop(store.url, None)
        self.watches[store.url] = StreamWatch(self._duty, store, state)

    def _look(self, watch: StreamWatch, trust: Trust) -> Iterator[Alert]:
        store, pins = watch.store, trust.pins
        pin = trust.placed.get(store.url) or (watch.state.pin if watch.state else None)
        if pin is None and (claimed := read_genesis(store)) is not None:
            pin = claimed.fingerprint
        if pins and pin not in pins and any(root.url == store.url for root in self._roots):
            pin = min(pins)  # it was named outright, so it must be one of those pinned
        if not pin:
            unnamed = Alert("broken", "entry 1 names no key", 1, "bad_genesis")
            yield unnamed if holds_stream(store) else watch.gone()
            return
        self._pins[store.url], is_new = pin, watch.state is None
        if pins and pin not in pins:
            yield Alert("unpinned", f"this stream's pin, {pin}, is none of those given")
        yield from watch.look(pin, "verified" if pin in pins else "unpinned")
        if is_new and watch.state is not None:
            for copy in self._copies(watch):
                copy.reread_at = 0  # the longer of the two is to be held against the other

    def _check_histories(self, watches: Iterable[StreamWatch]) -> Iterator[_Found]:
        running = sum(watch.is_rereading for watch in self.watches.values())
        for watch in watches:
            if running < _REREADS and watch.is_reread_due():
                watch.reread(self._copies(watch))
                running += watch.is_rereading
            if (alert := watch.old_fault()) is not None:
                yield watch.store.url, self._pins[watch.store.url], alert

    def _copies(self, watch: StreamWatch) -> list[StreamState]:
        others = (each.state for each in self.watches.values() if each is not watch)
        return [state for state in others if state and state.pin == self._pins[watch.store.url]]

    def _outage(
        self, url: str, error: TenbriError, was_down: Mapping[str, float]
    ) -> Iterator[_Found]:
        duty = self._duty
        since = self._down_since[url] = was_down.get(url, now := duty.clock())
        if duty.once or now - since >= OUTAGE_SECONDS:
            yield url, None, Alert("unreachable", str(error))
        elif url not in was_down:
            duty.warn(f"{error}; still trying")
