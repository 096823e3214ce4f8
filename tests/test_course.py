"""The notebooks, through `astrapop run`, plain papermill and nbval, and what their run leaves behind."""

import math
import re

import matplotlib.pyplot as plt
import nbformat
import pandas as pd
import pytest
import torch
from peft import load_peft_weights, set_peft_model_state_dict
from support import LESSONS, ROOT, call

from astrapop_lib import plots
from astrapop_lib.corpus.tables import read_csv, read_table
from astrapop_lib.errors import UserError
from astrapop_lib.evaluation.recipes import TRAINING
from astrapop_lib.inference import adapters_of, find_system
from astrapop_lib.policy.models import load_policy
from astrapop_lib.publish import publish, with_outputs
from astrapop_lib.rewrite import rewrite
from astrapop_lib.run import Run
from astrapop_lib.training import rollouts
from astrapop_lib.training.fit import load_history
from astrapop_lib.training.pairs import encode_pairs, pair_table
from astrapop_lib.training.preference import pair_logprobs

each_lesson = pytest.mark.parametrize("lesson", LESSONS, ids=lambda path: path.stem)


def cells(path, tag=None):
    found = nbformat.read(path, as_version=4).cells
    return [cell for cell in found if tag is None or tag in cell.metadata.get("tags", [])]


def nbval(folder, *arguments):
    environment = {"ASTRAPOP_PROFILE": "smoke", "ASTRAPOP_RUN": str(folder)}
    options = ["--nbval-lax", "--nbval-current-env", "-q", "-p", "no:cacheprovider", "-p", "no:hypothesispytest"]
    return call("pytest", *options, *arguments, env=environment)


def test_the_command_executes_every_lesson_and_prints_results(smoke, smoke_command):
    output = smoke_command[1]
    assert output.stdout.split()[:3] == ["test_set", "system", "judge"] and "original" in output.stdout
    assert "[9/12] 09_metrics" in output.stderr
    for lesson in LESSONS:
        code = [cell for cell in cells(smoke.folder / "executed" / lesson.name) if cell.cell_type == "code"]
        assert all(cell.execution_count for cell in code)
        assert not [out.text for cell in code for out in cell.outputs if out.get("name") == "stderr"]


@pytest.mark.parametrize("published", [False, True])
def test_every_table_has_both_judges_and_the_controls(smoke, published):
    table = pd.read_csv(ROOT / "figures" / "results_individual.csv" if published else smoke.folder / "results.csv")
    assert " ".join(table.columns) == "test_set system judge toward away sbert joint confusion gain_low gain_high"
    systems = {"copy", "copy-target", "paraphrase", "sft", "ppo", "dpo", "cpo"}
    assert table.groupby(["test_set", "judge"])["system"].agg(set).to_dict() == {
        (test_set, judge): systems for test_set in ("presidents", "voices") for judge in ("independent", "reward")
    }
    assert table.query("system == 'copy'")[["toward", "away", "sbert"]].round(2).eq([0, 0, 1]).all(axis=None)
    assert table.query("system == 'copy-target'")["toward"].gt(0.9).all()


def test_after_real_sft_the_first_dpo_loss_is_ln_2_and_the_first_kl_is_0(smoke):
    dpo, ppo = (load_history(smoke.folder / name).query("split == 'train'") for name in ("dpo", "ppo"))
    assert dpo["loss"].iloc[0] == pytest.approx(math.log(2), abs=1e-6)
    assert ppo["kl"].iloc[0] == 0


@torch.no_grad()
def test_the_reference_is_the_sft_model_and_not_the_base(smoke):
    policy = rollouts.start_from_sft(smoke)
    pairs = encode_pairs(pair_table(smoke, "valid"), policy.prompter)
    start, base = (pair_logprobs(p.model, pairs)[0] for p in (policy, load_policy(smoke.settings)))
    set_peft_model_state_dict(policy.model, load_peft_weights(str(smoke.folder / "dpo")))
    with policy.model.disable_adapter():
        assert torch.equal(pair_logprobs(policy.model, pairs)[0], start)
    assert not torch.equal(pair_logprobs(policy.model, pairs)[0], start)
    assert start.sum() > base.sum() + 1


def test_no_policy_gets_a_reward_that_failed_its_check(smoke, monkeypatch):
    monkeypatch.setattr(rollouts.train_encoder, "output", lambda run: smoke.folder / "encoder")
    strict = smoke.settings.model_copy(update={"encoder": smoke.settings.encoder.model_copy(update={"min_lift": 9})})
    with pytest.raises(UserError, match="too weak"):
        rollouts.load_reward(Run(smoke.folder, "smoke", {}, strict))


@pytest.mark.parametrize("system, lesson", [("ppo", 5), ("dpo", 6), ("cpo", 7)])
def test_training_plots_show_the_texts_health_beside_the_reward(smoke, system, lesson):
    figure = plots.health({system: load_history(smoke.folder / system)})
    assert [axes.get_title() for axes in figure.axes] == ["reward", "length", "stop rate", "repetition"]
    assert all(axes.lines[0].get_ydata().size > 1 and pd.notna(axes.lines[0].get_ydata()).all() for axes in figure.axes)
    assert list((smoke.folder / "figures").glob(f"0{lesson}_*health.png"))
    plt.close(figure)


def test_every_recipe_is_compared_at_both_numbers_of_samples(smoke):
    table = read_csv(smoke.folder / "comparison" / "test.csv").query("judge == 'independent'")
    assert table.groupby(["test_set", "samples"])["system"].agg(set).tolist() == [{"sft", *TRAINING}] * 4
    assert table.query("system == 'sft'")["gain_high"].eq(0).all()


def test_a_small_corpus_gives_labelled_results_and_a_rewriter_of_its_own(smoke):
    own = Run.read(smoke.folder / "example")
    table = read_csv(own.folder / "results.csv")
    assert set(table["system"]) == {"shipped", "adapted"} and table["test_set"].str.endswith("(seen authors)").all()
    jobs = read_table(own.folder / "adaptation" / "rewrites.jsonl")
    assert all(set(job.tgt_texts).isdisjoint(job.exemplars) for job in jobs.itertuples())
    rewriter, system = find_system(own, "adapted")
    assert all(folder.is_relative_to(own.folder) for folder in adapters_of(rewriter, system))
    assert "5" in rewrite(own, "It is 5 now.", ["We must act now."]).text


@each_lesson
def test_one_parameters_cell_all_of_which_is_read(lesson):
    (parameters,) = cells(lesson, "parameters")
    names = re.findall(r"^(\w+) =", parameters.source, flags=re.MULTILINE)
    assert any(f"start({', '.join(names)})" in cell.source for cell in cells(lesson))


def test_plain_papermill_parameters_change_the_recorded_run(tmp_path):
    parameters = ["-p", "profile", "smoke", "-p", "run_dir", tmp_path / "run", "-p", "seed", 7]
    result = call("papermill", LESSONS[0], tmp_path / "out.ipynb", *parameters, "-y", "overrides: {corpus.texts: 5}")
    assert result.returncode == 0, result.stderr
    recorded = Run.read(tmp_path / "run").record("corpus")["settings"]
    assert (recorded["seed"], recorded["corpus"]["texts"]) == (7, 5)


def test_nbval_passes_on_a_warm_run_and_computes_nothing_again(smoke):
    before = {path: path.stat().st_mtime_ns for path in smoke.folder.glob("*/stage.json")}
    result = nbval(smoke.folder, "--numprocesses=2", "--dist=loadscope", *LESSONS)
    assert result.returncode == 0, result.stdout
    assert {path: path.stat().st_mtime_ns for path in before} == before


def test_nbval_passes_on_a_cold_run_but_for_a_wrong_worked_value(tmp_path):
    text = LESSONS[3].read_text(encoding="utf-8")
    assert text.count("reward: 1.0160") == 1
    (tmp_path / "wrong.ipynb").write_text(text.replace("reward: 1.0160", "reward: 1.0161"), encoding="utf-8")
    result = nbval(tmp_path / "cold", LESSONS[3], tmp_path / "wrong.ipynb")
    assert re.search(r"^1 failed, \d+ passed", result.stdout, flags=re.MULTILINE), result.stdout
    assert "Cell outputs differ" in result.stdout and "1.0161" in result.stdout


@each_lesson
def test_committed_lessons_hold_clean_outputs_and_a_worked_example(lesson):
    assert all(cell.execution_count for cell in cells(lesson) if cell.cell_type == "code")
    worked = cells(lesson, "nbval-check-output")
    assert worked and all(cell.outputs for cell in worked)
    outputs = [output for cell in cells(lesson) for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert not any(output.output_type == "error" or output.get("name") == "stderr" for output in outputs)


@pytest.mark.parametrize("lesson", LESSONS[2:7], ids=lambda path: path.stem)
def test_training_lessons_give_a_range_to_expect(lesson):
    prose = " ".join(cell.source for cell in cells(lesson) if cell.cell_type == "markdown")
    assert re.search(r"Expect [^.]*\d\.\d+ (to|and) \d\.\d+", prose)


def test_only_a_laptop_run_of_todays_code_is_published(smoke, tmp_path):
    with pytest.raises(UserError, match="Only the laptop profile"):
        publish(smoke, tmp_path)
    executed = smoke.folder / "executed" / LESSONS[0].name
    assert "profile smoke" in nbformat.writes(with_outputs(LESSONS[0], executed))
    with pytest.raises(UserError, match="has changed"):
        with_outputs(LESSONS[1], executed)
