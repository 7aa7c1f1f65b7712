"""A stream under a prefix of an S3, R2 or MinIO bucket."""

import copy
import os
import re
from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator
from hashlib import md5
from itertools import groupby, takewhile
from typing import TYPE_CHECKING, Any

from tenbri.errors import InvalidRequestError, StoreRefusedError

from .abilities import HiddenVersion, Listed
from .bucket_removal import NO_VERSIONS, Remover, version_pages
from .prefetch import prefetch

if TYPE_CHECKING:
    from .s3_client import Client

_PROBE = ".probe-"
_URL = re.compile(r"(s3|r2)://([A-Za-z0-9][A-Za-z0-9._-]*)(?:/(.*))?")


class BucketStore:
    """A `Store` at `s3://bucket/prefix` or `r2://bucket/prefix`. Credentials come from boto3."""

    durability = "replicated"
    _is_checked = _takes_bare_tags = False

    def __init__(
        self,
        url: str,
        *,
        endpoint_url: str | None = None,
        region: str | None = None,
        profile: str | None = None,
        account_id: str | None = None,
    ) -> None:
        match = _URL.fullmatch(url)
        if match is None:
            raise InvalidRequestError("expected s3://bucket/prefix or r2://bucket/prefix")
        scheme, self._bucket, prefix = match.groups("")
        if self._bucket.endswith(("--x-s3", "--xa-s3")):
            raise InvalidRequestError(
                f"{self._bucket} is an S3 directory bucket, which cannot list objects in order: "
                "use a general purpose bucket"
            )
        endpoint = endpoint_url or _endpoint_variable() or ""
        self._is_r2 = scheme == "r2" or ".r2.cloudflarestorage.com" in endpoint
        self._base = f"{scheme}://{self._bucket}/"
        self._place("".join(part + "/" for part in prefix.split("/") if part))
        if scheme == "r2":
            endpoint_url, region = endpoint or _r2_endpoint(account_id), "auto"
        self._client = _client(endpoint_url, region or os.environ.get("AWS_REGION"), profile)

    def read(self, name: str, start: int, size: int) -> bytes | None:
        return self._get(name, start, size)

    def read_version(self, version: HiddenVersion, start: int, size: int) -> bytes | None:
        return self._get(version.name, start, size, VersionId=version.id)

    def _get(self, name: str, start: int, size: int, **version: str) -> bytes | None:
        def get(client: Any) -> bytes | None:
            key, span = self._prefix + name, f"bytes={start}-{start + size - 1}"
            reply = client.get_object(Bucket=self._bucket, Key=key, Range=span, **version)
            data: bytes = reply["Body"].read()
            if "/" not in name and start == 0 and len(data) < size:
                self._tags[name] = (data, reply["ETag"])
            return data

        answers = {"NoSuchKey": None, "InvalidRange": b""}
        return self._client.call(f"read {self.url}/{name}", get, answers)

    def create(self, name: str, data: bytes) -> bool:
        return self._put(name, data, IfNoneMatch="*")

    def replace(self, name: str, old: bytes, new: bytes) -> bool:
        known = self._tags.pop(name, None)
        if known is None or known[0] != old:
            self.read(name, 0, len(old) + 1)
            known = self._tags.pop(name, None)
        if known is None or known[0] != old:
            return False
        if self._takes_bare_tags:
            return self._put(name, new, IfMatch=known[1].strip('"'))
        if self._put(name, new, IfMatch=known[1]):
            return True
        self.read(name, 0, len(old) + 1)
        if self._tags.get(name) != known or not self._switch_to_bare_tags():
            return False
        return self.replace(name, old, new)

    def list(self, folder: str, after: str = "") -> Iterator[str]:
        return (listed.name for listed in self.list_tagged(folder, after))

    def list_tagged(self, folder: str, after: str = "") -> Iterator[Listed]:
        start = {"StartAfter": self._prefix + after} if after else {}
        for page in self._pages(Prefix=self._prefix + folder, **start):
            for item in page.get("Contents", ()):
                name = item["Key"][len(self._prefix) :]
                # Consoles show an empty folder by storing an object whose name ends in a slash.
                if name and not name.endswith("/"):
                    yield Listed(name, item.get("Size"), item.get("ETag", "").strip('"'))

    def check_removable(self) -> None:
        self._remover.check()

    def remove(self, names: Iterable[str]) -> None:
        self._remover.remove(names)

    def remove_range(self, folder: str, is_doomed: Callable[[str], bool], last: str) -> None:
        listed = takewhile(lambda name: name <= last, self.list(folder))
        self._remover.remove_range(folder, listed, is_doomed, last)

    def remove_remains(self, name: str) -> None:
        self._remover.remove_earlier(name)

    def hidden_versions(self, folder: str) -> Iterator[HiddenVersion]:
        """Give, in order of name, each version in `folder` that differs from the current one.

        There are none if the server keeps no versions, or we may not list them.
        """
        for key, versions in groupby(self._versions(folder), lambda version: version["Key"]):
            tags, is_deleted = set(), True
            for version in versions:  # the newest first
                if version["IsLatest"]:
                    is_deleted = False
                elif version["ETag"] not in tags:
                    yield HiddenVersion(key[len(self._prefix) :], version["VersionId"], is_deleted)
                tags.add(version["ETag"])

    def folders(self) -> Iterator[BucketStore]:
        """Give a store for each prefix one level below this one."""
        for page in self._pages(Prefix=self._prefix, Delimiter="/"):
            for item in page.get("CommonPrefixes", ()):
                if not item["Prefix"].startswith(self._prefix + "."):
                    child = copy.copy(self)
                    child._place(item["Prefix"])
                    yield child

    def check_conditions(self) -> None:
        """Refuse a server that ignores conditional writes, on which writers would erase entries."""
        if self._is_checked:
            return
        probes: dict[str, Callable[[], bool]] = {
            "If-None-Match": lambda: self._put(_PROBE + "create", b"probe", IfNoneMatch="*"),
            "If-Match": lambda: self._put(_PROBE + "replace", b"probe", IfMatch=f'"{"0" * 32}"'),
        }
        self._client.get()  # or each thread would make one
        # The first may succeed because the object is missing. The second has no such excuse.
        verdicts = prefetch(lambda probe: probe() and probe(), probes.values())
        for header, is_ignored in zip(probes, verdicts, strict=True):
            if is_ignored:
                raise StoreRefusedError(
                    f"cannot write {self.url}: the server ignores conditional writes ({header}), "
                    "so one writer could overwrite another's entries. Use S3, R2 or MinIO"
                )
        self._is_checked = True

    def _switch_to_bare_tags(self) -> bool:
        """The server turned down a correct ETag, as Ceph RGW and Spaces do when it is in quotes.

        Leave the quotes out from now on, if the server compares such a tag and does not ignore it.
        """
        name = _PROBE + "create"
        self._put(name, b"probe", IfNoneMatch="*")
        if self._put(name, b"probe", IfMatch="0" * 32):
            return False
        self._takes_bare_tags = True
        return True

    def _place(self, prefix: str) -> None:
        self._prefix = prefix
        self.url = (self._base + prefix).rstrip("/")
        self._tags: dict[str, tuple[bytes, str]] = {}
        self._removing: Remover | None = None

    def _put(self, name: str, data: bytes, **condition: str) -> bool:
        # Object Lock demands a checksum, and this is the one that S3, R2 and MinIO all take.
        checksum = b64encode(md5(data, usedforsecurity=False).digest()).decode()

        def put(client: Any) -> bool:
            key = self._prefix + name
            client.put_object(
                Bucket=self._bucket, Key=key, Body=data, ContentMD5=checksum, **condition
            )
            return True

        answers = {"PreconditionFailed": False, "NoSuchKey": False}
        if "IfNoneMatch" in condition:  # under a bucket lock, R2's word for a name that is taken
            answers["ObjectLockedByBucketPolicy"] = False
        if self._is_r2 and name.startswith(_PROBE):
            # R2 takes one write a second to a name, and replicas start together. It documents
            # both conditions, so a probe that it throttles need not be repeated.
            answers["429"] = False
        return self._client.call(f"write {self.url}/{name}", put, answers)

    def _pages(self, **query: str) -> Iterator[dict[str, Any]]:
        def fetch(client: Any) -> Any:
            return client.list_objects_v2(Bucket=self._bucket, **query)

        while True:
            page = self._client.call(f"list {self.url}", fetch, {})
            yield page
            if not page.get("IsTruncated"):
                return
            query["ContinuationToken"] = page["NextContinuationToken"]

    def _versions(self, folder: str) -> Iterator[dict[str, Any]]:
        if not self._is_r2:  # which has no versions
            prefix = self._prefix + folder
            for page in version_pages(self._client, self.url, self._bucket, prefix, NO_VERSIONS):
                yield from page.get("Versions", ())

    @property
    def _remover(self) -> Remover:
        if self._removing is None:
            self._removing = Remover(self._client, self._base, self._bucket, self._prefix)
        return self._removing


def _endpoint_variable() -> str | None:
    return os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")


def _r2_endpoint(account_id: str | None) -> str:
    account = account_id or os.environ.get("CLOUDFLARE_ACCOUNT_ID", "")
    if not re.fullmatch(r"[A-Za-z0-9]+", account):
        raise InvalidRequestError(
            "r2:// needs the account's id: set CLOUDFLARE_ACCOUNT_ID, or account_id in [store]"
        )
    return f"https://{account}.r2.cloudflarestorage.com"


def _client(endpoint_url: str | None, region: str | None, profile: str | None) -> Client:
    try:
        from .s3_client import Client  # boto3 is optional, and slow to import
    except ImportError as error:
        message = "a bucket needs boto3: pip install boto3, or install with the s3 extra"
        raise InvalidRequestError(message) from error
    return Client(endpoint_url, region, profile)
