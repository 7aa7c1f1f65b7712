"""A pruning, step by step. After a crash at any of them the stream verifies, and it can be rerun.

1. Verify the whole stream, and choose what goes. A broken stream is evidence, and is not pruned.
2. Copy the stream to the archive, if there is one.
3. Store the segments, which nothing names yet.
4. Append the signed note, and move HEAD over it.
5. Store `PRUNED`. From here on, readers pass over the old batches.
6. Delete them, with their bodies and every copy.
"""

import os
from collections.abc import Iterator

import msgspec

from tenbri._format import names
from tenbri._format.canonical import encode_line
from tenbri._format.pruning import MAX_PRUNED_BYTES, PRUNE, PruneClaim, Pruning, content_hash
from tenbri._format.sets import Assumed
from tenbri._format.values import format_time
from tenbri._handle import Handle
from tenbri._keys.floor import Floor
from tenbri._log.read.pruned import NO_BATCH, PrunedPart
from tenbri._log.read.reader import Reader
from tenbri._log.read.signatures import Record
from tenbri._log.read.verifier import Progress, check_stream, locate
from tenbri._log.write.composer import now_millis
from tenbri._proofs.checkpoints import seal
from tenbri._stores.abilities import is_prunable
from tenbri._views.filters import parse_time
from tenbri.errors import (
    InvalidRequestError,
    StoreUnavailableError,
    StreamBrokenError,
    TenbriError,
)

from ..recording import check_writable, logged_in, new_note, record
from .archive import Archive
from .choice import Choice
from .form import Form
from .sweep import sweep


class PruningPlan:
    """Making one is step 1, and deletes nothing. `form` tells what would go. Close it after use."""

    def __init__(
        self,
        handle: Handle,
        before: object,
        by: str | None,
        archive: str | os.PathLike[str] | None,
        progress: Progress | None = None,
    ) -> None:
        self.choice = Choice(_cut_off(before))
        self._note = new_note(PRUNE, f"before:{self.choice.before}", None, by or logged_in())
        handle.need_writer()
        if not is_prunable(store := handle.store):
            raise InvalidRequestError(f"{store.url} is in a store that cannot delete")
        self._handle, self._store = handle, store
        # Ids and approvals are not remembered, so that memory does not grow with the stream.
        reader = Reader(store, handle.pin, Assumed(False), Assumed(True))
        floor = handle.home.recall(store.url, handle.pin)[1]
        try:
            check_stream(reader, floor, quick=False, progress=progress, visit=self.choice.see)
        except StreamBrokenError as error:
            raise locate(error, store) from None
        self.choice.settle()
        self.earlier = reader.pruned
        self.archive = None if archive is None else Archive(handle, archive, self.earlier)
        self.form = Form(self.choice, self.earlier)
        try:
            if (last := self.choice.last) is not None:
                if reader.head is not None and last.seq > reader.head.seq:
                    seal(handle)  # a batch past HEAD may still grow
                self.form.revise_earlier()
                if last.seq > self.form.through:
                    self.form.extend(self._to_end_of_batch(last))
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.form.close()

    def carry_out(self) -> Pruning | None:
        """Return None if there was nothing to prune. A pruning that was cut short is finished."""
        handle, store, form = self._handle, self._store, self.form
        if form.entries or self.earlier is not None:
            store.check_removable()
        if self.earlier is not None:
            sweep(handle, store, self.earlier)
        if not form.entries:
            return None
        check_writable(handle)
        if self.archive is not None and self.choice.last is not None:
            self.archive.fill(form.doomed_bodies(), self.choice.last)
        for name, data in form.objects():
            if not store.create(name, data) and store.read(name, 0, MAX_PRUNED_BYTES) != data:
                raise InvalidRequestError(
                    f"{store.url}/{name} is damaged: delete it, and try again"
                )
        pruned = self._publish()
        try:
            sweep(handle, store, pruned)
        except TenbriError as error:
            advice = "the pruning is recorded, but not all is deleted yet: prune again"
            error.args = (f"{error}; {advice}",)
            raise
        return pruned.pruning

    def _publish(self) -> PrunedPart:
        store, form, earlier = self._store, self.form, self.earlier
        manifest = form.manifest().encode()
        claim = PruneClaim(
            before=self.choice.before,
            bodies=form.bodies,
            calls=form.calls,
            entries=form.entries,
            manifest=content_hash(manifest),
            newest=form.newest,
            oldest=form.oldest,
            through=form.through,
        )
        if store.read(names.PRUNED, 0, MAX_PRUNED_BYTES) != (earlier and earlier.data):
            raise self._overtaken()
        note = record(self._handle, {**self._note, "ext": {"tenbri": msgspec.to_builtins(claim)}})
        data = b"%b\n%b\n" % (encode_line(note), manifest)
        pruned = PrunedPart(store, data)
        if earlier is None:
            store.create(names.PRUNED, data)
        else:
            store.replace(names.PRUNED, earlier.data, data)
        if store.read(names.PRUNED, 0, MAX_PRUNED_BYTES) != data:  # also if the answer was lost
            raise self._overtaken()
        return pruned

    def _to_end_of_batch(self, last: Floor) -> Iterator[Record]:
        """Give the entries that no segment has yet, to the end of the batch that holds `last`."""
        reader = Reader(self._store, self._handle.pin, Assumed(False), Assumed(True))
        for chunk in reader.read(last):
            if (reader.pruned and reader.pruned.data) != (self.earlier and self.earlier.data):
                raise self._overtaken()
            for each in chunk:
                if each.batch > last.seq:
                    return
                if each.batch != NO_BATCH:
                    yield each

    def _overtaken(self) -> StoreUnavailableError:
        where = f"{self._store.url}/{names.PRUNED}"
        return StoreUnavailableError(f"{where} has changed, as if by another pruning: try again")


def _cut_off(before: object) -> str:
    try:
        time = parse_time(before)
    except InvalidRequestError as error:
        raise InvalidRequestError(f"before: {error}") from None
    if time > format_time(now_millis() + 1):
        raise InvalidRequestError(f"before: {time} is in the future. For all up to now, give 0s")
    return time
