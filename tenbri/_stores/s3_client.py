"""Requests to S3 through boto3: one client a process, our own retries, errors that name a cause."""

import os
import random
import re
import time
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from hashlib import md5
from typing import Any
from urllib.parse import urlsplit
from xml.etree import ElementTree

import boto3
from botocore import exceptions as boto
from botocore.config import Config
from botocore.handlers import add_expect_header

from tenbri.errors import InvalidRequestError, StoreRefusedError, StoreUnavailableError

RETRY_SECONDS = 3.0
_NEVER_SENT = (boto.EndpointConnectionError, boto.ConnectTimeoutError, boto.ProxyConnectionError)
_BROKEN_OFF = (boto.ConnectionError, boto.HTTPClientError, boto.IncompleteReadError)
_LISTS = {"Contents": "Contents", "Version": "Versions", "DeleteMarker": "DeleteMarkers"}
_MEMBERS: dict[str, Callable[[str], object]] = {
    "Key": str,
    "ETag": str,
    "Size": int,
    "VersionId": str,
    "IsLatest": "true".__eq__,
}
_CAUSES = {
    "NoSuchBucket": "the bucket does not exist",
    "InvalidAccessKeyId": "the credentials are wrong: the access key id is not known",
    "SignatureDoesNotMatch": "the credentials are wrong: the secret key does not match",
    "ExpiredToken": "the credentials have expired",
    "TokenRefreshRequired": "the credentials have expired",
    "InvalidToken": "the credentials are wrong: the session token is not valid",
    "InvalidObjectState": "it is archived: restore it, and keep lifecycle rules off the stream",
    "Unauthorized": "the credentials were not accepted",
    "AccessDenied": "access is denied to these credentials",
    "NotImplemented": "the server does not implement conditional writes",
    "ObjectLockedByBucketPolicy": "a bucket lock covers it, and it must stay replaceable",
}


class Client:
    """Makes the boto3 client when first used, and again in a forked child."""

    def __init__(self, endpoint_url: str | None, region: str | None, profile: str | None) -> None:
        self._settings = (endpoint_url, region, profile)
        self._pid = 0
        self._client: Any = None
        self._credentials: Any = None

    def get(self) -> Any:
        if self._pid != os.getpid():
            self._client, self._credentials = _connect(*self._settings)
            self._pid = os.getpid()
        return self._client

    def call[T](self, doing: str, request: Callable[[Any], T], answers: dict[str, T]) -> T:
        """Run `request`, retrying what may pass.

        `answers` gives the result for an error's code, or for its HTTP status.
        """
        client = self.get()
        give_up, pause = time.monotonic() + RETRY_SECONDS, 0.02
        maybe_applied = False
        while True:
            try:
                self._refresh()
                return request(client)
            except _CredentialsError as error:
                cause, passing = str(error), False
            except boto.ClientError as error:
                # The server's own message is left out: it can quote the request's credentials.
                code = str(error.response["Error"].get("Code"))[:64]
                status = error.response["ResponseMetadata"]["HTTPStatusCode"]
                if code in answers or str(status) in answers:
                    return answers[code if code in answers else str(status)]
                said = str(error.response["Error"].get("Message"))
                cause = f"{self._cause(code, said)} ({status} {code})"
                passing = status in (409, 429) or status >= 500 or code == "RequestTimeout"
                passing &= code not in _CAUSES
                maybe_applied |= passing
            except _NEVER_SENT:
                cause, passing = f"cannot connect to {_host(client)}", True
            except boto.SSLError:
                cause = f"TLS with {_host(client)} failed; is its certificate trusted?"
                passing, maybe_applied = False, True
            except _BROKEN_OFF as error:
                if str(error.kwargs.get("error")).startswith("Invalid header value"):
                    cause, passing = "the credentials are wrong: one has a line break in it", False
                else:
                    cause, passing, maybe_applied = f"no answer from {_host(client)}", True, True
            except boto.BotoCoreError as error:
                cause, passing = str(error), False
            if not passing or time.monotonic() > give_up:
                kind = StoreUnavailableError if maybe_applied else StoreRefusedError
                raise kind(f"cannot {doing}: {cause}")
            time.sleep(random.uniform(pause / 2, pause))
            pause = min(pause * 2, 0.4)

    def _refresh(self) -> None:
        """Renew temporary credentials before a request, so that a failure is known to be theirs."""
        if self._credentials is not None:
            with _getting_credentials():
                self._credentials.get_frozen_credentials()

    def _cause(self, code: str, said: str) -> str:
        right = re.search(r"\bkms:[A-Za-z]{1,40}", said)
        if right:
            return f"the bucket is encrypted with a KMS key, and these credentials lack {right[0]}"
        if code.startswith("KMS."):
            return "the KMS key that encrypts the bucket cannot be used"
        cause = _CAUSES.get(code, "the server refused")
        if code in ("NoSuchBucket", "AccessDenied") and self._settings[1] == "auto":
            cause += "; an R2 bucket in a jurisdiction, such as the EU, needs its own endpoint_url"
        return cause


class _CredentialsError(Exception):
    """No request was made, as there were no usable credentials."""


@contextmanager
def _getting_credentials() -> Iterator[None]:
    try:
        yield
    except boto.BotoCoreError:
        raise
    except boto.ClientError as error:
        code = str(error.response["Error"].get("Code"))[:64]
        message = f"the credentials have expired or were refused: {error.operation_name} ({code})"
        raise _CredentialsError(message) from None
    except RuntimeError:  # botocore's word for "renewed, and still expired"
        raise _CredentialsError("the credentials have expired") from None
    except OSError as error:
        raise _CredentialsError(f"no credentials: {error.filename}: {error.strerror}") from None
    except ValueError, LookupError, AttributeError, TypeError:  # these can quote a secret
        raise _CredentialsError("the credentials, or their expiry time, are malformed") from None


def _connect(endpoint_url: str | None, region: str | None, profile: str | None) -> tuple[Any, Any]:
    """Return a client and its credentials."""
    config = Config(
        connect_timeout=2,
        read_timeout=5,
        retries={"total_max_attempts": 1},  # boto3's would hide that a write may have landed
        max_pool_connections=40,
        parameter_validation=False,
        # boto3's default, CRC32, is not among R2's checksums for whole objects. We send MD5.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    try:
        session = boto3.Session(profile_name=profile, region_name=region)
        with _getting_credentials():
            credentials = session.get_credentials()
        client = session.client("s3", endpoint_url=endpoint_url, config=config)
    except (boto.BotoCoreError, _CredentialsError) as error:
        raise InvalidRequestError(f"cannot set up S3: {error}") from None
    except ValueError:
        raise InvalidRequestError("the S3 endpoint must be a URL, such as https://host") from None
    allowed = os.environ.get("AWS_ALLOW_HTTP", "").strip().lower() in ("true", "1")
    if urlsplit(client.meta.endpoint_url).scheme == "http" and not allowed:
        message = f"{_host(client)} is plain HTTP: use https, or set AWS_ALLOW_HTTP=true"
        raise InvalidRequestError(message)
    # "Expect: 100-continue" would spend a round trip before each upload.
    client.meta.events.unregister("before-call.s3", add_expect_header)
    client.meta.events.register("before-parse.s3", _skip_date)
    client.meta.events.register("before-parse.s3.ListObjectsV2", _take_items)
    client.meta.events.register("before-parse.s3.ListObjectVersions", _take_items)
    client.meta.events.register("before-sign.s3.DeleteObjects", _add_md5)
    return client, credentials


def _add_md5(request: Any, **_: object) -> None:
    """Deleting many objects takes a checksum, and servers older than boto3's know only this one."""
    if "Content-MD5" not in request.headers:
        digest = md5(request.body, usedforsecurity=False).digest()
        request.headers["Content-MD5"] = b64encode(digest).decode()


def _skip_date(response_dict: dict[str, Any], **_: object) -> None:
    """Parsing it is a tenth of a read's work."""
    response_dict["headers"].pop("Last-Modified", None)


def _take_items(
    response_dict: dict[str, Any], customized_response_dict: dict[str, Any], **_: object
) -> None:
    """Take a listing's objects out of its XML, for which boto3 needs as long as `verify` does."""
    try:
        root = ElementTree.fromstring(response_dict["body"])
    except ElementTree.ParseError:
        return  # boto3 reports it
    space, rest = root.tag[: root.tag.find("}") + 1], []
    lists = {space + tag: name for tag, name in _LISTS.items()}
    members = {space + name: (name, kind) for name, kind in _MEMBERS.items()}
    for item in root:
        if item.tag not in lists:
            rest.append(item)
            continue
        known = ((members[it.tag], it.text or "") for it in item if it.tag in members)
        found = {name: kind(text) for (name, kind), text in known}
        customized_response_dict.setdefault(lists[item.tag], []).append(found)
    if len(rest) < len(root):
        root[:] = rest
        response_dict["body"] = ElementTree.tostring(root)


def _host(client: Any) -> str:
    url = urlsplit(client.meta.endpoint_url)
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}"
