"""`tenbri keys list`, `rotate`, `revoke` and `export`."""

from itertools import groupby

import click
from msgspec.structs import asdict

from tenbri._keys.directory import PRIVATE_FILE
from tenbri._proofs.exported_keys import whose
from tenbri._stream import Tenbri, check_has_keys, export_all_keys

from .evidence_options import ask_first, out_option, yes_option
from .indexing import index_first
from .options import one_stream, output_option, stream_before_entry
from .output import count, print_json, say, wants_table, warn
from .saved import writing
from .table import print_table

_RANGES_SHOWN = 50

_subject_option = click.option("--subject", metavar="HANDLE", help="The data key of this subject.")
_tenant_option = click.option(
    "--tenant", is_flag=True, help="The data key of the calls that have no subject."
)


@click.group("keys")
def command() -> None:
    """List, rotate, revoke and export a stream's keys."""


@command.command("list")
@one_stream()
@output_option
def list_keys(log: Tenbri, output: str | None) -> None:
    """Show the signing keys, and the data keys that are here. No secret is shown."""
    index_first(log)
    keys = log.list_keys()
    if wants_table(output):
        print_table(
            ({**asdict(key), "here": "yes" if key.here else "no"} for key in keys), "no keys"
        )
    else:
        print_json(keys)


@command.command("rotate")
@one_stream(writes=True)
@click.option("--signing", is_flag=True, help="The stream key. The pin stays the same.")
@_subject_option
@_tenant_option
def rotate(log: Tenbri, signing: bool, subject: str | None, tenant: bool) -> None:
    """Replace a key for what is written from now on."""
    if signing + tenant + (subject is not None) != 1:
        raise click.UsageError("give one of --signing, --subject HANDLE and --tenant")
    if signing:
        entry = log.rotate_signing_key()
        say(
            f"the stream key is {entry['key']['id']} from entry {entry['seq']}; the pin is the same"
        )
    else:
        entry = log.rotate_data_key(subject)
        say(f"{whose(subject)} is at {entry['action']['target']} from entry {entry['seq']}")
    say(f"back up {log.keys_folder} again, and update any other copy that a writer uses")


@command.command("revoke")
@one_stream(writes=True, argument=stream_before_entry)
@click.argument("key_id", metavar="ID")
@click.option(
    "--from", "start", metavar="SEQ", type=int, help="Void what it signed from here. Default: now."
)
@yes_option
def revoke(log: Tenbri, key_id: str, start: int | None, yes: bool) -> None:
    """Stop trusting a signing key, after saying which entries that voids."""
    check_has_keys(log)
    index_first(log)
    if voided := log.voided_by(key_id, start=start):
        say(f"this voids {count(len(voided), 'entry', 'entries')}: {_ranges(voided)}", "red")
        say(f"the stream will be broken at entry {voided[0]} for good, and queries will stop there")
    else:
        say("this voids no entry")
    if start is not None:
        say(f"it voids the key's checkpoints from size {start}, and what it signs meanwhile")
    ask_first("Revoke it?", yes)
    entry = log.revoke_key(key_id, start=start, void=bool(voided))
    say(f"revoked {key_id} from entry {entry['key']['from']}, recorded at entry {entry['seq']}")


@command.command("export")
@one_stream()
@click.option("--digest", is_flag=True, help="The digest key: it confirms, and opens no body.")
@click.option("--bodies", is_flag=True, help="The body key: it opens captured inputs and outputs.")
@_subject_option
@_tenant_option
@click.option("--all", "everyone", is_flag=True, help="Those of the tenant and of every subject.")
@out_option
def export(
    log: Tenbri,
    digest: bool,
    bodies: bool,
    subject: str | None,
    tenant: bool,
    everyone: bool,
    out: str | None,
) -> None:
    """Give an auditor a key that confirms inputs, or that also opens bodies. It signs nothing."""
    if digest == bodies or tenant + everyone + (subject is not None) != 1:
        raise click.UsageError(
            "give --digest or --bodies, and one of --subject HANDLE, --tenant and --all"
        )
    with writing(out, PRIVATE_FILE) as file:
        if everyone:
            text = export_all_keys(log, bodies=bodies)
        else:
            text = log.export_body_key(subject) if bodies else log.export_digest_key(subject)
        file.write(text.encode())
    power = "opens the bodies" if bodies else "tests guesses at the inputs"
    whom = "everyone" if everyone else whose(subject)
    warn(f"keep it secret: it {power} of {whom}, even after erasure")


def _ranges(seqs: list[int]) -> str:
    runs = [[seq for _, seq in run] for _, run in groupby(enumerate(seqs), lambda p: p[1] - p[0])]
    spelt = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    if len(spelt) > _RANGES_SHOWN:
        spelt[_RANGES_SHOWN - 1 : -1] = ["..."]
    return ", ".join(spelt)
