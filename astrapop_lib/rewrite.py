"""Inference: paraphrase a text to neutral, then transfer it to the target's style."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from astrapop_lib import hardware
from astrapop_lib.config import Settings
from astrapop_lib.corpus.segments import segment
from astrapop_lib.errors import UserError
from astrapop_lib.policy.models import load_policy, load_prompter
from astrapop_lib.policy.sampling import Sample, sample
from astrapop_lib.progress import progress
from astrapop_lib.run import Run, read_json

OPTIMISED = ("ppo", "dpo", "cpo")
SYSTEMS = ("sft", *OPTIMISED)
MAX_CHARACTERS = 1_000_000


def generate(
    settings: Settings,
    adapters: Sequence[Path],
    texts: Sequence[str],
    exemplars: Sequence[Sequence[str]],
    temperature: float,
    seed: Sequence[int],
) -> list[Sample]:
    """Load a model, sample one output per text, and free the model: only one is ever in memory."""
    policy = load_policy(settings, adapters)
    prompts = [policy.prompter.prompt(text, shown) for text, shown in zip(texts, exemplars, strict=True)]
    with progress(f"writing with {adapters[-1].name}", len(prompts)) as bar:
        samples = sample(policy, prompts, temperature, seed, bar.update)
    del policy
    hardware.release_memory()
    return samples


def adapters_of(run: Run, system: str) -> list[Path]:
    """An optimised adapter only makes sense on top of the very SFT adapter that it was trained on."""
    names = ["sft", system] if system in OPTIMISED else [system]
    for name in names:
        if not run.record(name):
            raise UserError(
                f"{run.folder} has no trained {name} adapter. Train it with `astrapop run --out {run.folder}`."
            )
        trained_for = run.record(name)["settings"]["policy"]["model"]
        if trained_for != run.settings.policy.model:
            raise UserError(f"The {name} adapter in {run.folder} was trained for {trained_for}. Finish the run first.")
    if system in OPTIMISED and run.record(system)["inputs"]["sft"] != run.record("sft")["content"]:
        raise UserError(f"SFT was trained again after {system} in {run.folder}. Finish the run, or use the sft system.")
    return [run.folder / name for name in names]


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


def default_system(run: Run) -> str:
    """The system picked on validation authors or, before lesson 9, the one that the course trains last."""
    if run.record("results"):
        return str(read_json(run.folder / "results" / "picked.json"))
    return next((system for system in reversed(SYSTEMS) if run.record(system)), "sft")


@dataclass(frozen=True)
class Rewrite:
    text: str
    segments: int
    kept: int  # segments left as they were, because a model wrote nothing or did not finish


def rewrite(run: Run, document: str, like: Sequence[str], system: str | None = None, seed: int = 0) -> Rewrite:
    """Rewrite a document of any length, segment by segment, in the style of the first texts in `like`."""
    exemplars = [text for text in like if text.strip()][: run.settings.policy.exemplars]
    if not exemplars:
        raise UserError("Give at least one text by the author to imitate.")
    if len(document) > MAX_CHARACTERS:
        raise UserError(f"The text has {len(document):,} characters, and the limit is {MAX_CHARACTERS:,}.")
    system = system or default_system(run)
    adapters_of(run, system)  # a missing adapter should be reported before the paraphraser has done its work
    prompter, limit = load_prompter(run.settings.policy), run.settings.inference.segment_tokens

    def fits(text: str) -> bool:
        return len(prompter.encode(text)) <= limit

    pieces = segment(document, fits)
    parts = [text for text, _ in pieces]
    todo = [
        i for i, (text, is_segment) in enumerate(pieces) if is_segment and fits(text) and any(map(str.isalpha, text))
    ]
    if not todo:
        return Rewrite(document, 0, 0)
    with hardware.reusing_memory():
        neutral = paraphrase(run, [" ".join(parts[i].split()) for i in todo], seed)
        outputs = transfer(run, system, [n.text for n in neutral], [exemplars] * len(todo), seed)
    done = {
        i: o.text
        for i, n, o in zip(todo, neutral, outputs, strict=True)
        if n.stopped and n.text and o.stopped and o.text
    }
    return Rewrite("".join(done.get(i, text) for i, text in enumerate(parts)), len(todo), len(todo) - len(done))
