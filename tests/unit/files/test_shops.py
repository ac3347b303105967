"""Catalogs and logs as shops export them."""

import json
import re

import pytest

from palate.records import Item

SHOPIFY_ROWS = """\
tee,Plain tee,"<p>Soft &amp; light</p>
<ul><li>Cotton</li></ul>",Loom,Clothing > Tops,T-Shirts,"basics, summer",true,active,\
T-S,shopify,0,{no},18.00,a.jpg
tee,,,,,,,,,T-M,shopify,3,{no},22.00,
cap,Cap,,Loom,,,,TRUE,active,C,shopify,-1,{no},9.50,
cap,,,,,,,,,,,,,,b.jpg
tee,,,,,,,,,T-L,shopify,1,{no},20.00,
sock,Socks,,,,,,true,active,S,shopify,0,{yes},4,
card,Gift card,,,,,,true,active,G,,0,{no},25,
coat,Coat,,,,,,true,draft,K,shopify,9,{no},90,
belt,Belt,,,,,,false,active,B,shopify,9,{no},15,
"""
SHOPIFY = (
    "Handle,Title,Body (HTML),Vendor,Product Category,Type,Tags,Published,Status,Variant SKU,"
    "Variant Inventory Tracker,Variant Inventory Qty,Variant Inventory Policy,Variant Price,"
    "Image Src\n" + SHOPIFY_ROWS.format(no="deny", yes="continue")
)
NEWER_SHOPIFY = (
    "URL handle,Title,Description,Vendor,Product category,Type,Tags,Published on online store,"
    "Status,SKU,Inventory tracker,Inventory quantity,Continue selling when out of stock,Price,"
    "Product image URL\n" + SHOPIFY_ROWS.format(no="FALSE", yes="TRUE")
)
WOOCOMMERCE = """\
ID,Type,SKU,Name,Published,Visibility in catalog,Short description,Description,\
Date sale price ends,In stock?,Sale price,Regular price,Categories,Tags,Parent,Upsells,Brands
2,variation,,Lamp - Brass,1,visible,,Polished,,1,,"30,50",,,id:1,,
1,variable,,Lamp,1,visible,For desks.,<p>One\\nbulb</p>,,1,,,\
"Home > Lights, Cups\\, mugs",new,,"jar, id:6",Lumo
3,variation,lamp-b,Lamp - Black,1,visible,,,,0,,20,,,id:1,,
4,simple,jar,Salt &amp; pepper jar,1,catalog,,,2999-01-01 23:59:59,backorder,4,5,,,,,
5,simple,pot,Pot,1,hidden,,,2020-01-01 0:00:00,1,4,5,,,,,
6,variable,rug,Rug,'-1,visible,,,,1,,,,,,,
7,"variation, virtual",rug-s,Rug - S,1,visible,,,,1,,60,,,rug,,
"""
GOOGLE = """\
id\ttitle\tdescription\tlink\tavailability\tprice\tsale price\tsale price effective date\tbrand\t\
item group id\tproduct type\tgoogle product category
a\t27" screen\t<b>Wide</b>\tx\tin stock\t1,299.00 USD\t999.00 USD\t\t3M\tg\t\
PC > Screens\tFood, Drink > Tea
b\tB\t\tx\tout_of_stock\t15.00 USD\t9 USD\t2020-01-01T13:00-0800/2020-02-01T15:30-0800\t\tg\t\t
c\tC\t\tx\tpreorder\t15 USD\t\t\t1664\t\t\t
"""


def by_id(result):
    assert result.bad == {}
    return {item.item_id: item for item in result.records}


def offers(items):
    return {name: (item.available, item.attributes["price"]) for name, item in items.items()}


@pytest.mark.parametrize("text", [SHOPIFY, NEWER_SHOPIFY], ids=["older", "newer"])
def test_shopify_gives_one_item_for_each_product(read, text):
    items = by_id(read("items", text))
    assert items["tee"] == Item(
        "tee",
        "Plain tee",
        "Soft & light Cotton Loom",
        ["T-Shirts", "Clothing", "Tops", "basics", "summer"],
        attributes={"price": 20, "brand": "Loom"},
    )
    assert offers(items) == {
        **{"tee": (True, 20), "sock": (True, 4), "card": (True, 25)},
        **{"cap": (False, 9.5), "coat": (False, 90), "belt": (False, 15)},
    }
    assert by_id(read("items", text, map=("item_id=1",))) == items


def test_shopify_variants_become_a_group_when_their_ids_are_asked_for(read):
    items = by_id(read("items", SHOPIFY, map=("item_id=Variant SKU", "attributes.kind=Type")))
    tees = {name: item for name, item in items.items() if item.group_id == "tee"}
    assert offers(tees) == {"T-S": (False, 18), "T-M": (True, 22), "T-L": (True, 20)}
    assert {(x.title, x.attributes["kind"]) for x in tees.values()} == {("Plain tee", "T-Shirts")}


def test_variants_never_overwrite_a_product_whose_own_row_is_bad(read):
    result = read("items", SHOPIFY.replace("T-S,shopify,0", "T-S,shopify,few"))
    assert result.bad.keys() == {2, 4, 7}
    assert "tee" not in {item.item_id for item in result.records}


def test_shopifys_own_sample_gives_whole_products(read, data):
    items = by_id(read("items", data / "raw" / "shopify.csv"))
    assert len(items) == 278
    assert all(
        x.title and x.attributes["brand"] in x.text and "</" not in x.text for x in items.values()
    )


def test_woocommerce_variations_join_their_parent_by_id_or_sku(read):
    items = by_id(read("items", WOOCOMMERCE))
    assert items["2"] == Item(
        "2",
        "Lamp - Brass",
        "For desks. One bulb Lumo Polished",
        ["Home", "Lights", "Cups, mugs", "new"],
        links=["jar", "rug"],
        attributes={"price": 30.5, "brand": "Lumo"},
        group_id="1",
    )
    assert offers(items) == {
        **{"1": (True, 30.5), "2": (True, 30.5), "lamp-b": (False, 20), "jar": (True, 4)},
        **{"pot": (False, 5), "rug": (False, 60), "rug-s": (False, 60)},
    }
    assert [x.group_id for x in items.values()] == ["1", "1", "1", None, None, "rug", "rug"]
    assert items["jar"].title == "Salt & pepper jar"


def test_map_overrides_what_a_shops_columns_would_decide(read):
    flags = ("item_id=ID", "attributes.price=Regular price", "available=")
    items = by_id(read("items", WOOCOMMERCE, map=flags))
    assert (items["7"].group_id, items["1"].links) == ("6", ["4", "6"])
    assert items["4"].attributes == {"price": 5}
    assert all(item.available for item in items.values())


def test_a_google_feed_gives_groups_and_the_prices_that_hold_now(read):
    items = by_id(read("items", GOOGLE))
    assert items["a"] == Item(
        "a",
        '27" screen',
        "Wide 3M",
        ["Food, Drink", "Tea", "PC", "Screens"],
        attributes={"price": 999, "brand": "3M"},
        group_id="g",
    )
    assert offers(items) == {"a": (True, 999), "b": (False, 15), "c": (True, 15)}
    assert items["c"].attributes["brand"] == "1664"


def test_a_google_feed_in_xml_reads_like_the_table(read):
    feed = """<?xml version="1.0"?><rss xmlns:g="urn:g"><channel><title>Shop</title><item>
    <g:id>c</g:id><title>C</title><link>x</link><g:availability>preorder</g:availability>
    <g:price>15 USD</g:price><g:brand>1664</g:brand></item></channel></rss>"""
    assert read("items", feed).records == read("items", GOOGLE).records[2:]


def test_stock_and_every_other_sign_decide_availability(read):
    text = "sku,name,stock,active\na,A,0,1\nb,B,12,1\nc,C,12,0\nd,D,,\ne,E,-2,1\n"
    assert [item.available for item in read("items", text).records] == [0, 1, 0, 1, 0]


@pytest.mark.parametrize(
    ("column", "cells", "values"),
    [
        ("price", ["$1,299.00", "EUR 5", "7.5 €", "Free"], [1299, 5, 7.5, "Free"]),
        ("size", ["42", "7.5", ""], [42, 7.5, None]),
        ("size", ["42", "XL"], ["42", "XL"]),
        ('inches (")', ["27"], [27]),
        ("code", ["007", "12"], ["007", "12"]),
        ("sale", ["TRUE", "false"], [True, False]),
        ("regions", ["de|fr", "uk", "['a', 'b']"], [["de", "fr"], ["uk"], ["a", "b"]]),
    ],
)
def test_an_attribute_takes_the_type_of_its_column(read, column, cells, values):
    text = "id,title,c\n" + "".join(f'{n},a,"{cell}"\n' for n, cell in enumerate(cells))
    items = read("items", text, map=(f"attributes.{column}=c",)).records
    assert [(item.attributes or {}).get(column) for item in items] == values


def test_the_newer_fields_of_an_item_are_read_from_cells(read):
    text = (
        'id,title,group_id,embedding,attributes,attributes.b\n1,a,7.0,"[0.5, -1]","{""a"": 1}",x\n'
    )
    assert read("items", text + "2,b,,0.5 -1e0,,\n").records == [
        Item("1", "a", attributes={"a": 1, "b": "x"}, group_id="7", embedding=[0.5, -1]),
        Item("2", "b", embedding=[0.5, -1]),
    ]


@pytest.mark.parametrize(
    ("kind", "field", "value"),
    [
        ("items", "attributes", "red"),
        ("items", "attributes", {"a": {"b": 1}}),
        ("items", "group_id", ["g"]),
        ("items", "embedding", "none yet"),
        ("items", "embedding", "[NaN, 1]"),
        ("items", "embedding", [1, 2, 3]),
        ("events", "value", "a lot"),
        ("events", "basket_id", {"id": 1}),
        ("events", "sandbox", 7),
    ],
)
def test_an_ill_shaped_newer_field_makes_a_bad_row_that_names_it(read, kind, field, value):
    good = {"item_id": 1, "user_id": 1, "type": "view", "embedding": [1, 2]}
    result = read(kind, f"{json.dumps(good)}\n{json.dumps(good | {field: value})}\n")
    assert len(result.records) == 1
    assert field in result.bad[2]


def test_a_shops_log_needs_no_settings(read):
    types = ["View", "addtocart", "Remove from cart", "purchase"]
    rows = "".join(f"a,1,{name},o1,$3.50,2\n" for name in types) + "a,1,purchase,,,2\n"
    events = read("events", "user,sku,event,order_id,price,quantity\n" + rows).records
    assert [x.type for x in events[:4]] == ["view", "add_to_cart", "remove_from_cart", "purchase"]
    assert [(x.value, x.basket_id) for x in events[3:]] == [(7, "o1"), (None, None)]


def test_a_log_that_an_earlier_release_imported_is_known_again(read):
    result = read("events", "user,item,type,time,price\nann,1,read,2024-03-01,5\n")
    assert result.file.fingerprint == "6b5e3a2fe27a9cf81a4c147c8541f7a1"
    assert result.records[0].event_id == "3c6df536fe5b49e8-1"


def test_a_products_state_is_understood_or_refused_and_never_guessed(read):
    states = ["1.0,Visible", "1E+00,visible", "2,visible", "1,search", "1,sichtbar"]
    rows = "".join(f"{n},simple,<b>Mug</b>,{state},5.495E+01\n" for n, state in enumerate(states))
    result = read("items", "ID,Type,Name,Published,Visibility in catalog,Regular price\n" + rows)
    assert [item.available for item in result.records] == [True, True, False, False]
    assert {(item.title, item.attributes["price"]) for item in result.records} == {("Mug", 54.95)}
    assert "sichtbar" in result.bad[6]


def test_a_tills_columns_are_recognised(read):
    text = "InvoiceNo,StockCode,Quantity,InvoiceDate,UnitPrice,CustomerID\n"
    [event] = read("events", text + "5,85A,2,25/03/2024 0:00,1.5,7.0\n", type="purchase").records
    assert (event.user_id, event.item_id, event.timestamp, event.value) == (
        "7",
        "85A",
        1711324800,
        3,
    )
    items = read("items", "StockCode,Description,UnitPrice\n85A,Mug,1.5\n")
    assert items.records == [Item("85A", None, "Mug", attributes={"price": 1.5})]
    assert "--map title=Description" in items.notes


@pytest.mark.parametrize("name", ["id", "show_id"])
def test_a_product_code_gives_way_to_an_id(read, name):
    assert read("items", f"{name},product_code,title\n1,A,Mug\n").records[0].item_id == "1"


def test_ids_are_not_made_up_in_silence_beside_a_column_that_may_hold_them(read):
    text = "title,Artikel,colour,Supplier Ref\nMug,A1,red,x y\nCup,A2,red,x y\n"
    assert re.findall("--map item_id=(.*)", "\n".join(read("items", text).mapping.notes)) == [
        "Artikel",
        "Supplier Ref",
    ]
    assert read("items", text, map=("item_id=",)).notes == ""
