"""A stream like that of a support agent at work, written quickly."""

import random
import uuid
from datetime import datetime, timedelta

import tenbri

SCHEMA = """
[actions.issue_refund]
target = "stripe:{charge}"
policy = "policy:refund@14"
approval = true

[actions.close_ticket]
[actions.lookup_order]
[actions.send_email]
[actions.Bash]
[actions.Read]
[actions.WebFetch]
"""
_TARGETS = {
    "lookup_order": (30, "order:{}"),
    "Read": (22, "tickets/{}.md"),
    "send_email": (14, "customer:{}"),
    "close_ticket": (12, "ticket:{}"),
    "issue_refund": (11, "stripe:ch_{}"),
    "WebFetch": (7, "https://carrier.example/track/{}"),
    "Bash": (4, ""),
}
_ENDINGS = {
    ("ok", None): 910,
    ("error", None): 45,
    ("refused", "callback"): 25,
    ("refused", "rule"): 12,
    ("unknown", "interrupted"): 8,
}
_MONDAY = datetime(2026, 6, 1)


def record_days(log, calls, *, days=14, session_calls=12):
    """Write `calls` calls in sessions, most of them in the daytime of working days."""
    chance = random.Random(7)
    busy = [3 if day % 7 > 4 else 10 for day in range(days)]
    starts = sorted(
        _MONDAY + timedelta(days=day, hours=chance.triangular(4, 23, 13))
        for day in chance.choices(range(days), busy, k=-(-calls // session_calls))
    )
    for number, start in enumerate(starts):
        session = str(uuid.UUID(int=chance.getrandbits(128), version=4))
        endings = []
        for _ in range(min(session_calls, calls - number * session_calls)):
            start += timedelta(seconds=chance.uniform(2, 14))
            endings.append(_begin(log, chance, session, start))
        for ending, approval in endings:
            if approval:
                entry = approval.result()
                ending["approval"] = {"by": entry["principal"], "entry": tenbri.entry_hash(entry)}
            log.submit(ending)
    log.flush()


def _begin(log, chance, session, start):
    """Submit an intent, and perhaps an approval. Return the outcome's draft and that approval."""

    def pinned(ref):
        return [{"ref": ref, "version": use, "digest": f"hmac-sha256:{chance.randbytes(32).hex()}"}]

    def at(millis):
        return (start + timedelta(milliseconds=millis)).isoformat(timespec="milliseconds") + "Z"

    (action,) = chance.choices(list(_TARGETS), [weight for weight, _ in _TARGETS.values()])
    ((status, reason),) = chance.choices(list(_ENDINGS), list(_ENDINGS.values()))
    target = _TARGETS[action][1].format(chance.randrange(10_000, 99_999)) or None
    use, took = f"toolu_{chance.randbytes(12).hex()}", int(chance.lognormvariate(5.5, 1))
    shared = {"principal": "agent:support", "action": {"type": action, "target": target}}
    origin = {"session": session, "tool": action, "permission_mode": "default"}
    is_refund = action == "issue_refund"
    policy = f"policy:refund@{13 if chance.random() < 0.02 else 14}"
    shared |= {"kind": "decision", "inputs": pinned("claude:tool_input")}
    intent = log.submit(
        {**shared, "phase": "intent", "ts": at(0), "ext": {"claude": origin}}
        | {"rule": tenbri.parse_policy(policy) if is_refund else None}
    )
    approval = None
    if is_refund and status != "refused":
        by = chance.choice(["person:alice", "person:bob"])
        draft = {"kind": "approval", "principal": by, "ext": {"claude": {"intent": intent.id}}}
        approval = log.submit({**shared, **draft, "ts": at(1500)})
    return {
        **{**shared, "phase": "outcome", "intent": intent.id, "status": status},
        "ts": at(took + 1500 * bool(approval)),
        "inputs": None if reason else pinned("claude:tool_output"),
        "ext": {"claude": {"reason": reason} if reason else {"duration_ms": took}},
    }, approval
