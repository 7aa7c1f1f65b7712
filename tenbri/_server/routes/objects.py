"""The stream's objects as they are stored, for readers that verify for themselves.

Its folder may hold other files too, or even another stream. A token has no right to those.
"""

import re
from functools import partial
from itertools import islice
from typing import Annotated

from msgspec import Meta, Struct
from starlette.responses import Response

from tenbri._format.names import is_for_readers
from tenbri._format.values import Count
from tenbri._format.wire import MAX_READ_BYTES, Listing, ObjectTag
from tenbri._stores.abilities import Listed, list_tagged
from tenbri.errors import InvalidRequestError, NotFoundError, StoreUnavailableError

from ..routing import STREAM, Route, Visit

_PAGE_NAMES = 5000
_is_folder = re.compile(r"\.packs/|(?:[a-z0-9-]{1,16}/){0,3}").fullmatch


class RangeQuery(Struct):
    start: Count = 0
    size: Annotated[int, Meta(ge=0, le=MAX_READ_BYTES)] = MAX_READ_BYTES


class FolderQuery(Struct):
    folder: str = ""
    after: Annotated[str, Meta(max_length=1024)] = ""


async def read_object(visit: Visit) -> Response:
    """Return `size` bytes of an object from `start`, and fewer only at its end."""
    name, data = visit.request.path_params["name"], None
    if is_for_readers(name):
        read = partial(_read, visit, name)
        data = await visit.share.fetch(read)
    if data is None:
        raise NotFoundError("no such object", reason="no_object")
    headers = {"X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"}
    return Response(data, headers=headers, media_type="application/octet-stream")


async def list_objects(visit: Visit) -> Listing:
    """List, in order, the names above `after` that begin with `folder`, such as `batches/`."""
    folder, after = visit.query.folder, visit.query.after
    if not _is_folder(folder):
        raise InvalidRequestError("folder: expected nothing, or a name that ends with /")

    def page() -> list[Listed]:
        listed = list_tagged(visit.stream.handle.store, folder, after)
        ours = (each for each in listed if is_for_readers(each.name))
        return list(islice(ours, _PAGE_NAMES + 1))

    found = await visit.share.fetch(page)
    shown = found[:_PAGE_NAMES]
    tags = [ObjectTag(each.size, each.tag) for each in shown if each.size is not None]
    return Listing([each.name for each in shown], len(found) > _PAGE_NAMES, tags)


def _read(visit: Visit, name: str) -> bytes | None:
    store, (start, size) = visit.stream.handle.store, (visit.query.start, visit.query.size)
    try:
        data = store.read(name, start, size or 1)  # a bucket has no range of no bytes
    except StoreUnavailableError as error:
        if isinstance(error.__cause__, IsADirectoryError):
            return None
        raise
    return data and data[:size]


ROUTES = [
    Route("GET", f"{STREAM}/objects", list_objects, "read", Listing, FolderQuery),
    Route(
        "GET",
        f"{STREAM}/objects/{{name:path}}",
        read_object,
        "read",
        query=RangeQuery,
        media_type="application/octet-stream",
    ),
]
