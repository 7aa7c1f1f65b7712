"""Taking a request's drafts from one token: the rules, the keys, the queue, then the answers."""

import asyncio
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from tenbri._format.values import Json
from tenbri._log.write.pending import Pending
from tenbri._recorder.protocol import NOTHING, Content, Enclosure
from tenbri.errors import DeadlineExceededError, StoreRefusedError, TenbriError

from .limits import later
from .routing import Visit

_INLINE_BYTES = 1 << 16
_SLACK_SECONDS = 1.0


class Offer(NamedTuple):
    draft: Any
    contents: Sequence[Content] = ()
    body: bytes | None = None
    make_key: bool = True
    timeout: float = 10.0


async def take(
    visit: Visit, offers: Sequence[Offer], *, renewed: bool, all_or_none: bool = False
) -> list[Pending[Json]]:
    """Store `offers` in order, and return a finished future for each.

    With `all_or_none`, one draft that the token may not write refuses them all. If this raises
    `DeadlineExceededError`, any of them may yet be stored.
    """
    share, recorder, size = visit.share, visit.recorder, visit.size
    admitted = [_admit(visit, offer, all_or_none) for offer in offers]

    def give_back() -> None:
        share.queued.give(len(offers))
        share.queued_bytes.give(size)

    def enclose() -> list[Enclosure | TenbriError]:
        return [_enclose(visit, *pair) for pair in zip(admitted, offers, strict=True)]

    share.queued.take(len(offers))
    try:
        share.queued_bytes.take(size)
    except StoreRefusedError:
        share.queued.give(len(offers))
        raise
    pendings: list[Pending[Json]] = []
    try:
        # A subject's first key is synced to disk, and the event loop serves every token.
        has_subject = any(_needs_key(*pair) for pair in zip(admitted, offers, strict=True))
        is_slow = has_subject or size > _INLINE_BYTES
        enclosures = await share.enclose(enclose) if is_slow else enclose()
        for draft, enclosure, offer in zip(admitted, enclosures, offers, strict=True):
            try:
                if isinstance(enclosure, TenbriError):
                    raise enclosure
                assert not isinstance(draft, TenbriError)
                stored = recorder.store(draft, enclosure, timeout=offer.timeout, renewed=renewed)
            except TenbriError as error:
                visit.stream.tally.count(visit.rights.name, error)
                (stored := Pending()).set_exception(error)
            pendings.append(stored)
        await _settle(pendings, max(offer.timeout for offer in offers) + _SLACK_SECONDS)
    finally:
        # What outlasts its request is still in the writer's queue.
        if last := next((each for each in reversed(pendings) if not each.done()), None):
            loop = asyncio.get_running_loop()
            last.add_done_callback(lambda _: later(loop, give_back))
        else:
            give_back()
    return pendings


def _admit(visit: Visit, offer: Offer, is_strict: bool) -> Json | TenbriError:
    try:
        return visit.recorder.admit(offer.draft)
    except TenbriError as error:
        if is_strict:
            visit.stream.tally.count(visit.rights.name, error)
            raise
        return error


def _needs_key(draft: Json | TenbriError, offer: Offer) -> bool:
    has_secrets = bool(offer.contents) or offer.body is not None
    return has_secrets and isinstance(draft, dict) and "subject" in draft


def _enclose(visit: Visit, draft: Json | TenbriError, offer: Offer) -> Enclosure | TenbriError:
    if isinstance(draft, TenbriError):
        return draft
    if not offer.contents and offer.body is None:
        return NOTHING
    try:
        subject = draft.get("subject")
        return visit.recorder.enclose(subject, offer.contents, offer.body, make_key=offer.make_key)
    except TenbriError as error:
        return error


async def _settle(pendings: list[Pending[Json]], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    for pending in reversed(pendings):  # they finish in order, as a rule
        try:
            if not pending.done():
                await pending.wait(max(deadline - time.monotonic(), 0))
        except Exception:
            if not pending.done():
                cause = f" ({pending.delay})" if pending.delay else ""
                message = f"not durable within {round(seconds * 1000)} ms{cause}"
                raise DeadlineExceededError(message) from None
