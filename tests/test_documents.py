"""Cutting a document into segments, and putting it together again."""

import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from astrapop_lib.corpus.documents import Document
from astrapop_lib.corpus.spans import hide_spans, restore_spans

PARTS = ["word", " ", ". ", ", ", "\n", "\r\n", "\n\n", "- ", "# ", "Dr. ", "é", "`", "1", "```", "http://a.b/c", "> "]
documents = st.lists(st.sampled_from(PARTS)).map("".join)


def rewritten(text, change, limit=200):
    document = Document(text, lambda segment: len(segment) <= limit)
    return document.render([change(segment) for segment in document.segments])


@given(documents, st.integers(5, 35))
def test_segments_fit_and_rejoin_to_the_document(text, limit):
    document = Document(text, lambda segment: len(segment) <= limit)
    assert document.render(document.segments) == text
    assert all(len(segment) <= limit or len(segment.split()) == 1 for segment in document.segments)


@given(documents)
def test_hidden_spans_come_back(text):
    assert restore_spans(*hide_spans(text)) == text


def test_segments_are_whole_sentences_without_their_bullets():
    document = Document("Dr. Lee called. She is well.\n\n- Bring the keys.", lambda text: len(text) <= 20)
    assert document.segments == ["Dr. Lee called.", "She is well.", "Bring the keys."]


@pytest.mark.parametrize(
    "span",
    [
        "https://a.org/x?y=1",
        "`ls -a. ok`",
        "[the docs](http://a.org/b_(c))",
        "ann@a.org",
        "~/notes/a",
        "r/cats",
        "my_var",
        "a.pdf",
    ],
)
def test_links_and_code_are_out_of_the_models_reach(span):
    assert rewritten(f"see {span}, then go.", str.upper) == f"SEE {span}, THEN GO."


def test_only_prose_changes():
    fixed = "```py\nx = a\n\ny\n```\n| a | b |\n> you wrote\n    f(x)\n---\n"
    text = "# title\r\n\r\nhi ann,\nsee this:\n{}1. one\n   - [x] two\n\nthanks,\nbob\n"
    assert rewritten(text.format(fixed), str.upper) == text.upper().replace("[X]", "[x]").format(fixed)


def test_a_wrapped_paragraph_is_read_whole_and_wrapped_again():
    sentence = "we have moved the meeting to the big room because the small one is taken for the whole of the day."
    text = textwrap.fill(sentence, 40, initial_indent="- ", subsequent_indent="  ")
    assert Document(text, lambda _: True).segments == [sentence]
    lines = rewritten(text, lambda segment: "so " + segment).splitlines()
    assert " ".join(lines).split() == f"- so {sentence}".split()
    assert all(len(line) <= 40 for line in lines) and all(line.startswith("  ") for line in lines[1:])


def test_segments_still_meet_when_a_model_treats_each_as_a_message():
    assert rewritten("It rains. We stay.", lambda text: text.lower().rstrip("."), 10) == "it rains. we stay"
    assert (
        rewritten("if it rains, we stay.", lambda text: text.capitalize().rstrip(",.") + "!", 12)
        == "If it rains, we stay!"
    )
