"""`tenbri receipt create` and `tenbri receipt verify`."""

import json

import click
from msgspec.structs import asdict

from tenbri._format.receipt import MAX_RECEIPT_BYTES
from tenbri._proofs.receipt_verdict import ReceiptReport, verify_receipt
from tenbri._stream import Tenbri
from tenbri._views.text import json_line

from .claims import input_option, output_file_option, read_claims
from .evidence_options import (
    digest_key_option,
    held_option,
    json_option,
    out_option,
    quorum_option,
    tsa_option,
    witness_option,
)
from .indexing import index_first
from .options import key_option, one_stream
from .output import BROKEN, GOOD, UNPINNED, print_json, say, warn
from .saved import read_text, writing

_MAX_ROOTS_BYTES = 1 << 24


@click.group("receipt")
def command() -> None:
    """Prove one call to someone who has only the stream's pin."""


@command.command("create")
@one_stream(writes=True)
@click.option("--entry", metavar="SEQ|ID", required=True, help="Any entry of the call.")
@out_option
@held_option
@tsa_option
def create(log: Tenbri, entry: str, out: str | None, held: str | None, tsa: str | None) -> None:
    """Write a receipt for a call: its intent, approval and outcome, and no other call."""
    index_first(log)
    with writing(out) as file:
        receipt = log.receipt(entry, checkpoint=held, tsa=tsa)
        # Canonical JSON leaves some controls bare. Escaped, it is still the same receipt.
        file.write(json_line(json.loads(receipt)) if file.isatty() else receipt)
    if out not in (None, "-"):
        warn(f"receipt saved as {out}; it verifies against the pin {log.fingerprint}")


@command.command("verify")
@click.argument("file", type=click.Path())
@key_option
@click.option(
    "--tsa-roots", metavar="PEM", type=click.Path(), help="The timestamp authorities to trust."
)
@held_option
@witness_option
@quorum_option
@input_option
@output_file_option
@digest_key_option
@json_option
def verify(
    file: str,
    key: str | None,
    tsa_roots: str | None,
    held: str | None,
    witnesses: tuple[str, ...],
    quorum: int | None,
    sent: str | None,
    got: str | None,
    digest_keys: list[str],
    as_json: bool,
) -> None:
    """Check a receipt, with no stream and no network, and say what it proves."""
    roots = None if tsa_roots is None else read_text(tsa_roots, _MAX_ROOTS_BYTES)
    receipt = read_text(file, MAX_RECEIPT_BYTES)
    report = verify_receipt(
        receipt,
        key,
        tsa_roots=roots,
        checkpoint=held,
        witnesses=witnesses,
        quorum=quorum,
        digest_keys=digest_keys,
        **read_claims(sent, got),
    )
    if as_json:
        calls = [call.row() for call in report.calls]
        print_json([{"ok": report.ok, **asdict(report), "calls": calls}])
    else:
        _print(report)
    raise click.exceptions.Exit(BROKEN if report.broken else GOOD if key else UNPINNED)


def _print(report: ReceiptReport) -> None:
    if fault := report.broken:
        where = f" at entry {fault.seq}" if fault.seq else ""
        say(f"NOT verified{where}: {fault.code}: {fault.message}", "red")
        return
    if report.pinned_key:
        say(f"verified receipt, pinned to {report.pinned_key}", "green")
    else:
        say("consistent receipt, NOT pinned: give --key to verify it", "yellow")
    shown = "Proven" if report.pinned_key else "It claims"
    for title, sentences in ((shown, report.proven), ("Not proven", report.not_proven)):
        click.secho(f"\n{title}:", bold=True)
        for sentence in sentences:
            say(f"- {sentence}")
