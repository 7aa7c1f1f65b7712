"""`tenbri token create`, `list` and `revoke`."""

import os
import re
import time
from datetime import UTC, datetime

import click

from tenbri._admin.tokens import parse_rights, revoke_token
from tenbri._config import load_config
from tenbri._format.values import format_time
from tenbri._keys.directory import KeysDirectory
from tenbri._keys.tokens import Tokens
from tenbri._stores.abilities import is_served
from tenbri._stores.location import holds_stream
from tenbri._stream import Tenbri
from tenbri._stream.commands import create_token
from tenbri._views.filters import parse_iso_time
from tenbri.errors import InvalidRequestError, NoSessionKeyError

from .fleet import configured_store
from .options import (
    keys_option,
    one_stream,
    output_option,
    schema_option,
    stream_argument,
)
from .output import print_json, say, wants_table, warn
from .table import print_table

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


@click.group("token")
def command() -> None:
    """Create, list and revoke the tokens of `tenbri serve`. Run it where the keys are."""


@command.command("create")
@stream_argument
@keys_option
@schema_option
@click.option(
    "--principal",
    "principals",
    metavar="KIND:ID",
    multiple=True,
    help="Whom it writes as. * matches anything. Repeatable.",
)
@click.option(
    "--approver",
    "approvers",
    metavar="KIND:ID",
    multiple=True,
    help="Whom it may name as having approved or refused a call, such as 'person:*'. Repeatable.",
)
@click.option("--read", is_flag=True, help="It reads the whole stream.")
@click.option("--digest", is_flag=True, help="It asks for digests, and so can test guesses.")
@click.option("--metrics", is_flag=True, help="It reads /metrics, as --read does too.")
@click.option("--expires", metavar="WHEN", help="A length such as 90d, or a date or time (UTC).")
@click.option("--name", help="What entries call it. The default is made from the principal.")
def create(
    stream: str | None,
    keys: str | None,
    schema: str | None,
    principals: tuple[str, ...],
    approvers: tuple[str, ...],
    expires: str | None,
    name: str | None,
    **flags: bool,
) -> None:
    """Print a new token. Only its hash is kept, so it cannot be shown again."""
    flags = {flag: flags[flag] for flag in ("read", "digest", "metrics")}
    rights = parse_rights(name, principals, approvers, **flags)
    until = None if expires is None else _parse_expiry(expires.strip())
    config = load_config(stream=stream, keys=keys, schema=schema)
    store = configured_store(config)
    is_new = not is_served(store) and not holds_stream(store)
    with Tenbri.open(store, keys=config.keys, create=is_new) as log:
        token = create_token(log, rights, until)
        if is_new:
            warn(f"created the stream {log.url}, pin {log.fingerprint}")
        click.echo(token)


@command.command("list")
@one_stream()
@output_option
def list_tokens(log: Tenbri, output: str | None) -> None:
    """Show each token's name, rights and state."""
    rows = [
        {
            "name": token.rights.name,
            "state": token.state,
            "principals": token.rights.principals,
            "approvers": token.rights.approvers,
            "rights": [n for n in ("read", "digest", "metrics") if getattr(token.rights, n)],
            "created": token.created,
            "expires": token.expires,
            "revoked": token.revoked,
        }
        for token in _tokens(log)
    ]
    if wants_table(output):
        print_table(
            ({name: _cell(cell) for name, cell in row.items()} for row in rows), "no tokens"
        )
    else:
        print_json(rows)


@command.command("revoke")
@click.argument("stream", nargs=-1, type=click.Path(), metavar="[STREAM]")
@click.argument("name")
@keys_option
@schema_option
def revoke(stream: tuple[str, ...], name: str, keys: str | None, schema: str | None) -> None:
    """Stop the token of this name, from its next request on."""
    if len(stream) > 1:
        raise click.UsageError("this command takes one stream and one name")
    config = load_config(stream=stream[0] if stream else None, keys=keys, schema=schema)
    if spelt := re.fullmatch(r"tnb_([^_]+)_[0-9a-f]+", name):  # the token itself
        name = spelt[1]
    note = revoke_token(configured_store(config), KeysDirectory(config.keys), name)
    say(f"revoked {name}, recorded at entry {note['seq']}")


def _tokens(log: Tenbri) -> Tokens:
    if not os.path.isdir(log.keys_folder):
        raise NoSessionKeyError(
            f"the keys of {log.url} are not in {os.path.dirname(log.keys_folder)}: "
            "run this where the signer runs, with its --keys"
        )
    return Tokens(log.keys_folder)


def _cell(value: object) -> object:
    return " ".join(value) if isinstance(value, (list, tuple)) else value


def _parse_expiry(text: str) -> str:
    now = time.time()
    try:
        if length := re.fullmatch(r"([0-9]{1,9}) ?([smhdw])", text):
            moment = datetime.fromtimestamp(now + int(length[1]) * _SECONDS[length[2]], UTC)
        else:
            moment = parse_iso_time(text)
        seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except ValueError, OverflowError:
        raise InvalidRequestError(
            "--expires: expected a length (30m, 12h, 90d, 4w), a date or a time"
        ) from None
    if seconds <= now:
        raise InvalidRequestError("--expires: that is in the past")
    return format_time(int(seconds * 1000))
