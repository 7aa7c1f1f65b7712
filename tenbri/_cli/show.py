"""`tenbri show`."""

from collections.abc import Iterator
from contextlib import closing

import click

from tenbri._format.values import Json
from tenbri._proofs.reveal import Body
from tenbri._stream import Tenbri
from tenbri._views.rows import Match, join_call, judge_story
from tenbri._views.text import json_line, visible

from .bodies import body_facts, find_openers, finish, with_body
from .evidence_options import body_key_option
from .indexing import open_view
from .options import one_stream, output_option, stream_before_entry
from .output import COLOURS, print_json, quoted, say, wants_table


@click.command("show")
@one_stream(argument=stream_before_entry)
@click.argument("entry", metavar="SEQ|ID")
@output_option
@click.option("--reveal", is_flag=True, help="Open its captured input and output.")
@body_key_option
def command(
    log: Tenbri, entry: str, output: str | None, reveal: bool, body_keys: list[str]
) -> None:
    """Tell the whole story of the call that an entry belongs to."""
    openers = find_openers([log], reveal, body_keys)
    with closing(open_view(log)) as view:
        story = view.story(entry)
    opened = openers[log.id].open(match.entry for match in story) if reveal else []
    bodies = {body.seq: body for body in opened}
    if wants_table(output):
        _tell(story, bodies)
    else:
        print_json(with_body(match, bodies.get(match.seq)) for match in story)
    view.check()
    if reveal:
        finish(list(bodies.values()))


def _tell(story: list[Match], bodies: dict[int, Body]) -> None:
    if story[0].entry["kind"] == "decision":
        call = join_call(story)
        ending = call.status + f" ({call.reason})" * bool(call.reason)
        what = " ".join(map(quoted, filter(None, (call.action, call.target))))
        approved = f", approved by {call.approver}" if call.approver else ""
        ending += f", by {call.refused_by}" if call.refused_by else ""
        say(f"{call.agent} called {what}{approved}: {ending}", COLOURS[call.status])
        for seq, why in judge_story(story).objections.items():
            say(f"the approval that entry {seq} cites {why}, so it does not count", "red")
        click.echo()
    for match in story:
        entry = match.entry
        kind = entry.get("phase") or entry["kind"]
        click.secho(f"{match.seq} {kind} at {entry['ts']}", bold=True)
        for name, value in [*_facts(entry), *body_facts(bodies.get(match.seq))]:
            click.echo(f"  {click.style(visible(name).ljust(15), dim=True)} {visible(value)}")
        click.echo(f"  {click.style('hash'.ljust(15), dim=True)} {match.hash}\n")
    is_pinned = story[0].verification == "verified"
    say("verified against the pin" if is_pinned else "NOT pinned: give --key to verify it")


def _facts(entry: Json) -> Iterator[tuple[str, str]]:
    spellings = {
        "principal": "{0[kind]}:{0[id]}",
        "rule": "{0[ref]}@{0[version]} ({0[result]})",
        "approval": "by {0[by][kind]}:{0[by][id]}, entry {0[entry]}",
        "trace": "{0[trace_id]}, span {0[span_id]}",
    }
    told = {"v", "stream", "seq", "ts", "kind", "phase", "prev", "sig", "action", "inputs", "ext"}
    if action := entry.get("action"):
        yield "action", action["type"]
        yield from ((name, _plain(value)) for name, value in action.items() if name != "type")
    for name, value in entry.items():
        if name not in told and value is not None:
            yield name, spellings[name].format(value) if name in spellings else _plain(value)
    for item in entry.get("inputs") or ():
        yield "input", "{ref}@{version} {digest}".format_map(item)
    # The names in `ext` are anyone's, so they keep a prefix that no member of the format has.
    for namespace, members in (entry.get("ext") or {}).items():
        nested = members.items() if isinstance(members, dict) else [("", members)]
        for name, value in nested:
            yield f"{namespace}.{name}", _plain(value)


def _plain(value: object) -> str:
    return value if isinstance(value, str) else json_line(value).decode().rstrip()
