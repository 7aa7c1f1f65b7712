"""`Tenbri`: a stream whose methods block."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from tenbri._format.schema import ActionSchema
from tenbri._format.values import Json
from tenbri._handle import Handle
from tenbri._keys.directory import KeysDirectory
from tenbri._stores.location import Location, open_store

from .base import intent_draft, outcome_draft
from .evidence import Evidence
from .reading import Reading


class Tenbri(Reading, Evidence):
    """An open stream. Any thread may use it, and so may a forked child."""

    def __init__(self, handle: Handle) -> None:
        super().__init__(handle)
        # What init() was told, for the instrumentation.
        self.agent: str | None = None
        self.approver: str | None = None
        self.fail_open = False
        self.actions: Mapping[str, ActionSchema] = {}

    @classmethod
    def open(
        cls,
        location: Location,
        *,
        keys: str | os.PathLike[str] | None = None,
        key: str | None = None,
        create: bool = False,
        read_only: bool = False,
        timeout: float = 10.0,
    ) -> Tenbri:
        """Open the stream at `location`, held to the pin `key`. Without its keys it is read-only.

        `create` makes the stream if there is none, and refuses one that is broken. A write gives
        up after `timeout` seconds.
        """
        store, home = open_store(location), KeysDirectory(keys)
        return cls(Handle(store, home, key, create=create, read_only=read_only, timeout=timeout))

    def append(self, draft: Mapping[str, Any], *, body: bytes | None = None) -> Json:
        """Store `draft` durably and return the entry. One with its own `id` is safe to retry."""
        return self.submit(draft, body=body).result(self._patience)

    def intent(self, *, body: bytes | None = None, **fields: Any) -> Json:
        """Record that `principal` is about to do `action`. It is durable on return."""
        return self.append(intent_draft(fields), body=body)

    def outcome(
        self,
        intent: Mapping[str, Any] | str,
        status: str,
        *,
        body: bytes | None = None,
        **fields: Any,
    ) -> Json:
        """Close `intent` (the entry or its id) as `ok`, `error`, `refused` or `unknown`."""
        return self.append(outcome_draft(intent, status, fields), body=body)

    def flush(self) -> None:
        """Wait for what was submitted, and move HEAD over it."""
        if (pending := self._handle.flush()) is not None:
            pending.result(self._patience)

    def close(self) -> None:
        """Flush and write a checkpoint. Reading still works afterwards."""
        if (pending := self._handle.close()) is not None:
            pending.result(self._patience)

    def __enter__(self) -> Tenbri:
        return self

    def __exit__(self, *exc: object) -> None:
        self.close()
