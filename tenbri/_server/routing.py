"""What every route shares: who is calling, the limits, parsing, and errors as JSON."""

import asyncio
import base64
import logging
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_origin

import msgspec
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from tenbri._format.wire import PASS_HEADER, Failure, Rights, fault_of
from tenbri.errors import InvalidRequestError, NotFoundError, StoreRefusedError, TenbriError

from . import limits
from .limits import Share, too_large
from .served import ServedStream
from .token_recorder import TokenRecorder

STREAM = "/v1/streams/{stream}"
_RECHECK_SECONDS = 0.01

Need = Literal["token", "write", "read", "digest", "metrics"]

logger = logging.getLogger("tenbri")


@dataclass
class Service:
    """All that one `tenbri serve` serves."""

    streams: Mapping[str, ServedStream]
    is_draining: Callable[[], bool] = lambda: False


@dataclass
class Visit:
    """A request whose token has the right that its route needs."""

    request: Request
    signer: Service
    stream: ServedStream
    rights: Rights
    share: Share
    query: Any = None
    body: Any = None
    size: int = 0
    """How many bytes the body had."""
    has_only_pass: bool = False

    @property
    def recorder(self) -> TokenRecorder:
        return self.stream.recorder(self.rights)


@dataclass(frozen=True)
class Route:
    """The handler returns a `Response`, or a value to send as JSON. Its docstring is published.

    It takes a `Visit`, or the `Service` if `need` is None. `query`, `body` and `answer` are types.
    """

    method: Literal["GET", "POST"]
    path: str
    handler: Callable[[Any], Awaitable[Any]]
    need: Need | None
    answer: Any = None
    query: Any = None
    body: Any = None
    most_bytes: int = limits.JSON_BYTES
    is_raw: bool = False
    """The handler is given the body's bytes, and parses them itself."""
    takes_pass: bool = False
    media_type: str = "application/json"
    statuses: tuple[int, ...] = (200,)
    headers: Mapping[str, str] = field(default_factory=dict)
    """The request headers that it reads, and what each means."""

    @property
    def is_page(self) -> bool:
        return self.media_type == "text/html"


async def serve_route(route: Route, signer: Service, request: Request) -> Response:
    began, stream = time.perf_counter(), None
    try:
        if route.need is None:
            answer = await route.handler(signer)
        else:
            stream = signer.streams.get(request.path_params.get("stream", ""))  # to count a 401
            passed = _pass_holder(stream, request) if route.takes_pass else None
            stream, rights = passed or identify(signer, request, is_page=route.is_page)
            _check_need(route.need, rights)
            visit = Visit(request, signer, stream, rights, stream.shares[rights.name])
            visit.has_only_pass = passed is not None
            answer = await _handle(route, visit)
        response = answer if isinstance(answer, Response) else as_json(answer)
    except ClientDisconnect:
        response = Response(status_code=400)
    except Exception as error:
        if not isinstance(error, TenbriError):
            logger.exception("tenbri: %s %s failed", route.method, route.path)
        response = as_failure(error, is_page=route.is_page)
    if stream is not None:
        seconds = time.perf_counter() - began
        stream.tally.count_request(route.handler.__name__, response.status_code, seconds)
    return response


def identify(
    signer: Service, request: Request, *, is_page: bool = False
) -> tuple[ServedStream, Rights]:
    """Return the token's stream and rights. Without a token, no stream's name is given away."""
    text, name = _presented(request, is_page), request.path_params.get("stream")
    named = signer.streams.get(name or "")
    for stream in [named, *signer.streams.values()] if named else signer.streams.values():
        if (token := stream.tokens.recognise(text)) is None:
            continue
        if token.state != "active":
            raise _unauthenticated(f"the token {token.rights.name} is {token.state}")
        if name is None or stream is named:
            return stream, token.rights
        raise NotFoundError(f"no such stream for this token, which is for {stream.name}")
    raise _unauthenticated("the signer does not know this token")


def as_json(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")


def as_failure(error: BaseException, *, is_page: bool = False) -> Response:
    status, fault = fault_of(error)
    fault.message = fault.message.encode(errors="replace").decode()
    response = as_json(Failure(fault), status)
    if status == 401:
        response.headers["WWW-Authenticate"] = 'Basic realm="tenbri"' if is_page else "Bearer"
    elif status in (429, 503):
        response.headers["Retry-After"] = "1"
    return response


def parse_json(data: bytes | bytearray | msgspec.Raw, kind: Any) -> Any:
    try:
        return msgspec.json.decode(data, type=kind)
    except RecursionError:
        raise InvalidRequestError("the JSON is nested too deeply", reason="too_large") from None
    except ValueError as error:
        raise InvalidRequestError(f"the request is not as expected: {str(error)[:300]}") from None


async def _handle(route: Route, visit: Visit) -> Any:
    share = visit.share
    share.requests.take()
    try:
        if route.query is not None or visit.request.scope["query_string"]:
            visit.query = _parse_query(visit.request, route.query)
        if route.body is not None:
            data = await _receive(visit, route.most_bytes)
            visit.body = data if route.is_raw else parse_json(data, route.body)
        return await route.handler(visit)
    finally:
        share.requests.give()
        share.received.give(visit.size)


async def _receive(visit: Visit, most: int) -> bytearray:
    declared = visit.request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > most:
        raise too_large("the request", most)
    data, began = bytearray(), time.monotonic()
    try:
        async with asyncio.timeout(limits.BODY_SECONDS):
            async for piece in visit.request.stream():
                if len(data) + len(piece) > most:
                    raise too_large("the request", most)
                visit.share.received.take(len(piece))
                visit.size += len(piece)
                data += piece
    except TimeoutError:
        message = f"the request took over {limits.BODY_SECONDS} s to arrive"
        raise StoreRefusedError(message) from None
    if time.monotonic() - began > _RECHECK_SECONDS:  # or a held-back body would outlast the token
        token = visit.stream.tokens.find(name := visit.rights.name)
        if (state := token.state if token else "unknown") != "active":
            raise _unauthenticated(f"the token {name} is {state}")
    # Parsed, a value costs a hundred times its bytes.
    if len(data) > limits.JSON_VALUES and sum(map(data.count, b",[{")) > limits.JSON_VALUES:
        raise too_large("the request", limits.JSON_VALUES, "JSON values")
    return data


def _parse_query(request: Request, kind: Any) -> Any:
    fields = {each.name: each.type for each in msgspec.structs.fields(kind)} if kind else {}
    given: dict[str, Any] = {}
    for name, value in request.query_params.multi_items():
        if name not in fields:
            known = ", ".join(fields) or "none"
            raise InvalidRequestError(f"unknown parameter {name[:64]!r}: this route takes {known}")
        if get_origin(fields[name]) is list:
            given.setdefault(name, []).append(value)
        elif given.setdefault(name, value) is not value:
            raise InvalidRequestError(f"{name} can be given only once")
    try:
        return msgspec.convert(given, kind, strict=False) if kind else None
    except msgspec.ValidationError as error:
        raise InvalidRequestError(f"a parameter is wrong: {str(error)[:300]}") from None


def _pass_holder(
    stream: ServedStream | None, request: Request
) -> tuple[ServedStream, Rights] | None:
    token = stream and stream.tokens.recognise_pass(request.headers.get(PASS_HEADER, ""))
    return (stream, token.rights) if stream and token and token.state == "active" else None


def _presented(request: Request, is_page: bool) -> str:
    scheme, _, value = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return value.strip()
    # A browser sends this by itself, also for another site's form, so only pages accept it.
    if is_page and scheme.lower() == "basic":
        try:
            user, _, password = base64.b64decode(value).decode().partition(":")
            return (password or user).strip()
        except ValueError:
            pass
    how = "give it as the password" if is_page else "send Authorization: Bearer TOKEN"
    raise _unauthenticated(f"this needs a token: {how}")


def _check_need(need: Need, rights: Rights) -> None:
    has = {
        "token": True,
        "write": rights.principals,
        "read": rights.read,
        "digest": rights.digest,
        "metrics": rights.metrics or rights.read,
    }
    if not has[need]:
        option = "principal" if need == "write" else need
        message = f"the token {rights.name} was made without --{option}"
        raise StoreRefusedError(message, reason="forbidden")


def _unauthenticated(message: str) -> StoreRefusedError:
    return StoreRefusedError(message, reason="unauthenticated")
