"""Deleting from a bucket for good. A versioned bucket only hides what is deleted by its name."""

from collections.abc import Callable, Iterable, Iterator
from itertools import batched
from typing import TYPE_CHECKING, Any

from tenbri._format import names
from tenbri.errors import StoreRefusedError

from .prefetch import prefetch

if TYPE_CHECKING:
    from .s3_client import Client

NO_VERSIONS: dict[str, Any] = {"AccessDenied": {}, "405": {}, "501": {}}
"""Answers to a listing of versions: we may not have it, or the server keeps none."""

_AT_ONCE = 1000  # the most that DeleteObjects takes
_PROBE = ".probe-delete"

_Target = dict[str, str]


class Remover:
    def __init__(self, client: Client, base: str, bucket: str, prefix: str) -> None:
        self._client, self._base, self._bucket, self._prefix = client, base, bucket, prefix
        self._has_versions: bool | None = None

    def check(self) -> bool:
        """Try our rights on a name that holds nothing. Return whether there are versions."""
        if self._has_versions is None:
            deleted = self._delete([{"Key": self._prefix + _PROBE}])
            has_versions = any(item.get("DeleteMarker") for item in deleted) or self._has_ids()
            if has_versions:
                self._delete_all(self._versions_of(_PROBE))
            self._has_versions = has_versions
        return self._has_versions

    def _has_ids(self) -> bool:
        """MinIO leaves no marker for a name that holds nothing, so look at the stream's objects."""

        def describe(client: Any) -> Any:
            return client.head_object(Bucket=self._bucket, Key=self._prefix + names.HEAD)

        url, batches = self._base + self._prefix, self._prefix + names.BATCHES
        head = self._client.call(f"read {url}{names.HEAD}", describe, {})
        # If versioning has been suspended, only older objects have an id.
        page = next(version_pages(self._client, url, self._bucket, batches, NO_VERSIONS))
        return any(
            it.get("VersionId", "null") != "null" for it in [head, *page.get("Versions", ())]
        )

    def remove(self, doomed: Iterable[str]) -> None:
        if self.check():
            found = prefetch(self._versions_of, doomed)
            self._delete_all(target for targets in found for target in targets)
        else:
            self._delete_all({"Key": self._prefix + name} for name in doomed)

    def remove_range(
        self, folder: str, listed: Iterable[str], is_doomed: Callable[[str], bool], last: str
    ) -> None:
        """`listed` are the current names in `folder`, up to `last`."""
        if self.check():
            versions = self._versions(folder, last)
            self._delete_all(target for name, _, target in versions if is_doomed(name))
        else:
            self.remove(filter(is_doomed, listed))

    def remove_earlier(self, name: str) -> None:
        if self.check():
            versions = self._versions(name, name)
            self._delete_all(target for _, is_latest, target in versions if not is_latest)

    def _versions_of(self, name: str) -> list[_Target]:
        return [target for _, _, target in self._versions(name, name)]

    def _versions(self, prefix: str, last: str) -> Iterator[tuple[str, bool, _Target]]:
        """Give each version and delete marker of the names from `prefix` to `last`."""
        url, held = self._base + self._prefix, list[tuple[str, bool, _Target]]()
        for page in version_pages(self._client, url, self._bucket, self._prefix + prefix, {}):
            # A page is given out once the next is here, as asking for that names its last version.
            yield from held
            items = [*page.get("Versions", ()), *page.get("DeleteMarkers", ())]
            held = [
                (name, item["IsLatest"], {"Key": item["Key"], "VersionId": item["VersionId"]})
                for item in items
                if (name := item["Key"][len(self._prefix) :]) <= last
            ]
            if len(held) < len(items):
                break
        yield from held

    def _delete_all(self, targets: Iterable[_Target]) -> None:
        lots = map(list, batched(targets, _AT_ONCE, strict=False))
        list(map(len, prefetch(self._delete, lots, 4)))

    def _delete(self, targets: list[_Target]) -> list[dict[str, Any]]:
        def delete(client: Any) -> Any:
            return client.delete_objects(Bucket=self._bucket, Delete={"Objects": targets})

        reply = self._client.call(f"delete from {self._base}{self._prefix}", delete, {})
        for error in reply.get("Errors", ()):
            raise StoreRefusedError(
                f"cannot delete {self._base}{error.get('Key')} ({str(error.get('Code'))[:64]}): "
                "these credentials lack the right, or a lock still protects it"
            )
        return list(reply.get("Deleted", ()))


def version_pages(
    client: Client, url: str, bucket: str, prefix: str, answers: dict[str, Any]
) -> Iterator[dict[str, Any]]:
    def fetch(s3: Any) -> Any:
        return s3.list_object_versions(Bucket=bucket, Prefix=prefix, **markers)

    markers: dict[str, str] = {}
    while True:
        page = client.call(f"list the versions in {url}", fetch, answers)
        yield page
        if not page.get("IsTruncated"):
            return
        found = {name: page.get("Next" + name) for name in ("KeyMarker", "VersionIdMarker")}
        markers = {name: value for name, value in found.items() if value}
