"""Get rows out of whatever file or folder a user names as their corpus."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from astrapop_lib.corpus.delimited import read_delimited
from astrapop_lib.corpus.fields import Record
from astrapop_lib.corpus.files import open_text, read_text, split_samples
from astrapop_lib.corpus.published import ets_folder, read_ets
from astrapop_lib.errors import UserError
from astrapop_lib.storage import visible_files

MAX_BYTES = 1_000_000_000
PROSE = (".txt", ".md")


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise UserError(
            f"{path} holds {size / 1e9:.1f} GB, and the limit is {MAX_BYTES / 1e9:.0f} GB. Give a sample of it."
        )


def _read_json_lines(path: Path) -> Iterator[Record]:
    with open_text(path) as file:
        for number, line in enumerate(file, 1):
            where = f"Line {number} of {path}"
            try:
                row = json.loads(line, parse_int=str, parse_float=str) if line.strip() else {}
            except json.JSONDecodeError as error:
                raise UserError(f"{where} is not JSON: {error.msg}. Each line must hold one whole object.") from None
            if not isinstance(row, dict):
                raise UserError(f'{where} is not an object such as {{"author": "Ann", "text": "Hello."}}.')
            yield where, row


def _read_parquet(path: Path) -> Iterator[Record]:
    from pyarrow import ArrowInvalid, parquet  # slow to import

    try:
        file = parquet.ParquetFile(path)
    except ArrowInvalid:
        raise UserError(f"{path} is not a Parquet file, or was cut short.") from None
    _check_size(path, sum(file.metadata.row_group(i).total_byte_size for i in range(file.num_row_groups)))
    rows = (row for batch in file.iter_batches(1024) for row in batch.to_pylist())
    yield from ((f"Row {number} of {path}", row) for number, row in enumerate(rows, 1))


_TABLES = {
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".jsonl": _read_json_lines,
    ".ndjson": _read_json_lines,
    ".parquet": _read_parquet,
}


def _read_folder(folder: Path, files: list[Path], skipped: Counter[str]) -> Iterator[Record]:
    """A folder per author, or one author's files, or tables such as train.jsonl, valid.jsonl and test.jsonl."""
    prose, tables = ([path for path in files if path.suffix.lower() in kinds] for kinds in (PROSE, _TABLES))
    nested = [path for path in prose if path.parent != folder]
    if nested or not tables:
        used = nested or prose
        for path in used:
            author = path.relative_to(folder).parts[0] if nested else folder.resolve().name
            yield str(path), {"author": author, "text": read_text(path)}
    else:
        used = tables
        for path in used:
            split = {"split": path.stem.lower()} if path.stem.lower() in ("train", "valid", "test") else {}
            yield from ((where, row and split | row) for where, row in _TABLES[path.suffix.lower()](path))
    kind = "a .txt or .md file in an author's folder" if nested else "a table" if tables else ".txt or .md"
    skipped[f"the file is not {kind}"] += len(files) - len(used)


def read_records(path: Path, skipped: Counter[str]) -> Iterator[Record]:
    """Files that are left out are counted in `skipped`."""
    files = visible_files(path)
    if path.is_dir() and (essays := ets_folder(path)):
        return read_ets(essays)
    _check_size(path, sum(file.stat().st_size for file in files if file.suffix.lower() in (*PROSE, *_TABLES)))
    if path.is_dir():
        return _read_folder(path, files, skipped)
    if path.suffix.lower() in PROSE:
        return iter([(str(path), {"author": path.stem, "text": split_samples(read_text(path))})])
    if path.suffix.lower() not in _TABLES:
        raise UserError(f"{path} is not a folder, nor a {', '.join([*_TABLES, *PROSE])} file. Save it as CSV UTF-8.")
    return _TABLES[path.suffix.lower()](path)
