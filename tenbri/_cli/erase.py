"""`tenbri erase`."""

import click

from tenbri._stream import Tenbri, check_erasure, other_holders

from .evidence_options import ask_first, yes_option
from .options import one_stream
from .output import count, say, warn


@click.command("erase")
@one_stream(writes=True)
@click.option("--subject", metavar="HANDLE", required=True, help="Whose keys to destroy.")
@click.option("--reason", metavar="REF", required=True, help="A ticket, say. It is kept as it is.")
@click.option("--by", metavar="KIND:ID", help="Who asks. The default is person:<your login>.")
@yes_option
def command(log: Tenbri, subject: str, reason: str, by: str | None, yes: bool) -> None:
    """Destroy a subject's keys for good, and record that it was done."""
    for stream in other_holders(log, subject):
        warn(f"stream {stream} has its own key of {subject!r}: erase it there too")
    check_erasure(log, subject, reason, by)
    if not yes:
        warn(
            f"nobody will be able to open the bodies of {subject!r}, or confirm its digests, again"
        )
    ask_first("Erase it?", yes)
    note = log.erase(subject, reason=reason, by=by)
    if destroyed := note["ext"]["tenbri"]["keys_destroyed"]:
        say(
            f"erased {subject!r}: {count(destroyed, 'key')} destroyed, noted at entry {note['seq']}"
        )
    else:
        say(f"{subject!r} had no key left in {log.keys_folder}: noted at entry {note['seq']}")
    say("the subject's id and its targets stay in the stream as plain text")
    say("copies of the keys directory, backups and exported digest keys are yours to erase")
