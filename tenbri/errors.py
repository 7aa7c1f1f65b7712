"""Everything Tenbri raises. `reason` is a stable code; for a fault in a stream, the format's."""

__all__ = [
    "DeadlineExceededError",
    "IdempotencyConflictError",
    "InvalidEntryError",
    "InvalidRequestError",
    "NoSessionKeyError",
    "NotFoundError",
    "Refused",
    "StoreRefusedError",
    "StoreUnavailableError",
    "StreamBrokenError",
    "TenbriError",
    "UnrecordedError",
]


class TenbriError(Exception):
    """The base class. Messages never quote tool input or key material."""

    reason = "error"

    def __init__(self, message: str, *, reason: str | None = None) -> None:
        super().__init__(message)
        if reason is not None:
            self.reason = reason


class InvalidRequestError(TenbriError):
    """An argument, a variable or a configuration file is wrong."""

    reason = "invalid_request"


class InvalidEntryError(TenbriError):
    """An entry breaks a rule of the format. Nothing was written."""

    reason = "invalid_field"


class IdempotencyConflictError(TenbriError):
    """The stream already holds a different entry with this draft's `id`."""

    reason = "duplicate_id"


class NotFoundError(TenbriError):
    """There is no such stream, entry, key or body."""

    reason = "not_found"


class NoSessionKeyError(TenbriError):
    """The keys directory lacks the key that this needs, so the stream is read-only here."""

    reason = "read_only"


class StoreUnavailableError(TenbriError):
    """The store or the keys directory could not be read or written."""

    reason = "store_unavailable"


class StoreRefusedError(StoreUnavailableError):
    """The request certainly had no effect: it was never sent, or the store turned it down."""


class DeadlineExceededError(StoreUnavailableError):
    """A write was not durable in time. It may still land; retrying with the same `id` is safe."""

    reason = "deadline_exceeded"


class StreamBrokenError(TenbriError):
    """The stream fails verification at entry `seq`."""

    reason = "broken"

    def __init__(self, message: str, *, reason: str | None = None, seq: int = 0) -> None:
        super().__init__(message, reason=reason)
        self.seq = seq


class UnrecordedError(TenbriError):
    """A session was stopped because its tools would run, or ran, without an intent."""

    reason = "unrecorded"


class Refused(Exception):
    """Raise it in a decision that did nothing, to end that as `refused`. `by` is who said no.

    It is the application's own, so it is no `TenbriError`. Its text is not stored.
    """

    def __init__(self, *message: object, by: str | None = None) -> None:
        super().__init__(*message)
        self.by = by
        self._ended_at = -1
        """When it last ended a decision. To one that had begun by then, it is just an error."""
