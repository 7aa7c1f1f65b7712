"""The streams that a reading command was pointed at, each with its pin."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import click

from tenbri._config import Config
from tenbri._format.values import parse_pin
from tenbri._keys.directory import KeysDirectory
from tenbri._log.write.genesis import read_genesis
from tenbri._stores.abilities import is_local
from tenbri._stores.location import FLEET_DEPTH, find_streams
from tenbri._stores.protocol import Store
from tenbri._stream import Tenbri
from tenbri._views.filters import parse_filters
from tenbri._views.reading import Reading
from tenbri._views.rows import Call, Match
from tenbri._views.turns import Turn, turns
from tenbri._views.view import View
from tenbri.errors import InvalidRequestError, NotFoundError, StreamBrokenError

from .indexing import open_view
from .output import BROKEN, warn
from .pins import read_pins, respelt
from .saved import check_outside


def configured_store(config: Config) -> Store:
    if config.stream is None:
        raise click.UsageError(
            "no stream: give STREAM, set TENBRI_STREAM, or set `stream` in tenbri.toml"
        )
    return config.open_store()


class Fleet:
    """`faults` collects what is wrong, so that every sound row is still shown."""

    def __init__(
        self, config: Config, locations: Sequence[str], keys: Sequence[str], pins_file: str | None
    ) -> None:
        self.config = config
        self.logs: list[Tenbri] = []
        self.faults: list[str] = []
        self.caveats: list[str] = []
        listed, self._placed = ([], {}) if pins_file is None else read_pins(pins_file, config)
        self._pins = [*map(parse_pin, keys), *listed]
        home = KeysDirectory(config.keys)
        written_here = home.pins()
        roots = [*map(config.open_store, locations)] or [configured_store(config)]
        found: dict[str, Store] = {}
        is_folder = False
        for root in roots:
            self._placed = respelt(self._placed, root.url)
            stores = {store.url: store for store in find_streams(root)}
            if root.url not in stores:
                is_folder = True
                # A stream that was deleted whole is known only by its pin.
                moved = home.written_below(root.url, FLEET_DEPTH) if is_local(root) else ()
                for url in [*respelt(written_here, root.url), *self._placed, *sorted(moved)]:
                    is_below = url == root.url or url.startswith(
                        (root.url + "/", root.url + os.sep)
                    )
                    if is_below and url not in stores:
                        stores[url] = config.open_store(url)
            if not stores:
                raise NotFoundError(f"no stream at {root.url}")
            found |= stores
        for store in found.values():
            self._open(store)
        expected = self._pins if is_folder else self._pins[: len(keys)]
        for pin in sorted(set(expected) - {log.pinned_key for log in self.logs}):
            self.faults.append(f"no stream here has the pin {pin}")

    def matches(self, filters: Mapping[str, Any]) -> Iterator[Match]:
        with self.reading(filters) as reading:
            yield from reading.matches()

    def calls(self, filters: Mapping[str, Any]) -> Iterator[Call]:
        with self.reading(filters) as reading:
            yield from reading.calls()

    def turns(self, filters: Mapping[str, Any]) -> Iterator[Turn]:
        with self.reading(filters) as reading:
            yield from turns(reading)

    @contextmanager
    def reading(
        self, filters: Mapping[str, Any], *, merges_copies: bool = False
    ) -> Iterator[Reading]:
        """Give the sound part of every stream. What the rows will not show goes to `caveats`."""
        if filters.get("after_seq") and len(self.logs) > 1:
            raise InvalidRequestError("--after is a seq of one stream: for several, use --since")
        with ExitStack() as stack:
            views = [stack.enter_context(self.viewing(log)) for log in self.logs]
            if not merges_copies:
                self._warn_of_copies(views)
            reading = Reading(views, parse_filters(filters))
            self.caveats += reading.caveats()
            yield reading

    def _warn_of_copies(self, views: Sequence[View]) -> None:
        first: dict[str, str] = {}
        for log, view in zip(self.logs, views, strict=True):
            # A log's id comes from its pin, so it is the stream's only if entry 1 verifies.
            if view.size and first.setdefault(log.id, log.url) != log.url:
                warn(f"{first[log.id]} and {log.url} are copies of one stream: its rows come twice")

    @contextmanager
    def viewing(self, log: Tenbri) -> Iterator[View]:
        """Give the sound part of one stream. A break goes to `faults`."""
        view = open_view(log)
        try:
            yield view
        finally:  # also when a limit ends a merge early
            view.close()
            try:
                view.check()
            except StreamBrokenError as error:
                self.faults.append(str(error))

    def check_outside(self, path: str) -> None:
        for log in self.logs:
            check_outside(path, log.url)

    def warn_unpinned(self) -> None:
        if not self._pins and not self._placed:
            warn("NOT pinned: give --key to verify these rows")

    def finish(self) -> None:
        """Say what was wrong, and exit with 1 if anything was."""
        for message in (*self.caveats, *self.faults):
            warn(message)
        if self.faults:
            raise click.exceptions.Exit(BROKEN)

    def _open(self, store: Store) -> None:
        pin = self._placed.get(store.url)
        if pin is None and (known := [*self._pins, *self._placed.values()]):
            claimed = read_genesis(store) if len(known) > 1 else None
            # With pins given, a stream that has none of them fails as untrusted.
            pin = claimed.fingerprint if claimed and claimed.fingerprint in known else known[0]
        try:
            self.logs.append(Tenbri.open(store, keys=self.config.keys, key=pin, read_only=True))
        except NotFoundError:
            self.faults.append(f"{store.url} is pinned, and its stream is gone")
