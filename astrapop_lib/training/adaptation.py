"""Train the shipped rewriter further on a small corpus, whose authors are too few to learn from alone."""

import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd

from astrapop_lib.corpus.course import course_rows, texts_by_author
from astrapop_lib.corpus.own import as_table, load_split
from astrapop_lib.corpus.tables import read_table, write_table
from astrapop_lib.corpus.words import edits_for
from astrapop_lib.errors import UserError
from astrapop_lib.inference import adapters_of
from astrapop_lib.policy.models import load_policy, load_prompter, save_adapter, with_new_adapter
from astrapop_lib.run import Run, stage
from astrapop_lib.scorers.authors import load_embedder
from astrapop_lib.scorers.faithful import FaithfulReward
from astrapop_lib.scorers.meaning import Meaning
from astrapop_lib.scorers.reward import StyleReward
from astrapop_lib.storage import write_json
from astrapop_lib.tasks import requests_toward
from astrapop_lib.teacher.paraphrases import ask_teacher, check_replies
from astrapop_lib.training.fit import batched, fit, save_history
from astrapop_lib.training.onehop import onehop_example, restylings
from astrapop_lib.training.online import optimise_online
from astrapop_lib.training.sft import sft_loss


def shipped_for(run: Run) -> Run:
    """The shipped adapters and their settings, at this run's precision."""
    shipped = Run.shipped()
    return replace(shipped, settings=shipped.settings.model_copy(update={"precision": run.settings.precision}))


def shipped_reward(run: Run) -> StyleReward:
    shipped = shipped_for(run)
    embed = load_embedder(shipped.settings.encoder, run.settings.precision, shipped.folder / "encoder")
    return StyleReward(embed, load_prompter(shipped.settings.policy), shipped.settings.reward)


@stage("passages", settings=["corpus"])
def prepare_passages(run: Run, out: Path) -> None:
    """The user's corpus, split by document."""
    if not run.settings.corpus.path:
        raise UserError("This run has no corpus of your own. Set corpus.path.")
    write_table(as_table(load_split(run.settings, by_document=True), run.settings), out / "passages.jsonl")


def load_passages(run: Run) -> pd.DataFrame:
    return read_table(prepare_passages.output(run) / "passages.jsonl")


def _paraphrased(run: Run, rows: pd.DataFrame) -> pd.DataFrame:
    """The rows with a sound paraphrase, of authors who have at least two: one serves the other as exemplar."""
    checked = check_replies(rows["text"].tolist(), ask_teacher(rows, run), run)
    rows = rows.assign(neutral=checked["neutral"].to_numpy())[checked["fault"].eq("").to_numpy()]
    return rows[rows.duplicated("author", keep=False)]


def _as_run_folder(shipped: Run, out: Path) -> None:
    """An adapter is of use only on those that it was trained on, and a later release may ship others."""
    for folder in adapters_of(shipped, "online"):
        shutil.copytree(folder, out / folder.name, copy_function=shutil.copyfile)
    shutil.copyfile(shipped.folder / "run.json", out / "run.json")
    inputs = {"online": shipped.record("online")["content"]}
    write_json(out / "adapted" / "stage.json", {"settings": shipped.record("online")["settings"], "inputs": inputs})


@stage("adapted", settings=["teacher", "filters", "adaptation"], needs=[prepare_passages])
def train_adapted(run: Run, out: Path) -> None:
    """Imitate the authors' texts, and then learn by CPO to turn the course's authors' texts into theirs."""
    settings, seed, shipped = run.settings.adaptation, run.settings.seed, shipped_for(run)
    onehop, online, lora = shipped.settings.onehop, shipped.settings.online, shipped.settings.lora
    own = load_passages(run).query("split == 'train'")
    paired = _paraphrased(run, own.head(settings.rows // 2))
    policy = with_new_adapter(load_policy(shipped.settings, adapters_of(shipped, "online")), lora, lora.skip)

    # Half of the rows are like those of the shipped adapters, so that the policy goes on reading its exemplars.
    mixture = {"rows": min(settings.rows, 6 * len(paired)), "corpus": 0.5, "wordings": 0.25, "twins": 0.25}
    rows = restylings(paired, onehop.model_copy(update=mixture), seed)
    batches = batched([onehop_example(policy.prompter, row) for row in rows], settings.batch)
    imitation = fit("imitating", policy.model, sft_loss, batches, dict, settings, seed)

    course = course_rows(seed).query("split == 'train'")
    targets = texts_by_author(own)
    requests = requests_toward(targets, course, settings.prompts, onehop.exemplars, online.per_target, seed)
    requests = [request.in_one_hop(edits_for(online.strength)) for request in requests]
    meaning = Meaning(shipped.settings.filters.meaning_model, run.settings.precision)
    reward = FaithfulReward(shipped_reward(run), meaning, online.meaning, online.faults)
    rounds = online.model_copy(update={"rounds": 2, "samples": 4, "batch": 8})
    preference = optimise_online(policy, requests, reward, rounds, seed)

    save_history(pd.concat([imitation.assign(round=0), preference]).dropna(subset="loss"), out)
    save_adapter(policy, out / "adapted")
    _as_run_folder(shipped, out)
