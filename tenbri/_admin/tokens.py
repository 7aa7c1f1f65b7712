"""Creating and revoking a signer's tokens. Each leaves a note in the stream."""

import re
import secrets
from collections.abc import Sequence

from tenbri._format.values import Json, format_principal, parse_principal, stream_id
from tenbri._format.wire import Rights
from tenbri._handle import Handle
from tenbri._keys.directory import KeysDirectory
from tenbri._keys.tokens import NAME, Tokens
from tenbri._stores.protocol import Store
from tenbri.errors import InvalidRequestError, TenbriError

from .recording import check_writable, record

_SECONDS = 10.0


def parse_rights(
    name: str | None, principals: Sequence[str], approvers: Sequence[str], **flags: bool
) -> Rights:
    writers, approving = _patterns(principals, "--principal"), _patterns(approvers, "--approver")
    if not writers and not any(flags.values()):
        raise InvalidRequestError("give --principal, --read, --digest or --metrics")
    if approving and not writers:
        raise InvalidRequestError("--approver is for a token that writes: give --principal too")
    if name is None:
        role = writers[0].partition(":")[2] if writers else next(filter(flags.get, flags))
        stem = re.sub(r"[^a-z0-9]+", "-", role.lower())[:40].strip("-") or "token"
        name = f"{stem}-{secrets.token_hex(3)}"
    elif not re.fullmatch(NAME, name):
        raise InvalidRequestError("--name: expected up to 64 small letters, digits, '.' and '-'")
    return Rights(name, writers, approving, **flags)


def create_token(handle: Handle, rights: Rights, expires: str | None) -> str:
    """Return a new token, once the stream has a note of it."""
    check_writable(handle)
    tokens = Tokens(handle.folder)
    token = tokens.create(rights, expires)
    granted: Json = {"principals": list(rights.principals), "approvers": list(rights.approvers)}
    granted |= {"read": rights.read, "digest": rights.digest, "metrics": rights.metrics}
    granted = {name: value for name, value in {**granted, "expires": expires}.items() if value}
    try:
        record(handle, {**_note("create", rights.name), "ext": {"tenbri": granted}})
    except BaseException:
        tokens.revoke(rights.name)
        raise
    return token


def revoke_token(store: Store, home: KeysDirectory, name: str) -> Json:
    """Stop the token at once, even while the store is down or broken. Then return the note."""
    pin = home.pin_at(store.url)
    if pin is not None:
        Tokens(home.folder(stream_id(pin))).revoke(name)
    try:
        handle = Handle(store, home, None, create=False, read_only=False, timeout=_SECONDS)
        try:
            handle.need_writer()
            Tokens(handle.folder).revoke(name)
            return record(handle, _note("revoke", name))
        finally:
            if (closing := handle.close()) is not None:
                closing.result(_SECONDS + 1)
    except TenbriError as error:
        if pin is not None:
            advice = "the token is revoked, but that may not be recorded: revoke it again"
            error.args = (f"{error}; {advice}",)
        raise


def _note(what: str, name: str) -> Json:
    return {"kind": "note", "action": {"type": f"tenbri.token.{what}", "target": name}}


def _patterns(given: Sequence[str], option: str) -> tuple[str, ...]:
    try:
        spelt = [format_principal(parse_principal(each)) for each in given]
    except InvalidRequestError as error:
        raise InvalidRequestError(f"{option}: {error}") from None
    if not all(len(each) <= 1024 and each.isprintable() for each in spelt):
        raise InvalidRequestError(f"{option}: expected one line of up to 1024 characters")
    return tuple(dict.fromkeys(spelt))
