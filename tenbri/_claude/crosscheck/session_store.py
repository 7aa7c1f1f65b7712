"""Transcripts in one of the SDK's `SessionStore`s. After a resume from one, it alone has them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from tenbri._format.values import Json
from tenbri.errors import InvalidRequestError, NotFoundError

from .sessions import Span

_Run = Callable[..., Any]
"""Calls an async function with some arguments, and waits for its result."""


@dataclass(frozen=True)
class StoredSessions:
    store: Any
    project_key: str
    session_ids: Sequence[str]
    """If it is empty, all that the store lists."""


def parse_stored(
    store: Any, project_key: str | None, session_ids: Sequence[str]
) -> StoredSessions | None:
    if store is None:
        if project_key is not None or session_ids:
            raise InvalidRequestError("project_key and session_ids need a session_store")
        return None
    if isinstance(store, type) or not callable(getattr(store, "load", None)):
        raise InvalidRequestError("session_store: expected an instance of the SDK's SessionStore")
    if not project_key:
        raise InvalidRequestError(
            "a session_store needs a project_key: "
            "claude_agent_sdk.project_key_for_directory() gives it for the agent's cwd"
        )
    ids = [session_ids] if isinstance(session_ids, str) else session_ids
    return StoredSessions(store, project_key, ids)


@dataclass(frozen=True, slots=True)
class StoredTranscript:
    """A `Source`."""

    name: str
    was_named: bool
    key: dict[str, str]
    store: Any
    run: _Run

    def skim(self) -> Iterator[tuple[int, int, Json | None]]:
        for line, row in enumerate(self._load(), 1):
            yield line, 0, row if isinstance(row, dict) else None

    def rows(self, spans: Iterable[Span]) -> Iterator[tuple[int, Json]]:
        rows = self._load()
        for span in spans:
            for line, row in enumerate(rows[span.first - 1 : span.last], span.first):
                if isinstance(row, dict):
                    yield line, row

    def _load(self) -> list[Any]:
        rows = self.run(self.store.load, self.key)
        if not rows and self.was_named:
            raise NotFoundError(f"no transcript at {self.name}")
        return list(rows or ())


@contextmanager
def stored_transcripts(stored: StoredSessions | None) -> Iterator[Iterable[StoredTranscript]]:
    """A store's connections may belong to the caller's event loop, so that one runs its methods."""
    if stored is None:
        yield ()
        return
    from anyio import from_thread  # only a store needs it

    try:
        from_thread.run_sync(int)
    except RuntimeError:  # the caller is synchronous
        pass
    else:
        yield _list(stored, from_thread.run)
        return
    with from_thread.start_blocking_portal() as portal:
        yield _list(stored, portal.call)


def _list(stored: StoredSessions, run: _Run) -> Iterator[StoredTranscript]:
    store, project, named = stored.store, stored.project_key, stored.session_ids
    listed: Any = named or _optional(run, store, "list_sessions", project)
    if listed is None:
        raise InvalidRequestError("the session_store has no list_sessions(): give session_ids")
    for session in dict.fromkeys(named or sorted(each["session_id"] for each in listed)):
        key, name = {"project_key": project, "session_id": session}, f"store:{project}/{session}"
        yield StoredTranscript(name, bool(named), key, store, run)
        for subpath in _optional(run, store, "list_subkeys", key) or ():
            yield StoredTranscript(
                f"{name}/{subpath}", False, key | {"subpath": subpath}, store, run
            )


def _optional(run: _Run, store: Any, method: str, argument: object) -> Any:
    with suppress(NotImplementedError):
        return run(getattr(store, method), argument) if hasattr(store, method) else None
    return None
