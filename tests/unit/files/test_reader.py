import io
import os
import re
import sys
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from palate.inputs.decoding import Limits, RecordDecoder
from palate.recommend.users.betas import Betas
from palate_service.cli.input_files import BadRows, opened
from palate_service.files import ordering
from palate_service.files.options import ReadOptions
from palate_service.files.reader import RecordFile
from palate_service.settings.schema import Settings

LOG = "user,item,event\nann,a,Click\nann,b,ad\nann,c,READ\nann,d,purchase\nann,e,\n"


@given(st.lists(st.integers(0, 5), max_size=40), st.integers(1, 50))
def test_events_come_in_time_order_and_equal_times_in_line_order(read, days, run):
    rows = "".join(f"ann,emma,5,{1_700_000_000 + day * 86_400}\n" for day in days)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ordering, "RUN_EVENTS", run)
        patch.setattr(ordering, "_BLOCK_EVENTS", 3)
        result = read("events", "user,item,rating,time\n" + rows)
    assert result.lines == [n + 2 for n in sorted(range(len(days)), key=days.__getitem__)]
    assert len({event.event_id for event in result.records}) == len(days)
    assert result.records == read("events", "user,item,rating,time\n" + rows).records


@pytest.mark.parametrize("last_row", ["a,y,1", "a,y,oops"])
def test_a_log_gives_the_same_rows_each_time_it_is_read(tmp_path, monkeypatch, last_row):
    monkeypatch.setattr(ordering, "RUN_EVENTS", 3)
    (path := tmp_path / "log.csv").write_text("user,item,rating\n" + "a,x,1\n" * 4 + last_row)
    with RecordFile(path, "events", ReadOptions(), RecordDecoder(Limits()), Betas()) as file:
        first = list(file)
        assert (len(first), list(file)) == (5, first)
        file.id_prefix = "again"
        assert all(row.record.event_id.startswith("again") for row in file if row.line < 6)


def test_an_event_with_no_time_stays_behind_the_row_above_it(read):
    rows = "a,x,1,2024-02-01\na,y,1,\na,x,1,2024-01-01\na,y,1,\n"
    result = read("events", "user,item,rating,time\n" + rows)
    assert result.lines == [4, 5, 2, 3]
    assert len({event.event_id for event in result.records}) == 4


def test_an_event_has_the_same_id_in_an_overlapping_file(read):
    header, old, new = "user,item,rating,time\n", "a,x,1,2024-01-01\n", "a,x,1,2024-01-02\n"
    assert read("events", header + old + new).records[1] == read("events", header + new).records[0]


def test_types_are_renamed_ignored_and_filled_in(read):
    shop = Betas(event_types={"purchase": 2})
    result = read("events", LOG, shop, types={"click": "read", "ad": "ignore"}, type="delete")
    assert [event.type for event in result.records] == ["read", "read", "purchase", "delete"]
    assert (result.file.parser.ignored, result.bad) == (1, {})
    assert read("events", LOG, types={"click": "read", "*": "ignore"}).file.parser.ignored == 4


def test_events_are_checked_as_the_worker_checks_them(read):
    assert "unknown `type` 'ad'" in read("events", LOG).bad[3]
    result = read("events", f"user,item,rating\na,x,9\na,,1\n{'u' * 257},x,1\n")
    causes = {2: "max_rating", 3: "needs an `item_id`", 4: "max_id_bytes"}
    assert all(cause in result.bad[line] for line, cause in causes.items())


def test_a_change_of_betas_moves_no_row(read):
    assert read("events", LOG).lines == read("events", LOG, Betas(event_types={"ad": 1})).lines


def test_a_second_file_adds_labels_and_replaces_only_corrected_ones(read):
    first = read("labels", "id,label,text\n1,ham,hello\n2,ham,win cash\n").records
    second = read("labels", "id,label,text\n1,ham,goodbye\n2,spam,win cash\n").records
    labels = {label.key: (label.text, label.label) for label in first + second}
    assert list(labels.values()) == [("hello", "ham"), ("win cash", "spam"), ("goodbye", "ham")]


def test_a_table_may_give_several_labels_a_time_and_a_format(read):
    text = "labels,text,format,timestamp\na|b,x,html,2001-09-09T01:46:40\n,y,,\n"
    assert [(x.labels, x.format, x.timestamp) for x in read("labels", text).records] == [
        (["a", "b"], "html", 1e9),
        ([], "text", None),
    ]
    assert read("labels", "text,format\nx,paperback\n", label="a").records[0].label == "a"


def test_real_ids_are_kept(read):
    assert read("labels", "id,label,text\n907,a,b\n").records[0].message_id == "907"
    assert read("labels", "message_id,label,text\n1,a,b\n").records[0].message_id == "1"
    assert read("items", "show_id,title\ns1,a\n").records[0].item_id == "s1"


def test_identical_rows_are_all_given_and_counted(read):
    result = read("labels", "label,text\nham,ok\nham,ok\nham,fine\n")
    assert len(result.records) == 3
    assert "same content: 1" in result.notes


def test_items_with_no_id_column_get_ids_from_their_content(read):
    first, second, again = read("items", "title\nEmma\nHeidi\nEmma\n").records
    assert first.item_id == again.item_id != second.item_id


def test_the_fingerprint_follows_content_and_options_but_not_the_source(read, monkeypatch):
    text = "id,text\n1,a\n"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    piped, stored = read("items", "-"), read("items", text)
    assert (piped.records, piped.file.fingerprint) == (stored.records, stored.file.fingerprint)
    others = [
        read("items", text + "2,b"),
        read("messages", text),
        read("items", text, map=("title=2",)),
    ]
    assert len({result.file.fingerprint for result in [stored, *others]}) == 4


def test_a_pipe_given_by_path_is_read(read):
    out, into = os.pipe()
    os.write(into, b"id,text\n1,a\n")
    os.close(into)
    assert len(read("items", Path(f"/dev/fd/{out}")).records) == 1
    os.close(out)


def test_progress_rises_through_reading_and_sorting(read):
    seen = []
    read("events", "user,item,rating\n" + f"{'a' * 40},x,1\n" * 20_000, on_progress=seen.append)
    assert seen == sorted(seen)
    assert seen[-1] == 1
    assert any(0 < done < 0.5 for done in seen)
    assert any(0.5 < done < 1 for done in seen)


@pytest.mark.parametrize(
    ("name", "kind", "options", "rows", "fields"),
    [
        ("books.csv", "items", {}, 10_000, {"item_id": "book_id", "text": "authors"}),
        ("movies.csv", "items", {}, 9_742, {"item_id": "movieId", "tags": "genres"}),
        ("ratings.csv", "events", {}, 100_836, {"user_id": "userId", "item_id": "movieId"}),
        ("SMSSpamCollection", "labels", {}, 5_574, {"label": "column 1", "text": "column 2"}),
        ("spam.csv", "labels", {"encoding": "cp1252"}, 5_572, {"label": "v1", "text": "v2"}),
    ],
)
def test_public_files_read_as_downloaded(read, data, name, kind, options, rows, fields):
    result = read(kind, data / "raw" / name, **options)
    assert (len(result.records), result.bad) == (rows, {})
    assert result.mapping.fields.items() >= fields.items()
    if kind == "labels":
        assert Counter(label.label for label in result.records) == {"spam": 747, "ham": rows - 747}


def test_a_log_carries_impressions_and_the_lists_that_led_to_clicks(read):
    rows = "ann,Impression,,007|8,L1,2024-03-01\nann,click,8,,L1,2024-03-02\n"
    shown, click = read("events", "user,type,item,item ids,list id,time\n" + rows).records
    assert (shown.type, shown.item_ids, shown.list_id) == ("impression", ["007", "8"], "L1")
    assert (click.item_ids, click.list_id) == (None, "L1")
    [without_list] = read("events", "user,type,item,time\nann,click,8,2024-03-02\n").records
    assert without_list.event_id == click.event_id
    [only_shown] = read("events", 'user,type,item_ids\nann,impression,"[7, 8]"\n').records
    assert only_shown.item_ids == ["7", "8"]


def test_bad_and_ignored_rows_cost_their_batch_no_other_row(read):
    cells = {0: "ad,oops", 1: "rate,oops", 2: "Rate,4"}
    rows = [f"ann,{n},{cells.get(n % 97, 'rate,5')}\n" for n in range(1200)]
    result = read("events", "user,item,type,rating\n" + "".join(rows), types={"ad": "ignore"})
    assert [int(x.item_id) for x in result.records] == [n for n in range(1200) if n % 97 > 1]
    assert list(result.bad) == [n + 2 for n in range(1, 1200, 97)]
    assert result.file.parser.ignored == 13


def test_unknown_types_are_named_once_each_and_counted(tmp_path, capsys):
    rows = "ann,1,ad\n" * 150 + "ann,1,ping\nann,,read\n"
    (path := tmp_path / "log.csv").write_text("user,item,type\n" + rows)
    with opened(str(path), "events", ReadOptions(), Settings()) as file:
        bad = BadRows(file)
        for row in file:
            bad(row)
    said = capsys.readouterr().err
    assert (re.findall(r"line (\d+):", said), bad.count) == (["2", "152", "153"], 152)
    assert re.findall(r"unknown type '(\w+)': (\d+).*--types.*event_types", said) == [
        ("ad", "150"),
        ("ping", "1"),
    ]
