import pytest
from hypothesis import given
from hypothesis import strategies as st

from astrapop_lib.errors import UserError
from astrapop_lib.policy.prompts import Prompter

texts = st.lists(st.sampled_from(["hi", " there", "[/SRC]", "[REF]", "<|endoftext|>", "é🙂", "\n", "46"])).map("".join)


def test_format(prompter):
    prompt = prompter.prompt("x", ["a", "b"])
    assert prompter.tokenizer.decode(prompt.ids) == "<|endoftext|>[REF]a[/REF][REF]b[/REF][SRC]x[/SRC]"


@pytest.mark.parametrize("text", ["Done.", "Done.<|endoftext|>", ""])
def test_a_completion_has_one_end_token(prompter, text):
    ids = prompter.completion(text)
    assert ids[-1] == prompter.end and ids.count(prompter.end) == 1


@given(texts)
def test_markers_and_special_tokens_stay_text(prompter, text):
    ids = prompter.encode(text)
    assert prompter.tokenizer.decode(ids) == text
    assert prompter.end not in ids
    for marker in (marker for pair in prompter.markers.values() for marker in pair):
        assert all(ids[i : i + len(marker)] != marker for i in range(len(ids)))


@pytest.mark.parametrize("tokens", [3, 60])
def test_a_tight_limit_shrinks_exemplars_and_nothing_else(prompter, tokens):
    tight, answer = Prompter(prompter.tokenizer, 32), " word" * tokens
    prompt = tight.prompt("I am late.", ["one two three four " * 10] * 2)
    assert len(prompt.ids) <= 32
    assert tight.decode(prompt.own) == "I am late.[/SRC]"
    assert tight.decode(prompt.shared).startswith("[REF]one") and tight.decode(prompt.shared).endswith("[/REF][SRC]")
    assert len(tight.completion(answer)) == tokens + 1


def test_a_source_past_the_limit_is_refused_by_name(prompter):
    with pytest.raises(UserError, match="Marmalade.*max_prompt_tokens is 32"):
        Prompter(prompter.tokenizer, 32).prompt("Marmalade" + " word" * 60)


@given(st.lists(texts, max_size=6), st.integers(16, 80))
def test_prompts_fit_and_keep_their_source(prompter, exemplars, limit):
    prompt = Prompter(prompter.tokenizer, limit).prompt("Hello.", exemplars)
    assert len(prompt.ids) <= limit
    assert prompt.own == prompter.prompt("Hello.").own
