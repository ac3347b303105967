import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from palate.records import Item
from palate_service.cli.input_files import opened
from palate_service.errors import UserError
from palate_service.files.options import ReadOptions
from palate_service.settings.schema import Settings

CLEAN = "user_id,item_id,rating,timestamp\nzoë,007,4.5,2024-03-01\nann,emma,2,2024-03-25\n"
HEADER, *ROWS = CLEAN.splitlines(keepends=True)

AS_SAVED = {
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "double colons": CLEAN.replace(",", "::"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace("4.5", "4,5"),
    "excel's separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "spaces and quotes": CLEAN.replace(",", ", ").replace("emma", '"emma"'),
    "empty rows": "\n" + CLEAN.replace("\nann", "\n,,,\n  \nann") + "\n\n",
    "title rows": "Ratings, March,,\n,,,\n" + CLEAN,
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": HEADER + "".join(ROWS).replace("\n", ",\n"),
    "other names": "Customer ID,productId,STARS,Date\n" + "".join(ROWS),
    "two files joined": HEADER + ROWS[0] + "\ufeff" + HEADER + ROWS[1],
    "decomposed accents": CLEAN.replace("ë", "e\u0308"),
    "day first": CLEAN.replace("2024-03-01", "01/03/2024").replace("2024-03-25", "25/03/2024"),
}


@pytest.mark.parametrize("text", AS_SAVED.values(), ids=AS_SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, text):
    result = read("events", text)
    assert not result.bad
    assert result.records == read("events", CLEAN).records
    assert [(e.user_id, e.item_id, e.type, e.rating, e.timestamp) for e in result.records] == [
        ("zoë", "007", "rate", 4.5, 1709251200),
        ("ann", "emma", "rate", 2, 1711324800),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (CLEAN.encode("cp1252"), "line 2 is not utf-8.*--encoding"),
        (HEADER.encode("utf-16-le"), "--encoding utf-16-le"),
        ('{\n  "user_id": 1\n}', "one whole object on each line"),
        ("who,what\nann,emma\n", "--map user_id=COLUMN --map item_id=COLUMN.*1 'who', 2 'what'"),
        ("user,item\nann,emma\n", "--type read"),
        ("user,user,item,rating\na,b,c,1\n", "two columns.*--map user_id=1"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_with_the_fix(read, content, message):
    with pytest.raises(UserError, match=message):
        read("events", content)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"map": ("user=1",)}, "events have: user_id"),
        ({"map": ("user_id=nobody",)}, "names no column"),
        ({"map": ("user_id=9",)}, "names no column"),
        ({"map": ("rating=3", "rating=4")}, "takes one column"),
        ({"type": "share"}, "--event-types share=1"),
        ({"encoding": "hex"}, "--encoding 'hex' is unknown"),
        ({"delimiter": '"'}, "--delimiter"),
        ({"date_format": "DD/MM"}, "--date-format"),
    ],
)
def test_a_wrong_flag_is_named(read, options, message):
    with pytest.raises(UserError, match=message):
        read("events", CLEAN, **options)


def test_a_missing_file_is_named(read, tmp_path):
    with pytest.raises(UserError, match=r"absent\.csv: it cannot be read: No such file"):
        read("items", tmp_path / "absent.csv")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_read_when_named(read, encoding):
    assert read("events", CLEAN.encode(encoding), encoding=encoding).records[0].user_id == "zoë"


def test_the_mapping_says_what_was_used_and_what_was_not(read):
    result = read("items", "Stock list\n\nSKU,Name,Weight,Brand,Summary\n7,Mug,3,Acme,Holds tea\n")
    assert result.records == [Item("7", "Mug", "Holds tea Acme", attributes={"brand": "Acme"})]
    assert result.mapping.lines() == [
        "Format: CSV",
        "  item_id <- SKU",
        "  title <- Name",
        "  text <- Summary + Brand",
        "  attributes.brand <- Brand",
        "Not used: Weight",
        "Note: skipped what is above the header on line 3",
    ]


def test_a_column_name_cannot_drive_the_terminal(tmp_path, capsys):
    (path := tmp_path / "items.csv").write_text('id,title,"\x1b[2J\n\u202e"\n1,a,b\n')
    with opened(str(path), "items", ReadOptions(), Settings()):
        assert "Not used: \\x1b[2J\\n\\u202e\n" in capsys.readouterr().err


def test_map_takes_names_numbers_several_columns_and_none(read):
    flags = ("item_id=SHOP", "item_id=2", "text=b", "text=a", "tags=c", "tags=d", "title=")
    result = read("items", "shop,no,title,a,b,c,d\nuk,7,T,one,two,x|y,y|z\n", map=flags)
    assert result.records == [Item("uk:7", None, "two one", ["x", "y", "z"])]


def test_a_title_that_serves_as_the_id_is_still_the_title(read):
    result = read("items", "name,genre\nEmma,romance\n", map=("item_id=name",))
    assert result.records == [Item("Emma", "Emma", tags=["romance"])]


def test_message_fields_are_numbers_only_where_they_are_quantities(read):
    flags = ("fields.price=price", "fields.zip=zip", "fields.from=sender")
    text = "text,price,zip,sender\nhi,12.5,01234,+4400\n"
    (message,) = read("messages", text, map=flags, model="mail").records
    assert (message.model, message.fields) == (
        "mail",
        {"price": 12.5, "zip": "01234", "from": "+4400"},
    )


@pytest.mark.parametrize("header", ["", "v1\tv2\n"])
def test_labels_and_text_are_told_apart_without_known_names(read, header):
    rows = [("spam" if n % 2 == 0 else "ham", f"message number {n}") for n in range(6)]
    result = read("labels", header + "".join(f"{label}\t{text}\n" for label, text in rows))
    assert [(label.label, label.text) for label in result.records] == rows


def test_a_first_row_of_data_is_not_taken_for_a_header(read):
    flags = ("user_id=1", "item_id=2", "rating=3")
    assert len(read("events", "ann,book,5\nbob,emma,4\n", map=flags).records) == 2
    flags = {"map": flags[:2], "type": "read"}
    assert len(read("events", "ann,emma\nbob,heidi\n", no_header=True, **flags).records) == 2
    assert "--no-header" in read("events", "ann,emma\nbob,heidi\n", **flags).notes


def test_skipped_lines_still_count(read):
    assert read("items", "id,name\nid,title\n1,a\n", skip_lines=1).lines == [3]


def test_bad_rows_are_named_by_line_and_the_rest_are_read(read):
    rows = ['1,"two\nlines",ok', "2,short", "3,a, b,", '4,"a" b,c', ",no id,c", "5,a,b", "Total,,9"]
    result = read("items", "id,title,text\n" + "\n".join(rows))
    assert [item.item_id for item in result.records] == ["1", "5"]
    causes = {4: "has 2", 5: "has 4", 6: "a quote", 7: "no `item_id`", 9: "totals"}
    assert result.bad.keys() == causes.keys()
    assert all(cause in result.bad[line] for line, cause in causes.items())


def test_a_label_with_an_empty_cell_is_a_bad_row(read):
    assert read("labels", "label,text\nham,\n,hello\n").bad == {
        2: "the row has no `text`",
        3: "`label` is missing or empty",
    }


def test_a_message_that_spills_into_unnamed_columns_is_joined_back(read):
    result = read("labels", "label,text,,\nham,one, two,3\nspam,four,,\n")
    assert [label.text for label in result.records] == ["one, two,3", "four"]


@pytest.mark.parametrize("end", ["bye", 'bye"', '"bye, now"'])
def test_an_unclosed_quote_never_swallows_rows(read, end):
    text = f'label,text\nham,hi\nham,"oh no\nspam,win\nham,{end}\n'
    with pytest.raises(UserError, match=r"line 3: a quote runs on to line 5.*--quoting none"):
        read("labels", text)
    assert len(read("labels", text, quoting="none").records) == 4
    assert len(read("labels", text.replace(",", "\t")).records) == 4


def test_an_inch_mark_does_not_hide_an_unclosed_quote_on_its_line(read):
    with pytest.raises(UserError, match="line 2: a quote runs on to line 3"):
        read("items", 'id,title,text\n1,27" screen,"wide\n2,"mug",tall\n')


def test_a_cell_that_only_looks_like_rows_is_read_when_told(read):
    result = read("labels", 'label,text\nham,"a\nb,c"\n', quoting="standard")
    assert result.records[0].text == "a\nb,c"


def test_quotes_in_a_well_formed_tsv_enclose_cells(read):
    assert read("messages", 'id\ttext\n1\t"say ""hi""\nnow"\n').records[0].text == 'say "hi"\nnow'


def test_a_long_cell_is_read_up_to_the_record_limit(read):
    result = read("items", f'id,text\n1,"{"a" * 500_000}"\n2,{"b" * 1_100_000}\n3,c\n')
    assert [len(item.text) for item in result.records] == [500_000, 1]
    assert "max_record_bytes" in result.bad[3]


@given(st.lists(st.text('ab ,;"\n\té', min_size=1).map(lambda text: f"x{text}x"), min_size=1))
def test_any_text_that_a_csv_writer_wrote_comes_back(read, texts):
    out = io.StringIO()
    csv.writer(out).writerows([("id", "text"), *enumerate(texts)])
    assert [m.text for m in read("messages", out.getvalue(), quoting="standard").records] == texts


PIECES = [
    *',,,;\t"\n\n\n[]{}:\0 ',
    *("id", "text", "label", "tags", "user", "item", "rating", "time", "fields", "links"),
    *("1", "1.234", "1/2/24", "1e999", "Total", "spam", '{"text":', '"text"', "null"),
]


@given(
    st.sampled_from(["items", "events", "labels", "messages"]),
    st.sampled_from(["", "id,text,tags\n", "user,item,rating,time\n", '{"text":"a","label":1}\n']),
    st.lists(st.sampled_from(PIECES), max_size=30).map("".join),
)
def test_any_file_gives_each_line_once_or_a_one_line_error(read, kind, start, rest):
    try:
        lines = read(kind, start + rest).lines
    except UserError as error:
        assert "\n" not in str(error)
    else:
        assert len(lines) == len(set(lines))
