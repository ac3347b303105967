from datetime import UTC, datetime

import pytest

from palate_service.errors import UserError
from palate_service.files.cells import strip_html

MARCH_1 = datetime(2024, 3, 1, tzinfo=UTC).timestamp()
AFTERNOON = MARCH_1 + 14 * 3600 + 5 * 60


def log(column, *cells):
    return f"user,item,type,{column}\n" + "".join(f'ann,emma,read,"{cell}"\n' for cell in cells)


@pytest.mark.parametrize(
    ("cell", "options", "seconds"),
    [
        ("2024-03-01T14:05:00Z", {}, AFTERNOON),
        ("2024-03-01 14:05:00 UTC", {}, AFTERNOON),
        ("2024/3/1 19:35 +05:30", {}, AFTERNOON),
        ("Fri, 01 Mar 2024 09:05:00 -0500", {}, AFTERNOON),
        ("March 1st, 2024 2:05 PM", {}, AFTERNOON),
        ("1 Mar 2024 16:04:59,5 GMT+2", {}, AFTERNOON - 0.5),
        ("1-Mar-24 12:00 am", {}, MARCH_1),
        ("1709301900", {}, AFTERNOON),
        ("1709301900.0", {}, AFTERNOON),
        ("1709301900000", {}, AFTERNOON),
        ("1709301900000000", {}, AFTERNOON),
        ("1,709,301,900", {}, AFTERNOON),
        ("01.03.2024 14:05", {"date_order": "dmy"}, AFTERNOON),
        ("3/1/24", {"date_order": "mdy"}, MARCH_1),
        ("45352", {"date_format": "excel"}, MARCH_1),
        ("20240301", {"date_format": "%Y%m%d"}, MARCH_1),
        ("12", {"date_format": "epoch"}, 12),
        ("NULL", {}, None),
    ],
)
def test_times_are_read_as_people_write_them(read, cell, options, seconds):
    assert read("events", log("time", cell), **options).records[0].timestamp == seconds


def test_a_date_column_and_a_time_column_are_joined(read):
    text = "user,item,type,date,time\nann,emma,read,2024-03-01,14:05\n"
    assert read("events", text).records[0].timestamp == AFTERNOON


@pytest.mark.parametrize(
    ("column", "cells", "message"),
    [
        ("time", ["01/03/2024"], "line 2: '01/03/2024' is ambiguous.*--date-order mdy"),
        ("time", ["25/03/24"], "--date-order dmy or --date-order ymd"),
        ("time", ["25/03/2024", "03/26/2024"], "line 3.*not written like"),
        ("time", ["45352"], "--date-format"),
        ("time", ["20240301"], "--date-format"),
        ("time", ["20240301140500"], "--date-format"),
        ("dwell", ["1.234"], "--decimal-mark point or --decimal-mark comma"),
        ("dwell", ["7"] * 1500 + ["1,234"], "line 1502.*--decimal-mark"),
        ("dwell", ["1.5", "2,5"], "not written like"),
    ],
)
def test_what_could_be_read_two_ways_is_never_guessed(read, column, cells, message):
    with pytest.raises(UserError, match=message):
        read("events", log(column, *cells))


@pytest.mark.parametrize(
    ("cells", "options", "values"),
    [
        (["1.234", "0.5"], {}, [1.234, 0.5]),
        (["1.234", "0,5"], {}, [1234, 0.5]),
        (["1,234.5", "1e2", "n/a"], {}, [1234.5, 100, None]),
        (["1\u00a0234,5"], {}, [1234.5]),
        (["1.234"], {"decimal_mark": "comma"}, [1234]),
    ],
)
def test_other_rows_or_a_flag_settle_the_decimal_mark(read, cells, options, values):
    events = read("events", log("dwell", *cells), **options).records
    assert [event.dwell_seconds for event in events] == values


@pytest.mark.parametrize(
    ("column", "cell", "options", "cause"),
    [
        ("time", "2024-02-30", {}, "cannot be read as a time"),
        ("time", "1 Mar 2024 14:05 EST", {}, "cannot be read as a time"),
        ("time", "1 Mar 2024 25:00", {}, "cannot be read as a time"),
        ("time", "1.7093E+12", {}, "rounded by a spreadsheet"),
        ("time", "03/25/2024", {"date_order": "dmy"}, "does not fit --date-order dmy"),
        ("dwell", "#DIV/0!", {}, "not a number"),
        ("dwell", "1e999", {}, "not a number"),
    ],
)
def test_an_unreadable_cell_makes_a_bad_row(read, column, cell, options, cause):
    assert cause in read("events", log(column, cell), **options).bad[2]


def test_ids_keep_their_spelling_except_for_a_needless_point(read):
    ids = ["007", "12e45", "-6451309518266745024", "1.5", "10.0.0.1", "7.0"]
    result = read("items", "id,title\n" + "".join(f"{each},a\n" for each in ids))
    assert [item.item_id for item in result.records] == [*ids[:-1], "7"]
    assert "--exact-ids" in result.notes


@pytest.mark.parametrize("cell", ["1.2E+17", "1E+17", "1,234", "12345678901234568.0", "#REF!"])
def test_an_id_that_a_spreadsheet_rewrote_is_a_bad_row_unless_wanted(read, cell):
    text = f'id,title\n"{cell}",a\n'
    assert "--exact-ids" in read("items", text).bad[2]
    assert read("items", text, exact_ids=True).records[0].item_id == cell


def test_rows_with_a_null_user_are_not_merged_into_one_user(read):
    assert read("events", "user,item,rating\nNULL,a,1\n").bad == {2: "the row has no `user_id`"}


@pytest.mark.parametrize(
    ("cells", "options", "tags"),
    [
        (["a|b", "food, drink", "(no genres listed)"], {}, [["a", "b"], ["food, drink"], None]),
        (["a, b", "c"], {}, [["a", "b"], ["c"]]),
        (["a; b"], {}, [["a", "b"]]),
        (['[""a"", ""b, c""]', '[\'d\', ""e\'s""]', "[]"], {}, [["a", "b, c"], ["d", "e's"], None]),
        (["a > b"], {"list_separator": ">"}, [["a", "b"]]),
    ],
)
def test_lists_are_split(read, cells, options, tags):
    text = "id,tags\n" + "".join(f'{n},"{cell}"\n' for n, cell in enumerate(cells))
    assert [item.tags for item in read("items", text, **options).records] == tags


def test_availability_takes_the_usual_words(read):
    result = read("items", "id,title,available\n1,a,FALSE\n2,a,yes\n3,a,\n4,a,0\n5,a,soon\n")
    assert [item.available for item in result.records] == [False, True, True, False]
    assert "not true or false" in result.bad[6]


def test_html_is_stripped_only_when_asked(read):
    text = "id,text\n1,<p>Tea &amp; cake</p>\n"
    assert read("items", text).records[0].text == "<p>Tea &amp; cake</p>"
    assert read("items", text, strip_html=True).records[0].text == "Tea & cake"


def test_only_what_a_browser_shows_is_kept():
    html = '<style>p{}</style><!-- x --><a title="a>b">one</a><br>two &lt;b&gt;<script>open('
    assert strip_html(html) == "one two <b>"
