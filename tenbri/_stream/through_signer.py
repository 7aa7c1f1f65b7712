"""Opening a stream that a signer holds: with a token, and with no keys directory or lock."""

from dataclasses import replace
from typing import NoReturn

from tenbri._format.keyring import Keyring
from tenbri._format.stamps import is_among
from tenbri._format.wire import Rights
from tenbri._handle import Handle
from tenbri._keys.directory import KeysDirectory
from tenbri._log.read.verifier import locate
from tenbri._recorder.awaited import AwaitedRecorder
from tenbri._recorder.local import LocalRecorder
from tenbri._recorder.protocol import Recorder
from tenbri._recorder.remote import RemoteRecorder
from tenbri._stores.signer import SignerStore
from tenbri.errors import InvalidRequestError, NoSessionKeyError, StreamBrokenError

from .settings import Settings


class _SignersHandle(Handle):
    """It never writes: what needs the keys is done on the signer's machine."""

    def need_writer(self) -> NoReturn:
        raise NoSessionKeyError(
            f"the keys of {self.store.url} are with its signer: do this there, with the "
            "stream's own location and --keys"
        )


class _AgentsHandle(_SignersHandle):
    """It reads nothing on opening, since its token may have no right to."""

    store: SignerStore

    def _find(self, create: bool) -> Keyring | None:
        served = self.store.about.pin
        if self._pin not in (None, served):
            message = f"the signer serves {served}, and not the pinned stream {self._pin}"
            raise locate(StreamBrokenError(message, reason="untrusted_root", seq=1), self.store)
        self._pin = served
        return None


def connect(
    store: SignerStore,
    home: KeysDirectory,
    key: str | None,
    settings: Settings,
    *,
    read_only: bool,
    timeout: float,
) -> tuple[Handle, Recorder, Settings]:
    kind = _SignersHandle if read_only else _AgentsHandle
    # An agent that is not named is the token's principal, which only the signer can tell.
    lenient = settings.fail_open and settings.agent is not None
    handle = kind(
        store, home, key, create=False, read_only=True, timeout=timeout, may_be_down=lenient
    )
    if read_only:
        return handle, LocalRecorder(handle), settings
    if handle.began_in_outage:
        return handle, AwaitedRecorder(handle, store), settings
    return handle, RemoteRecorder(store, timeout), _fitted(settings, store.about.token)


def _fitted(settings: Settings, rights: Rights) -> Settings:
    """Refuse now what would block every call later. A token's one principal is the default."""
    if not rights.principals:
        return settings
    for role, who, option, allowed in (
        ("agent", settings.agent, "--principal", rights.principals),
        ("approver", settings.approver, "--approver", rights.approvers),
    ):
        if who is not None and not is_among(who, allowed):
            has = f"its {option} is {', '.join(allowed)}" if allowed else f"it has no {option}"
            message = f"the token {rights.name} cannot name {who} as {role}: {has}"
            raise InvalidRequestError(message, reason="forbidden")
    is_plain = len(rights.principals) == 1 and "*" not in rights.principals[0]
    return replace(settings, agent=rights.principals[0]) if is_plain else settings
