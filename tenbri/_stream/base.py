"""What `Tenbri` and `AsyncTenbri` do without waiting."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import Any

from tenbri._format import secrecy
from tenbri._format.canonical import canonical_json
from tenbri._format.values import Json
from tenbri._handle import Handle
from tenbri._log.drafts import new_write, parse_draft
from tenbri._log.pending import Pending
from tenbri.errors import InvalidRequestError


class Stream:
    def __init__(self, handle: Handle) -> None:
        self._handle = handle
        self._patience = handle.timeout + 1  # the writer's own error says more than ours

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
    def writable(self) -> bool:
        """Whether the stream's keys are here."""
        return self._handle.writer is not None

    @property
    def closed(self) -> bool:
        return self._handle.closed

    def submit(
        self, draft: Mapping[str, Any], *, body: bytes | None = None, timeout: float | None = None
    ) -> Pending[Json]:
        """Queue `draft` and return at once. Drafts are stored in the order of submission.

        `body` is stored beside the stream, encrypted under the key of the draft's subject. Leave
        the draft's values unchanged until the result is done.
        """
        handle = self._handle
        writer = handle.need_writer()
        fields = parse_draft(draft, handle.store.durability)
        write = new_write(fields, handle.timeout if timeout is None else timeout)
        if body is not None:
            if len(body) > secrecy.MAX_BODY_BYTES:
                message = f"a body is longer than the limit of {secrecy.MAX_BODY_BYTES:,} bytes"
                raise InvalidRequestError(message, reason="too_large")
            key = handle.data_keys.current(fields.get("subject"))
            write.blob = secrecy.seal_body(key, handle.id, os.urandom(secrecy.NONCE_BYTES), body)
            fields["body"] = secrecy.body_address(write.blob)
        writer.submit(write)
        return write.pending

    def digest(self, content: object, *, subject: str | None = None) -> str:
        """Return the keyed digest of bytes, of text, or of any other JSON value's canonical form.

        The first use of a subject makes its key.
        """
        return secrecy.digest(self._handle.data_keys.digest_key(subject), as_bytes(content))

    def has_key(self, subject: str | None) -> bool:
        """Say whether `subject` has a data key here: not before its first use, nor once erased."""
        return bool(self._handle.data_keys.epochs(subject))

    def on_close(self, callback: Callable[[], None]) -> Callable[[], None]:
        """Have `callback` run, in this process only, just before the stream closes.

        It may still submit. Return a function that withdraws it.
        """
        writer = self._handle.writer
        callbacks, mark = writer.before_close if writer else {}, object()
        callbacks[mark] = callback

        def withdraw() -> None:
            callbacks.pop(mark, None)

        return withdraw


def as_bytes(content: object) -> bytes:
    if isinstance(content, str):
        return content.encode("utf-8", "surrogatepass")
    if isinstance(content, (bytes, bytearray, memoryview)):
        return bytes(content)
    return canonical_json(content)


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
