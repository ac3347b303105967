"""The API's routes. Requests are parsed, and /openapi.json is written, from this one table."""

import re
from collections.abc import Awaitable, Callable
from typing import Any, get_args, get_origin, get_type_hints
from urllib.parse import parse_qsl, unquote

import msgspec
from aiohttp import web

from palate.records import InvalidRecord
from palate_service.web.connections import Connection
from palate_service.web.guard import APP, MODERATOR
from palate_service.web.handlers import (
    classify,
    dashboard,
    events,
    export,
    items,
    labels,
    lists,
    models,
    profiles,
    reports,
    review,
    scenarios,
    updates,
)
from palate_service.web.schemas import HttpError, Role

# Clients resolve "." and ".." in a path, even when they are escaped. With this in the id's place,
# the id can go in the query instead.
IN_QUERY = "-"


class Route:
    """The handler's annotations give the types, and its docstring the description.

    After the backend, a handler takes structs that share out the path and query parameters by
    their fields' names. The last argument of a POST, PUT or PATCH is its JSON body instead.
    """

    def __init__(
        self,
        method: str,
        path: str,
        handler: Callable[..., Awaitable[object]],
        status: int = 200,
        roles: tuple[Role, ...] = (),
    ) -> None:
        self.roles = roles
        """Whose tokens may use it, besides the admin's."""
        self.method, self.path, self.handler, self.status = method, path, handler, status
        hints = get_type_hints(handler, include_extras=True)
        _, *self.parameter_types, self.response_type = hints.values()
        self.path_ids: list[str] = re.findall(r"{(\w+)}", path)
        self.has_body = method in ("POST", "PUT", "PATCH")
        self.body_type = self.parameter_types.pop() if self.has_body else None
        self._decoder = msgspec.json.Decoder(self.body_type)
        self._is_repeatable = {
            field.name: _is_array(field.type)
            for kind in self.parameter_types
            for field in msgspec.structs.fields(kind)
        }
        self._id_positions = {name: path.split("/").index(f"{{{name}}}") for name in self.path_ids}

    async def parse(self, request: web.Request, max_id_bytes: int) -> list[Any]:
        """The request as the arguments that the handler takes."""
        url = request.rel_url
        try:
            given = self.parameters(url.raw_path, url.raw_query_string, max_id_bytes)
            arguments = [_converted(given, kind) for kind in self.parameter_types]
            if self.has_body:
                arguments.append(self._decoder.decode(await _body(request)))
            return arguments
        except msgspec.MsgspecError as error:
            raise InvalidRecord(str(error)) from None
        except UnicodeError:
            raise InvalidRecord("it is not UTF-8") from None
        except RecursionError:
            raise InvalidRecord("the JSON is nested too deeply") from None

    def parameters(self, raw_path: str, raw_query: str, max_id_bytes: int) -> dict[str, Any]:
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
            if not 0 < len(given[name].encode()) <= max_id_bytes:
                raise InvalidRecord(
                    f"`{name}` must be 1 to {max_id_bytes} bytes long (max_id_bytes)"
                )
        return given


def _is_array(kind: Any) -> bool:
    """Whether it is a tuple, perhaps annotated or optional."""
    return get_origin(kind) is tuple or any(map(_is_array, get_args(kind)))


def _converted(given: dict[str, Any], kind: type[msgspec.Struct]) -> msgspec.Struct:
    own = {name: value for name, value in given.items() if name in kind.__struct_fields__}
    return msgspec.convert(own, kind, strict=False)


async def _body(request: web.Request) -> bytes:
    # A page from another origin cannot send this type without permission, which is never given.
    if request.content_type != "application/json":
        raise HttpError(415, "Send the body as JSON, with `Content-Type: application/json`.")
    try:
        return await Connection.of(request).read_body(request)
    except (web.RequestPayloadError, ConnectionError):
        raise InvalidRecord("its body is cut short or wrongly compressed") from None


ROUTES = (
    Route("GET", "/v1/users/{user_id}/recommendations", lists.user_list, roles=APP),
    Route("POST", "/v1/recommendations", lists.any_list, roles=APP),
    Route("GET", "/v1/items/{item_id}/similar", lists.similar_items, roles=APP),
    Route("POST", "/v1/items/{item_id}/similar", lists.item_list, roles=APP),
    Route("GET", "/v1/users/{user_id}/profile", profiles.user_profile),
    Route("GET", "/v1/users/{user_id}/explanations/{item_id}", profiles.explanation),
    Route("GET", "/v1/reports", reports.report),
    Route("POST", "/v1/classify", classify.classify, roles=APP + MODERATOR),
    Route("POST", "/v1/events", events.send_events, 202, APP),
    Route("POST", "/v1/items", updates.post_items, 202),
    Route("POST", "/v1/labels", updates.post_labels, 202, MODERATOR),
    Route("DELETE", "/v1/users/{user_id}", updates.forget_user, 202),
    Route("DELETE", "/v1/items/{item_id}", updates.erase_item, 202),
    Route("DELETE", "/v1/labels/{message_id}", updates.unlearn_label, 202, MODERATOR),
    Route("GET", "/v1/users/{user_id}/export", export.export_user),
    Route("GET", "/v1/items/{item_id}", items.get_item),
    Route("PATCH", "/v1/items/{item_id}", items.patch_item, 202),
    Route("GET", "/v1/scenarios", scenarios.list_scenarios),
    Route("GET", "/v1/scenarios/{name}", scenarios.get_scenario),
    Route("PUT", "/v1/scenarios/{name}", scenarios.put_scenario),
    Route("DELETE", "/v1/scenarios/{name}", scenarios.delete_scenario, 202),
    Route("GET", "/v1/review", review.review_queue, roles=MODERATOR),
    Route("GET", "/v1/labels", labels.list_labels, roles=MODERATOR),
    Route("GET", "/v1/labels/sources", labels.label_sources, roles=MODERATOR),
    Route("POST", "/v1/labels/undo", labels.undo_labels, 202, MODERATOR),
    Route("GET", "/v1/models", models.list_models, roles=MODERATOR),
    Route("GET", "/v1/models/{name}", models.get_model, roles=MODERATOR),
    Route("PUT", "/v1/models/{name}", models.put_model, roles=MODERATOR),
    Route("DELETE", "/v1/models/{name}", models.reset_model, 202, MODERATOR),
    Route("DELETE", "/v1/models/{name}/labels", labels.empty_model, 202, MODERATOR),
    Route("GET", "/v1/models/{name}/quality", models.model_quality, roles=MODERATOR),
    Route("GET", "/v1/users", dashboard.some_users),
    Route("GET", "/v1/items", dashboard.find_items),
    Route("GET", "/v1/stats", dashboard.stats, roles=MODERATOR),
)
