"""The product exports of Shopify, WooCommerce and Google Merchant Center.

A name such as `available:stock` is one of several columns that decide a field together.
"""

import re
import time
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator
from html import unescape
from typing import Any, NamedTuple

from palate_service.files.cells import strip_html
from palate_service.files.names import normalized
from palate_service.files.rows import BadRow, Row

Fields = dict[str, Any]
Rows = Iterable[Row | BadRow]
Items = Iterator[tuple[int, Fields] | BadRow]

_PRICE = "attributes.price"


class Shop(NamedTuple):
    name: str
    recognised_by: str  # a pattern for each column that it must have
    items: Callable[[Rows], Items]
    names: dict[str, str]


def recognise_shop(columns: list[str]) -> Shop | None:
    def has(pattern: str) -> bool:
        return any(re.fullmatch(pattern, normalized(column)) for column in columns)

    return next((shop for shop in _SHOPS if all(map(has, shop.recognised_by.split()))), None)


def _shopify(rows: Rows) -> Items:
    """A product's first row has its text. Each row is a variant, or only a further image."""
    products = defaultdict(list)
    for line, row in (yield from _good(rows)):
        is_untracked = row.get("available:tracker") == ""
        if is_untracked or row.get("available:policy", "").lower() in ("continue", "true"):
            row["available:stock"] = True
        products[row.get(":handle")].append((line, _tidied(row)))
    for handle, lines in products.items():
        line, product = next((each for each in lines if each[1]["title"]), lines[0])
        if not (handle and product["title"]):
            yield from (BadRow(n, "no row gives this product's handle and title") for n, _ in lines)
            continue
        by_id = defaultdict(list)  # It has several ids only if --map takes them from the variants.
        for _, row in [each for each in lines if _PRICE in each[1]] or lines[:1]:
            by_id[row.get("item_id")].append(_variant(product, row))
        for item_id, variants in by_id.items():
            group = {"group_id": handle} if len(by_id) > 1 else {}
            yield line, group | _product(variants[0], variants) | {"item_id": item_id}


def _woocommerce(rows: Rows) -> Items:
    """A product names another, its parent too, by its SKU or as `id:7`."""
    lines, named, variations = (yield from _good(rows)), {}, defaultdict(list)
    for _, row in lines:
        row.setdefault("item_id", row.get("item_id:number"))
        row["text"] = row.get("text", "").replace("\\n", " ")
        named[row.get(":sku", "")] = named[f"id:{row.get(':id')}"] = _tidied(row)

    def id_of(name: str) -> Any:
        return named[name]["item_id"] if name in named else name.removeprefix("id:")

    for _, row in lines:
        if parent := row.get("group_id:parent"):
            row |= _variant(named.get(parent, row), row) | {"group_id": id_of(parent)}
            variations[row["group_id"]].append(row)
    for line, row in lines:
        links = _listed(row, "links:upsells") + _listed(row, "links:cross_sells")
        row.setdefault("links", list(map(id_of, links)))
        own = variations.get(row["item_id"])
        yield line, _product(row, own) | {"group_id": row["item_id"]} if own else dict(row)


def _google(rows: Rows) -> Items:
    return (row if isinstance(row, BadRow) else (row.line, _tidied(row.record)) for row in rows)


def _good(rows: Rows) -> Generator[BadRow, None, list[tuple[int, Fields]]]:
    """Pass on the bad rows, and return the others."""
    rows = list(rows)
    yield from (row for row in rows if isinstance(row, BadRow))
    return [(row.line, row.record) for row in rows if isinstance(row, Row)]


def _tidied(row: Fields) -> Fields:
    """Work out the fields that several columns decide."""
    row["listed"] = row.get("available:published", True) and row.get("available:status", True)
    row.setdefault("available", row["listed"] and row.get("available:stock", True))
    row["title"], row["text"] = strip_html(row.get("title", "")), strip_html(row.get("text", ""))
    paths = [row.get("tags:type", ""), row.get("tags:category", "")]
    paths += _listed(row, "tags:categories") + _listed(row, "tags:list")
    levels = (unescape(level).strip() for path in paths for level in path.split(">"))
    row["tags"] = list(dict.fromkeys(filter(None, levels))) or row.get("tags", [])
    period = row.get("sale:period") or [row.get(f"sale:{x}") for x in ("from", "until")]
    if (period[0] or 0) <= time.time() <= (period[-1] or 1e11) and row.get("sale:price"):
        row[_PRICE] = row["sale:price"]
    return row


def _listed(row: Fields, field: str) -> list[str]:
    parts = re.split(r"(?<!\\),", row.get(field, ""))
    return [part.replace("\\,", ",").strip() for part in parts if part.strip()]


def _variant(product: Fields, row: Fields) -> Fields:
    """A variant has what its product has, wherever it says nothing itself."""
    own = {field: value for field, value in row.items() if value not in ("", [])}
    text = " ".join(dict.fromkeys(filter(None, (product["text"], row["text"]))))
    return product | own | {"text": text, "available": product["listed"] and row["available"]}


def _product(product: Fields, variants: list[Fields]) -> Fields:
    """A product is available if any variant is, at the lowest price of those that are."""
    available = [variant for variant in variants if variant["available"]]
    prices = [x[_PRICE] for x in available or variants if isinstance(x.get(_PRICE), int | float)]
    return product | {"available": bool(available)} | ({_PRICE: min(prices)} if prices else {})


_SHOPIFY = {
    "item_id": "handle url_handle",
    ":handle": "url_handle",
    "text": "body_html description vendor",
    "tags:type": "type custom_product_type",
    "tags:category": "product_category standardized_product_type",
    "tags:list": "tags",
    "available:published": "published published_on_online_store",
    "available:status": "status",
    "available:stock": "variant_inventory_qty inventory_quantity",
    "available:tracker": "variant_inventory_tracker inventory_tracker",
    "available:policy": "variant_inventory_policy continue_selling_when_out_of_stock",
    _PRICE: "variant_price price",
    "attributes.brand": "vendor",
}
_WOOCOMMERCE = {
    **{"item_id": "sku", "item_id:number": "id", ":sku": "", ":id": "", "title": "name"},
    "text": "short_description description brands brand",
    **{"tags:categories": "categories", "tags:list": "tags", "group_id:parent": "parent"},
    **{"links:upsells": "upsells", "links:cross_sells": "cross_sells"},
    **{"available:published": "published", "available:stock": "in_stock"},
    "available:status": "visibility_in_catalog visibility_in_catalogue",
    **{_PRICE: "regular_price", "sale:price": "sale_price", "attributes.brand": "brands brand"},
    **{"sale:from": "date_sale_price_starts", "sale:until": "date_sale_price_ends"},
}
_GOOGLE = {
    **{"item_id": "id", "title": "name", "group_id": "item_group_id", "tags:list": "tags"},
    "text": "description summary brand",
    **{"tags:categories": "product_type", "tags:category": "google_product_category"},
    **{"available:stock": "availability", "expires_at": "expiration_date"},
    **{_PRICE: "price", "sale:price": "sale_price", "attributes.brand": "brand"},
    "sale:period": "sale_price_effective_date",
}
_SHOPS = (
    Shop("Shopify", "(url)?handle bodyhtml|variant.+|option1name|vendor", _shopify, _SHOPIFY),
    Shop("WooCommerce", "id|sku type regularprice|visibilityincat.+", _woocommerce, _WOOCOMMERCE),
    Shop(
        "Google Merchant", "id availability (image)?link|itemgroupid|producttype", _google, _GOOGLE
    ),
)
