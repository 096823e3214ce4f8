"""`rewrite`, through the library and the command."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from support import astrapop

from astrapop_lib import editing, inference, ship
from astrapop_lib import rewrite as rewriting
from astrapop_lib.cli import main
from astrapop_lib.corpus.twins import load_twins
from astrapop_lib.corpus.words import edit_level
from astrapop_lib.errors import UserError
from astrapop_lib.inference import adapters_of
from astrapop_lib.policy.models import load_prompter
from astrapop_lib.policy.sampling import Sample
from astrapop_lib.rewrite import MAX_CHARACTERS, Rewrite, rewrite, rewrite_jobs
from astrapop_lib.run import Run
from astrapop_lib.scorers.facts import numbers


@pytest.fixture
def like(tmp_path):
    (tmp_path / "like.txt").write_text("omg no way\nok cya\n")
    return tmp_path / "like.txt"


def test_the_command_prints_what_the_library_returns(smoke, like):
    text, ascii_terminal = "I am late.\n\n• Please wait.", {"PYTHONIOENCODING": "ascii"}
    result = astrapop("rewrite", "--run", smoke.folder, "--like", like, "--seed", 3, input=text, env=ascii_terminal)
    assert result.returncode == 0, result.stderr
    assert result.stdout == rewrite(smoke, text, ["omg no way", "ok cya"], seed=3).text + "\n"
    assert "\n\n• " in result.stdout


LIKE = ["omg i totally forgot about that lol", "cant make it tonight, maybe next week", "idk what he wants from me"]


@pytest.fixture(scope="module")
def shipped():
    return Run.shipped()


def test_the_shipped_adapters_restyle_and_keep_the_facts(shipped):
    text = (
        "# Plan\n\n- I do not think that Priya can pay $1,200 by Friday.\n- Please look at https://example.com/A_b.\n"
    )
    result = rewrite(shipped, text, LIKE)
    heading, blank, first, second = result.text.lower().splitlines()
    assert heading.startswith("# ") and not blank and first.startswith("- ") and second.startswith("- ")
    assert all(fact in first for fact in ("priya", "$1,200", "friday")) and "https://example.com/A_b" in result.text
    assert result.segments == 3 and result.kept <= 1 and "I do not" not in result.text


@pytest.mark.parametrize("checked", [True, False])
def test_strength_sets_how_many_words_change(shipped, checked):
    texts = load_twins().query("split == 'valid'")["text"].head(8).tolist()
    light, heavy = (rewrite_jobs(shipped, [(texts, LIKE)], strength=s, checked=checked)[0] for s in (0, 1))
    levels = [sum(edit_level(a, b.text) for a, b in zip(texts, results, strict=True)) for results in (light, heavy)]
    assert levels[0] + len(texts) < levels[1]


def test_the_shipped_adapters_are_small_and_whole():
    run = Run.shipped()
    assert sum(path.stat().st_size for path in run.folder.rglob("*")) < 50e6
    assert all(list((run.folder / stage.name).glob("*.safetensors")) for stage in ship.STAGES)
    assert run.profile == "shipped" and not run.overrides


@pytest.fixture
def prompts(monkeypatch):
    """A stand-in model, which shouts, turns one text into a question, never finishes another and likes no edit."""
    seen = []

    def shout(policy, asked, *_):
        seen.extend(policy.prompter.decode(prompt.ids) for prompt in asked)
        texts = [policy.prompter.decode(prompt.own).split("[/SRC]")[0] for prompt in asked]
        return [Sample((), text.replace("cheap", "cheap?").upper(), stopped="endless" not in text) for text in texts]

    monkeypatch.setattr(editing, "write", shout)
    monkeypatch.setattr(editing, "log_odds", lambda _, rows, __: [np.full(len(row.variants), -99.0) for row in rows])
    monkeypatch.setattr(rewriting, "load_policy", lambda s, _: SimpleNamespace(prompter=load_prompter(s.policy)))
    return seen


def test_unfaithful_and_unfinished_segments_are_kept_and_counted(prompts, like, capfd):
    text = "1. it is here\n2. it is endless\n3. it is cheap\n\nLa reunión es el viernes."
    assert main(["rewrite", "--like", str(like), text]) == 0
    printed = capfd.readouterr()
    assert printed.out == text.replace("it is here", "IT IS HERE") + "\n"
    assert "2 of 3 segments were left as they were" in printed.err


@pytest.mark.parametrize("count", [1, 200])
def test_any_number_of_exemplars_serves(shipped, prompts, count):
    like = [f"this is message {n}. " + "and it goes on, " * 40 for n in range(count)]
    assert rewrite(shipped, "it is here", like) == Rewrite("IT IS HERE", segments=1, kept=0)
    assert 1 <= prompts[0].count("[REF]") <= shipped.settings.onehop.exemplars


def test_mixed_authors_take_turns_in_the_prompt(prompts, like, tmp_path):
    (tmp_path / "other.txt").write_text("Indeed so.\n" * 100)
    assert main(["rewrite", "--like", str(tmp_path / "other.txt"), "--like", str(like), "it is here"]) == 0
    assert prompts[0].startswith("[REF]Indeed so.[/REF][REF]omg no way[/REF][REF]Indeed so.[/REF][REF]ok cya[/REF]")


def test_jobs_go_through_rewrite_and_evaluate(prompts, tmp_path, capsys):
    jobs = [
        {"id": "007", "src_texts": ["it is 5 now", "", "we are here"], "tgt_texts": ["IT IS SO", "WE ARE NOT HERE"]},
        {"id": 2, "src_texts": ["they are late"], "tgt_texts": ["THEY ARE SO LATE"]},
    ]
    (tmp_path / "in").write_bytes(("\ufeff" + "\r\n\r\n".join(map(json.dumps, jobs))).encode())
    assert main(["rewrite", "--jobs", str(tmp_path / "in"), "--output", str(tmp_path / "out")]) == 0
    done = [json.loads(line) for line in (tmp_path / "out").read_text().splitlines()]
    assert done == [job | {"transferred": [text.upper() for text in job["src_texts"]]} for job in jobs]
    assert main(["evaluate", str(tmp_path / "out"), "--entailment", "0"]) == 0
    table = {line[:17].strip(): line[17:].split() for line in capsys.readouterr().out.splitlines()}
    assert float(table["toward"][0]) > 0.3 > float(table["toward"][1]) and table["unchanged"][0] == "0.250"


@pytest.mark.parametrize(
    "line, message",
    [
        ("src_texts,tgt_texts", "Line 1 of jobs is not a job: it is not JSON"),
        ('{"src_texts": "Hi", "tgt_texts": ["ok"]}', "src_texts must be a list"),
        ('{"src_texts": ["Hi"], "tgt_texts": ["ok"], "transferred": ["a", "b"]}', "differ in length"),
        ("", "holds no jobs"),
    ],
)
def test_a_bad_job_is_named(line, message, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "jobs").write_text(line)
    assert main(["evaluate", "jobs"]) == 1 and message in capsys.readouterr().err


@pytest.mark.parametrize("text", ["", " \n", "12:30 !", "https://example.com/a", "Das war so gut in der Stadt.\r\n"])
def test_a_text_without_english_prose_comes_back_as_it_was(shipped, text):
    assert rewrite(shipped, text, ["ok"]) == Rewrite(text, segments=0, kept=0)


def test_the_papers_systems_are_checked_unless_told_otherwise(smoke, monkeypatch):
    monkeypatch.setattr(inference, "sample", lambda _, prompts, *__: [Sample((), "It is 6.", True)] * len(prompts))
    assert numbers(rewrite(smoke, "It is 5.", ["ok"], "cpo").text) == ["5"]
    assert rewrite(smoke, "It is 5.", ["ok"], "cpo", checked=False).text == "It is 6."


def test_bad_input_is_refused(smoke):
    with pytest.raises(UserError, match="at least one text"):
        rewrite(smoke, "Hello.", [" "])
    with pytest.raises(UserError, match="from 0 to 1"):
        rewrite(smoke, "Hello.", ["ok"], strength=1.5)
    with pytest.raises(UserError, match="limit is 1,000,000"):
        rewrite(smoke, "a" * (MAX_CHARACTERS + 1), ["ok"])


def test_an_adapter_is_not_put_on_another_sft_model(smoke, tmp_path):
    shutil.copytree(smoke.folder, tmp_path / "run", ignore=shutil.ignore_patterns("*.safetensors"))
    (tmp_path / "run" / "sft" / "stage.json").write_text(json.dumps(smoke.record("sft") | {"content": "new"}))
    with pytest.raises(UserError, match="sft was trained again after dpo"):
        adapters_of(Run.read(tmp_path / "run"), "dpo")


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["--run", "nowhere", "Hi."], "not a run folder"),
        (["--like", "missing.txt", "Hi."], "missing.txt"),
        (["--input", "like.txt", "--output", "like.txt"], "would overwrite"),
        (["Hi."], "no trained sft adapter"),
    ],
)
def test_the_commands_errors_are_one_line(arguments, message, like, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Run.open("smoke", "run")
    assert main(["rewrite", "--run", "run", "--like", "like.txt", *arguments]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert like.read_text() == "omg no way\nok cya\n"


def test_shipping_trains_the_recipe_and_leaves_a_run_that_rewrites(smoke, tmp_path):
    shutil.copytree(smoke.folder, tmp_path / "run")
    ship.ship(Run.open(folder=tmp_path / "run"), tmp_path / "adapters")
    shipped = Run.read(tmp_path / "adapters")
    assert [path.name for path in adapters_of(shipped, inference.default_system(shipped))] == [
        "sft",
        "onehop",
        "online",
    ]
    half, full = (
        load_file(tmp_path / folder / "online" / "adapter_model.safetensors") for folder in ("adapters", "run")
    )
    assert all(torch.equal(half[name], weight.half()) and weight.any() for name, weight in full.items())
    assert "5" in rewrite(shipped, "It is 5 now.", LIKE).text
