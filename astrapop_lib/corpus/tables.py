"""The tables in a run folder."""

from pathlib import Path

import pandas as pd

from astrapop_lib.storage import replacing

_FORMULA = r"^(?='*[-=+@\t\r])"  # a spreadsheet would compute such a cell, unless an apostrophe comes first
_LABELS = ["collection", "test_set", "author"]  # the columns that hold users' words


def write_table(rows: pd.DataFrame, path: Path) -> None:
    rows.to_json(path, orient="records", lines=True, force_ascii=False)


def read_table(path: Path) -> pd.DataFrame:
    """Values keep the type that they were written with: an author called 007 stays text."""
    return pd.read_json(path, lines=True, dtype=False)


def write_csv(rows: pd.DataFrame, path: Path) -> None:
    labels = {name: rows[name].str.replace(_FORMULA, "'", regex=True) for name in _LABELS if name in rows}
    with replacing(path) as partial:
        rows.assign(**labels).to_csv(partial, index=False)


def read_csv(path: Path) -> pd.DataFrame:
    rows = pd.read_csv(path, dtype=dict.fromkeys(_LABELS, str), keep_default_na=False, na_values=[""])
    unquote = "^'" + _FORMULA.removeprefix("^")
    return rows.assign(**{name: rows[name].str.replace(unquote, "", regex=True) for name in _LABELS if name in rows})
