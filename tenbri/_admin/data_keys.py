"""Erasing a subject, and starting a new epoch of a data key. Each leaves a note in the stream."""

from contextlib import closing
from glob import glob

from tenbri._format.values import Json
from tenbri._handle import Handle
from tenbri._keys.data import DataKeys
from tenbri._proofs.digests import ERASE, KEY_EPOCH
from tenbri._proofs.exported_keys import no_key
from tenbri._views.filters import parse_filters
from tenbri.errors import InvalidRequestError, NotFoundError, TenbriError

from .recording import MAX_TEXT, check_writable, is_one_line, logged_in, new_note, record


def check_erasure(handle: Handle, subject: str, reason: str, by: str | None) -> Json:
    """Return the note that an erasure would leave. Raise now for whatever would fail it later."""
    if not isinstance(subject, str):
        raise InvalidRequestError("erasure needs a subject's handle")
    filters = parse_filters({"subject": subject})
    if not isinstance(reason, str) or not reason.strip() or not is_one_line(reason):
        raise InvalidRequestError(f"reason: expected one line of 1 to {MAX_TEXT} characters")
    note = new_note(ERASE, reason, subject, by or logged_in())
    handle.need_writer()
    if not handle.data_keys.holds(subject):
        # Its keys may be gone and the note not yet written, if an erasure was cut short.
        with closing(handle.view()) as view:
            # To a filter, * is a pattern. Here it is part of the handle.
            if all(match.entry["subject"] != subject for match in view.matches(filters)):
                raise NotFoundError(f"subject {subject!r} has no key and no entry here")
    return note


def erase(handle: Handle, subject: str, reason: str, by: str | None) -> Json:
    note = check_erasure(handle, subject, reason, by)
    check_writable(handle)
    destroyed = handle.data_keys.erase(subject)
    try:
        return record(handle, {**note, "ext": {"tenbri": {"keys_destroyed": destroyed}}})
    except TenbriError as error:
        advice = "the keys are destroyed, but that may not be recorded: erase again"
        error.args = (f"{error}; {advice}",)
        raise


def other_holders(handle: Handle, subject: str) -> list[str]:
    """Return the other streams that have a key of `subject` in the same keys directory."""
    streams = [name.replace("-", ":") for name in glob("tnb1-*", root_dir=handle.home.path)]
    others = sorted(set(streams) - {handle.id})
    return [each for each in others if DataKeys(handle.home.folder(each), each).holds(subject)]


def start_epoch(handle: Handle, subject: str | None, by: str | None) -> Json:
    keys = handle.data_keys
    handle.need_writer()
    note = new_note(KEY_EPOCH, "", subject, by)
    if subject is not None and not keys.epochs(subject):
        raise no_key(subject)
    check_writable(handle)
    keys.current(subject)
    epoch = keys.start_next(subject)
    note["action"]["target"] = f"epoch:{epoch}"
    return record(handle, note)
