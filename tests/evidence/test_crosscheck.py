import json
import shutil
from pathlib import Path

import pytest

import tenbri

from ..support.calls import record_call
from .sessions import CALLS

RECORDED = sum(CALLS.values())


class Case:
    """Copies of the stream, its keys and the recorded sessions' transcripts, free to be changed."""

    def __init__(self, played):
        self.sessions = played.sessions
        self.folder = Path(shutil.copytree(played.transcripts, "transcripts"))
        self.file("unrecorded").rename("unrecorded.jsonl")
        shutil.copytree(played.stream, "audit")
        shutil.copytree(played.keys, "keys")
        self.log = tenbri.Tenbri.open("audit", keys="keys", key=played.pin)
        self.command = ["crosscheck", "--keys", "keys", "--key", played.pin, "audit"]

    def file(self, session):
        return self.folder / f"{self.sessions[session]}.jsonl"

    def edit(self, use_id, change):
        """Pass each row of the main session that names `use_id` through `change`."""
        rows = [json.loads(line) for line in self.file("main").read_bytes().splitlines()]
        edited = [change(row) if _names(row, use_id) else row for row in rows]
        self.file("main").write_text("".join(json.dumps(row) + "\n" for row in edited if row))

    def findings(self, *paths, **options):
        report = self.log.crosscheck(*paths or [self.folder], **options)
        return sorted((finding.kind, finding.tool_use_id) for finding in report.findings)


def _block(row):
    content = row["message"]["content"] if row["type"] in ("user", "assistant") else None
    return content[0] if isinstance(content, list) else {}


def _names(row, use_id):
    return use_id in (row.get("toolUseId"), _block(row).get("id"), _block(row).get("tool_use_id"))


def _on(kind, change):
    def edit(row):
        if _block(row).get("type") == kind:
            change(row, _block(row))
        return row

    return edit


@pytest.fixture
def case(played):
    made = Case(played)
    with made.log:
        yield made


def test_honest_sessions_agree_however_their_calls_ended_or_were_normalised(case, cli):
    report = case.log.crosscheck(case.folder)

    assert report.findings == []
    assert (report.compared, report.sessions, report.files) == (RECORDED, 3, 4)
    assert (report.inputs_matched, report.inputs_uncertain) == (RECORDED - 1, 1)
    assert report.inputs_rewritten == 1
    done = cli(*case.command, case.folder)
    assert done.code == 0 and f"no findings: {RECORDED} calls compared" in done.out


def test_an_uninstrumented_session_is_found_even_if_it_reuses_an_id(case, cli):
    shutil.copy("unrecorded.jsonl", case.folder)

    assert case.findings() == [("missing_from_stream", "secret"), ("missing_from_stream", "short")]
    assert len(case.findings("unrecorded.jsonl")) == 2
    done = cli(*case.command, case.folder)
    assert done.code == 1 and "missing from stream: Bash secret" in done.out
    (as_json,) = cli(*case.command, case.folder, "--json").rows
    assert not as_json["ok"] and as_json["findings"][0]["session"] == case.sessions["unrecorded"]


def test_a_deleted_transcript_is_a_finding(case):
    case.file("fork").unlink()
    shutil.rmtree(case.file("main").with_suffix(""))

    gone = [("missing_from_transcript", "forked"), ("missing_from_transcript", "inner")]
    assert case.findings() == gone
    assert case.findings(all_sessions=False) == gone[1:]


def test_one_file_brings_its_subagents_and_says_what_it_left_out(case, cli):
    alone, whole = (cli(*case.command, case.file("main"), *x) for x in ([], ["--all-sessions"]))

    assert alone.code == 0 and f"{CALLS['main']} calls compared" in alone.out
    assert "not compared: the stream's calls in other sessions" in alone.out
    assert whole.code == 1


def test_a_forks_copy_of_a_call_is_held_against_the_session_that_made_it(case):
    report = case.log.crosscheck(case.file("fork"))

    assert (report.findings, report.compared) == ([], 2)


def test_a_transcript_given_twice_or_saved_by_an_editor_reads_the_same(case):
    saved = b"\xef\xbb\xbf" + case.file("main").read_bytes().replace(b"\n", b" \r\n\r\n")
    (case.folder / "copy.jsonl").write_bytes(saved)
    (case.folder / "history.jsonl").write_text('{"display": "not a transcript"}\n')

    report = case.log.crosscheck(case.folder, case.file("main"))

    assert (report.findings, report.compared) == ([], RECORDED)


@pytest.mark.parametrize(
    ("use_id", "kind", "change"),
    [
        ("paid", "missing_from_transcript", lambda row: None),
        ("read", "missing_from_transcript", lambda row: row["type"] != "assistant" and row),
        ("paid", "ended_differently", lambda row: row["type"] != "user" and row),
        ("paid", "ended_differently", lambda row: row["type"] == "call-started" and row),
        ("paid", "ended_differently", _on("tool_result", lambda _, b: b.update(is_error=True))),
        ("fails", "ended_differently", _on("tool_result", lambda _, b: b.pop("is_error"))),
        ("denied", "ended_differently", _on("tool_result", lambda _, b: b.pop("is_error"))),
        ("paid", "tool_differs", _on("tool_use", lambda _, b: b.update(name="mcp__bank__wire"))),
        ("paid", "input_differs", _on("tool_use", lambda _, b: b["input"].update(amount_eur=300))),
        ("paid", "input_differs", _on("tool_use", lambda _, b: b["input"].update(amount_eur="30"))),
        ("shell", "input_differs", _on("tool_use", lambda _, b: b["input"].update(command="ls"))),
        ("edit", "input_differs", _on("tool_use", lambda _, b: b["input"].update(file_path="b"))),
        ("lowered", "input_differs", _on("tool_result", lambda row, _: row.pop("executedInput"))),
        ("paid", "input_differs", _on("tool_result", lambda row, _: row.update(executedInput=[1]))),
    ],
)
def test_each_disagreement_is_found(case, use_id, kind, change):
    case.edit(use_id, change)

    assert case.findings() == [(kind, use_id)]


def test_a_background_call_is_held_to_how_its_task_ended(case):
    text = case.file("main").read_text()
    case.file("main").write_text(text.replace("<status>failed<", "<status>completed<"))

    assert case.findings() == [("ended_differently", "background")]


def test_a_call_recorded_twice_is_one_too_many(case):
    record_call(case.log, "Bash", session=case.sessions["short"], use_id="short")

    assert case.findings() == [("missing_from_transcript", "short")]


def test_a_line_that_cannot_be_read_is_never_a_clean_verdict(case):
    with case.file("short").open("ab") as file:
        file.write(b'{"type": "assistant", "mess\n' + b"[" * 200_000 + b"\n\xff\n")

    (finding,) = case.log.crosscheck(case.folder).findings

    assert finding.kind == "unreadable" and finding.detail.startswith("3 of its lines")


def test_tools_left_unrecorded_by_choice_are_counted_and_not_findings(case, cli):
    command = [*case.command, "unrecorded.jsonl"]

    for option in (["--tool", "issue_refund"], ["--skip-tool", "Bash"]):
        done = cli(*command, *option)
        assert done.code == 0 and "not compared: 2 calls of Bash" in done.out
    assert cli(*command, "--tool", "Bash").code == 1
    assert case.log.crosscheck(case.folder, tools=["Read"]).compared == RECORDED


def test_a_window_leaves_out_sessions_whose_transcripts_have_expired(case):
    shutil.rmtree(case.file("main").with_suffix(""))
    case.file("main").unlink()

    report = case.log.crosscheck(case.folder, since=case.log.calls()[-2].time)

    assert (report.findings, report.compared, report.outside_window) == ([], 2, CALLS["main"])


def test_without_a_key_inputs_are_said_not_to_be_compared(case):
    case.edit("shell", _on("tool_use", lambda _, block: block["input"].update(command="ls")))
    auditor = tenbri.Tenbri.open("audit", keys="nowhere")

    blind = auditor.crosscheck(case.folder)
    keyed = auditor.crosscheck(case.folder, digest_keys=[case.log.export_digest_key()])

    assert (blind.findings, blind.inputs_matched, blind.inputs_without_key) == ([], 0, RECORDED)
    assert [finding.tool_use_id for finding in keyed.findings] == ["shell"]
    assert keyed.inputs_without_key == 4  # the refunds have subjects


def test_an_erased_subject_is_not_a_finding(case):
    case.log.erase("customer:paid", reason="ticket:1")
    case.log.digest("back again", subject="customer:paid")

    report = case.log.crosscheck(case.folder)

    assert (report.findings, report.inputs_without_key) == ([], 1)


def test_what_is_not_a_transcript_is_an_error(case, cli):
    Path("empty").mkdir()
    Path("utf16.jsonl").write_text(case.file("short").read_text(), "utf-16")

    for path, said in [
        ("empty", "no Claude Code transcript"),
        ("absent", "no transcript at absent"),
        ("utf16.jsonl", "not a Claude Code transcript"),
        ("audit/batches/000000000001.jsonl", "not a Claude Code transcript"),
    ]:
        done = cli(*case.command, path)
        assert done.code == 2 and said in done.err


def test_a_broken_stream_gets_no_verdict(case, cli):
    batch = Path("audit/batches/000000000003.jsonl")
    batch.write_bytes(batch.read_bytes().replace(b"stripe:paid", b"stripe:oops"))

    done = cli(*case.command, case.folder)

    assert done.code == 1 and "is broken at entry" in done.err and not done.out
