"""`tenbri confirm`."""

from __future__ import annotations

import json
import math
from typing import Any

import click

from tenbri._format.secrecy import MAX_BODY_BYTES
from tenbri._stream import Tenbri
from tenbri.errors import InvalidRequestError

from .evidence_options import digest_key_option, json_option
from .options import one_stream, stream_before_entry
from .output import BROKEN, GOOD, print_json, say, warn
from .saved import read_text


@click.command("confirm")
@one_stream(argument=stream_before_entry)
@click.argument("entry", metavar="SEQ|ID")
@click.option("--input", "sent", metavar="FILE", type=click.Path(), help="JSON, or - for stdin.")
@click.option("--output", "got", metavar="FILE", type=click.Path(), help="Likewise, of the result.")
@digest_key_option
@json_option
def command(
    log: Tenbri,
    entry: str,
    sent: str | None,
    got: str | None,
    digest_keys: list[str],
    as_json: bool,
) -> None:
    """Say whether some JSON is what a call was sent, or gave back. Exit 1 if it is not."""
    given = {part: path for part, path in (("input", sent), ("output", got)) if path is not None}
    if len(given) != 1:
        raise click.UsageError("give either --input FILE or --output FILE")
    ((part, path),) = given.items()
    answer = log.confirm(entry, digest_keys=digest_keys, **{part: _read_json(path)})
    call = answer.call
    if as_json:
        print_json(
            [{"matches": answer.matches, "part": part, "seq": answer.seq, "call": call.row()}]
        )
    else:
        verdict = "confirmed: this is" if answer else "NOT confirmed: this is not"
        say(f"{verdict} the {part} that entry {answer.seq} pins", "green" if answer else "red")
        what = " ".join(filter(None, (call.action, call.target)))
        ending = call.status + f" ({call.reason})" * bool(call.reason)
        say(f"call {call.seq}: {call.agent} called {what}: {ending}")
    if call.verification != "verified":
        warn("NOT pinned: give --key to verify that entry")
    raise click.exceptions.Exit(GOOD if answer else BROKEN)


def _read_json(path: str) -> Any:
    """Refuse what a person and the digest would read differently."""

    def members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) != len(pairs):
            raise ValueError("a name appears twice in one object")
        return found

    def number(text: str) -> float:
        if not math.isfinite(value := float(text)):
            raise ValueError("a number is not finite")
        return value

    text = read_text(path, MAX_BODY_BYTES)
    try:
        return json.loads(
            text, object_pairs_hook=members, parse_float=number, parse_constant=number
        )
    except ValueError as error:
        raise InvalidRequestError(f"{path} is not one JSON value: {error}") from None
    except RecursionError:
        raise InvalidRequestError(f"{path} is nested too deeply to read") from None
