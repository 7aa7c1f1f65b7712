"""The OpenAPI document, made from the routes themselves so that the two cannot differ."""

import inspect
import re
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import msgspec

from tenbri._format.values import Json
from tenbri._format.wire import Failure

from .routing import Route

_FAILURES = {
    400: "The request or a draft is not valid.",
    401: "The token is missing, unknown, expired or revoked.",
    403: "The token may not do this.",
    404: "There is no such stream, entry or object.",
    409: "The stream holds a different entry with this id.",
    413: "The request is too large or too deeply nested.",
    429: "The token has used up its share. Nothing was stored.",
    500: "The stream is broken, or the signer failed.",
    503: "The store is down or slow. `stored` says whether a write may have landed.",
}
_NEEDS = {"token": "any token", "write": "a token with --principal"}


def describe(routes: Sequence[Route]) -> Json:
    queries = {route.query for route in routes if route.query}
    kinds = {kind for route in routes for kind in (route.body, route.answer) if kind}
    ordered = [Failure, *sorted(kinds | queries, key=str)]
    found, components = msgspec.json.schema_components(
        ordered, ref_template="#/components/schemas/{name}"
    )
    schemas = dict(zip(ordered, found, strict=True))
    parameters = {kind: components.pop(kind.__name__)["properties"] for kind in queries}
    components["Parcel"]["properties"]["draft"] = {"type": "object"}
    paths: dict[str, Json] = {}
    for route in routes:
        operation = _operation(route, schemas, parameters.get(route.query, {}))
        paths.setdefault(route.path.replace(":path", ""), {})[route.method.lower()] = operation
    return {
        "openapi": "3.1.0",
        "info": {"title": "Tenbri signer", "version": version("tenbri-claude-agent-sdk")},
        "paths": paths,
        "components": {
            "schemas": _in_ecmascript(components),
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(route: Route, schemas: dict[Any, Json], query: Json) -> Json:
    summary, _, rest = (inspect.getdoc(route.handler) or "").partition("\n\n")
    text = {"type": "string"}
    answer = {route.media_type: {"schema": schemas[route.answer]} if route.answer else {}}
    operation: Json = {
        "operationId": route.handler.__name__,
        "summary": summary,
        "parameters": [
            *(
                {"name": name, "in": "path", "required": True, "schema": text}
                for name in re.findall(r"{(\w+)", route.path)
            ),
            *(_parameter(name, schema) for name, schema in query.items()),
            *(
                {"name": name, "in": "header", "description": meaning, "schema": text}
                for name, meaning in route.headers.items()
            ),
        ],
        "responses": {
            str(code): {"description": summary, "content": {} if code == 204 else answer}
            for code in route.statuses
        },
    }
    if route.body is not None:
        content = {"application/json": {"schema": schemas[route.body]}}
        operation["requestBody"] = {"required": True, "content": content}
    if route.need is not None:
        who = _NEEDS.get(route.need, f"a token with --{route.need}")
        operation["description"] = f"{rest} It takes {who}.".strip()
        operation["security"] = [{"token": []}]
        failure = {"application/json": {"schema": schemas[Failure]}}
        for code, meaning in _FAILURES.items():
            operation["responses"][str(code)] = {"description": meaning, "content": failure}
    return operation


def _parameter(name: str, schema: Json) -> Json:
    """A parameter that is None when absent cannot be given as null."""
    if "anyOf" in schema:
        (schema,) = (each for each in schema["anyOf"] if each.get("type") != "null")
    return {"name": name, "in": "query", "schema": schema}


def _in_ecmascript(value: Any) -> Any:
    """Respell Python's anchors in every pattern."""
    if isinstance(value, dict):
        return {name: _in_ecmascript(member) for name, member in value.items()}
    if isinstance(value, list):
        return list(map(_in_ecmascript, value))
    if isinstance(value, str) and value.startswith(r"\A"):
        return f"^{value[2:-2]}$"
    return value
