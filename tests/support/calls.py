"""Writes the entries of a tool call as the adapter would, without a CLI."""

import tenbri


def record_call(
    log,
    action="issue_refund",
    target=None,
    *,
    status="ok",
    agent="agent:support",
    policy=None,
    approver=None,
    session="session-1",
    reason=None,
    use_id=None,
    arguments=None,
    **fields,
):
    """Return the intent. With `status="open"` there is no outcome."""
    subject = fields.get("subject")
    digest = log.digest(arguments or {}, subject=subject)
    pinned = [{"ref": "claude:tool_input", "version": use_id or tenbri.new_id(), "digest": digest}]
    shared = {"action": {"type": action, "target": target}, "subject": subject}
    intent = log.intent(
        **{
            **shared,
            "principal": agent,
            "inputs": pinned,
            "rule": policy and tenbri.parse_policy(policy),
            "ext": {"claude": {"session": session, "tool": action}},
            **fields,
        }
    )
    cited = None
    if approver:
        ext = {"claude": {"intent": intent["id"]}}
        draft = {"kind": "approval", "principal": approver, "inputs": pinned, "ext": ext}
        approval = log.append(shared | draft)
        cited = {"by": approval["principal"], "entry": tenbri.entry_hash(approval)}
    if status != "open":
        ext = {"claude": {"reason": reason} if reason else {"duration_ms": 12}}
        log.outcome(intent, status, approval=cited, ext=ext)
    return intent
