"""`tenbri verify`."""

from dataclasses import asdict

import click

from tenbri._format.checkpoint import MAX_NOTE_BYTES
from tenbri._log.read.verifier import VerifyReport
from tenbri._proofs.checkpoints import parse_held
from tenbri._stream import Tenbri
from tenbri._views.reading import tell_unrecorded

from .evidence_options import quorum_option, witness_option
from .fleet import Fleet
from .options import many_streams
from .output import BROKEN, GOOD, UNPINNED, count, print_json, progress_bar, say
from .saved import read_text
from .succession import Succession


@click.command("verify")
@many_streams
@click.option("--quick", is_flag=True, help="Check only the signatures that vouch for the rest.")
@click.option(
    "--checkpoint",
    "checkpoints",
    metavar="FILE",
    multiple=True,
    type=click.Path(),
    help="A checkpoint held elsewhere, which the stream must extend. Repeatable.",
)
@witness_option
@quorum_option
@click.option(
    "--retention",
    metavar="AGE",
    help="Fail if an entry younger than this, such as 180d, was pruned.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object for each stream.")
def command(
    fleet: Fleet,
    quick: bool,
    checkpoints: tuple[str, ...],
    witnesses: tuple[str, ...],
    quorum: int | None,
    retention: str | None,
    as_json: bool,
) -> None:
    """Check every hash and signature of each stream."""
    notes = [parse_held(read_text(path, MAX_NOTE_BYTES)) for path in checkpoints]
    unclaimed = dict(zip(notes, checkpoints, strict=True))
    codes, succession = set(), Succession(fleet.logs)
    fleet.caveats += succession.unchecked
    for log in fleet.logs:
        held = [note for note in notes if len(fleet.logs) == 1 or _is_of(log, note)]
        with progress_bar("Verifying") as progress:
            report = log.verify(
                quick=quick,
                checkpoints=held,
                witnesses=witnesses,
                quorum=quorum,
                retention=retention,
                progress=progress,
            )
        report = succession.apply(log, report)
        for note in held:
            unclaimed.pop(note, None)
        codes.add(BROKEN if report.broken else GOOD if report.pinned_key else UNPINNED)
        if as_json:
            row = {"location": log.url, "ok": report.ok, **asdict(report)}
            if not witnesses:
                del row["witnessed"]
            if not report.unrecorded:
                del row["unrecorded"]
            if not report.pruned:
                del row["pruned"], row["is_pruning_unfinished"]
            print_json([row])
        else:
            _print(report, f"{log.url}: " if len(fleet.logs) > 1 else "", len(held))
    fleet.faults += [
        f"{path} is not a checkpoint of any stream here" for path in unclaimed.values()
    ]
    fleet.finish()
    raise click.exceptions.Exit(BROKEN if BROKEN in codes else max(codes))


def _is_of(log: Tenbri, note: bytes) -> bool:
    return log.is_named and note.startswith(f"{log.id}\n".encode())


def _print(report: VerifyReport, where: str, held: int) -> None:
    if fault := report.broken:
        say(f"{where}BROKEN at entry {fault.seq}: {fault.code}: {fault.message}", "red")
        return
    about = f"{count(report.entries, 'entry', 'entries')}, stream {report.stream}"
    if report.pinned_key:
        say(f"{where}verified {about}, pinned to {report.pinned_key}", "green")
    else:
        caveat = "NOT pinned: this only shows the stream agrees with its own genesis key"
        say(f"{where}consistent {about}, {caveat}", "yellow")
    for pruning in report.pruned:
        say(f"{where}{pruning}", "yellow")
    if report.is_pruning_unfinished:
        say(f"{where}some pruned entries are NOT deleted yet: run `tenbri prune` again", "yellow")
    if report.unrecorded:
        gap = tell_unrecorded(report.unrecorded)
        say(f"{where}it is not complete: its own notes say that {gap}", "yellow")
    if held:
        say(f"{where}it extends {count(held, 'held checkpoint')}")
    if witnessed := report.witnessed:
        for each in witnessed.cosignatures:
            say(f"{where}witness {each.witness} cosigned entries 1 to {each.size} at {each.time}")
        say(f"{where}entries 1 to {witnessed.size} were witnessed by {witnessed.time}", "green")
        if (first := witnessed.size + 1) <= report.entries:
            say(f"{where}entries {first} to {report.entries} are NOT witnessed yet", "yellow")
