"""`tenbri hooks install`, `uninstall` and `check`."""

import json
import os

import pytest

from tenbri._claude import hooks
from tenbri._hooks import conversation, scopes, settings
from tenbri._hooks.diagnosis import rejected_settings

from ..adapter.harness import not_on_old_sdk
from .conftest import CLI, resolve_to

URL = "https://signer.invalid/audit"
LOCAL, PROXY = "http://127.0.0.1:1/audit", "http://proxy.invalid"
THEIRS = {
    "model": "café",
    "env": {"A": "1"},
    "sandbox": {"credentials": {"envVars": [{"name": "OTHER", "mode": "deny"}]}},
    "hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "ls"}]}]},
}

pytestmark = pytest.mark.usefixtures("settings_home")


def put(scope, content):
    path = scopes.file_of(scope)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return path


def have_claude(monkeypatch, version):
    monkeypatch.setattr("tenbri._hooks.diagnosis.shutil.which", lambda name: name)
    monkeypatch.setattr("tenbri._hooks.diagnosis.ask_version", lambda *_: version)


def test_every_event_that_is_heard_is_installed():
    assert set(settings.EVENTS) == {*hooks.HOOKS, *conversation._OWN}


@pytest.mark.parametrize("how", [(), ("--curl",)], ids=["http", "curl"])
@pytest.mark.parametrize("scope", scopes.SCOPES)
def test_installing_merges_once_and_can_be_undone(cli, monkeypatch, scope, how):
    monkeypatch.setenv("TENBRI_TOKEN", "tnb_secret")
    path = put(scope, b"\xef\xbb\xbf" + json.dumps(THEIRS, indent=1).replace("\n", "\r\n").encode())
    path.chmod(0o600)

    assert cli("hooks", "install", "https://old.invalid/audit", "--scope", scope).code == 0
    assert cli("hooks", "install", URL, "--scope", scope, *how).code == 0
    installed = json.loads(path.read_text())
    installed["hooks"]["Stop"].append(THEIRS["hooks"]["PreToolUse"][0])
    text = put(scope, installed).read_text()
    again = cli("hooks", "install", URL, "--scope", scope, *how)

    assert "already installed" in again.out and path.read_text() == text
    assert "tnb_secret" not in text and "old.invalid" not in text
    assert ("otelHeadersHelper" in installed) == (scope in ("user", "managed"))
    assert cli("hooks", "uninstall", "--scope", scope).code == 0
    hooks = {**THEIRS["hooks"], "Stop": THEIRS["hooks"]["PreToolUse"]}
    assert json.loads(path.read_text()) == {**THEIRS, "hooks": hooks}
    assert path.stat().st_mode & 0o777 == 0o600


def test_uninstall_names_another_scope_that_has_the_hooks(cli):
    cli("hooks", "install", URL, "--scope", "user")

    assert "uninstall with --scope user" in cli("hooks", "uninstall").err
    assert cli("hooks", "uninstall", "--scope", "user").err == ""


@pytest.mark.parametrize("where", ["user", "managed", "environment"])
def test_an_exporter_is_never_replaced(cli, monkeypatch, where):
    if where == "environment":
        monkeypatch.setenv("OTEL_LOGS_EXPORTER", "console")
    else:
        put(where, {"env": {"OTEL_LOGS_EXPORTER": "console"}})

    done = cli("hooks", "install", URL, "--scope", "user")

    assert "sets OTEL_LOGS_EXPORTER, and an exporter is never replaced" in done.out
    assert "otlp" not in scopes.file_of("user").read_text()


@pytest.mark.parametrize(
    ("content", "url", "cause"),
    [
        (b'{"model": 1,}', URL, "is not valid JSON"),
        (b'{"model": NaN}', URL, "it has NaN"),
        pytest.param(b'{"x": %b}' % (b"[" * 5000 + b"]" * 5000), URL, "nested deeper", id="deep"),
        (b"[]", URL, "expected a JSON object"),
        (b'{"hooks": []}', URL, '"hooks": expected an object'),
        (b"{}", "http://signer.invalid/audit", "only for loopback"),
        (b"{}", "audit", "a signer's URL is"),
    ],
)
def test_what_is_unclear_is_left_alone(cli, content, url, cause):
    path = put("project", content)

    done = cli("hooks", "install", url)

    assert (done.code, path.read_bytes()) == (2, content) and cause in done.err


def test_an_older_claude_code_gets_curl(cli, monkeypatch):
    have_claude(monkeypatch, "2.1.294 (Claude Code)")

    assert "using curl, because Claude Code 2.1.294" in cli("hooks", "install", URL).out


@pytest.mark.parametrize(
    ("version", "url", "env", "needs_curl"),
    [
        ("2.1.332", LOCAL, {"HTTPS_PROXY": PROXY}, True),
        ("2.1.332", LOCAL, {"http_proxy": PROXY, "NO_PROXY": "localhost"}, True),
        ("2.1.332", LOCAL, {"http_proxy": PROXY, "NO_PROXY": "localhost, 127.0.0.1"}, False),
        ("2.1.332", LOCAL, {"http_proxy": PROXY, "no_proxy": "localhost,*"}, True),
        ("2.1.332", LOCAL, {"http_proxy": PROXY, "no_proxy": "*"}, False),
        ("2.1.332", LOCAL, {}, False),
        ("2.1.332", URL, {"HTTPS_PROXY": PROXY}, False),
        ("2.1.337", LOCAL, {"HTTPS_PROXY": PROXY}, False),
    ],
)
def test_an_older_claude_code_behind_a_proxy_gets_curl(
    cli, monkeypatch, version, url, env, needs_curl
):
    have_claude(monkeypatch, version)
    put("user", {"env": env})

    assert ("to the proxy in" in cli("hooks", "install", url).out) == needs_curl


def test_telemetry_is_not_set_up_where_it_would_go_to_a_proxy(cli, machine, monkeypatch):
    have_claude(monkeypatch, "2.1.139")
    monkeypatch.setenv("TENBRI_TOKEN", machine.token)
    machine.install("--scope", "user")
    monkeypatch.setenv("HTTPS_PROXY", PROXY)
    assert "to the proxy in HTTPS_PROXY: install again" in cli("hooks", "check").err

    assert "a person's Yes or No is not recorded" in machine.install("--scope", "user")

    assert "OTEL" not in scopes.file_of("user").read_text()
    assert "proxy" not in cli("hooks", "check").err


@pytest.mark.parametrize(
    ("version", "are_off", "code"),
    [("2.1.331", False, 1), ("2.1.331", True, 0), ("2.1.332", False, 0)],
)
def test_check_knows_when_skills_run_unrecorded(cli, machine, monkeypatch, version, are_off, code):
    have_claude(monkeypatch, version)
    monkeypatch.setenv("TENBRI_TOKEN", machine.token)
    machine.install(disableSkillShellExecution=are_off)

    done = cli("hooks", "check")

    assert done.code == ("shell commands in skills" in done.out) == code


def test_a_hook_that_was_edited_into_no_url_is_still_removed(cli):
    cli("hooks", "install", LOCAL)
    path = scopes.file_of("project")
    path.write_text(path.read_text().replace("127.0.0.1", "[::1"))

    assert cli("hooks", "uninstall").code == 0
    assert json.loads(path.read_text()) == {}


@pytest.mark.parametrize(
    ("addresses", "kind"),
    [
        (["1.2.3.4"], "http"),
        (["1.2.3.4", "fd00::1"], "command"),
        (["10.0.0.5"], "command"),
        (["100.80.0.1"], "command"),
        ([], "command"),
    ],
)
def test_a_signer_on_a_private_network_gets_curl(cli, monkeypatch, addresses, kind):
    resolve_to(monkeypatch, *addresses)

    cli("hooks", "install", URL)
    printed = cli("hooks", "install", URL, "--print").out

    for text in (scopes.file_of("project").read_text(), printed):
        assert json.loads(text)["hooks"]["PreToolUse"][0]["hooks"][0]["type"] == kind


@not_on_old_sdk("has no report of invalid settings")
def test_check_knows_when_claude_code_ignores_the_file(cli, machine, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("ANTHROPIC", "CLAUDE"))]:
        monkeypatch.delenv(name)
    for name, value in {**machine.env, "PATH": os.path.dirname(CLI)}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("tenbri._hooks.diagnosis.rejected_settings", rejected_settings)

    def check(**settings):
        machine.install(**settings)
        monkeypatch.setenv("TENBRI_TOKEN", machine.token)
        return cli("hooks", "check")

    ignored = check(permissions={"defaultMode": "never"})
    skipped = check(permissions={"allow": ["bash(ls"]}, hooks={"Nope": []})

    assert ignored.code == 1 and "permissions.defaultMode" in ignored.out
    assert skipped.code == 0, skipped.out


def test_check_says_why_this_machine_does_not_record(cli, machine, monkeypatch):
    def check(token=machine.token):
        monkeypatch.setenv("TENBRI_TOKEN", token)
        done = cli("hooks", "check")
        assert done.code == ("not recording" in done.out) and (not token or token not in done.out)
        return done.out

    assert "no settings file has Tenbri's hooks" in check()
    machine.install("--scope", "user")
    assert "as that of person:alice\nrecording\n" in check()
    assert "TENBRI_TOKEN is not set" in check("")
    assert "does not know this token" in check("tnb_nobody")
    assert "one --principal" in check(machine.signer.token("--principal", "agent:*"))
    for scope, content, cause in [
        ("local", {"disableAllHooks": True}, "sets disableAllHooks"),
        ("managed", {"allowManagedHooksOnly": True}, "sets allowManagedHooksOnly"),
        ("project", {"env": {"CLAUDE_CODE_SIMPLE": "1"}}, "sets CLAUDE_CODE_SIMPLE"),
        ("project", {"sandbox": {"enabled": True}}, "install again with --scope user --curl"),
        ("managed", {"allowedHttpHookUrls": ["https://*"]}, "allowedHttpHookUrls leaves out"),
        ("project", b"{", "is not valid JSON"),
    ]:
        path = put(scope, content)
        assert cause in check()
        path.unlink()
    whole = json.loads(scopes.file_of("user").read_text())
    whole["hooks"]["UserPromptSubmit"][0]["hooks"].pop()
    put("user", whole)
    assert (
        "lacks or has changed the hook for UserPromptSubmit: install again with --scope user\n"
        in check()
    )
    weakened = scopes.file_of("user").read_text().replace('"block"', '"continue"')
    put("user", weakened.encode())
    assert "has changed the hook for PreToolUse" in check()
    machine.signer.stop()
    assert "cannot reach the signer" in check()
