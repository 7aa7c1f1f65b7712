"""Arguments that the evidence and key commands share."""

from collections.abc import Callable
from typing import Any

import click

from tenbri._format.checkpoint import MAX_NOTE_BYTES
from tenbri._proofs.exported_keys import MAX_EXPORT_BYTES
from tenbri.errors import InvalidRequestError

from .saved import read_text

out_option = click.option(
    "--out", "-o", metavar="FILE", type=click.Path(), help="Write it here, not to standard output."
)
tsa_option = click.option("--tsa", metavar="URL", help="Add a timestamp from this RFC 3161 server.")
yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask before doing it.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
held_option = click.option(
    "--checkpoint",
    "held",
    metavar="FILE",
    type=click.Path(),
    callback=lambda _, __, path: None if path is None else read_text(path, MAX_NOTE_BYTES),
    help="The checkpoint, held by the verifier, that the receipt is under.",
)
witness_option = click.option(
    "--witness",
    "witnesses",
    metavar="KEY[@URL]",
    multiple=True,
    help="A witness that must have cosigned. With its URL, `tenbri verify` also asks it whether it "
    "has seen a longer or another stream. Repeatable.",
)
quorum_option = click.option(
    "--quorum", metavar="N", type=int, help="How many of the witnesses must agree. [all]"
)


def _key_files_option(flag: str, name: str, about: str) -> Callable[[Any], Any]:
    return click.option(
        flag,
        name,
        metavar="FILE",
        multiple=True,
        type=click.Path(),
        callback=lambda _, __, paths: [read_text(path, MAX_EXPORT_BYTES) for path in paths],
        help=f"{about} Repeatable.",
    )


digest_key_option = _key_files_option(
    "--digest-key", "digest_keys", "A file from `tenbri keys export --digest`."
)
body_key_option = _key_files_option(
    "--body-key", "body_keys", "For --reveal: a file from `tenbri keys export --bodies`."
)


def ask_first(question: str, yes: bool) -> None:
    """Return only if the user agrees. A script that did not pass --yes has no answer to give."""
    try:
        agreed = yes or click.confirm(question, err=True)
    except click.Abort:
        click.echo(err=True)
        agreed = False
    if not agreed:
        raise InvalidRequestError("nothing was changed: answer yes, or pass --yes")
