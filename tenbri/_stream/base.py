"""What `Tenbri` and `AsyncTenbri` do without waiting."""

from __future__ import annotations  # or inspect.signature() fails on what is imported late

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from tenbri._calls.outbox import Outbox
from tenbri._format.canonical import as_bytes
from tenbri._format.schema import ActionSchema
from tenbri._format.values import Json
from tenbri._handle import Handle
from tenbri._log.write.pending import Pending
from tenbri._recorder.protocol import NOTHING, Recorder
from tenbri.errors import InvalidRequestError

from .settings import Settings

if TYPE_CHECKING:
    from tenbri._calls.options import Principal
    from tenbri._decisions.decision import Decision
    from tenbri._decisions.plan import Inputs, Text, Venue


class Stream:
    def __init__(self, handle: Handle, recorder: Recorder, settings: Settings) -> None:
        self._handle, self._recorder, self._settings = handle, recorder, settings
        self._patience = handle.timeout + 1  # the writer's own error says more than ours
        self._outbox = Outbox(recorder, lambda: handle.home.tallies(handle.store.url))

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.url}>"

    @property
    def url(self) -> str:
        """Where the stream is."""
        return self._handle.store.url

    @property
    def id(self) -> str:
        """The stream's id, `tnb1:…`."""
        return self._handle.id

    @property
    def fingerprint(self) -> str:
        """The pin: give it to whoever is to verify the stream."""
        return self._handle.pin

    @property
    def pinned_key(self) -> str | None:
        """The pin that it was opened with. Without one, its rows are `unpinned`."""
        return self._handle.key

    @property
    def is_named(self) -> bool:
        """False if entry 1 is unreadable and no pin is known: `id` and `fingerprint` then raise."""
        return self._handle.is_named

    @property
    def keys_folder(self) -> str:
        """The folder of the keys directory that holds this stream's keys, or would."""
        return self._handle.folder

    @property
    def writable(self) -> bool:
        """Whether the stream's keys are here."""
        return self._recorder.writable

    @property
    def closed(self) -> bool:
        return self._recorder.closed

    @property
    def agent(self) -> str | None:
        """Who acts, as `init()` was told."""
        return self._settings.agent

    @property
    def approver(self) -> str | None:
        """Who answers `can_use_tool`, as `init()` was told."""
        return self._settings.approver

    @property
    def fail_open(self) -> bool:
        """Whether a tool may run when its intent cannot be written, as `init()` was told."""
        return self._settings.fail_open

    @property
    def actions(self) -> Mapping[str, ActionSchema]:
        """The `[actions]` tables of the `tenbri.toml` that `init()` read."""
        return self._settings.schema.actions

    def submit(
        self, draft: Mapping[str, Any], *, body: bytes | None = None, timeout: float | None = None
    ) -> Pending[Json]:
        """Queue `draft` and return at once. Drafts are stored in the order of submission.

        `body` is stored beside the stream, encrypted under the key of the draft's subject. Leave
        the draft's values unchanged until the result is done.
        """
        recorder, enclosure = self._recorder, NOTHING
        if body is not None and isinstance(draft, Mapping):  # `submit` refuses any other draft
            enclosure = recorder.enclose(draft.get("subject"), body=body)
        return recorder.submit(draft, enclosure, timeout=timeout)

    def decision(
        self,
        action: str,
        target: Text | None = None,
        *,
        policy: str | None = None,
        inputs: Inputs | None = None,
        subject: Text | None = None,
        principal: Principal | None = None,
        fail_open: bool | None = None,
        approver: Text | None = None,
        arguments: Mapping[str, Any] | None = None,
    ) -> Decision:
        """Like `tenbri.decision()`, on this stream. `arguments` stand for a function's."""
        from tenbri._decisions.decision import Decision, Plan  # most programs make none

        plan = Plan(action, target, policy, inputs, subject, principal, fail_open, approver)
        return Decision(plan, lambda: self._venue, arguments)

    def digest(self, content: object, *, subject: str | None = None) -> str:
        """Return the keyed digest of bytes, of text, or of any other JSON value's canonical form.

        The first use of a subject makes its key.
        """
        return self._recorder.digest(as_bytes(content), subject)

    def has_key(self, subject: str | None) -> bool:
        """Say whether `subject` has a data key here: not before its first use, nor once erased."""
        return self._recorder.has_key(subject)

    def on_close(self, callback: Callable[[], None]) -> Callable[[], None]:
        """Have `callback` run, in this process only, just before the stream closes.

        It may still submit. Return a function that withdraws it.
        """
        return self._recorder.on_close(callback)

    @cached_property
    def _venue(self) -> Venue:
        from tenbri._calls.describe import Describer
        from tenbri._decisions.plan import Venue

        actions = Describer({}, self.actions, lambda *_: None)
        return Venue(self._outbox, actions, self.agent, self.fail_open, self._patience - 1)


def outbox_of(log: Stream) -> Outbox:
    return log._outbox


def venue_of(log: Stream) -> Venue:
    return log._venue


def handle_of(log: Stream) -> Handle:
    return log._handle


def recorder_of(log: Stream) -> Recorder:
    return log._recorder


def settings_of(log: Stream) -> Settings:
    return log._settings


def intent_draft(fields: Json) -> Json:
    return {**fields, "kind": "decision", "phase": "intent"}


def outcome_draft(intent: Mapping[str, Any] | str, status: str, fields: Json) -> Json:
    if isinstance(intent, str):
        known = {"intent": intent}  # the writer fills in the rest
    elif isinstance(intent, Mapping) and "id" in intent:
        known = {
            name: intent[name] for name in ("principal", "action", "subject") if name in intent
        }
        known["intent"] = intent["id"]
    else:
        raise InvalidRequestError("an outcome needs its intent: the stored entry, or its id")
    return {**known, **fields, "kind": "decision", "phase": "outcome", "status": status}
