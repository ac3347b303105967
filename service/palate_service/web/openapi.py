"""The OpenAPI document, written from the route table."""

from functools import cache
from importlib.metadata import version
from inspect import getdoc
from typing import Any

import msgspec

from palate_service.web.routes import IN_QUERY, ROUTES, Route
from palate_service.web.schemas import Caller, Error, Live, Ready

Json = dict[str, Any]
REFERENCE = "#/components/schemas/{name}"
ID_IN_PATH = f"Percent-encoded. Or write `{IN_QUERY}` here, and give the id in the query."


@cache
def openapi_document() -> Json:
    bodies = [route.body_type for route in ROUTES if route.has_body]
    responses = [route.response_type for route in ROUTES]
    _, schemas = msgspec.json.schema_components(
        [*bodies, *responses, Caller, Error, Live, Ready], ref_template=REFERENCE
    )
    paths: dict[str, Json] = {}
    for route in ROUTES:
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Palate", "version": version("palate")},
        "paths": paths | _monitoring(),
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
        "security": [{"token": []}, {}],
    }


def _operation(route: Route) -> Json:
    operation: Json = {"operationId": route.handler.__name__, "summary": getdoc(route.handler)}
    operation["description"] = f"Roles: {', '.join(['admin', *route.roles])}."
    if route.has_body:
        operation["requestBody"] = {"required": True, "content": _content(route.body_type)}
    if route.parameter_types:
        operation["parameters"] = _parameters(route)
    operation["responses"] = {
        str(route.status): _response("The answer", route.response_type),
        "default": _response("What is wrong, and what to do", Error),
    }
    return operation


def _parameters(route: Route) -> list[Json]:
    _, schemas = msgspec.json.schema_components(route.parameter_types)
    properties: Json = {}
    for kind in route.parameter_types:
        properties |= schemas[kind.__name__]["properties"]
    in_path = [
        {"name": n, "in": "path", "required": True, "description": ID_IN_PATH, "schema": schema}
        for n, schema in properties.items()
        if n in route.path_ids
    ]
    # Code generators cannot give two parameters one name, so an id is listed in the path only.
    in_query = [
        {"name": name, "in": "query", "schema": schema}
        for name, schema in properties.items()
        if name not in route.path_ids
    ]
    return in_path + in_query


def _monitoring() -> Json:
    def get(name: str, summary: str, responses: Json) -> Json:
        return {"get": {"operationId": name, "summary": summary, "responses": responses}}

    ready = {"200": _response("Ready", Ready), "503": _response("Not ready", Ready)}
    text = {"description": "The metrics", "content": {"text/plain": {"schema": {"type": "string"}}}}
    return {
        "/health/live": get("live", "Whether the worker runs.", {"200": _response("Live", Live)}),
        "/health/ready": get("ready", "Whether it has caught up and its servers answer.", ready),
        "/v1/role": get("role", "The token's role.", {"200": _response("The role", Caller)}),
        "/metrics": get("metrics", "Prometheus metrics.", {"200": text}),
    }


def _response(description: str, kind: Any) -> Json:
    return {"description": description, "content": _content(kind)}


def _content(kind: Any) -> Json:
    (schema,), _ = msgspec.json.schema_components([kind], ref_template=REFERENCE)
    return {"application/json": {"schema": schema}}
