"""`tenbri watch`."""

import math
import os
import sys
import time
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

import click

from tenbri._config import Config, load_config
from tenbri._format.conformance import Checker
from tenbri._format.values import Json, parse_pin
from tenbri._http import parse_url
from tenbri._stores.protocol import Store
from tenbri._views.filters import parse_age, parse_filters
from tenbri._views.text import json_line
from tenbri._watch.advance import Duty
from tenbri._watch.state import StateFolder
from tenbri._watch.watcher import Trust, Watcher
from tenbri._watch.webhook import Webhook
from tenbri.errors import InvalidRequestError, NotFoundError

from .fleet import configured_store
from .options import Command, pinned_streams, schema_option, with_filters
from .output import BROKEN, GOOD, UNPINNED, USAGE, warn
from .pins import read_pins, respelt


def _period(context: click.Context, option: click.Parameter, text: str) -> float:
    if text == "never" and option.name != "interval":
        return math.inf
    with suppress(OverflowError):
        if age := parse_age(text):
            return age.total_seconds()
    raise click.BadParameter("expected a period above zero, such as 30s, 15m, 6h or 7d")


def _period_option(name: str, default: str, help: str) -> Callable[[Command], Command]:
    shown = f"{help} [{default}]"
    return click.option(name, metavar="PERIOD", default=default, callback=_period, help=shown)


@click.command("watch")
@pinned_streams
@schema_option
@click.option(
    "--state",
    metavar="DIR",
    required=True,
    type=click.Path(),
    help="Where to remember what was verified. Keep it out of the operator's reach.",
)
@click.option("--once", is_flag=True, help="Make one pass, and exit with 1 on an alert.")
@click.option(
    "--webhook", metavar="URL", envvar="TENBRI_WEBHOOK", help="POST each alert. [TENBRI_WEBHOOK]"
)
@_period_option("--silence", "24h", "Alert if a stream gains no entry for so long, or never.")
@_period_option("--reread", "24h", "Read the old entries again this often, or never.")
@_period_option("--interval", "5s", "The pause between passes.")
@with_filters
def command(
    streams: tuple[str, ...],
    key: tuple[str, ...],
    pins: str | None,
    schema: str | None,
    state: str,
    once: bool,
    webhook: str | None,
    silence: float,
    reread: float,
    interval: float,
    filters: dict[str, Any],
) -> None:
    """Verify streams as they grow, and print each ended call and each alert as a JSON line.

    It remembers how far each stream reached, so a cut or a fork shows even if it was made with the
    stream's own keys. The filters choose calls, and never hide an alert.
    """
    _check_options(filters, once)
    try:
        url = None if webhook is None else parse_url(webhook)
    except InvalidRequestError as error:
        raise InvalidRequestError(f"--webhook: {error}") from None
    config = load_config(schema=schema)
    if schema is not None and not config.schema.actions:
        raise InvalidRequestError(f"{schema} has no [actions] to check the calls against")
    roots = [*map(config.open_store, streams)] or [configured_store(config)]
    _check_apart(state, roots)
    trust = _trust(config, roots, key, pins)
    if not trust.pins:
        warn("NOT pinned: each stream is trusted as it is first seen; give --key or --pins")

    with closing(StateFolder(state)) as folder:
        output = _Output(None if url is None else Webhook(url, folder.path, warn))
        checker = Checker(config.schema) if config.schema.actions else None
        rules = parse_filters(filters), checker, silence, reread, once
        watcher = Watcher(
            Duty(folder, output.report, warn, time.time, *rules), roots, config.open_store
        )
        if not once and output.webhook is not None:
            output.webhook.deliver_in_background()
        watcher.make_pass(trust)
        for name in watcher.unmet_names():
            warn(f"--where: no call read with this filter has had {name} yet: check its spelling")
        if once:
            if not watcher.watches and not output.has_alerted:
                raise NotFoundError(f"no stream at {roots[0].url}")
            raise click.exceptions.Exit(output.finish(GOOD if trust.pins else UNPINNED))
        complaint = None
        while True:
            time.sleep(interval)
            try:  # so that a new stream's pin can be added with no restart
                trust, complaint = _trust(config, roots, key, pins), None
            except (InvalidRequestError, OSError) as error:
                if complaint != (complaint := str(error)):
                    warn(f"{error}; keeping the pins that were read before")
            watcher.make_pass(trust)


class _Output:
    def __init__(self, webhook: Webhook | None) -> None:
        self.webhook = webhook
        self.has_alerted = False

    def report(self, rows: list[Json]) -> None:
        if alerts := [row for row in rows if row["event"] == "alert"]:
            self.has_alerted = True
            if self.webhook is not None:
                self.webhook.queue(alerts)
        for row in rows:  # one write each, so that a kill leaves no half of a line in a pipe
            sys.stdout.buffer.write(json_line(row))
            sys.stdout.buffer.flush()

    def finish(self, if_quiet: int) -> int:
        is_delivered = self.webhook is None or self.webhook.deliver()
        return BROKEN if self.has_alerted else if_quiet if is_delivered else USAGE


def _check_options(filters: dict[str, Any], once: bool) -> None:
    for name, flag in (("limit", "--limit"), ("after_seq", "--after")):
        if filters[name] is not None:
            raise click.UsageError(f"{flag} does not apply: --state says where to go on from")
    if filters["status"] == "open":
        raise click.UsageError("--status open does not apply: only ended calls are printed")
    source = click.get_current_context().get_parameter_source("interval")
    if once and source is not click.core.ParameterSource.DEFAULT:
        raise click.UsageError("--interval does not apply with --once")


def _check_apart(state: str, roots: list[Store]) -> None:
    real = os.path.realpath(os.path.expanduser(state)) + os.sep
    for root in roots:
        if os.path.isabs(root.url) and real.startswith(os.path.realpath(root.url) + os.sep):
            raise InvalidRequestError(
                f"{state} is inside {root.url}, whose writer could change it: keep it elsewhere"
            )


def _trust(config: Config, roots: list[Store], keys: tuple[str, ...], file: str | None) -> Trust:
    listed, placed = ([], {}) if file is None else read_pins(file, config)
    for root in roots:
        placed = respelt(placed, root.url)
    return Trust([*map(parse_pin, keys)], listed, placed)
