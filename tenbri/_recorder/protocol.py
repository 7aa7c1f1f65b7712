"""What recording a call needs of whoever stores its entries."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from tenbri._format.values import Json
from tenbri._log.write.pending import Pending
from tenbri.errors import StoreRefusedError, StoreUnavailableError


class Content(NamedTuple):
    """Bytes that an entry names in its `inputs` by a keyed digest, and does not hold."""

    ref: str
    version: str
    data: bytes


class Enclosure(NamedTuple):
    """Contents and a body, in the form in which the recorder that made this takes them.

    Only that recorder looks inside. It can be submitted more than once, and without its body.
    """

    inputs: tuple[Json, ...] = ()
    body: bytes | None = None
    make_key: bool = True


NOTHING = Enclosure()


@dataclass(frozen=True, slots=True)
class Folders:
    """The parts of a record that are on this machine, where an agent's tools could get at them."""

    keys: str | None = None
    stream: str | None = None
    index: str | None = None
    token_file: str | None = None


class Recorder(Protocol):
    """Stores drafts in the order of their submission. Any thread may call it.

    A `Pending` has the entry's id at once, and ends in one of three ways:

    - Its result is the stored entry, which is durable.
    - `may_have_landed(error)`: the store did not answer, and the entry may be stored or not.
    - Any other error: the entry was refused, and nothing was stored.
    """

    @property
    def stream(self) -> str:
        """The stream's id. Recorders that have the same one write the same stream."""

    @property
    def writable(self) -> bool:
        """False if it lacks the keys or the right to write."""

    @property
    def closed(self) -> bool: ...

    @property
    def folders(self) -> Folders: ...

    def enclose(
        self,
        subject: str | None,
        contents: Sequence[Content] = (),
        body: bytes | None = None,
        *,
        make_key: bool = True,
    ) -> Enclosure:
        """Prepare `contents` to be digested, and `body` to be encrypted, under `subject`'s key.

        The work grows with their size and never waits for the store, so that a caller can do it
        off its event loop. A subject that has no key gets one. Without `make_key` the contents
        and the body are dropped instead, so that an erased subject stays erased.
        """

    def would_sync(self, subject: str) -> bool:
        """Say whether `enclose` would wait for this machine's disk, to make a key durable."""

    def submit(
        self,
        draft: Mapping[str, Any],
        enclosure: Enclosure = NOTHING,
        *,
        timeout: float | None = None,
    ) -> Pending[Json]:
        """Queue `draft` and return at once. The enclosed contents come first in its `inputs`.

        If the store has not been reached within `timeout` seconds, the draft fails unsent.
        """

    def digest(self, data: bytes, subject: str | None) -> str:
        """Return the keyed digest of `data`, making the subject's key if there is none."""

    def has_key(self, subject: str | None) -> bool: ...

    def on_close(self, callback: Callable[[], None]) -> Callable[[], None]:
        """Have `callback` run just before closing. Return a function that withdraws it."""

    def probe(self) -> Pending[None]:
        """Try all that a write takes, and store no draft. It fails as that write would."""

    def drain(self) -> None:
        """Wait until all that was submitted is stored or has failed."""

    def flush(self) -> Pending[Any] | None:
        """Start to move HEAD over all that was submitted. None means that nothing was."""

    def close(self) -> Pending[None] | None:
        """Take no more drafts, and start to store the rest. None means that nothing is left."""


def may_have_landed(error: BaseException | None) -> bool:
    """Say whether a draft that failed with `error` may be stored all the same."""
    return isinstance(error, StoreUnavailableError) and not isinstance(error, StoreRefusedError)
