"""The signer as an ASGI application.

It finds the route itself. `serve_route` answers every error, so Starlette's router and middleware
would only add to the time for which each tool call waits.
"""

from functools import cache

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import compile_path
from starlette.types import ASGIApp, Receive, Scope, Send

from tenbri._format.values import Json
from tenbri._format.wire import Failure, Fault

from .openapi import describe
from .routes import browser, hooks, objects, reading, service, writing
from .routing import Route, Service, as_json, serve_route


async def openapi(signer: Service) -> Json:
    """Return this document."""
    return _document()


# The first that matches wins.
ROUTES = [
    *hooks.ROUTES,
    *writing.ROUTES,
    *objects.ROUTES,
    *reading.ROUTES,
    *service.ROUTES,
    Route("GET", "/openapi.json", openapi, None, Json),
    *browser.ROUTES,
]


def make_app(signer: Service) -> ASGIApp:
    by_path: dict[str, dict[str, Route]] = {}
    for route in ROUTES:
        for method in ("GET", "HEAD") if route.method == "GET" else (route.method,):
            by_path.setdefault(route.path, {})[method] = route
    table = [(compile_path(path)[0], routes) for path, routes in by_path.items()]

    async def respond(scope: Scope, receive: Receive) -> Response:
        for pattern, routes in table:
            if found := pattern.fullmatch(scope["path"]):
                if (route := routes.get(scope["method"])) is None:
                    refusal = _no_route("TENBRI_INVALID_REQUEST", 405)
                    refusal.headers["Allow"] = ", ".join(routes)
                    return refusal
                scope["path_params"] = found.groupdict()
                return await serve_route(route, signer, Request(scope, receive))
        return _no_route("TENBRI_NOT_FOUND", 404)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        response = await respond(scope, receive)
        await response(scope, receive, send)

    return app


@cache
def _document() -> Json:
    return describe(ROUTES)


def _no_route(code: str, status: int) -> Response:
    fault = Fault(code, "no such route: see /openapi.json", "no_route", stored="no")
    return as_json(Failure(fault), status)
