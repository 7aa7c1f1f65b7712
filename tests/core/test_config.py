"""`tenbri.toml`, the variables, and templates."""

import re
from pathlib import Path

import pytest

import tenbri

SETTINGS = """\
stream = "audit"
keys = "secrets"
agent = "agent:file"
approver = "person:file"

[actions.issue_refund]
target = "stripe:{charge}"
policy = "policy:refund@14"
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_file_alone_is_enough(tmp_path, encoding, newline):
    Path("tenbri.toml").write_text(SETTINGS, encoding, newline=newline)

    log = tenbri.init()

    assert (log.url, log.agent) == (str(tmp_path / "audit"), "agent:file")
    assert log.actions["issue_refund"].policy == "policy:refund@14"
    assert (tmp_path / "secrets/pins").exists()


def test_paths_are_relative_to_the_file(tmp_path, monkeypatch):
    (tmp_path / "app").mkdir()
    Path("app/actions.toml").write_text(SETTINGS)
    monkeypatch.setenv("TENBRI_SCHEMA", "app/actions.toml")

    assert tenbri.init().url == str(tmp_path / "app/audit")
    assert (tmp_path / "app/secrets/pins").exists()


def test_an_argument_beats_a_variable_which_beats_the_file(tmp_path, monkeypatch):
    Path("tenbri.toml").write_text(SETTINGS)
    monkeypatch.setenv("TENBRI_STREAM", f"file://{tmp_path}/from%20variable")
    monkeypatch.setenv("TENBRI_AGENT", "agent:variable")
    monkeypatch.setenv("TENBRI_APPROVER", "")

    log = tenbri.init(agent="agent:argument")

    assert log.url == str(tmp_path / "from variable")
    assert (log.agent, log.approver) == ("agent:argument", "person:file")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('stram = "x"', "stram: unknown key; did you mean stream?"),
        ('approver = "persn:alice"', "approver: 'persn:alice' is not a principal"),
        ("stream = 3", "stream: expected a string"),
        ("actions = 3", "actions: expected a table"),
        ('[actions.a]\ntraget = "x"', "actions.a: traget: unknown key; did you mean target?"),
        ('[actions.a]\ntarget = "s:{id"', "actions.a: target: 's:{id' has an unclosed '{'"),
        ('[actions.a]\nsubject = "{}"', "actions.a: subject: '{}': {} does not name an argument"),
        ('[actions.a]\npolicy = "refund"', "actions.a: policy: expected ref@version"),
        ('[actions.a]\ncapture = ["all"]', 'actions.a: capture: expected "input" or "output"'),
        ('[actions.a.fields."x.y"]\npattern = "("', "actions.a: fields.'x.y': pattern: not a"),
        ('[store]\nsecret_access_key = "hunter2"', "store: secret_access_key: this file never"),
        ("[actions.a", "not valid TOML"),
        ("x = " + "[" * 5000, "n"),
    ],
    ids=lambda text: text[:40],
)
def test_a_mistake_names_the_file_and_the_key(content, message):
    Path("tenbri.toml").write_text(content)

    with pytest.raises(tenbri.InvalidRequestError, match=re.escape(f"tenbri.toml: {message}")):
        tenbri.init("audit")


def test_a_file_in_another_encoding_says_so():
    Path("tenbri.toml").write_text(SETTINGS, "utf-16")

    with pytest.raises(tenbri.InvalidRequestError, match=r"tenbri\.toml: not UTF-8"):
        tenbri.init()


def test_a_bad_variable_is_named(monkeypatch):
    monkeypatch.setenv("TENBRI_AGENT", "support")

    with pytest.raises(tenbri.InvalidRequestError, match="TENBRI_AGENT: 'support' is not a"):
        tenbri.init("audit")


def test_a_template_reads_nested_values_and_leaves_their_braces_alone():
    template = tenbri.Template("{{{order.id}}}/{n}/{ok}/{price}")

    filled = template.fill({"order": {"id": "{n}"}, "n": 2**60, "ok": True, "price": 1.5})

    assert filled == f"{{{{n}}}}/{2**60}/true/1.5"


@pytest.mark.parametrize("arguments", [{}, {"id": None}, {"id": ["x"]}, {"id": {"x": 1}}])
def test_a_placeholder_needs_a_plain_value(arguments):
    with pytest.raises(tenbri.InvalidRequestError, match=r"'s:\{id\}': no argument 'id'"):
        tenbri.Template("s:{id}").fill(arguments)
