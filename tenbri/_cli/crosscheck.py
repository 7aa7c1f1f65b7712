"""`tenbri crosscheck`."""

import pkgutil
from collections.abc import Iterator

import click
from msgspec.structs import asdict, replace

from tenbri._calls.tools import parse_tools
from tenbri._claude.crosscheck.compare import CrosscheckReport, Finding
from tenbri._stream import Tenbri

from .evidence_options import digest_key_option, json_option
from .options import one_stream
from .output import BROKEN, GOOD, count, print_json, progress_bar, say, warn


@click.command("crosscheck")
@one_stream(argument=click.argument("stream", type=click.Path()))
@click.argument("transcripts", metavar="[TRANSCRIPT]...", nargs=-1, type=click.Path())
@click.option(
    "--session-store",
    metavar="MODULE:NAME",
    help="Also read this SessionStore of the SDK, or the one that this function returns.",
)
@click.option("--project-key", metavar="KEY", help="The store's key for the agent's directory.")
@click.option("--session-id", metavar="ID", multiple=True, help="Only this, of the store's.")
@click.option(
    "--all-sessions/--given-sessions",
    default=None,
    help="Whether every recorded session must have a transcript. It must if a folder is given.",
)
@click.option("--tool", metavar="NAME", multiple=True, help="Only this was recorded. Repeatable.")
@click.option("--skip-tool", metavar="NAME", multiple=True, help="This was not. Repeatable.")
@click.option("--since", metavar="WHEN", help="A date, a time (UTC) or an age such as 30d.")
@click.option("--until", metavar="WHEN", help="Likewise. A date includes its whole day.")
@digest_key_option
@json_option
def command(
    log: Tenbri,
    transcripts: tuple[str, ...],
    session_store: str | None,
    project_key: str | None,
    session_id: tuple[str, ...],
    all_sessions: bool | None,
    tool: tuple[str, ...],
    skip_tool: tuple[str, ...],
    since: str | None,
    until: str | None,
    digest_keys: list[str],
    as_json: bool,
) -> None:
    """Compare the stream with Claude Code's own transcripts. Exit 1 if they disagree.

    A TRANSCRIPT is a session's .jsonl file, or a folder such as ~/.claude/projects.
    """
    chosen, skipped = parse_tools(tool or None), parse_tools(skip_tool)
    with progress_bar("Indexing") as progress:
        report = log.crosscheck(
            *transcripts,
            session_store=session_store and _import_store(session_store),
            project_key=project_key,
            session_ids=session_id,
            tools=lambda name: chosen(name) and not skipped(name),
            all_sessions=all_sessions,
            since=since,
            until=until,
            digest_keys=digest_keys,
            progress=progress,
        )
    if as_json:
        # A file's name need not be UTF-8.
        findings = [
            replace(each, file=each.file and click.format_filename(each.file))
            for each in report.findings
        ]
        print_json([{"ok": report.ok, **asdict(report), "findings": findings}])
    else:
        _print(report)
    if log.pinned_key is None:
        warn("NOT pinned: give --key to verify the stream's side")
    raise click.exceptions.Exit(GOOD if report.ok else BROKEN)


def _import_store(name: str) -> object:
    try:
        found = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        message = f"{error}. The module must be installed, or on PYTHONPATH"
        raise click.BadParameter(message, param_hint="--session-store") from None
    return found() if callable(found) else found


def _print(report: CrosscheckReport) -> None:
    for finding in report.findings:
        say(_line(finding))
    about = (
        f"{count(report.compared, 'call')} compared, from {count(report.sessions, 'session')} "
        f"in {count(report.files, 'file')}; {count(report.inputs_matched, 'input')} matched"
    )
    if report.findings:
        say(f"{count(len(report.findings), 'FINDING', 'FINDINGS')}: {about}", "red")
    else:
        say(f"no findings: {about}", "green" if report.compared else "yellow")
    for gap in _gaps(report):
        say(f"not compared: {gap}", "yellow")


def _line(finding: Finding) -> str:
    where = [
        finding.session and f"session {finding.session}",
        finding.seq and f"entry {finding.seq}",
        finding.file and f"{finding.file}:{finding.line}",
    ]
    call = " ".join(filter(None, (finding.tool, finding.tool_use_id)))
    what = ": ".join(filter(None, (finding.kind.replace("_", " "), call, finding.detail)))
    return f"{what} [{', '.join(map(str, filter(None, where)))}]"


def _gaps(report: CrosscheckReport) -> Iterator[str]:
    counted = [
        (report.ran_unrecorded, "call", "that ran unrecorded, as the stream notes"),
        (report.outside_window, "call", "outside --since and --until"),
        (report.maybe_pruned, "call", "old enough to have been pruned (crosscheck the archive)"),
        *(
            (n, "call", f"of {tool}, left unrecorded")
            for tool, n in report.unrecorded_tools.items()
        ),
        (report.never_started, "call", "still queued at an interrupt or an exit"),
        (report.not_tool_calls, "intent", "that no transcript would show"),
        (report.inputs_without_key, "input", "whose key is erased, or not here (--digest-key)"),
        (report.inputs_uncertain, "input", "that the CLI may have normalised in an unknown way"),
        (report.inputs_rewritten, "input", "as changed by a hook or a callback"),
    ]
    if report.has_other_calls:
        yield "the stream's calls in other sessions (--all-sessions)"
    yield from (f"{count(number, noun)} {why}" for number, noun, why in counted if number)
