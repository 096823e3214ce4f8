import json

import pytest

from astrapop_lib import fingerprint
from astrapop_lib.errors import UserError
from astrapop_lib.run import Run, stage


@pytest.fixture
def stages():
    computed = []

    @stage("first", settings=["dpo"])
    def first(run, out):
        computed.append("first")
        (out / "beta").write_text(str(run.settings.dpo.beta))
        if run.settings.dpo.beta > 100:
            raise KeyboardInterrupt

    @stage("second", needs=[first])
    def second(run, out):
        computed.append("second")

    return second, computed


@pytest.mark.parametrize(
    "change, again",
    [
        ({}, []),
        ({"overrides": {"cpo.beta": 9}}, []),
        ({"overrides": {"dpo.rate": 9}}, ["first"]),
        ({"overrides": {"dpo.beta": 9}}, ["first", "second"]),
        ({"force": True}, ["second"]),
    ],
)
def test_a_stage_is_computed_again_only_when_it_must_be(stages, tmp_path, change, again):
    second, computed = stages
    second(Run.open("smoke", tmp_path))
    second(Run.open("smoke", tmp_path, **change))
    assert computed == ["first", "second", *again]


def test_an_interrupted_stage_keeps_its_last_result(stages, tmp_path):
    second, _ = stages
    second(Run.open("smoke", tmp_path, {"dpo.beta": 1}))
    with pytest.raises(KeyboardInterrupt):
        second(Run.open("smoke", tmp_path, {"dpo.beta": 101}))
    assert (tmp_path / "first" / "beta").read_text() == "1.0"


def test_editing_imported_code_makes_a_stage_stale_but_a_comment_does_not(tmp_path, monkeypatch):
    monkeypatch.setattr(fingerprint, "_ROOT", tmp_path)
    monkeypatch.setattr(fingerprint, "_read", fingerprint._read.__wrapped__)
    (tmp_path / "astrapop_lib").mkdir()
    (tmp_path / "astrapop_lib" / "train.py").write_text("from astrapop_lib.reward import weight")
    prints = []
    for code in ["weight = 1", '"""Reward."""\nweight = 1  # one', "weight = 2"]:
        (tmp_path / "astrapop_lib" / "reward.py").write_text(code)
        prints.append(fingerprint.of_code("astrapop_lib.train"))
    assert prints[0] == prints[1] != prints[2]


def test_the_folder_remembers_its_profile_and_overrides(tmp_path):
    Run.open("smoke", tmp_path, {"dpo.beta": 0.7})
    assert Run.open(folder=tmp_path).settings == Run.read(tmp_path).settings
    assert (Run.read(tmp_path).profile, Run.read(tmp_path).settings.dpo.beta) == ("smoke", 0.7)
    with pytest.raises(UserError, match="holds a 'smoke' run"):
        Run.open("laptop", tmp_path)


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "corpus").mkdir()
    with pytest.raises(UserError, match="not a run folder"):
        Run.open("smoke", tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["corpus"]


def test_a_folder_with_retired_settings_still_opens(tmp_path):
    manifest = json.loads((Run.open("smoke", tmp_path, {"seed": 3}).folder / "run.json").read_text())
    manifest["settings"]["rewriting"] |= {"samples": 16, "candidates": 8, "min_share": 0.01, "temperature": 1}
    manifest["overrides"]["rewriting.candidates"] = 8
    (tmp_path / "run.json").write_text(json.dumps(manifest))
    assert Run.read(tmp_path).overrides == Run.open(folder=tmp_path).overrides == {"seed": 3}
