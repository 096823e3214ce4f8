"""Read CSV and TSV files as people and spreadsheets save them."""

import csv
import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from astrapop_lib.corpus.fields import AUTHOR, TEXT, Record, columns_of
from astrapop_lib.corpus.files import open_text
from astrapop_lib.errors import UserError

SEPARATORS = ",;\t|"
TITLE_LINES = 50  # how far down the header may be


def _find_header(path: Path) -> tuple[int, str, list[str]]:
    """How many lines the title and the header take, the separator, and the header's cells."""
    with open_text(path) as file:
        for number, line in enumerate(itertools.islice(file, TITLE_LINES), 1):
            for separator in SEPARATORS:
                header = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
                if {"author", "text"} <= columns_of(tuple(header), str(path)).keys():
                    return number, separator, header
    raise UserError(
        f"{path} has no header with a column for the author ({', '.join(AUTHOR[:4])}) "
        f"and one for the text ({', '.join(TEXT[:4])}). Add that line, or rename the columns."
    )


def _quotes_are_text(lines: Iterable[str]) -> bool:
    """Some programs write TSV with no quoting at all. Read as if it had some, rows would break or run together."""
    try:
        rows = csv.reader(lines, delimiter="\t", strict=True)
        return any(re.search(r"\n.*\t|\t.*\n", cell) for row in rows for cell in row)
    except csv.Error:
        return True


def read_delimited(path: Path) -> Iterator[Record]:
    csv.field_size_limit(2**31 - 1)  # our own limit has a clearer message
    above, separator, header = _find_header(path)
    with open_text(path) as file:
        plain = separator == "\t" and _quotes_are_text(itertools.islice(file, above, None))
    width = max(place for place, name in enumerate(header, 1) if name.strip())
    with open_text(path) as file:
        rows = csv.reader(
            itertools.islice(file, above, None), delimiter=separator, strict=True, skipinitialspace=True,
            quoting=csv.QUOTE_NONE if plain else csv.QUOTE_MINIMAL,
        )  # fmt: skip
        where = f"Line {above + 1} of {path}"
        try:
            for cells in rows:
                if any(cell.strip() for cell in cells[width:]):
                    raise UserError(f"{where} has more cells than the header. Quote a text that holds {separator!r}.")
                if cells != header:
                    yield where, dict(itertools.zip_longest(header[:width], cells[:width]))
                where = f"Line {above + rows.line_num + 1} of {path}"
        except csv.Error:
            raise UserError(f'{where} has a quote that is not closed. Inside a quoted text, write " as "".') from None
