"""Reading a user's corpus as people save it, and splitting it."""

import csv
import json
from collections import defaultdict

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from astrapop_lib.cli import main
from astrapop_lib.config import load_settings
from astrapop_lib.corpus import reading, sources
from astrapop_lib.corpus.own import as_table
from astrapop_lib.corpus.reading import Corpus, Text, read_corpus
from astrapop_lib.corpus.splits import PASSAGE_BYTES, SPLITS, split_corpus
from astrapop_lib.corpus.tables import read_csv, write_csv
from astrapop_lib.corpus.words import words
from astrapop_lib.errors import UserError

CLEAN = {"NA": ['Well, "hi"; bye\nnow 😀'], "007": ["=1+1", "Привет"]}
ROWS = [(author, text) for author, texts in CLEAN.items() for text in texts]


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def save_lines(path, rows):
    return save(path, "".join(json.dumps(row) + "\n" for row in rows))


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("above", [[], [["My texts, 2024"], []]])
@pytest.mark.parametrize("header", [["author", "text"], [" Author Name", "TEXT "]])
def test_a_table_as_a_spreadsheet_saves_it(tmp_path, separator, above, header):
    with (path := tmp_path / "texts.CSV").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([*above, header, ROWS[0], ["", ""], *ROWS[1:]])
    corpus = read_corpus(path)
    assert corpus.by_author() == CLEAN and corpus.skipped == {"the row is empty": 1}


def test_json_lines_parquet_and_folders_give_the_same(tmp_path):
    pd.DataFrame(ROWS, columns=["Author", "Text"]).to_parquet(tmp_path / "a.parquet")
    save_lines(tmp_path / "a.jsonl", [{"author": author, "text": text} for author, text in ROWS])
    for number, (author, text) in enumerate(ROWS):
        save(tmp_path / "a" / author / f"{number}.{'md' if number else 'TXT'}", "\ufeff" + text.replace("\n", "\r\n"))
    save(tmp_path / "a" / "NA" / "photo.jpg", b"\xff")
    assert [read_corpus(tmp_path / name).by_author() for name in ("a.parquet", "a.jsonl", "a")] == [CLEAN] * 3
    assert read_corpus(tmp_path / "a").skipped.total() == 1


def test_one_name_in_several_spellings_is_one_author(tmp_path):
    path = save(tmp_path / "a.csv", "author,text\nRené Li,a\nRENE\u0301  LI,b\n")
    assert read_corpus(path).by_author() == {"René Li": ["a", "b"]}


def test_quotes_in_an_unquoted_tsv_are_text(tmp_path):
    path = save(tmp_path / "a.tsv", 'author\ttext\nAnn\t"Hi, she said\nBob\tBye" he said\n')
    assert read_corpus(path).by_author() == {"Ann": ['"Hi, she said'], "Bob": ['Bye" he said']}


A, B, C = (f"This is a text that is long enough to be telling, {letter}." for letter in "abc")


@pytest.mark.parametrize(
    "rows, expected",
    [
        (
            [{"src": "a", "tgt": A, "refs": [["b", B]]}, {"src": "c", "tgt": C, "refs": [["b", B]]}],
            {"author 1": [A, B, C]},
        ),
        ([{"src_texts": [A], "tgt_texts": [B]}, {"src_texts": [A], "tgt_texts": [C]}], None),
        ([{"src": "a", "tgt": A, "native_lang": "DEU"}], {"DEU": [A]}),
        ([{"fullText": A, "source_specific": {"native_lang": "DEU"}}], {"DEU": [A]}),
        ([{"author_id": 7, "syms": [A, B], "hour": [1, 2]}], {"7": [A, B]}),
    ],
    ids=["training", "test", "community training", "community test", "MUD"],
)
def test_the_papers_files_and_mud(tmp_path, rows, expected):
    corpus = read_corpus(save_lines(tmp_path / "train.jsonl", rows))
    assert corpus.by_author() == (expected or {"author 1": [A], "author 2": [B], "author 3": [C]})
    assert corpus.texts[0].neutral == rows[0].get("src", "")


def test_ets(tmp_path):
    save(tmp_path / "data/text/index.csv", "Filename,Prompt,Language,Score Level\n88.txt,P6,KOR,high\n")
    save(tmp_path / "data/text/responses/original/88.txt", A)
    assert read_corpus(tmp_path).by_author() == {"KOR": [A]}


@pytest.mark.parametrize(
    "name, content, message",
    [
        ("a.csv", "author,text\nAnn,café".encode("cp1252"), "a.csv is not UTF-8 text. Save it again"),
        ("a.csv", "who,what\nAnn,Hi", "no header with a column for the author"),
        ("a.csv", "author,text\nAnn,Hi, there", "Line 2 of .* more cells than the header"),
        ("a.csv", 'author,text\nAnn,"Hi\nBob,Bye', "Line 2 of .* quote that is not closed"),
        ("a.csv", "author,body,message\nAnn,Hi,Bye", "could both be the text"),
        ("a.jsonl", '{"author": "Ann", "text": "Hi"}\n{"author"', "Line 2 of .* is not JSON"),
        ("a.parquet", "author,text", "not a Parquet file"),
        ("a.xlsx", "", "Save it as CSV"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, name, content, message):
    with pytest.raises(UserError, match=message):
        read_corpus(save(tmp_path / name, content))


@pytest.mark.parametrize(
    "module, limit", [(reading, "MAX_CHARACTERS"), (reading, "MAX_TEXTS"), (sources, "MAX_BYTES")], ids=str
)
def test_each_limit_is_enforced(tmp_path, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 1)
    with pytest.raises(UserError, match="limit"):
        read_corpus(save(tmp_path / "a.csv", "author,text\nAnn,Hi\nBob,Bye"))


def made_up(authors, texts):
    return Corpus("made up", [Text(f"a{a}", f"Text {t} by author {a}.") for a in range(authors) for t in range(texts)])


@given(st.integers(1, 30), st.integers(0, 99))
def test_no_passage_crosses_splits_nor_an_author_of_a_large_corpus(authors, seed):
    corpus = made_up(authors, 40)
    corpus.texts += [Text("a0", row.text.upper().rstrip(".")) for row in corpus.texts[::7]]
    split, places = split_corpus(corpus, seed), defaultdict(set)
    assert len({tuple(words(row.text)) for row in split.rows}) == len(split.rows) == 40 * authors
    for row in split.rows:
        places[row.author].add(row.split)
    assert split.seen_authors == (authors < 20) and set.union(*places.values()) == set(SPLITS)
    assert {len(splits) for splits in places.values()} == {3 if authors < 20 else 1}


def test_a_long_document_is_cut_at_sentences_and_stays_in_one_split():
    documents = [" ".join(f"Sentence {s} of document {d} goes on for a while." for s in range(60)) for d in range(5)]
    rows = split_corpus(Corpus("long", [Text("Ann", text) for text in documents]), 0).rows
    assert all(len(row.text) <= PASSAGE_BYTES and row.text.endswith("while.") for row in rows)
    assert sorted(" ".join(row.text for row in rows).split()) == sorted(" ".join(documents).split())
    assert len({(row.text.split()[4], row.split) for row in rows}) == 5


def test_a_sample_of_a_large_corpus_keeps_every_split():
    settings = load_settings(overrides={"corpus.passages": 1000})
    table = as_table(split_corpus(made_up(100, 40), 0), settings)
    assert table["split"].value_counts().to_dict() == {"train": 800, "valid": 100, "test": 100}


def test_too_small_a_corpus_is_refused_before_any_lesson(tmp_path, capsys):
    path = save(tmp_path / "a.csv", "author,text\nAnn,Hi\nAnn,\n")
    assert main(["run", "--corpus", str(path), "--out", str(tmp_path / "run")]) == 1
    assert "It needs one author with 30 passages" in capsys.readouterr().err
    assert not (tmp_path / "run" / "executed").exists()
    assert main(["corpus", str(path)]) == 0
    assert "Skipped 1, because it has no text." in capsys.readouterr().out


@given(st.text("=+-@'a0 ", min_size=1, max_size=4))
def test_an_exported_label_is_no_formula_and_comes_back_whole(tmp_path_factory, label):
    write_csv(pd.DataFrame({"test_set": [label], "joint": [-0.5]}), path := tmp_path_factory.mktemp("csv") / "a.csv")
    assert path.read_text().splitlines()[1][0] not in "=+-@"
    assert read_csv(path).to_numpy().tolist() == [[label, -0.5]]
