"""`tenbri confirm`."""

import click

from tenbri._stream import Tenbri

from .claims import input_option, output_file_option, read_claims, read_texts
from .evidence_options import digest_key_option, json_option
from .indexing import index_first
from .options import one_stream, stream_before_entry
from .output import BROKEN, GOOD, print_json, say, warn

_OF_TURN = {"input": "prompt", "output": "reply", "system_prompt": "system prompt"}


@click.command("confirm")
@one_stream(argument=stream_before_entry)
@click.argument("entry", metavar="SEQ|ID")
@input_option
@output_file_option
@click.option(
    "--prompt", metavar="FILE", type=click.Path(), help="Text said to be a turn's prompt."
)
@click.option("--reply", metavar="FILE", type=click.Path(), help="Text said to be its reply.")
@click.option("--system-prompt", metavar="FILE", type=click.Path(), help="Or its system prompt.")
@digest_key_option
@json_option
def command(
    log: Tenbri,
    entry: str,
    sent: str | None,
    got: str | None,
    prompt: str | None,
    reply: str | None,
    system_prompt: str | None,
    digest_keys: list[str],
    as_json: bool,
) -> None:
    """Say whether a file is what a call or a turn was sent, or gave back. Exit 1 if it is not."""
    texts = {"input": prompt, "output": reply, "system_prompt": system_prompt}
    claims = [(part, [value]) for part, value in read_claims(sent, got).items()]
    claims += [(part, read_texts(path)) for part, path in texts.items() if path is not None]
    if len(claims) != 1:
        raise click.UsageError(
            "give either --input FILE or --output FILE, or for a turn one of "
            "--prompt, --reply and --system-prompt"
        )
    index_first(log)
    ((part, readings),) = claims
    for value in readings:
        if answer := log.confirm(entry, digest_keys=digest_keys, **{part: value}):
            break
    found = answer.call or answer.turn
    assert found is not None
    kind = "call" if answer.call else "turn"
    if as_json:
        print_json(
            [{"matches": answer.matches, "part": part, "seq": answer.seq, kind: found.row()}]
        )
    else:
        verdict = "confirmed: this is" if answer else "NOT confirmed: this is not"
        name = part if answer.call else _OF_TURN[part]
        say(f"{verdict} the {name} of entry {answer.seq}", "green" if answer else "red")
        if (call := answer.call) is not None:
            what = "called " + " ".join(filter(None, (call.action, call.target)))
        else:
            what = f"in session {found.session}"
        ending = found.status + f" ({found.reason})" * bool(found.reason)
        say(f"{kind} {found.seq}: {found.agent} {what}: {ending}")
    if found.verification != "verified":
        warn("NOT pinned: give --key to verify that entry")
    raise click.exceptions.Exit(GOOD if answer else BROKEN)
