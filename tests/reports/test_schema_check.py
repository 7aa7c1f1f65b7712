"""`tenbri schema check`."""

import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tenbri
from tenbri._format.conformance import matches
from tests.support.calls import record_call
from tests.support.forge import Forge

from .hostile import HOSTILE, unseen

REFUND = '[actions.issue_refund]\ntarget = "stripe:{charge}"\npolicy = "policy:refund@14"\n'


@pytest.fixture
def found(cli):
    """Checks ./audit against these rules of `issue_refund`, and returns (seq, path) pairs."""

    def check(rules, *options):
        Path("tenbri.toml").write_text("[actions.issue_refund]\n" + rules)
        done = cli("schema", "check", "audit", "--json", *options)
        assert done.code == any(not row["warning"] for row in done.rows), done.err
        return [(row["seq"], row["path"] + "?" * row["warning"]) for row in done.rows]

    return check


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", " \r\n")])
def test_a_conforming_stream_prints_two_lines(log, cli, saved):
    Path("tenbri.toml").write_bytes(saved(REFUND).encode())
    record_call(log, target="stripe:ch_123", policy="policy:refund@14")

    done = cli("schema", "check", "./audit")

    assert (done.code, done.err) == (0, "")
    assert done.out == (
        "tenbri.toml: 1 action schemas, unknown actions rejected\n"
        "./audit: 4 entries, 0 break their schema\n"
    )


def test_each_violation_is_a_line_with_its_seq_and_path(log, cli):
    Path("tenbri.toml").write_text(REFUND)
    record_call(log, target="paypal:1", policy="policy:refund@13", status="open")

    done = cli("schema", "check", "audit")

    assert done.code == 1
    assert done.out.splitlines()[1:] == [
        'audit: seq 3 (issue_refund): action.target: expected "stripe:{charge}", found "paypal:1"',
        'audit: seq 3 (issue_refund): rule: expected "policy:refund@14", found "policy:refund@13"',
        "audit: 3 entries, 1 break their schema",
    ]


@pytest.mark.parametrize(
    ("setting", "code", "summary"),
    [("reject", 1, "2 break their schema"), ("warn", 0, "0 break their schema, 2 with a warning")],
)
def test_unknown_actions(log, cli, setting, code, summary):
    Path("tenbri.toml").write_text(f'unknown_actions = "{setting}"\n')
    record_call(log, "Bash")
    log.append({"kind": "note", "action": "tenbri.erase"})
    log.append({"kind": "note"})

    done = cli("schema", "check", "audit")

    assert done.code == code
    assert done.out.endswith(f"audit: 6 entries, {summary}\n")


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ('description = "Money back"\ntarget = "stripe:*"\nsubject = "cust:{id}"', []),
        ('target = "stripe:"', [(seq, "action.target") for seq in (3, 4, 5)]),
        ('subject = "user:*"', [(seq, "subject") for seq in (3, 4, 5)]),
        ("rule = true", [(3, "rule")]),
        ('rule = true\npolicy = "p@1"', [(3, "rule")]),
        ('inputs = ["claude:tool_input"]\ndurability = "local"\napproval = true', []),
        ('inputs = ["claude:tool_input", "ticket"]', [(3, "inputs")]),
        ('durability = "replicated"', [(3, "durability")]),
        ('fields."principal.kind".allowed = ["agent"]', []),
        ('fields."approval.by.id" = {required = true, allowed = ["bob"]}', [(5, "approval.by.id")]),
        ('fields.status = {required = true, allowed = ["ok"]}', []),
        ('fields."ext.absent".required = true', [(3, "ext.absent")]),
        ('fields."ext.absent".type = "string"', []),
        ('fields."ext.n" = {type = "integer", allowed = [1, 2]}', []),
        ('fields."ext.n".allowed = [true, 2027-01-01]', [(3, "ext.n")]),
        ('fields."ext.n".pattern = "1"', [(3, "ext.n")]),
        ('fields."ext.n.deeper".required = true', [(3, "ext.n.deeper")]),
        ('fields."ext.no" = {required = true, type = "integer"}', [(3, "ext.no")]),
        ('fields."ext.tags".type = "array"\nfields.ext.type = "object"', []),
        ("fields.\"ext.tags.0\" = {required = true, pattern = 'T-\\d+'}", []),
        ("fields.\"ext.tags.1\".pattern = '^T-\\d+$'", [(3, "ext.tags.1")]),
        ('fields."ext.claude.duration_ms".type = "string"', [(5, "ext.claude.duration_ms")]),
    ],
)
def test_each_rule_holds_the_entries_that_it_is_about(log, found, rules, expected):
    ext = {"n": 1, "no": False, "tags": ["T-1", "T-2\n"]}
    record_call(log, target="stripe:ch_1", subject="cust:7", approver="person:alice", ext=ext)

    assert found(rules) == expected


@pytest.mark.parametrize(
    ("status", "reason", "needs_one"),
    [
        ("ok", None, True),
        ("error", None, True),
        ("unknown", "interrupted", True),
        ("unknown", "not_started", False),
        ("refused", "callback", False),
        ("open", None, False),
    ],
)
def test_only_a_call_that_may_have_run_needs_an_approval(log, found, status, reason, needs_one):
    record_call(log, status=status, reason=reason)
    record_call(log, status=status, reason=reason, approver="person:alice")

    assert found("approval = true") == [(4, "approval")] * needs_one
    assert found('fields."approval.by".required = true') == [(4, "approval.by")] * needs_one


def test_a_reconciled_call_without_an_approval_is_a_warning(log, found):
    for approver in (None, "person:alice"):
        intent = record_call(log, status="open", approver=approver)
        ending = {"kind": "reconcile", "status": "unknown", "action": "issue_refund"}
        log.append({**ending, "intent": intent["id"]})

    assert found("approval = true") == [(4, "approval?")]


def test_the_intent_may_cite_the_approval_even_before_since(log, found):
    approval = log.append({"kind": "approval", "principal": "person:al", "action": "issue_refund"})
    cited = {"by": approval["principal"], "entry": tenbri.entry_hash(approval)}
    record_call(log, approval=cited, ts="2020-01-01T00:00:00.000Z")

    assert found("approval = true\nrule = true") == [(4, "rule")]
    assert found("approval = true\nrule = true", "--since", "2021-01-01") == []


def test_an_ingested_outcome_stands_for_its_intent(log, found):
    draft = {"kind": "decision", "phase": "outcome", "source": "ingest", "status": "ok"}
    log.append({**draft, "principal": "agent:a", "action": "issue_refund"})

    assert found('inputs = ["ticket"]\ndurability = "local"') == [(3, "inputs")]


@settings(max_examples=300, deadline=None, database=None)
@given(st.lists(st.sampled_from(["a", "b", ".", "*", "{x}"]), max_size=6), st.text("ab.\n"))
def test_matching_agrees_with_a_regular_expression(parts, text):
    pattern = "".join(".*" if part in ("*", "{x}") else re.escape(part) for part in parts)

    assert matches(tenbri.Template("".join(parts)), text) == bool(re.fullmatch(pattern, text, re.S))


def test_a_target_that_would_make_a_matcher_backtrack_for_ever_is_judged():
    assert not matches(tenbri.Template("*a" * 40 + "*b*c"), "a" * 500_000 + "c")


def test_hostile_text_stays_on_its_line(log, cli):
    Path("tenbri.toml").write_text(REFUND.partition("policy")[0])
    for text in HOSTILE:
        record_call(log, text, status="open")
        record_call(log, target=text, status="open")

    plain, as_json = cli("schema", "check", "audit"), cli("schema", "check", "audit", "--json")

    assert plain.out.count("\n") == 2 * len(HOSTILE) + 2
    assert not unseen(plain.out + as_json.out)
    assert [row["action"] for row in as_json.rows[::2]] == HOSTILE


def test_a_broken_stream_in_a_fleet_fails_after_what_precedes_the_break(cli, tmp_path):
    Path("tenbri.toml").write_text("[actions.refund]\n")
    tenbri.Tenbri.open("fleet/good", create=True).close()
    forge = Forge()
    forge.intent()
    forge.intent(signed_by="root")
    forge.write(tmp_path / "fleet/bad")

    done = cli("schema", "check", "fleet")

    assert done.code == 1
    assert "bad: 3 entries, 0 break" in done.out
    assert "good: 2 entries, 0 break" in done.out
    assert "broken at entry 4: bad_signature" in done.err


def test_without_a_schema_it_says_how_to_name_one(log, cli):
    done = cli("schema", "check", "audit")

    assert (done.code, done.out) == (2, "")
    assert "--schema" in done.err
