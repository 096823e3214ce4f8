"""Interruptions, second processes, edited notebooks, and failures that need one clear sentence."""

import errno
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
import torch
from huggingface_hub import errors
from support import LESSONS

from astrapop_lib import checkpoints, cli, pipeline
from astrapop_lib.config import OnlineSettings, PpoSettings
from astrapop_lib.corpus.requests import Request
from astrapop_lib.errors import UserError
from astrapop_lib.hub import fetching
from astrapop_lib.policy.models import load_policy, load_prompter, with_new_adapter
from astrapop_lib.run import Run, stage
from astrapop_lib.storage import read_json, replacing
from astrapop_lib.training.fit import trained_parameters
from astrapop_lib.training.online import optimise_online
from astrapop_lib.training.ppo import Ppo

REQUESTS = [Request(f"source {i}", f"neutral {i}", ("like",), (), ()) for i in range(12)]
METHODS = {
    "online": lambda policy, reward: optimise_online(policy, REQUESTS, reward, OnlineSettings(batch=2, warmup=0), 0),
    "ppo": lambda policy, reward: Ppo(policy, reward, PpoSettings(batch=4, samples=2), 0).train(REQUESTS, dict),
}


@pytest.mark.parametrize("method", METHODS)
def test_interrupted_training_carries_on_to_the_same_weights(tiny_settings, tmp_path, monkeypatch, method):
    monkeypatch.setattr(checkpoints, "SECONDS", 0)

    def attempt(folder, calls):
        def reward(requests, texts):
            if not calls:
                raise KeyboardInterrupt
            calls.pop()
            return [text.count("e") + len(text) / 100 for text in texts]

        torch.manual_seed(0)
        policy = with_new_adapter(load_policy(tiny_settings), tiny_settings.lora)
        folder.mkdir(exist_ok=True)
        with checkpoints.kept_in(folder):
            return METHODS[method](policy, reward), trained_parameters(policy.model)

    history, weights = attempt(tmp_path / "whole", [1] * 3)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            attempt(tmp_path / "broken", [1])
    resumed_history, resumed = attempt(tmp_path / "broken", [1])
    pd.testing.assert_frame_equal(history, resumed_history)
    assert all(map(torch.equal, weights, resumed))


def test_checkpoints_of_other_settings_are_not_used(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "SECONDS", 0)
    seen = []

    @stage("counting", settings=["dpo"])
    def counting(run, out):
        for step, _ in checkpoints.resumable("abc"):
            seen.append(step)
            if len(seen) in (2, 4):
                raise KeyboardInterrupt

    for beta in (1, 2):
        with pytest.raises(KeyboardInterrupt):
            counting(Run.open("smoke", tmp_path, {"dpo.beta": beta}))
    record = read_json(counting(Run.open("smoke", tmp_path)) / "stage.json")
    assert seen == [0, 1, 0, 1, 1, 2] and not list(tmp_path.glob(".counting.checkpoints"))
    assert record["versions"]["torch"] and record["settings"]["seed"] == 0


def test_two_callers_compute_a_stage_once(tmp_path):
    run, computed, together = Run.open("smoke", tmp_path), [], threading.Barrier(2)
    once = stage("once")(lambda run, out: computed.append(out))

    def call(_):
        together.wait()
        return once(run)

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(call, range(2))) == [tmp_path / "once"] * 2
    assert len(computed) == 1


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(OSError), replacing(tmp_path / "a") as partial:
        partial.write_text("ne")
        raise OSError
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_an_edited_executed_lesson_is_kept(tmp_path):
    def execute(text):
        (tmp_path / "new").write_text(text)
        pipeline._keep(tmp_path / "new", tmp_path / "01.ipynb")
        return {path.name: path.read_text() for path in tmp_path.glob("*.ipynb")}

    execute("first")
    assert execute("second") == {"01.ipynb": "second"}
    (tmp_path / "01.ipynb").write_text("mine")
    assert execute("third") == {"01.ipynb": "third", "01.edited-1.ipynb": "mine"}


def test_init_copies_the_lessons_and_overwrites_none(tmp_path):
    assert cli.main(["init", str(tmp_path)]) == 0
    (tmp_path / "notebooks" / LESSONS[0].name).write_text("mine")
    assert cli.main(["init", str(tmp_path)]) == 0
    copies = sorted((tmp_path / "notebooks").iterdir())
    assert [path.read_bytes() for path in copies] == [b"mine", *(path.read_bytes() for path in LESSONS[1:])]


def test_a_missing_model_is_named(tiny_settings):
    with pytest.raises(UserError, match="^There is no model called /no/such/folder"):
        load_prompter(tiny_settings.policy.model_copy(update={"model": "/no/such/folder"}))


@pytest.mark.parametrize(
    "cause, message", [(errors.GatedRepoError, "is gated"), (errors.LocalEntryNotFoundError, "network")]
)
def test_the_hubs_refusals_are_explained(cause, message):
    with pytest.raises(UserError, match=message), fetching("a/b"):
        raise OSError("a page of advice") from cause.__new__(cause)


def test_a_full_disk_gets_one_sentence(monkeypatch, capsys):
    def fail(_):
        raise RuntimeError(f"Error while serializing: I/O error: {os.strerror(errno.ENOSPC)} (os error 28)")

    monkeypatch.setattr(cli, "_init", fail)
    assert cli.main(["init", "anywhere"]) == 1
    assert capsys.readouterr().err == "astrapop: The disk is full: free some space, and run this again.\n"
