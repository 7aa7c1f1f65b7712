"""The recorder of a process that holds only a token. The signer digests, encrypts and signs."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any
from urllib.parse import urlencode

from msgspec import Raw

from tenbri._format.canonical import encode_line
from tenbri._format.stamps import is_among, refuser_of
from tenbri._format.values import Json, is_id
from tenbri._format.wire import (
    MAX_ENCLOSED_BYTES,
    Digested,
    DigestRequest,
    Enclosed,
    KeyPresence,
    Parcel,
)
from tenbri._log.write.drafts import new_id, parse_draft
from tenbri._log.write.exits import add_callback
from tenbri._log.write.pending import Pending
from tenbri._stores.bearer import leave_pass
from tenbri._stores.signer import SignerStore
from tenbri.errors import InvalidEntryError, InvalidRequestError, NoSessionKeyError

from .courier import Consignment, Courier
from .protocol import NOTHING, Content, Enclosure, Folders

logger = logging.getLogger("tenbri")


class RemoteRecorder:
    """A `Recorder`. Its enclosures hold the contents and the body as they are, in memory only."""

    def __init__(self, store: SignerStore, timeout: float) -> None:
        self._store, self._about, self._timeout = store, store.about, timeout
        self._courier = Courier(store, timeout)
        if self.writable:
            leave_pass(self._about.token.name, store.client.bearer)

    @property
    def stream(self) -> str:
        return self._about.stream

    @property
    def writable(self) -> bool:
        return bool(self._about.token.principals)

    @property
    def closed(self) -> bool:
        return self._courier.closed

    @property
    def folders(self) -> Folders:
        return Folders(token_file=self._store.client.bearer.file)

    def enclose(
        self,
        subject: str | None,
        contents: Sequence[Content] = (),
        body: bytes | None = None,
        *,
        make_key: bool = True,
    ) -> Enclosure:
        self._check_writable()
        _check_size(sum(len(content.data) for content in contents) + len(body or b""))
        inputs = tuple({"ref": ref, "version": v, "data": data} for ref, v, data in contents)
        return Enclosure(inputs, body, make_key)

    def would_sync(self, subject: str) -> bool:
        return False

    def submit(
        self,
        draft: Mapping[str, Any],
        enclosure: Enclosure = NOTHING,
        *,
        timeout: float | None = None,
    ) -> Pending[Json]:
        self._check_writable()
        fields = parse_draft(draft, self._about.durability)
        self._drop_forbidden_refuser(fields)
        # An input that has its digest comes from a stored entry.
        if digested := [each for each in enclosure.inputs if "digest" in each]:
            fields["inputs"] = [*digested, *fields.get("inputs", ())]
        contents = [Enclosed(**each) for each in enclosure.inputs if "data" in each]
        if "id" not in fields:
            fields["id"] = new_id()
        pending: Pending[Json] = Pending(fields["id"])
        try:
            if not is_id(fields["id"]):
                raise InvalidEntryError("misspelt value - at `$.id`")
            line = encode_line(fields)
        except InvalidEntryError as error:
            pending.set_exception(error)
            return pending
        parcel = Parcel(Raw(line), contents, enclosure.body, enclosure.make_key)
        size = len(line) + sum(len(each.data) for each in contents) + len(enclosure.body or b"")
        deadline = time.monotonic() + (self._timeout if timeout is None else timeout)
        is_intent = fields.get("phase") == "intent"
        self._courier.send(Consignment(parcel, size, pending, deadline, is_intent))
        return pending

    def digest(self, data: bytes, subject: str | None) -> str:
        _check_subject(subject)
        _check_size(len(data))
        request = DigestRequest(data, subject)
        return self._store.client.ask("/digest", Digested, request, timeout=self._timeout).digest

    def has_key(self, subject: str | None) -> bool:
        _check_subject(subject)
        path = "/key" + ("" if subject is None else "?" + urlencode({"subject": subject}))
        return self._store.client.ask(path, KeyPresence, timeout=self._timeout).has_key

    def on_close(self, callback: Callable[[], None]) -> Callable[[], None]:
        return add_callback(self._courier.before_close, callback)

    def probe(self) -> Pending[None]:
        self._check_writable()
        return self._courier.run(partial(self._store.client.request, "/ready", None, self._timeout))

    def drain(self) -> None:
        if (pending := self._courier.drained()) is not None:
            pending.result(self._timeout + 1)

    def flush(self) -> Pending[Any] | None:
        if self.closed or self._courier.drained() is None:
            return None
        return self._courier.run(self._store.ask_for_checkpoint)

    def close(self) -> Pending[None] | None:
        return self._courier.close()

    def _drop_forbidden_refuser(self, fields: Json) -> None:
        """The call was refused whoever did it, and must not stay open for want of a right."""
        rights, who = self._about.token, refuser_of(fields.get("ext"))
        if who is not None and not is_among(who, rights.approvers):
            text = "tenbri: an outcome does not say who refused: the token %s cannot name %s"
            logger.warning(text, rights.name, who)
            ours = {k: v for k, v in fields["ext"]["tenbri"].items() if k != "refused_by"}
            fields["ext"] = {**fields["ext"], "tenbri": ours}

    def _check_writable(self) -> None:
        if not self.writable:
            name = self._about.token.name
            raise NoSessionKeyError(f"read-only: the token {name} was made without --principal")


def _check_subject(subject: str | None) -> None:
    """Refuse what cannot be sent. The signer checks the rest."""
    try:
        encode_line(subject)
    except InvalidEntryError:
        raise InvalidRequestError("a subject is a string of text") from None


def _check_size(size: int) -> None:
    if size > MAX_ENCLOSED_BYTES:
        message = f"a signer takes at most {MAX_ENCLOSED_BYTES:,} bytes to digest or encrypt"
        raise InvalidRequestError(message, reason="too_large")
