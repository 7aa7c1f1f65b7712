"""`tenbri schema check`."""

from dataclasses import asdict

import click

from tenbri._format.conformance import Checker, Violation
from tenbri._stream import Tenbri
from tenbri._views.filters import parse_filters
from tenbri.errors import InvalidRequestError

from .fleet import Fleet
from .options import many_streams
from .output import BROKEN, print_json, say


@click.group("schema")
def command() -> None:
    """Work with the action schemas in tenbri.toml."""


@command.command("check")
@many_streams
@click.option("--since", metavar="WHEN", help="Judge only entries from this date, time or age on.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object for each violation.")
def check(fleet: Fleet, since: str | None, as_json: bool) -> None:
    """Check every entry against its action's schema. Exit with 1 if any breaks it."""
    config = fleet.config
    if config.file is None:
        raise InvalidRequestError(
            "no tenbri.toml in this directory: name one with --schema or TENBRI_SCHEMA"
        )
    start = parse_filters({"since": since}).since or ""
    if not as_json:
        unknown = "rejected" if config.schema.unknown_actions == "reject" else "warned about"
        count = len(config.schema.actions)
        say(f"{config.file}: {count} action schemas, unknown actions {unknown}")
    typed = click.get_current_context().params["streams"] or [config.stream]
    names = {config.open_store(location).url: str(location) for location in typed}
    failed = [_check(fleet, log, names.get(log.url, log.url), start, as_json) for log in fleet.logs]
    fleet.finish()
    if any(failed):
        raise click.exceptions.Exit(BROKEN)


def _check(fleet: Fleet, log: Tenbri, name: str, start: str, as_json: bool) -> int:
    """Print what is wrong in one stream, and return how many entries break their schema."""
    checker = Checker(fleet.config.schema)
    entries = failed = warnings = 0
    with fleet.viewing(log) as view:
        for story, own_entries in view.stories():
            # Earlier entries are still read: a call may cite its approval in one of them.
            judged = {match.seq for match in own_entries if match.entry["ts"] >= start}
            found = checker.violations([match.entry for match in story]) if judged else []
            found = [violation for violation in found if violation.seq in judged]
            entries += len(judged)
            failed += len({violation.seq for violation in found if not violation.warning})
            for violation in found:
                warnings += violation.warning
                if as_json:
                    print_json([{"stream": log.id, **asdict(violation)}])
                else:
                    _print(name, violation)
    if not as_json:
        warned = f", {warnings} with a warning" if warnings else ""
        summary = f"{name}: {entries} entries, {failed} break their schema{warned}"
        say(summary, "red" if failed else None)
    return failed


def _print(name: str, found: Violation) -> None:
    level, colour = ("warning: ", "yellow") if found.warning else ("", None)
    say(f"{name}: {level}seq {found.seq} ({found.action}): {found.path}: {found.message}", colour)
