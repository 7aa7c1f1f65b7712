"""The signer as an ASGI application."""

from functools import cache, partial

from starlette import routing
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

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
    *writing.ROUTES,
    *hooks.ROUTES,
    *objects.ROUTES,
    *reading.ROUTES,
    *service.ROUTES,
    Route("GET", "/openapi.json", openapi, None, Json),
    *browser.ROUTES,
]


def make_app(signer: Service) -> Starlette:
    async def dispatch(routes: dict[str, Route], request: Request) -> Response:
        return await serve_route(routes.get(request.method) or routes["GET"], signer, request)

    by_path: dict[str, dict[str, Route]] = {}
    for route in ROUTES:
        by_path.setdefault(route.path, {})[route.method] = route
    app = Starlette(
        routes=[
            routing.Route(path, partial(dispatch, routes), methods=list(routes))
            for path, routes in by_path.items()
        ],
        exception_handlers={HTTPException: _no_route},
    )
    app.router.redirect_slashes = False
    return app


@cache
def _document() -> Json:
    return describe(ROUTES)


async def _no_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    code = "TENBRI_NOT_FOUND" if error.status_code == 404 else "TENBRI_INVALID_REQUEST"
    fault = Fault(code, "no such route: see /openapi.json", "no_route", stored="no")
    response = as_json(Failure(fault), error.status_code)
    response.headers.update(error.headers or {})
    return response
