"""The column names that are recognised for each field, best first."""

import re
from functools import cache

from palate.records import Event, Item, Label, Message
from palate_service.files.options import Kind

CONTRACT: dict[Kind, tuple[str, ...]] = {
    "items": Item.__struct_fields__,
    "events": Event.__struct_fields__,
    "labels": Label.__struct_fields__,
    "messages": Message.__struct_fields__,
}

_ITEM = (
    "product_id movie_id book_id article_id content_id post_id video_id track_id song_id page_id "
    "news_id doc_id document_id sku asin isbn item"
)
_MESSAGE = {
    "message_id": "msg_id ticket_id email_id sms_id id",
    "text": "subject title message body content sms email_text review review_text comment tweet "
    "sentence utterance query question description",
}
_OTHER_NAMES: dict[Kind, dict[str, str]] = {
    "items": {
        "item_id": f"{_ITEM} id slug",
        "title": "name headline product_name item_name product_title movie_title book_title",
        "text": "description desc product_description summary overview synopsis plot abstract "
        "body body_html content author authors brand",
        "tags": "tag genres genre categories category keywords topics",
        "available": "is_available availability in_stock active is_active",
        "published_at": "published publish_date published_date publication_date",
        "expires_at": "expires expiry expiry_date expiration_date",
    },
    "events": {
        "user_id": "user uid customer_id visitor_id person_id member_id reader_id reviewer_id "
        "account_id client_id customer username session_id",
        "item_id": f"{_ITEM} product movie book article",
        "type": "event_type event event_name action interaction interaction_type behavior",
        "rating": "stars score book_rating user_rating",
        "dwell_seconds": "dwell seconds duration_seconds",
        "timestamp": "ts datetime event_time event_timestamp occurred_at created_at rated_at "
        "unix_time time date event_date",
    },
    "labels": _MESSAGE | {"label": "class category intent tag sentiment target is_spam spam type"},
    "messages": _MESSAGE,
}


def normalized(name: str) -> str:
    """A name without its case, spaces or punctuation.

    >>> normalized("User ID") == normalized("userId") == normalized("user_id")
    True
    """
    return re.sub(r"[\W_]", "", name.casefold())


@cache
def usual_names(kind: Kind) -> dict[str, list[str]]:
    """The normalized names of each field's columns, starting with the field's own."""
    others = _OTHER_NAMES[kind]
    return {
        field: [normalized(name) for name in (field, *others.get(field, "").split())]
        for field in CONTRACT[kind]
    }
