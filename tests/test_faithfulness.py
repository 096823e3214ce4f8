"""The rules, the choice among candidates, and the measures of faithfulness."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from astrapop_lib.config import RewritingSettings
from astrapop_lib.corpus.requests import Request
from astrapop_lib.evaluation.casing import copy_casing
from astrapop_lib.evaluation.faithfulness import faithfulness
from astrapop_lib.scorers.entailment import Entailment
from astrapop_lib.scorers.facts import faults
from astrapop_lib.scorers.vocabulary import is_english
from astrapop_lib.selection import first_faithful, rank


@pytest.mark.parametrize(
    "source, rewrite, fault",
    [
        ("It costs $40.", "it costs 40", "numbers"),
        ("It was -5 outside.", "It was 5 outside.", "numbers"),
        ("Move 3 to 4.", "Move 4 to 3.", "numbers"),
        ("Come at 9 am.", "Come at 9 pm.", "numbers"),
        ("I have two.", "I have three.", "numbers"),
        ("See https://a.org/X.", "see https://a.org/x", "links and code"),
        ("Run `ls -A` now.", "run `ls -a` now", "links and code"),
        ("I told Will about it.", "I told them about it.", "names"),
        ("Priya is here.", "She is here.", "names"),
        ("It is not ready.", "its ready", "negation"),
        ("It is ready.", "It isn’t ready.", "negation"),
        ("It is ready?", "It is ready.", "question"),
        ("He is late.", "She is late.", "people"),
        ('She said "it is fine".', 'She said "it is okay".', "quotation"),
        ("Bring the keys and the ladder.", "Bring the keys and all.", "lost words"),
        ("See you tomorrow.", "See you today.", "lost words"),
        ("I am late.", "I am late for tennis.", "invented words"),
        ("I think that it is going to be very good for you.", "It is good.", "length"),
        ("I am late.", "I am am late.", "stutter"),
        ("It is **late**.", "It is late.", "markup"),
        ("It is late.", "It is\nlate.", "markup"),
        ("I am late.", "I am late for pizza.", "copied"),
        ("I am very late.", "I am damn late.", "obscenity"),
    ],
)
def test_each_rule_catches_its_fault(source, rewrite, fault):
    assert fault in faults(source, rewrite, ["best pizza ever"])


@pytest.mark.parametrize(
    "source, rewrite",
    [
        ("I do not think that Priya's flight leaves before 9:30.", "i dont think priyas flight leaves before 9:30"),
        ("Didn't he say that it is very large?", "did he not say it's really big??"),
        ("He will pay $40 at example.com/pay.", "he'll pay $40 at example.com/pay"),
    ],
)
def test_a_change_of_style_alone_passes(source, rewrite):
    assert faults(source, rewrite) == []


def test_swearing_is_allowed_where_the_target_swears():
    assert "obscenity" not in faults("I am very late.", "I am damn late.", ["damn this rain"])


@given(st.text(max_size=60))
def test_no_text_is_unfaithful_to_itself(text):
    assert faults(f"So {text}", f"So {text}") == []


@pytest.mark.parametrize(
    "text", ["La reunión es el viernes.", "Das war so gut in der Stadt.", "会议改到周五了", "`1`", "12:30"]
)
def test_other_languages_and_bare_links_are_not_english(text):
    assert not is_english(text)


@pytest.mark.parametrize("text", ["ok cya then", "Bring the Kubernetes manifests.", "Thanks!"])
def test_short_and_technical_texts_are_english(text):
    assert is_english(text)


def by_length(requests, texts):
    return [len(text) for text in texts]


def test_the_first_candidate_that_passes_every_check_wins():
    requests = [Request(text, text, (), (), ()) for text in ("It is 5 now.", "It is late.", "It is here.")]
    candidates = [["so it is just 6 now", "so it is 5 now!", "it is 5 now", "its 5"], ["It is late.", "It is not."], []]
    assert rank(requests[:1], [candidates[0][::-1]], by_length) == candidates[:1]

    def entailment(sources, texts):
        return np.array([0.1 if "!" in text else 0.9 for text in texts])

    entailment.one_way = lambda sources, texts: np.ones(len(texts))
    assert first_faithful(requests, candidates, entailment, 0.8) == ["it is 5 now", "It is late.", "It is here."]


def test_entailment_is_asked_in_both_directions():
    entailment = Entailment(RewritingSettings().entailment_model, "fp32")
    whole, part, same = "Ann bought a red car in Leeds.", "Ann bought a car.", "In Leeds, Ann got a red car."
    assert entailment.one_way([whole], [part])[0] > 0.8
    assert (entailment([whole, part, whole], [part, whole, same]) > 0.5).tolist() == [False, False, True]


def test_retention_is_counted_among_changed_texts():
    sources = ["We met Ann and Bob at 5 or 6.", "It is not 7.", "Untouched 8."]
    jobs = pd.DataFrame(
        [
            {
                "src_texts": sources,
                "transferred": ["we met ann at 5", "it is 7 pizza", sources[2]],
                "tgt_texts": ["pizza"],
            }
        ]
    )
    expected = {"unchanged": 1 / 3, "numbers": 2 / 3, "links": np.nan, "names": 0.5, "negation": 0.5, "copying": 0.5}
    assert faithfulness(jobs) == pytest.approx(expected, nan_ok=True)


def test_the_control_copies_casing_and_punctuation_only():
    assert copy_casing("Well, I don't know. Ask Ann.", ["i dont care", "ok then"]) == "well i dont know. ask ann"
    assert copy_casing("well, i know. ask", ["Yes, I do!", "Fine, then!"]) == "Well, I know. Ask!"
