"""Parses a request into the type that its route's handler takes."""

from typing import Any, get_origin, get_type_hints
from urllib.parse import parse_qsl, unquote

import msgspec
from aiohttp import web

from palate.records import InvalidRecord
from palate_service.web.connections import Connection
from palate_service.web.refusal import Refusal
from palate_service.web.routes import Route

# Clients resolve "." and ".." in a path, even when they are escaped. With this in the id's place,
# the id can go in the query instead.
IN_QUERY = "-"


class Parser:
    def __init__(self, route: Route, max_id_bytes: int) -> None:
        self._route, self._max_id_bytes = route, max_id_bytes
        self._decoder = msgspec.json.Decoder(route.question)
        types = {} if route.has_body else get_type_hints(route.question)
        self._is_repeatable = {name: get_origin(kind) is tuple for name, kind in types.items()}
        segments = route.path.split("/")
        self._id_positions = {name: segments.index(f"{{{name}}}") for name in route.path_ids}

    async def question(self, request: web.Request) -> Any:
        try:
            parameters = self.parameters(request.rel_url.raw_path, request.rel_url.raw_query_string)
            if self._route.has_body:
                return self._decoder.decode(await _body(request))
            return msgspec.convert(parameters, self._route.question, strict=False)
        except msgspec.MsgspecError as error:
            raise InvalidRecord(str(error)) from None
        except UnicodeError:
            raise InvalidRecord("it is not UTF-8") from None
        except RecursionError:
            raise InvalidRecord("the JSON is nested too deeply") from None

    def parameters(self, raw_path: str, raw_query: str) -> dict[str, Any]:
        given: dict[str, Any] = {}
        for name, value in parse_qsl(raw_query, keep_blank_values=True, errors="strict"):
            if name not in self._is_repeatable:
                known = ", ".join(sorted(self._is_repeatable)) or "none"
                raise InvalidRecord(f"unknown parameter {name!r:.60}; this route takes {known}")
            if self._is_repeatable[name]:
                given.setdefault(name, []).append(value)
            elif given.setdefault(name, value) != value:
                raise InvalidRecord(f"`{name}` is given twice")

        segments = raw_path.split("/")
        for name, position in self._id_positions.items():
            in_path = unquote(segments[position], errors="strict")
            if given.setdefault(name, in_path) != in_path and in_path != IN_QUERY:
                raise InvalidRecord(f"`{name}` is in the query, so put `{IN_QUERY}` in the path")
            if not 0 < len(given[name].encode()) <= self._max_id_bytes:
                raise InvalidRecord(
                    f"`{name}` must be 1 to {self._max_id_bytes} bytes long (max_id_bytes)"
                )
        return given


async def _body(request: web.Request) -> bytes:
    # A page from another origin cannot send this type without permission, which is never given.
    if request.content_type != "application/json":
        raise Refusal(415, "Send the body as JSON, with `Content-Type: application/json`.")
    try:
        return await Connection.of(request).read_body(request)
    except (web.RequestPayloadError, ConnectionError):
        raise InvalidRecord("its body is cut short or wrongly compressed") from None
