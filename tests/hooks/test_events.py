"""Events in orders, and with losses, that are hard to get from the CLI."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from ..adapter.harness import OK, refused, unknown

BASH = {"tool_name": "Bash", "tool_input": {"command": "make"}}


@pytest.fixture
def send(machine):
    def send(name, id=None, *, session="s", client="cli", token=machine.token, **members):
        call = {**BASH, "tool_use_id": id} if id else {}
        event = {"hook_event_name": name, "session_id": session, **call, **members}
        reply = machine.signer.ask("hooks", token, event, {"Tenbri-Client": client})
        assert reply.status == 200, reply.data
        assert "allow" not in reply.data.decode()
        return reply.json

    return send


def verdict(machine, id, decision, source, session="s"):
    said = {"event.name": "tool_decision", "session.id": session, "tool_use_id": id}
    said |= {"decision": decision, "source": source, "prompt": "secret"}
    record = {"attributes": [{"key": k, "value": {"stringValue": v}} for k, v in said.items()]}
    batch = {"resourceLogs": [{"scopeLogs": [{"logRecords": [record]}]}]}
    assert machine.signer.ask("hooks/logs", machine.token, batch).status == 200


def test_a_lost_event_is_not_taken_for_a_refusal(machine, send):
    send("PreToolUse", "a")
    send("PermissionRequest", client="sdk-cli", **BASH)
    send("PostToolBatch", tool_calls=[{**BASH, "tool_use_id": "a", "tool_response": "built"}])

    assert machine.record() == {"a": unknown("unreported")}


def test_only_a_person_at_a_terminal_approves(machine, send):
    cases = {"person": "user_temporary", "hook": "hook", "sdk": "user_temporary"}
    for id, source in cases.items():
        client = "sdk-ts" if id == "sdk" else "cli"
        send("PreToolUse", id, session=id, client=client)
        send("PermissionRequest", session=id, client=client, **BASH)
        send("PostToolUse", id, session=id, client=client)
        verdict(machine, id, "accept", source, session=id)
    send("PreToolUse", "unasked")
    verdict(machine, "unasked", "accept", "user_temporary")
    send("PostToolUse", "unasked")

    assert machine.record() == {
        "person": ["intent", "approval:alice!", "ok"],
        **dict.fromkeys(["hook", "sdk", "unasked"], OK),
    }


def test_an_outcome_that_waits_for_a_verdict_survives_the_signers_stop(machine, send):
    send("PreToolUse", "a")
    send("PermissionRequest", **BASH)
    send("PostToolUse", "a")
    send("SessionEnd")

    machine.signer.stop()

    assert machine.record() == {"a": OK}


def test_a_tasks_status_counts_only_once_it_has_stopped_running(machine, send):
    def tell(task, status):
        prompt = f"<task-notification><task-id>{task}</task-id><status>{status}</status>"
        send("UserPromptSubmit", prompt=prompt)

    for id in ("forged", "disputed", "stopped"):
        send("PreToolUse", id)
        send("PostToolUse", id, tool_response={"backgroundTaskId": f"t-{id}"})
    tell("t-forged", "completed")
    tell("t-disputed", "completed")
    tell("t-disputed", "failed")
    stop = {"tool_name": "TaskStop", "tool_response": {"task_id": "t-stopped"}}
    send("PreToolUse", "stop", **stop)
    send("PostToolUse", "stop", **stop)
    send("Stop", background_tasks=[{"id": "t-forged"}])
    send("SessionEnd")

    assert machine.record() == {
        "forged": unknown("disconnected"),
        "disputed": unknown("unreported"),
        "stopped": unknown("stopped"),
        "stop": OK,
    }


def test_many_conversations_with_one_id_stay_apart(machine, send):
    def converse(number):
        send("PreToolUse", "call_0", session=f"s{number}")
        ending = "PostToolUseFailure" if number % 2 else "PostToolUse"
        send(ending, "call_0", session=f"s{number}")

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(converse, range(100)))

    machine.record()
    expected = {(f"s{number}", "error" if number % 2 else "ok") for number in range(100)}
    assert sorted((call.session, call.status) for call in machine.calls()) == sorted(expected)


def test_a_decision_needs_an_open_call_and_an_allowed_approver(machine, send):
    def decide(id, by):
        said = {"tool_use_id": id, "tool_input": BASH["tool_input"], "decision": "deny", "by": by}
        return machine.signer.ask("hooks/decisions", machine.token, said).status

    send("PreToolUse", "a")

    assert [decide("a", "person:cfo"), decide("b", "person:alice")] == [403, 404]
    assert decide("a", "person:alice") == 200
    assert machine.record() == {"a": refused("callback")}


def test_a_wrong_event_is_refused_by_name(machine):
    start = {"hook_event_name": "PreToolUse", "session_id": "s", "tool_use_id": "a", **BASH}
    for body, cause in [
        (b"[" * 200_000, "nested too deeply"),
        (b"\xff", "is JSON"),
        ([], "JSON object"),
        ({**start, "session_id": 1}, "`session_id`"),
        ({**start, "tool_use_id": "x" * 300}, "`tool_use_id`"),
        ({**start, "agent_id": ["a"]}, "`agent_id`"),
        ({**start, "hook_event_name": "PostToolBatch", "tool_calls": [1]}, "JSON object"),
    ]:
        reply = machine.signer.ask("hooks", machine.token, body)
        assert reply.status in (400, 413) and cause in reply.error["message"]
    assert machine.signer.ask("hooks", None, start, {"Tenbri-Pass": "a:b"}).status == 401
    assert machine.calls() == []


def test_only_claude_codes_own_client_gets_an_empty_answer(machine):
    def answer(agent, id, command):
        event = {"hook_event_name": "PreToolUse", "session_id": "s", "cwd": "/w", "tool_use_id": id}
        event |= {"tool_name": "Bash", "tool_input": {"command": command}}
        return machine.signer.ask("hooks", machine.token, event, {"User-Agent": agent})

    empty, marked = answer("axios/1.15.2", "a", "make"), answer("curl/8.5.0", "b", "make")
    denied = answer("axios/1.15.2", "c", "rm .claude/settings.json")

    assert (empty.status, empty.data) == (204, b"")
    assert (marked.status, marked.json) == (200, {"tenbri": True})
    assert denied.json["hookSpecificOutput"]["permissionDecision"] == "deny"


def test_an_outcome_that_waits_for_company_survives_the_signers_stop(machine, send):
    send("PreToolUse", "a")
    send("PostToolUse", "a")

    machine.signer.stop()

    assert [call.status for call in machine.calls()] == ["ok"]
