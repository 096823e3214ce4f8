"""Run a trained system. The paper's take two steps: paraphrase a text to neutral, then transfer it to a style."""

from collections.abc import Sequence
from pathlib import Path

from astrapop_lib import hardware
from astrapop_lib.config import Settings
from astrapop_lib.errors import UserError
from astrapop_lib.policy.models import Policy, load_policy
from astrapop_lib.policy.prompts import Prompt
from astrapop_lib.policy.sampling import Sample, sample
from astrapop_lib.progress import progress
from astrapop_lib.run import Run
from astrapop_lib.storage import read_json

OPTIMISED = ("ppo", "dpo", "cpo")
ONE_HOP = ("onehop", "online", "adapted")
TRAINED_ON = {**dict.fromkeys(OPTIMISED, "sft"), "onehop": "sft", "online": "onehop", "adapted": "online"}


def write(
    policy: Policy, prompts: Sequence[Prompt], temperature: float, seed: Sequence[int], guidance: float = 0
) -> list[Sample]:
    with progress("writing", len(prompts)) as bar:
        return sample(policy, prompts, temperature, seed, bar.update, guidance)


def generate(
    settings: Settings,
    adapters: Sequence[Path],
    texts: Sequence[str],
    exemplars: Sequence[Sequence[str]],
    temperature: float,
    seed: Sequence[int],
    edits: int | None = None,
) -> list[Sample]:
    """Load a model, sample one output per text, and free the model: only one is ever in memory."""
    policy = load_policy(settings, adapters)
    prompts = [policy.prompter.prompt(text, shown, edits) for text, shown in zip(texts, exemplars, strict=True)]
    samples = write(policy, prompts, temperature, seed)
    del policy
    hardware.release_memory()
    return samples


def adapters_of(run: Run, system: str) -> list[Path]:
    """A system's adapters, the lowest first. One only makes sense on top of the very one that it was trained on."""
    below = adapters_of(run, TRAINED_ON[system]) if system in TRAINED_ON else []
    if not (record := run.record(system)):
        if system in ONE_HOP:
            raise UserError(f"{run.folder} has no {system} adapter. Leave out --run to use the shipped one.")
        raise UserError(
            f"{run.folder} has no trained {system} adapter. Train it with `astrapop run --out {run.folder}`."
        )
    if (trained_for := record["settings"]["policy"]["model"]) != run.settings.policy.model:
        raise UserError(f"The {system} adapter in {run.folder} was trained for {trained_for}. Finish the run first.")
    if below and record["inputs"][parent := below[-1].name] != run.record(parent)["content"]:
        raise UserError(
            f"{parent} was trained again after {system} in {run.folder}. Finish the run, or use the {parent} system."
        )
    return [*below, run.folder / system]


def paraphrase(run: Run, texts: Sequence[str], seed: int) -> list[Sample]:
    """Step 1: take the source author's style away."""
    temperature = run.settings.inference.paraphrase_temperature
    return generate(run.settings, adapters_of(run, "paraphraser"), texts, [()] * len(texts), temperature, [seed, 1])


def transfer(
    run: Run, system: str, neutral: Sequence[str], exemplars: Sequence[Sequence[str]], seed: int
) -> list[Sample]:
    """Step 2: put the target author's style on."""
    temperature = run.settings.inference.temperature
    return generate(run.settings, adapters_of(run, system), neutral, exemplars, temperature, [seed, 2])


def find_system(run: Run, system: str | None) -> tuple[Run, str]:
    """The run that holds a system's adapters, and its name. Lesson 11's are a run folder inside the user's."""
    if run.record("adaptation") and (system == "adapted" or not run.record("sft")):
        return Run.read(run.folder / "adapted"), system or read_json(run.folder / "adaptation" / "picked.json")
    return run, system or default_system(run)


def default_system(run: Run) -> str:
    """The one-hop system, or else the one picked on validation authors, or else the one that was trained last."""
    if one_hop := [system for system in ONE_HOP if run.record(system)]:
        return one_hop[-1]
    if run.record("results"):
        return str(read_json(run.folder / "results" / "picked.json"))
    return next((system for system in reversed(OPTIMISED) if run.record(system)), "sft")
