"""The product exports of Shopify, WooCommerce and Google Merchant Center.

A name such as `available:stock` is one of several columns that decide a field together.
"""

import re
import time
from collections import defaultdict
from collections.abc import Callable
from html import unescape
from typing import Any, NamedTuple

from palate_service.files.cells import strip_html
from palate_service.files.names import normalized
from palate_service.files.rows import BadRow, Row, Rows

Fields = dict[str, Any]

_PRICE = "attributes.price"


class Shop(NamedTuple):
    name: str
    recognised_by: str  # a pattern for each column that it must have
    names: dict[str, str]
    combine: Callable[[list[Row]], Rows] | None = None  # if an item depends on other rows

    def items(self, rows: Rows) -> Rows:
        held = []
        for row in rows:
            row = Row(row.line, _tidied(row.record)) if isinstance(row, Row) else row
            if self.combine and isinstance(row, Row):
                held.append(row)
            else:
                yield row
        yield from self.combine(held) if self.combine else ()


def recognise_shop(columns: list[str]) -> Shop | None:
    def has(pattern: str) -> bool:
        return any(re.fullmatch(pattern, normalized(column)) for column in columns)

    return next((shop for shop in _SHOPS if all(map(has, shop.recognised_by.split()))), None)


def _shopify(rows: list[Row]) -> Rows:
    """A product's first row has its text. Each row is a variant, or only a further image."""
    products = defaultdict(list)
    for row in rows:
        products[row.record.get(":handle")].append(row)
    for handle, own in products.items():
        if not (handle and (first := next((row for row in own if row.record["title"]), None))):
            yield from (BadRow(x.line, "no row gives this product's handle and title") for x in own)
            continue
        by_id = defaultdict(list)  # It has several ids only if --map takes them from the variants.
        for row in [row for row in own if _PRICE in row.record] or own[:1]:
            by_id[row.record.get("item_id")].append(_variant(first.record, row.record))
        for item_id, variants in by_id.items():
            group = {"group_id": handle} if len(by_id) > 1 else {}
            yield Row(first.line, group | _product(variants[0], variants) | {"item_id": item_id})


def _woocommerce(rows: list[Row]) -> Rows:
    """A product names another, its parent too, by its SKU or as `id:7`."""
    products, named, variations = [row.record for row in rows], {}, defaultdict(list)
    for each in products:
        each.setdefault("item_id", each.get("item_id:number"))
        each["text"] = " ".join(each["text"].replace("\\n", " ").split())
        named[each.get(":sku", "")] = named[f"id:{each.get(':id')}"] = each

    def id_of(name: str) -> Any:
        return named[name]["item_id"] if name in named else name.removeprefix("id:")

    for each in products:
        if parent := each.get("group_id:parent"):
            each |= _variant(named.get(parent, each), each) | {"group_id": id_of(parent)}
            variations[each["group_id"]].append(each)
    for each in products:
        each.setdefault("links", [*map(id_of, _listed(each, "links:upsells", "links:cross_sells"))])
        if own := variations.get(each["item_id"]):
            each |= _product(each, own) | {"group_id": each["item_id"]}
    return iter(rows)


def _tidied(row: Fields) -> Fields:
    """Work out the fields that several columns decide."""
    is_untracked = row.get("available:tracker") == ""
    if is_untracked or row.get("available:policy", "").lower() in ("continue", "true"):
        row["available:stock"] = True
    row["listed"] = row.get("available:published", True) and row.get("available:status", True)
    row.setdefault("available", row["listed"] and row.get("available:stock", True))
    row["title"], row["text"] = strip_html(row.get("title", "")), strip_html(row.get("text", ""))
    paths = [row.get("tags:type", ""), row.get("tags:category", "")]
    paths += _listed(row, "tags:categories", "tags:list")
    levels = (unescape(level).strip() for path in paths for level in path.split(">"))
    row["tags"] = list(dict.fromkeys(filter(None, levels))) or row.get("tags", [])
    period = row.get("sale:period") or [row.get(f"sale:{x}") for x in ("from", "until")]
    if (period[0] or 0) <= time.time() <= (period[-1] or 1e11) and row.get("sale:price"):
        row[_PRICE] = row["sale:price"]
    return row


def _listed(row: Fields, *fields: str) -> list[str]:
    parts = re.split(r"(?<!\\),", " ,".join(row.get(field, "") for field in fields))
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
    Shop("Shopify", "(url)?handle bodyhtml|variant.+|option1name|vendor", _SHOPIFY, _shopify),
    Shop("WooCommerce", "id|sku type regularprice|visibilityincat.+", _WOOCOMMERCE, _woocommerce),
    Shop("Google Merchant", "id availability (image)?link|itemgroupid|producttype", _GOOGLE),
)
