"""`rewrite`, through the library and the command."""

import json
import shutil

import pytest
from support import astrapop

from astrapop_lib import rewrite as rewriting
from astrapop_lib.cli import main
from astrapop_lib.errors import UserError
from astrapop_lib.policy.sampling import Sample
from astrapop_lib.rewrite import MAX_CHARACTERS, Rewrite, adapters_of, rewrite
from astrapop_lib.run import Run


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


def test_layout_and_unfinished_segments_are_kept(smoke, monkeypatch):
    def shout(settings, adapters, texts, *_):
        return [Sample((), text.upper(), stopped="endless" not in text) for text in texts]

    monkeypatch.setattr(rewriting, "generate", shout)
    result = rewrite(smoke, "# Title\n\n1. first\n2. endless\n\n---\n", ["ok"])
    assert result == Rewrite("# TITLE\n\n1. FIRST\n2. endless\n\n---\n", segments=3, kept=1)


@pytest.mark.parametrize("text", ["", " \n", "12:30 !"])
def test_a_text_without_words_comes_back_as_it_was(smoke, text):
    assert rewrite(smoke, text, ["ok"]).text == text


def test_bad_input_is_refused(smoke):
    with pytest.raises(UserError, match="at least one text"):
        rewrite(smoke, "Hello.", [" "])
    with pytest.raises(UserError, match="limit is 1,000,000"):
        rewrite(smoke, "a" * (MAX_CHARACTERS + 1), ["ok"])


def test_an_adapter_is_not_put_on_another_sft_model(smoke, tmp_path):
    shutil.copytree(smoke.folder, tmp_path / "run", ignore=shutil.ignore_patterns("*.safetensors"))
    (tmp_path / "run" / "sft" / "stage.json").write_text(json.dumps(smoke.record("sft") | {"content": "new"}))
    with pytest.raises(UserError, match="SFT was trained again after dpo"):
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
