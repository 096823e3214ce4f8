import ast

import numpy as np
import pandas as pd
import pytest
from support import ROOT

from astrapop_lib.corpus.course import load_voices
from astrapop_lib.evaluation.judge import fit_judges
from astrapop_lib.evaluation.results import pick_system, result_table
from astrapop_lib.evaluation.significance import mean_of, paired_bootstrap
from astrapop_lib.training.encoder import held_out_recall


def scores(system, toward):
    table = pd.DataFrame({"toward": toward, "target": np.arange(len(toward)) % 10})
    return table.assign(system=system, test_set="voices", judge="reward", away=0.8, sbert=0.7, confusion=0, reward=1)


def test_nothing_that_trains_or_rewrites_imports_the_judge():
    library = ROOT / "astrapop_lib"
    for path in library.rglob("*.py"):
        if path.parent.name != "evaluation":
            code = ast.parse(path.read_bytes()).body
            code = [n for n in code if (path.name, getattr(n, "name", "")) != ("cli.py", "_evaluate")]
            imports = [n for top in code for n in ast.walk(top) if isinstance(n, ast.Import | ast.ImportFrom)]
            assert not any("evaluation" in ast.unparse(node).replace("evaluation_jobs", "") for node in imports), path


def test_the_judge_recognises_unseen_authors_and_is_fitted_without_them():
    voices = load_voices()
    valid, judge = voices.query("split == 'valid'"), fit_judges(voices)["voices"]
    assert held_out_recall(judge.embed, valid, query=8)["recall"].mean() > 0.8
    np.testing.assert_array_equal(judge.centre, fit_judges(voices.query("split == 'train'"))["voices"].centre)


def test_the_bootstrap_is_paired_and_draws_authors():
    noise, gain = np.random.default_rng(0).random((2, 10))
    assert paired_bootstrap(scores("a", noise + 0.01), scores("b", noise), 500, 0, mean_of("toward")) == pytest.approx(
        (0.01, 0.01)
    )
    once, repeated = (
        paired_bootstrap(scores("a", np.tile(gain, n)), scores("b", np.tile(noise, n)), 500, 0) for n in (1, 5)
    )
    assert once[0] < once[1] and repeated == pytest.approx(once)


def test_joint_comes_from_the_means_and_unscorable_pairs_are_counted_out():
    table = result_table(pd.concat([scores("sft", [0, 0.4, np.nan]), scores("dpo", [0.2, 0.6, np.nan])]), 100, 0)
    assert table["joint"].tolist() == pytest.approx([((toward * 0.8) ** 0.5 * 0.7) ** 0.5 for toward in (0.2, 0.4)])
    assert table["pairs"].tolist() == [2, 2]
    assert table["gain_low"].tolist()[0] == 0 < table["gain_low"].tolist()[1]


def test_the_pick_keeps_meaning_and_ignores_the_independent_judge():
    table = pd.DataFrame(
        {"system": ["sft", "ppo", "dpo", "cpo"], "sbert": [0.8, 0.79, 0.7, 0.8], "joint": [0.4, 0.5, 0.9, 0.45]}
    ).assign(test_set="voices", judge="reward")
    independent = table.assign(judge="independent", joint=[0, 0, 0, 1])
    assert pick_system(pd.concat([table, independent]), 0.02) == "ppo"
