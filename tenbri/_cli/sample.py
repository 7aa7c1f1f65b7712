"""`tenbri sample`."""

import os
import shlex
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime, timedelta
from typing import Any

import click

from tenbri._proofs.checkpoints import check_against, parse_held
from tenbri._proofs.sampling import Draw
from tenbri._stream import Tenbri
from tenbri._stream.commands import checkpoint_for_sample, receipt_in
from tenbri._views.filters import Filters, parse_filters
from tenbri._views.reading import Reading
from tenbri._views.rows import Call
from tenbri._views.tables import ExtraColumns, write_csv
from tenbri._views.text import visible
from tenbri.errors import NotFoundError

from .evidence_options import held_option
from .indexing import open_view
from .options import one_stream, with_filters
from .output import count, say, warn
from .saved import check_outside, writing, writing_folder

_FLAGS = {"inputs": "input", "after_seq": "after"}
_METHOD = """\
Audit sample of stream {stream}

Pin:         {pin}
Checkpoint:  checkpoint.note, which covers entries 1 to {size}
Filters:     {filters}
Population:  {population}, in population.csv, as they stood at that checkpoint
Seed:        {seed}
Sample:      {drawn}, in sample.csv, each with its receipt as receipts/SEQ.json
{caveats}
Method

A call's rank is the SHA-256 of the text SEED:STREAM:SEQ, in UTF-8, where SEQ is the column `seq`.
The calls with the lowest ranks are the sample, so every call was as likely to be drawn. That
holds if the seed was chosen after the checkpoint, and by someone other than the stream's owner.

Check a receipt. This needs only the files here, and the pin from the stream's owner:

    tenbri receipt verify receipts/{first}.json --key PIN --checkpoint checkpoint.note

The receipts do not show that the population is complete. For that, draw again from the stream:

    {command}
"""


@click.command("sample")
@one_stream(writes=True)
@with_filters
@click.option(
    "-n", "--size", type=click.IntRange(1), default=25, help="How many calls. Default: 25."
)
@click.option("--seed", help="Any text: the same seed draws the same calls. Default: a random one.")
@click.option("--out", metavar="DIR", type=click.Path(), required=True, help="A new folder.")
@held_option
def command(
    log: Tenbri, filters: dict[str, Any], size: int, seed: str | None, out: str, held: str | None
) -> None:
    """Draw calls for an audit, and write a receipt for each, a CSV and the method."""
    seed = os.urandom(8).hex() if seed is None else seed
    if not seed.strip() or not seed.isprintable():
        raise click.BadParameter("expected one line of text", param_hint="--seed")
    check_outside(out, log.url)
    parsed, draw = parse_filters(filters), Draw(size, seed)
    with writing_folder(out) as folder:
        note = checkpoint_for_sample(log) if held is None else parse_held(held)
        with closing(open_view(log)) as view:
            covered = check_against(view, note)
            reading = Reading([view], parsed)
            caveats = list(reading.caveats())
            if later := view.size - covered:
                left = count(later, "later entry is", "later entries are")
                caveats.append(f"{left} not under the checkpoint, and not in the population")
            view.cut_to(covered)
            extra = ExtraColumns(reading.labels(), Call.named_values)
            with writing(f"{folder}/population.csv") as file:
                write_csv(draw.count(reading.calls()), extra, file)
            view.check()
            if not (drawn := draw.drawn()):
                raise NotFoundError(f"no call among the first {covered} entries passes the filters")
            os.mkdir(f"{folder}/receipts")
            for call in drawn:
                _save(f"{folder}/receipts/{call.seq}.json", receipt_in(log, view, call.seq, note))
        with writing(f"{folder}/sample.csv") as file:
            write_csv(drawn, extra, file)
        _save(f"{folder}/checkpoint.note", note)
        flags = visible(shlex.join(_flags(parsed)))
        again = (
            f"-n {size} {shlex.quote('--seed=' + seed)} --checkpoint checkpoint.note --out again"
        )
        method = _METHOD.format(
            stream=log.id,
            pin=log.pinned_key or f"{log.fingerprint} (NOT pinned: the stream's own word)",
            size=covered,
            filters=flags or "none",
            population=count(draw.population, "call"),
            seed=seed,
            drawn=count(len(drawn), "call"),
            caveats="".join(f"Note:        {visible(caveat)}\n" for caveat in caveats),
            first=drawn[0].seq,
            command=f"tenbri sample STREAM --key PIN {again} {flags}".strip(),
        )
        _save(f"{folder}/method.txt", method.encode())
    say(f"{out}: {len(drawn)} of {count(draw.population, 'call')}, drawn with the seed {seed}")
    for caveat in caveats:
        warn(caveat)
    if log.pinned_key is None:
        warn("NOT pinned: give --key to verify these calls")


def _save(path: str, data: bytes) -> None:
    with writing(path) as file:
        file.write(data)


def _flags(filters: Filters) -> Iterator[str]:
    """Give the options that choose the same calls on another day: an age becomes a time."""
    for name in Filters.__struct_fields__:
        value, flag = getattr(filters, name), f"--{_FLAGS.get(name, name)}"
        if value == getattr(Filters(), name):
            continue
        if (
            name == "until"
        ):  # it is the first time that is left out, and the option's is the last in
            last = datetime.fromisoformat(value[:-1]) - timedelta(milliseconds=1)
            value = last.isoformat(timespec="milliseconds") + "Z"
        for each in value if isinstance(value, tuple) else [value]:
            yield flag if each is True else f"{flag}={each}"
