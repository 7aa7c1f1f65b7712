"""Holding a stream against the CLI's own transcripts of the same sessions."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain, product, zip_longest
from typing import Any

from msgspec import Struct

from tenbri._claude.respelling import spell
from tenbri._format.pruning import Pruning
from tenbri._handle import Handle
from tenbri._log.read.verifier import Progress
from tenbri._proofs.digests import Digests
from tenbri._views.filters import Filters
from tenbri._views.reading import Reading
from tenbri.errors import InvalidRequestError, NotFoundError

from .endings import ToldEnding
from .recorded import Key, Recorded, Records, attempts
from .session_store import StoredSessions, stored_transcripts
from .sessions import Sessions, Source
from .spellings import present_name, spellings
from .transcript_files import find_transcripts
from .transcripts import Told, Transcripts

_RESUMED = ". If the session was resumed from a session_store, give that store too"

_Pinned = tuple[set[str], set[str | None], set[str | None]]
"""The targets, subjects and digests of the intents that share a tool use id."""


class Finding(Struct, frozen=True):
    kind: str
    """`missing_from_stream`, `missing_from_transcript`, `ended_differently`, `input_differs`,
    `tool_differs` or `unreadable`."""
    detail: str
    session: str | None = None
    tool_use_id: str | None = None
    tool: str | None = None
    seq: int | None = None
    file: str | None = None
    line: int | None = None


class CrosscheckReport(Struct):
    """`ok` holds only for what was compared. The counts say what was not."""

    findings: list[Finding] = []
    files: int = 0
    sessions: int = 0
    compared: int = 0
    """Calls that both sides have."""
    inputs_matched: int = 0
    inputs_rewritten: int = 0
    """Of those, how many a hook or a callback changed afterwards, as both sides show."""
    inputs_without_key: int = 0
    inputs_uncertain: int = 0
    """The CLI may have normalised them in a way that is not known here, or they have no digest."""
    unrecorded_tools: dict[str, int] = {}
    """Calls that the stream lacks, of tools that were said not to be recorded."""
    has_other_calls: bool = False
    """The stream has calls outside the given sessions. They are neither read nor counted."""
    never_started: int = 0
    """Calls that the stream lacks because they were still queued at an interrupt or an exit."""
    outside_window: int = 0
    maybe_pruned: int = 0
    """Calls that the stream lacks, and that are as old as calls which were pruned from it."""
    not_tool_calls: int = 0
    """Intents that name no tool use id, as those written by hand, and skills' inline commands."""
    ran_unrecorded: int = 0
    """Calls that the stream says were let through with no entry, in any session."""

    @property
    def ok(self) -> bool:
        return not self.findings


class Coverage(Struct, frozen=True):
    all_sessions: bool
    records_tool: Callable[[str], object]
    window: Filters


def crosscheck(
    handle: Handle,
    paths: Sequence[str],
    stored: StoredSessions | None,
    scope: Coverage,
    digest_keys: Sequence[bytes | str],
    progress: Progress | None,
) -> CrosscheckReport:
    files = find_transcripts(paths)
    with closing(handle.view(progress)) as view, stored_transcripts(stored) as in_store:
        view.check()
        digests = Digests(handle, view, digest_keys)
        check = _Check(Records(view), digests, scope, view.prunings(), stored is not None)
        check.skim(chain(files, in_store))
        if not check.report.files:
            places = [*paths, *([f"the store's project {stored.project_key}"] if stored else [])]
            raise NotFoundError(f"no Claude Code transcript in {', '.join(places)}")
        check.compare()
        check.report.ran_unrecorded = sum(gap.calls for gap in Reading([view], scope.window).gaps())
        view.check()
    return check.report


class _Check:
    def __init__(
        self,
        records: Records,
        digests: Digests,
        scope: Coverage,
        prunings: Sequence[Pruning],
        has_store: bool,
    ) -> None:
        self._pruned_calls = sum(pruning.calls for pruning in prunings)
        self._pruned_until = max((pruning.newest for pruning in prunings), default="")
        self._records, self._digests, self._scope = records, digests, scope
        self._has_store = has_store
        self._has_window = bool(scope.window.since or scope.window.until)
        self.report = CrosscheckReport()
        self._sessions = Sessions()
        self._last_times: dict[str, str] = {}
        self._pinned: dict[Key, _Pinned] = {}  # a scripted model may use one id for every call

    def skim(self, sources: Iterable[Source]) -> None:
        for source in sources:
            is_transcript, unreadable, line = self._sessions.add(source)
            if source.was_named and not is_transcript:
                raise InvalidRequestError(f"{source.name} is not a Claude Code transcript in UTF-8")
            self.report.files += is_transcript
            if unreadable:
                detail = f"{unreadable} of its lines cannot be read, and may have held calls"
                finding = Finding("unreadable", detail, file=source.name, line=line)
                self.report.findings.append(finding)
        self.report.sessions = len(self._sessions.spans)

    def compare(self) -> None:
        for family in self._sessions.families():
            self._compare_family(family)
            self._records.forget()
            self._pinned.clear()
        if self._scope.all_sessions:
            for key, group in self._records.rest():
                self._compare_call(key, None, group)
        else:
            self.report.has_other_calls = self._records.next_unfinished() is not None
        self.report.not_tool_calls = self._records.others

    def _compare_family(self, family: list[str]) -> None:
        transcripts, records = Transcripts(self._digest_input), self._records
        for session in family:
            records.read_session(session)
        for name, rows in self._sessions.read(family):
            transcripts.read(name, rows)
        self._mark_queued(every := transcripts.calls())
        told, self._last_times = self._told(every), transcripts.last_times
        for key in {**told, **records.read}:
            if (calls := told.get(key, [])) or key[0] in self._sessions.spans:
                for call, group in _paired(calls, attempts(records.finish(key), len(calls))):
                    self._compare_call(key, call, group)

    def _compare_call(self, key: Key, call: Told | None, group: list[Recorded] | None) -> None:
        last = group[-1] if group else None
        if self._has_window and not self._is_in_window(call) and not self._is_in_window(last):
            self.report.outside_window += 1
            return
        for kind, detail in self._judge(key[0], call, group):
            tool = (call.tool if call else None) or (last.tool if last else None)
            file, line = (call.file, call.line) if call else (None, None)
            finding = Finding(kind, detail, *key, tool, last.seq if last else None, file, line)
            self.report.findings.append(finding)

    def _mark_queued(self, calls: list[Told]) -> None:
        """Find the calls that may still have been queued when the CLI exited.

        A transcript cannot tell: calls can run side by side, and leave no trace until they end.
        But if an earlier call of the same message was recorded, the hooks were on, and a call that
        had started would have an intent too.
        """
        unanswered = {call.message for call in calls if call.ending is ToldEnding.NO_RESULT}
        recorded = set()
        for call in calls if unanswered else ():
            if call.message and call.message in unanswered:
                message = call.session, call.agent, call.message
                if call.ending is ToldEnding.NO_RESULT and message in recorded:
                    call.ending = ToldEnding.QUEUED
                if self._key(call) in self._records.read:
                    recorded.add(message)

    def _told(self, calls: list[Told]) -> dict[Key, list[Told]]:
        """Return the transcripts' calls by where the stream should have them, without copies."""
        told: dict[Key, list[Told]] = defaultdict(list)
        if not any(call.origin for call in calls):
            for call in calls:
                told[self._key(call)].append(call)
            return told
        seen, counts = set(), Counter[object]()
        for call in sorted(calls, key=lambda call: call.origin is not None):
            key, place = self._key(call), (call.session, call.message, call.id)
            counts[place] += 1  # a message may have two calls with one id
            same = call.message, call.id, counts[place]
            if not (call.origin is not None and key[0] != call.session and same in seen):
                told[key].append(call)
            seen.add(same)
        return told

    def _key(self, call: Told) -> Key:
        # An id alone is not enough: a session that was not recorded could reuse one.
        if (own := (call.session, call.id)) in self._records.read:
            return own
        keys = [(session, call.id) for session in (call.session, call.origin, None)]
        if call.origin is None:
            del keys[1]
        return next((key for key in keys if key in self._records), keys[-2])

    def _digest_input(self, call: Told, tool_input: Any, folders: set[str]) -> None:
        if (key := self._key(call)) in self._records.read:
            if key not in self._pinned:
                self._pinned[key] = _gather(self._records.read[key])
            targets, subjects, digests = self._pinned[key]
            tool = call.tool or ""
            forms, is_certain = spellings(tool, tool_input, folders, targets)
            ours: set[str] = set()
            try:
                contents = [spell(tool, form) for form in forms]
            except InvalidRequestError:  # nor could the recorder digest it
                contents = []
            for subject in subjects:
                ours |= self._digests.of(subject, contents)
            call.agreeing, call.is_certain = tuple(ours & digests), is_certain

    def _is_in_window(self, side: Told | Recorded | None) -> bool:
        if side is None:
            return False
        window = self._scope.window
        return not side.time or (window.since or "") <= side.time < (window.until or "A")

    def _judge(
        self, session: str | None, call: Told | None, group: list[Recorded] | None
    ) -> Iterator[tuple[str, str]]:
        if call is None:
            has_transcript = session in self._sessions.spans
            why = "its transcript lacks it" if has_transcript else "its session has no transcript"
            is_later = group and group[0].time > self._last_times.get(session or "", "")
            if not self._has_store and (is_later or not has_transcript):
                why += _RESUMED
            yield "missing_from_transcript", f"the stream records it, and {why}"
        elif group is None and call.ending is ToldEnding.SKIPPED:
            self.report.never_started += 1
        elif group is None:
            is_old = "" < call.time <= self._pruned_until
            if call.tool is not None and not self._scope.records_tool(present_name(call.tool)):
                skipped = self.report.unrecorded_tools
                skipped[call.tool] = skipped.get(call.tool, 0) + 1
            elif call.ending is ToldEnding.QUEUED:
                self.report.never_started += 1
            elif is_old and self.report.maybe_pruned < self._pruned_calls:
                self.report.maybe_pruned += 1
            else:
                more = ". More calls of that age are missing than were pruned" * is_old
                yield "missing_from_stream", f"the transcript has it ({call.ending.words}){more}"
        else:
            self.report.compared += 1
            yield from self._differences(call, group)

    def _differences(self, call: Told, group: list[Recorded]) -> Iterator[tuple[str, str]]:
        last = group[-1]
        if last.status not in call.ending.statuses and not _was_not_told(call, last):
            status = last.status + f" ({last.reason})" * bool(last.reason)
            yield "ended_differently", f"stream: {status}; transcript: {call.ending.words}"
        if call.tool is None:
            yield "missing_from_transcript", "the transcript has its result, but not the call"
        elif _is_other_tool(call.tool, last.tool):
            yield "tool_differs", f"the stream records a call of {last.tool}"
        elif (difference := self._input_difference(call, group)) is not None:
            yield "input_differs", difference

    def _input_difference(self, call: Told, group: list[Recorded]) -> str | None:
        report, last = self.report, group[-1]
        is_changed = agrees = False
        for record in group:
            is_changed |= record.reason == "superseded"
            agrees |= record.digest in call.agreeing
        if not agrees:
            if any(self._digests.why_blind(record.subject, record.seq) for record in group):
                report.inputs_without_key += 1
            elif not call.is_certain or any(record.digest is None for record in group):
                report.inputs_uncertain += 1
            else:
                return "the input that the model wrote does not match the digest in the stream"
            return None
        if call.is_certain and call.ending in (ToldEnding.OK, ToldEnding.ERROR):
            if call.rewritten and not is_changed:
                return "the transcript shows that it ran with a changed input; the stream does not"
            if is_changed and not call.rewritten and last.digest not in call.agreeing:
                return "the stream shows that it ran with a changed input; the transcript does not"
        report.inputs_matched += 1
        report.inputs_rewritten += is_changed and call.rewritten
        return None


def _gather(records: list[Recorded]) -> _Pinned:
    pinned: _Pinned = set(), set(), set()
    targets, subjects, digests = pinned
    for record in records:
        subjects.add(record.subject)
        digests.add(record.digest)
        if record.target:
            targets.add(record.target)
    return pinned


def _paired(
    calls: list[Told], groups: list[list[Recorded]]
) -> Iterable[tuple[Told | None, list[Recorded] | None]]:
    """Pair the calls that share an id. They need not have been recorded in the order told."""
    if len(calls) < 2 and len(groups) < 2:
        return zip_longest(calls, groups)
    calls = sorted(calls, key=lambda call: call.agent)
    pairs: list[tuple[Told | None, list[Recorded] | None]] = []
    left = dict(enumerate(groups))
    for by_input, by_status in ((True, True), (True, False), (False, True)):
        places: dict[object, list[int]] = defaultdict(list)
        for place, group in reversed(left.items()):
            for digest in {record.digest for record in group} if by_input else [None]:
                places[digest, group[-1].status if by_status else None].append(place)
        unpaired = []
        for call in calls:
            digests = call.agreeing if by_input else [None]
            for fit in product(digests, call.ending.statuses if by_status else [None]):
                while places[fit] and places[fit][-1] not in left:
                    places[fit].pop()
                if places[fit]:
                    pairs.append((call, left.pop(places[fit].pop())))
                    break
            else:
                unpaired.append(call)
        calls = unpaired
    return [*pairs, *zip_longest(calls, left.values())]


def _was_not_told(call: Told, record: Recorded) -> bool:
    """Say whether `record` is `unknown` for an ending that hooks alone may never hear of."""
    did_not_run = call.ending in (ToldEnding.REFUSED, ToldEnding.SKIPPED, ToldEnding.DEFERRED)
    is_silent = did_not_run or call.task is not None
    return record.status == "unknown" and is_silent


def _is_other_tool(told: str, recorded: str) -> bool:
    if told == recorded:
        return False
    # The adapter cuts and cleans a name that the model made up.
    is_plain = told.isprintable() and 0 < len(told) <= 256
    return is_plain and present_name(told) != present_name(recorded)
