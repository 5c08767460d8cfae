"""A table of barcodes and labels, as a spreadsheet, R, Loupe or cellxgene saves it."""

import csv
import re
from collections.abc import Collection, Iterator, Set
from dataclasses import dataclass
from io import StringIO
from pathlib import Path

from .._io.labels import PLACEHOLDERS
from .._io.report import examples
from .spreadsheet import unguarded

# The last is that of R's write.table.
DELIMITERS = ",;\t "
# Headings are compared in lower case and without punctuation. The first are the surest.
BARCODE_HEADINGS = ("barcode", "barcodes", "cellbarcode", "cellid", "cellname", "obsnames", "cell", "index")
LABEL_HEADINGS = ("label", "labels", "celltype", "celltypes", "annotation", "type")


@dataclass(frozen=True)
class Layout:
    """What the user has said about the file."""

    barcode_column: str | None = None
    label_column: str | None = None
    encoding: str = "utf-8"
    unlabeled: Collection[str] | None = None

    def is_label(self, text: str) -> bool:
        if self.unlabeled is None:
            return text.casefold() not in PLACEHOLDERS
        return bool(text) and text not in self.unlabeled


@dataclass(frozen=True)
class _Row:
    line: int
    fields: list[str]

    def __getitem__(self, column: int) -> str:
        return self.fields[column] if column < len(self.fields) else ""


def read_label_file(path: Path, cells: Set[str], layout: Layout) -> dict[str, str]:
    """The label of each cell that the file gives one. `cells` are the barcodes that it may name."""
    try:
        text = path.read_text(encoding=layout.encoding).removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise ValueError(
            f"{path} cannot be read as {layout.encoding} text ({error}). Save it as 'CSV UTF-8', or pass "
            "--encoding, such as cp1252 or utf-16."
        ) from error
    try:
        header, rows = _header_and_rows(_split(text, cells), cells, layout)
        barcode = _barcode_column(header, rows, cells, layout.barcode_column)
        _refuse_absent(rows, barcode, cells)
        label = _label_column(header, rows, barcode, layout.label_column)
        return _labels([row for row in rows if layout.is_label(row[label])], barcode, label)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error


def _parse(text: str, delimiter: str, *, strict: bool) -> Iterator[_Row]:
    """The rows that are not blank."""
    reader, line = csv.reader(StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict), 1
    try:
        for fields in reader:
            fields = [unguarded(field.strip()) for field in fields]
            if any(fields):
                yield _Row(line, fields)
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise ValueError(f"line {line} has a stray quotation mark ({error}).") from error


def _split(text: str, cells: Set[str]) -> list[_Row]:
    """The rows, at the delimiter that sets the most barcodes apart."""

    def found(delimiter: str) -> int:
        rows = _parse(text, delimiter, strict=False)
        return sum(len(row.fields) > 1 and not cells.isdisjoint(row.fields) for row in rows)

    return list(_parse(text, max(DELIMITERS, key=found), strict=True))


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.casefold())


def _header_and_rows(rows: list[_Row], cells: Set[str], layout: Layout) -> tuple[list[str], list[_Row]]:
    """Drop titles and comments. A row is never dropped if it could be a cell with a mistyped barcode."""
    first = next((i for i, row in enumerate(rows) if not cells.isdisjoint(row.fields)), None)
    if first is None:
        raise ValueError(
            f"none of the data's barcodes, such as {examples(sorted(cells)[:2])}, is in this file. "
            f"It starts with: {examples(','.join(row.fields)[:60] for row in rows[:3])}."
        )
    chosen = (_plain(name) for name in (layout.barcode_column, layout.label_column) if name)
    headings = {*BARCODE_HEADINGS, *LABEL_HEADINGS, *chosen}
    above = [row for row in rows[:first] if not row[0].startswith("#")]
    named = [row for row in above if not headings.isdisjoint(map(_plain, row.fields))]
    # R and pandas leave the row names without a heading.
    unnamed = [row for row in above[-1:] if not row[0] or len(row.fields) == len(rows[first].fields) - 1]
    if not named + unnamed:
        rows = [row for row in above if sum(map(bool, row.fields)) > 1] + rows[first:]
        return [""] * max(len(row.fields) for row in rows), rows
    top = (named or unnamed)[-1]
    header, rows = top.fields, [row for row in rows if row.line > top.line and row.fields != top.fields]
    if _has_row_names(header, rows, cells):
        header = ["", *header]
    if long := next((row for row in rows if any(row.fields[len(header) :])), None):
        raise ValueError(
            f"line {long.line} has more values ({examples(long.fields)}) than the header. "
            "Put quotation marks around a label that holds the delimiter."
        )
    return header, rows


def _has_row_names(header: list[str], rows: list[_Row], cells: Set[str]) -> bool:
    """Whether the header starts one column late, as R's write.table has it."""
    if any(len(row.fields) != len(header) + 1 for row in rows) or not any(row.fields[-1] for row in rows):
        return False
    return _plain(header[0]) not in ("", *BARCODE_HEADINGS) or all(row[1] in cells for row in rows)


def _named(header: list[str], name: str) -> int:
    if header.count(name) != 1:
        raise ValueError(f"one column must be named {name!r}. The columns are: {examples(header)}.")
    return header.index(name)


def _distinct(rows: list[_Row], columns: list[int]) -> list[int]:
    """Without the columns that repeat an earlier one."""
    seen: dict[tuple[str, ...], int] = {}
    for column in columns:
        seen.setdefault(tuple(row[column] for row in rows), column)
    return list(seen.values())


def _barcode_column(header: list[str], rows: list[_Row], cells: Set[str], name: str | None) -> int:
    if name is not None:
        return _named(header, name)
    plain = [_plain(heading) for heading in header]
    # Where cells are named by numbers, row numbers and numeric labels look like barcodes too.
    columns = _distinct(rows, [i for i in range(len(header)) if any(row[i] in cells for row in rows)])
    for heading in BARCODE_HEADINGS:
        if heading in plain and (heading != "index" or plain.index(heading) in columns):
            return plain.index(heading)
    columns = [i for i in columns if plain[i] not in LABEL_HEADINGS] or columns
    if len(columns) > 1 and len(header) > 2:
        raise ValueError(_ambiguous("barcode", header, columns))
    return columns[0]


def _label_column(header: list[str], rows: list[_Row], barcode: int, name: str | None) -> int:
    if name is not None:
        return _named(header, name)
    others = [i for i in range(len(header)) if any(row[i] != row[barcode] for row in rows)]
    headed = [i for i in others if header[i]]
    named = [i for i, heading in enumerate(header) if i != barcode and _plain(heading) in LABEL_HEADINGS]
    columns = _distinct(rows, named or headed or [i for i in others if any(row[i] for row in rows)])
    if not columns:
        raise ValueError("there is no column of labels beside the barcodes.")
    if len(columns) > 1:
        raise ValueError(_ambiguous("label", header, columns))
    return columns[0]


def _ambiguous(what: str, header: list[str], columns: list[int]) -> str:
    names = examples(header[i] or f"column {i + 1}" for i in columns)
    return f"the {what}s could be in any of {names}. Name one in the header with --{what}-column."


def _refuse_absent(rows: list[_Row], barcode: int, cells: Set[str]) -> None:
    if absent := [row for row in rows if row[barcode] not in cells]:
        raise ValueError(
            f"{len(absent)} barcode(s) are not in the data: {examples((row[barcode] for row in absent), 3)}, "
            f"the first on line {absent[0].line}. The data's look like {examples(sorted(cells)[:2])}. "
            "Correct or remove those rows, or name a header's column with --barcode-column."
        )


def _labels(rows: list[_Row], barcode: int, label: int) -> dict[str, str]:
    first: dict[str, _Row] = {}
    clashes = []
    for row in rows:
        if re.search(r"[\x00-\x1f]", row[label]):
            raise ValueError(
                f"the label on line {row.line}, {row[label][:60]!r}, holds a line break or a control "
                "character. Remove it, or add the quotation mark that is missing."
            )
        if (earlier := first.setdefault(row[barcode], row))[label] != row[label]:
            clashes.append(
                f"{row[barcode]!r} is {earlier[label]!r} on line {earlier.line} and {row[label]!r} on line {row.line}"
            )
    if clashes:
        raise ValueError(f"{len(clashes)} barcode(s) have two labels: {'; '.join(clashes[:3])}. Keep one.")
    # A no-break space would make a second type that looks the same.
    return {cell: row[label].replace("\xa0", " ") for cell, row in first.items()}
