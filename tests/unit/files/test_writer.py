import csv
import json

import pytest

from palate.records import Because, Recommendation
from palate_service.errors import UserError
from palate_service.files.writer import write_lists

TITLES = {"-7": "Émile, 学", "emma": "Emma"}
LISTS = [("ann", [Recommendation("-7", -0.25, Because("content", "emma"))]), ("bob", [])]


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def test_csv_has_a_row_for_each_place_with_titles_and_numbers_intact(tmp_path):
    path = tmp_path / "out.csv"
    assert write_lists(path, "recommendations", LISTS, TITLES) == 2
    assert path.read_bytes().startswith(b"\xef\xbb\xbfuser_id,rank,item_id,title,score,because,")
    assert rows(path)[1:] == [["ann", "1", "-7", "Émile, 学", "-0.25", "content", "emma", "Emma"]]


def test_json_lines_has_a_line_for_each_list(tmp_path):
    write_lists(tmp_path / "out.jsonl", "recommendations", LISTS, TITLES)
    because = {"kind": "content", "item_id": "emma"}
    item = {"item_id": "-7", "title": "Émile, 学", "score": -0.25, "because": because}
    assert list(map(json.loads, (tmp_path / "out.jsonl").read_bytes().splitlines())) == [
        {"user_id": "ann", "items": [item]},
        {"user_id": "bob", "items": []},
    ]


def test_similar_items_go_to_standard_output(capsysbinary):
    write_lists("-", "similar", [("emma", [Recommendation("-7", 0.5)])], TITLES)
    assert capsysbinary.readouterr().out.decode().splitlines() == [
        "item_id,title,rank,similar_item_id,similar_title,score",
        'emma,Emma,1,-7,"Émile, 学",0.5',
    ]


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ("=1+1", "'=1+1"),
        ("+1", "'+1"),
        ("-1+2", "'-1+2"),
        ("@SUM(A1)", "'@SUM(A1)"),
        (" =1", "' =1"),
        ("a;=1+1", "a;'=1+1"),
        ("a - b = c", "a - b = c"),
    ],
)
def test_no_id_or_title_becomes_a_formula(tmp_path, text, cell):
    path = tmp_path / "out.csv"
    lists = [(text, [Recommendation(text, 1, Because("content", text))])]
    write_lists(path, "recommendations", lists, {text: text})
    assert rows(path)[1] == [cell, "1", cell, cell, "1", "content", cell, cell]


def test_a_failure_leaves_the_old_file_as_it_was(tmp_path):
    def interrupted():
        yield LISTS[0]
        raise KeyboardInterrupt

    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_lists(path, "recommendations", interrupted(), TITLES)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_a_replaced_file_keeps_its_permissions_and_its_links(tmp_path):
    path, link = tmp_path / "out.csv", tmp_path / "link.csv"
    path.touch(0o600)
    link.symlink_to(path)
    write_lists(link, "recommendations", LISTS, TITLES)
    assert (len(rows(path)), path.stat().st_mode & 0o777, link.is_symlink()) == (2, 0o600, True)


@pytest.mark.parametrize(
    ("name", "message"), [("no/out.csv", "cannot be written"), ("out.xlsx", r"\.csv or \.jsonl")]
)
def test_a_path_that_cannot_serve_is_refused(tmp_path, name, message):
    with pytest.raises(UserError, match=message):
        write_lists(tmp_path / name, "similar", [], {})


def test_included_fields_get_columns_that_are_safe_too(tmp_path):
    fields = {"price": -2.5, "tags": ["a", "b"], "score": "=1+1", "new": False}
    lists = [("emma", [Recommendation("a", 1, fields=fields), Recommendation("b", 0)])]
    for name in ("out.csv", "out.jsonl"):
        write_lists(tmp_path / name, "similar", lists, {}, include=["title", *fields, "price"])
    assert [row[6:] for row in rows(tmp_path / "out.csv")] == [
        ["price", "tags", "fields.score", "new"],
        ["-2.5", "a|b", "'=1+1", "false"],
        ["", "", "", ""],
    ]
    assert json.loads((tmp_path / "out.jsonl").read_bytes())["items"][0]["fields"] == fields
