"""What a query answers with."""

from datetime import datetime, timedelta
from operator import attrgetter

from msgspec import Struct

from tenbri._format.approvals import Judgement, judge
from tenbri._format.facts import Facts, namespace, own, split_name, text_or_none, texts
from tenbri._format.values import Json

_MILLISECOND = timedelta(milliseconds=1)

_parse_time = datetime.fromisoformat


class Match(Struct, frozen=True, gc=False):
    """An entry. `verification` is `verified` if a pin was given, and otherwise `unpinned`."""

    verification: str
    seq: int
    hash: str
    entry: Json


class Call(Struct, frozen=True):
    """A tool call or a decision: its entries, joined. `seq` and `id` are the intent's."""

    time: str
    agent: str
    session: str | None
    subagent: str | None
    action: str
    target: str | None
    rule: str | None
    approver: str | None
    status: str
    """`ok`, `error`, `refused`, `unknown`, or `open` while nothing has closed the intent."""
    reason: str | None
    duration: int | None
    """Milliseconds: as the CLI measured it, or else from the intent to an `ok` or `error`."""
    degraded: bool
    stream: str
    seq: int
    id: str
    verification: str
    model: str | None
    refused_by: str | None
    token: str | None
    """The name of the token with which the intent reached a signer."""
    keys_in_reach: bool
    """Whether a shell with no sandbox could have read the stream's keys."""
    context: dict[str, str]
    arguments: dict[str, str]
    """Those that `record` chose."""
    entries: list[Json]
    """The stored entries, the intent first."""

    def row(self) -> Json:
        """Return the columns as a flat dict. Context and arguments come last."""
        return dict(zip(COLUMNS, built_in_columns(self), strict=True)) | self.named_values()

    def named_values(self) -> dict[str, str]:
        """Return the context and the arguments, by the names of their columns."""
        return label_facts(self.context, self.arguments)

    def value(self, name: str) -> str | None:
        """Return the column `name` as the text that a condition compares."""
        if name not in COLUMNS:
            return Facts(self.context, self.arguments).get(name)
        found = getattr(self, name)
        return found if found is None or isinstance(found, str) else str(found).lower()


COLUMNS = Call.__struct_fields__[:-3]

built_in_columns = attrgetter(*COLUMNS)

_TAKEN = frozenset(COLUMNS)


def label_facts(context: dict[str, str], arguments: dict[str, str]) -> dict[str, str]:
    """A name that is taken gets a prefix: the argument `reason` becomes `arguments.reason`."""
    labelled = context | arguments
    is_shared = len(labelled) < len(context) + len(arguments)
    if not is_shared and _TAKEN.isdisjoint(labelled) and "." not in "".join(labelled):
        return labelled
    labelled = {}
    for source, values in (("context", context), ("arguments", arguments)):
        for name, value in values.items():
            is_taken = name in _TAKEN or name in labelled or ("." in name and split_name(name)[0])
            labelled[f"{source}.{name}" if is_taken else name] = value
    return labelled


def entry_value(entry: Json, name: str) -> str | None:
    """Like `Call.value`, for an entry that is part of no call, such as the note of a turn."""
    ext = entry.get("ext")
    if name not in COLUMNS:
        return Facts.of(ext).get(name)
    if name == "token":
        return text_or_none(namespace(ext, "tenbri").get(name))
    return text_or_none(own(ext).get(name)) if name in ("model", "session") else None


def judge_story(story: list[Match]) -> Judgement:
    approvals = {match.hash: match.entry for match in story if match.entry["kind"] == "approval"}
    return judge([match.entry for match in story], approvals)


def join_call(story: list[Match]) -> Call:
    """Return the row for the entries of one call, of which the first begins it."""
    entries, first = [], story[0].entry
    approver = end = None
    degraded = has_approval = False
    for match in story:
        entries.append(entry := match.entry)
        if entry.get("status"):
            end = entry  # an outcome can follow a reconcile, and then wins
        elif entry["kind"] == "approval":
            has_approval = True
        if "degraded" in entry:
            degraded |= entry["degraded"] is True
    if has_approval and (counted := judge_story(story).approvals):
        approver = principal_of(counted[0])
    ext, rule, action = first.get("ext"), first.get("rule"), first["action"]
    began = (about := own(ext)).get
    session, subagent, model = began("session"), subagent_in(about), began("model")
    status, reason, refuser, duration = "open", None, None, None
    if end is not None:
        ended = own(end.get("ext")).get
        status, reason, refuser = end["status"], ended("reason"), ended("refused_by")
        start = "" if end is first else first["ts"]
        duration = duration_of(ended("duration_ms"), status, start, end["ts"])
    ours = namespace(ext, "tenbri")
    token = ours.get("token")
    # An export runs this for every call, so the types are tested in line.
    return Call(
        first["ts"],
        principal_of(first),
        session if type(session) is str else None,
        subagent,
        action["type"],
        action.get("target"),
        f"{rule['ref']}@{rule['version']}" if rule else None,
        approver,
        status,
        reason if type(reason) is str else None,
        duration,
        degraded,
        first["stream"],
        first["seq"],
        first["id"],
        story[0].verification,
        model if type(model) is str else None,
        refuser if type(refuser) is str else None,
        token if type(token) is str else None,
        ours.get("keys_in_reach") is True,
        texts(ours.get("context")) if ours else {},
        texts(ours.get("arguments")) if ours else {},
        entries,
    )


def claude_text(ext: Json | None, name: str) -> str | None:
    """Return `ext.claude.<name>` if it is text."""
    return text_or_none(namespace(ext, "claude").get(name))


def principal_of(entry: Json) -> str:
    return f"{entry['principal']['kind']}:{entry['principal']['id']}"


def subagent_in(ours: Json) -> str | None:
    name = ours.get("agent_type") or ours.get("agent_id")
    return name if type(name) is str else None


def duration_of(measured: object, status: str, began: str, ended: str) -> int | None:
    """Return the column `duration`. `began` is empty if the call has no intent."""
    if type(measured) is int:
        return measured
    if status not in ("ok", "error") or not "0001" < began <= ended:
        return None
    return (_parse_time(ended[:-1]) - _parse_time(began[:-1])) // _MILLISECOND
