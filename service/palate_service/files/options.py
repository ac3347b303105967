"""How to read a file. Each field is a flag: `date_order` is `--date-order`."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from palate.inputs.mapping import Kind as Kind
from palate.records import ModelName


class ReadOptions(Struct, frozen=True, kw_only=True):
    """What a file cannot say about itself. None leaves the choice to its content."""

    map: Annotated[
        tuple[str, ...],
        Meta(description="FIELD=COLUMN, by name, number or dotted path; repeat it to add columns"),
    ] = ()
    type: Annotated[str | None, Meta(description="The type of events that have none")] = None
    types: Annotated[
        dict[str, str],
        Meta(description="Rename an event type, as `click=read` or `ad=ignore`; `*` is any other"),
    ] = {}
    model: Annotated[ModelName | None, Meta(description="The model of labels or messages")] = None
    label: Annotated[str | None, Meta(description="The label of rows that have none")] = None
    sheet: Annotated[str | None, Meta(description="Which of a workbook's sheets to read")] = None
    strip_html: Annotated[bool, Meta(description="Remove HTML from titles and text")] = False
    encoding: Annotated[str, Meta(description="The file's encoding, such as cp1252")] = "utf-8"
    format: Annotated[
        Literal["csv", "tsv", "jsonl"] | None, Meta(description="The file's format")
    ] = None
    delimiter: Annotated[
        str | None, Meta(description="What separates cells, such as `;`, `::` or `tab`")
    ] = None
    quoting: Annotated[
        Literal["standard", "none"] | None,
        Meta(description="Whether quotes enclose cells (standard) or are plain text (none)"),
    ] = None
    no_header: Annotated[bool, Meta(description="The first row is data, not column names")] = False
    skip_lines: Annotated[int, Meta(ge=0, description="Lines to skip at the top of the file")] = 0
    list_separator: Annotated[
        str | None, Meta(description="What separates the tags or links in a cell")
    ] = None
    decimal_mark: Annotated[
        Literal["point", "comma"] | None, Meta(description="The decimal mark of numbers")
    ] = None
    date_order: Annotated[
        Literal["dmy", "mdy", "ymd"] | None, Meta(description="How to read a date like 01/02/2024")
    ] = None
    date_format: Annotated[
        str | None,
        Meta(description="`epoch`, `excel` (day numbers) or a strptime pattern such as %Y%m%d"),
    ] = None
    exact_ids: Annotated[
        bool, Meta(description="Keep ids and labels like 7.0, 1.2E+17 or NULL")
    ] = False
