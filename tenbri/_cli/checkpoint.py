"""`tenbri checkpoint`."""

import click

from tenbri._stream import Tenbri

from .evidence_options import out_option, tsa_option
from .options import one_stream
from .output import warn
from .saved import writing


@click.command("checkpoint")
@one_stream(writes=True)
@out_option
@tsa_option
def command(log: Tenbri, out: str | None, tsa: str | None) -> None:
    """Write a signed checkpoint of the stream, for someone else to hold.

    `tenbri verify --checkpoint FILE` then catches a stream that was cut back or rewritten, even
    with its own keys. With --tsa, the timestamp is saved as FILE.tsr.
    """
    to_file = out not in (None, "-")
    if tsa and not to_file and not log.writable:
        raise click.UsageError("without the stream's keys, --tsa needs --out for its timestamp")
    with writing(out) as file:
        checkpoint = log.checkpoint(tsa=tsa)
        file.write(checkpoint.note.encode())
        if to_file and checkpoint.token is not None:
            with writing(f"{out}.tsr") as stamp:
                stamp.write(checkpoint.token)
    said = f"checkpoint of the first {checkpoint.size} entries of {log.id}"
    said += "" if log.writable else " (the newest stored one: the keys are not here)"
    said += f", timestamped {checkpoint.time}" if checkpoint.time else ""
    warn(said + (f", saved as {out}" if to_file else ""))
