"""What some stores can do beyond `Store`. Callers ask for an ability, and never for a class."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, Protocol, TypeGuard, runtime_checkable

from .protocol import Store


class HeldLock(Protocol):
    def close(self) -> None: ...


class LocalStore(Store, Protocol):
    """A store on this machine, whose `url` is its path. Reading is cheap, and objects can grow."""

    def lock(self, deadline: float) -> HeldLock:
        """Take the lock that all writers share by `deadline` (monotonic), or raise."""

    def append(self, name: str, offset: int, data: bytes, *, cut: bool) -> None:
        """Durably write `data` at `offset`. With `cut`, first drop what lies beyond `offset`."""

    def sync(self, name: str) -> None:
        """Make durable an object that a process may have died before syncing."""

    def stamp(self, name: str, read_at: int) -> str:
        """Return a text that changes whenever the object does, or "" if it cannot tell."""

    def make(self) -> None:
        """Create the store's place, so that it can be locked."""

    def set_aside(self, names: tuple[str, ...], folder: str) -> None:
        """Move those of `names` that exist into the scratch `folder`."""


_LOCAL = [name for name in vars(LocalStore) if not name.startswith("_")]


class HiddenVersion(NamedTuple):
    """An earlier content of an object in a versioned bucket."""

    name: str
    id: str
    is_deleted: bool
    """A delete marker hides it. Otherwise a newer version does."""


@runtime_checkable
class VersionedStore(Store, Protocol):
    """A store that may keep what an object held before it was replaced or deleted."""

    def hidden_versions(self, folder: str) -> Iterable[HiddenVersion]:
        """Give, in order of name, each version in `folder` that differs from the current one."""

    def read_version(self, version: HiddenVersion, start: int, size: int) -> bytes | None:
        """Like `read`."""


@runtime_checkable
class PrunableStore(Store, Protocol):
    """A store that can delete, leaving no copy. A writer never needs to."""

    def check_removable(self) -> None:
        """Raise if it can be told beforehand that deleting would be refused."""

    def remove(self, names: Iterable[str]) -> None:
        """Durably delete those of `names` that exist."""

    def remove_range(self, folder: str, is_doomed: Callable[[str], bool], last: str) -> None:
        """Durably delete each name in `folder`, up to `last`, that `is_doomed`."""

    def remove_remains(self, name: str) -> None:
        """Delete what is left of earlier contents of `name`."""


class Listed(NamedTuple):
    name: str
    size: int | None = None
    tag: str = ""
    """Changes whenever the object does. It is usually the MD5 of its bytes, in hex."""


def list_tagged(store: Store, folder: str, after: str = "") -> Iterator[Listed]:
    """Like `store.list`, with what else the store tells of each object, if it has `list_tagged`."""
    tagged = getattr(store, "list_tagged", None)
    yield from tagged(folder, after) if tagged else map(Listed, store.list(folder, after))


def is_prunable(store: Store) -> TypeGuard[PrunableStore]:
    return isinstance(store, PrunableStore)


def is_local(store: Store) -> TypeGuard[LocalStore]:
    return all(hasattr(store, name) for name in _LOCAL)  # `isinstance` takes 20 times as long


def grows(store: Store) -> bool:
    """Say whether a store that is not local shows one that is, whose last batch can still grow."""
    return bool(getattr(store, "grows", False))


def is_served(store: Store) -> bool:
    """Say whether a signer stands between this process and the stream, and alone writes it."""
    return hasattr(store, "ask_for_checkpoint")


def ask_for_checkpoint(store: Store) -> bool:
    """Have whoever serves `store` checkpoint its stream. Return False if nobody serves it."""
    if (ask := getattr(store, "ask_for_checkpoint", None)) is not None:
        ask()
    return ask is not None


def is_versioned(store: Store) -> TypeGuard[VersionedStore]:
    return isinstance(store, VersionedStore)


def folders(store: Store) -> Iterable[Store]:
    """Give a store for each folder in `store`. A store without `folders()` has none."""
    found: Iterable[Store] = getattr(store, "folders", tuple)()
    return found


def check_conditions(store: Store) -> None:
    """Refuse a store that ignores conditional writes, if it has a way to find out."""
    if (check := getattr(store, "check_conditions", None)) is not None:
        check()
