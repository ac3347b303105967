"""The column names that are recognised for each field, best first."""

import re

from palate.inputs.mapping import CONTRACT, Kind

_ITEM = (
    "product_id movie_id book_id article_id content_id post_id video_id track_id song_id page_id "
    "news_id doc_id document_id sku asin isbn item"
)
PRODUCT_CODES = "stock_code product_code item_code item_no item_number product_number part_number"
_MESSAGE = {
    "message_id": "msg_id ticket_id email_id sms_id id",
    "text": "subject title message body content sms email_text review review_text comment tweet "
    "sentence utterance query question description",
}
_OTHER_NAMES: dict[Kind, dict[str, str]] = {
    "items": {
        "item_id": f"{_ITEM} id slug {PRODUCT_CODES}",
        "title": "name headline product_name item_name product_title movie_title book_title",
        "text": "description desc product_description summary overview synopsis plot abstract "
        "body body_html content author authors brand",
        "tags": "tag genres genre categories category keywords topics",
        "available": "is_available availability in_stock active is_active stock stock_status "
        "stock_quantity stock_qty stock_level inventory inventory_quantity units_in_stock",
        "published_at": "published publish_date published_date publication_date",
        "expires_at": "expires expiry expiry_date expiration_date",
        "group_id": "item_group_id parent_sku",
        "attributes.price": "price unit_price",
        "attributes.brand": "brand",
    },
    "events": {
        "user_id": "user uid customer_id visitor_id person_id member_id reader_id reviewer_id "
        "account_id client_id customer username session_id",
        "item_id": f"{_ITEM} product movie book article {PRODUCT_CODES}",
        "type": "event_type event event_name action interaction interaction_type behavior",
        "rating": "stars score book_rating user_rating",
        "dwell_seconds": "dwell seconds duration_seconds",
        "timestamp": "ts datetime event_time event_timestamp occurred_at created_at rated_at "
        "unix_time time date event_date invoice_date order_date purchase_date transaction_date",
        "value": "revenue line_total price unit_price",
        "basket_id": "order_id invoice_no invoice_id invoice transaction_id",
    },
    "labels": _MESSAGE | {"label": "class category intent tag sentiment target is_spam spam type"},
    "messages": _MESSAGE,
}
WITHOUT_ITEM = ("refresh", "forget", "merge", "impression")  # events that need no `item_id`
OTHER_TYPE_NAMES = {"viewitem": "view", "cart": "add_to_cart", "transaction": "purchase"}


def decided_field(name: str) -> str:
    """The field that one of a shop's columns helps to decide, such as `available`."""
    return "attributes.price" if name.startswith("sale:") else name.partition(":")[0]


def normalized(name: str) -> str:
    """A name without its case, spaces or punctuation, or the prefix of a Google feed.

    >>> normalized("User ID") == normalized("userId") == normalized("user_id")
    True
    """
    return re.sub(r"^g:|[\W_]", "", name.casefold())


def usual_names(kind: Kind, others: dict[str, str] | None = None) -> dict[str, list[str]]:
    """The normalized names of each field's columns, starting with the field's own."""
    others = dict.fromkeys(CONTRACT[kind], "") | (others or _OTHER_NAMES[kind])
    names = {field: [field, *each.split()] for field, each in others.items()}
    return {field: list(dict.fromkeys(map(normalized, each))) for field, each in names.items()}
