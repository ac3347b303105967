"""The API's routes. Requests are parsed, and /openapi.json is written, from this one table."""

import re
from collections.abc import Awaitable, Callable
from typing import Any, get_type_hints

from palate_service.web import browsing, recommending, stats, tagging, writing
from palate_service.web.backend import Backend


class Route:
    """The handler's annotations give the types, and its docstring the description.

    A POST's question is its JSON body. Any other's is its path and query parameters.
    """

    def __init__(
        self,
        method: str,
        path: str,
        handler: Callable[[Backend, Any], Awaitable[object]],
        status: int = 200,
    ) -> None:
        self.method, self.path, self.handler, self.status = method, path, handler, status
        _, self.question, self.answer = get_type_hints(handler, include_extras=True).values()
        self.path_ids: list[str] = re.findall(r"{(\w+)}", path)
        self.has_body = method == "POST"


ROUTES = (
    Route("GET", "/v1/users/{user_id}/recommendations", recommending.user_list),
    Route("POST", "/v1/recommendations", recommending.visitor_list),
    Route("GET", "/v1/items/{item_id}/similar", recommending.similar_items),
    Route("GET", "/v1/users/{user_id}/profile", recommending.user_profile),
    Route("GET", "/v1/users/{user_id}/explanations/{item_id}", recommending.explanation),
    Route("POST", "/v1/classify", tagging.classify),
    Route("POST", "/v1/events", writing.post_events, 202),
    Route("POST", "/v1/items", writing.post_items, 202),
    Route("POST", "/v1/labels", writing.post_labels, 202),
    Route("DELETE", "/v1/users/{user_id}", writing.forget_user, 202),
    Route("DELETE", "/v1/items/{item_id}", writing.erase_item, 202),
    Route("DELETE", "/v1/labels/{message_id}", writing.unlearn_label, 202),
    Route("GET", "/v1/users", browsing.some_users),
    Route("GET", "/v1/items", browsing.find_items),
    Route("GET", "/v1/stats", stats.stats),
)
