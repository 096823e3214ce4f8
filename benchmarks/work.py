"""The rows that both arms work on. They are the test authors', on which nothing was tuned; no weights are kept."""

import pandas as pd
from transformers import AutoConfig

from astrapop_lib import hardware
from astrapop_lib.corpus.course import load_corpus
from astrapop_lib.corpus.documents import Document
from astrapop_lib.policy.models import load_prompter, lora_config
from astrapop_lib.run import Run
from astrapop_lib.tasks import policy_requests, supervised_rows
from benchmarks.measure import Json

# Rows, and the most per batch, for short and for long texts. Stock's memory sets the batches.
SIZES = {
    "sft": [(30, 15), (10, 5)],
    "sampling": [(16, 16), (4, 4)],
    "dpo": [(16, 8), (8, 4)],
    "cpo": [(16, 8), (8, 4)],
    "rewrite": [(4, 4), (20, 20)],
    "ppo": [(16, 16), (8, 8)],
    "reward": [(96, 96), (96, 96)],
}


def _texts(run: Run) -> dict[str, pd.DataFrame]:
    """A short text is one of a voice's ten shortest messages, and a long one is two sentences of a president."""
    rows = load_corpus(run).query("split == 'test'")
    single = rows[rows["collection"] == "presidents"]
    twos = single.assign(two=single.groupby("author").cumcount() // 2).groupby(["collection", "author", "two"])
    long = twos[["text", "neutral"]].agg(" ".join).reset_index()
    voices = rows[rows["collection"] == "voices"].sort_values("text", key=lambda texts: texts.str.len(), kind="stable")
    return {"short": voices.groupby("author").head(10).sort_index(), "long": long}


def _rows(stage: str, texts: pd.DataFrame, count: int, run: Run, seed: int) -> list[Json]:
    """Rows share their exemplars as they do in the stage itself."""
    settings, shown = run.settings, run.settings.policy.exemplars
    if stage in ("sft", "reward"):
        found = supervised_rows(texts, shown, settings.sft.per_target, seed)[:count]
        return [{"source": n, "exemplars": e, "answers": {"completion": text}} for n, e, text in found]
    per_target = (settings.ppo if stage == "ppo" else settings.pairs).per_target
    return [
        {"source": r.neutral, "exemplars": r.exemplars, "answers": {"chosen": r.source, "rejected": r.neutral}}
        for r in policy_requests(texts, count, shown, per_target, seed)
    ]


def _lora(stage: str, run: Run) -> Json:
    """The arguments of the very configuration that our arm trains."""
    lora, blocks = run.settings.lora, AutoConfig.from_pretrained(run.settings.policy.model).num_hidden_layers
    config = lora_config(lora) if stage == "sft" else lora_config(lora, int(lora.skip * blocks))
    found = {name: getattr(config, name) for name in ("r", "lora_alpha", "exclude_modules", "task_type")}
    return found | {"target_modules": lora.modules, "lora_dropout": lora.dropout if stage == "sft" else 0}


def _case(stage: str, rows: list[Json], batch: int, run: Run) -> Json:
    """`tokens` counts every row in full, as if nothing were shared; for the last three stages, the texts alone."""
    settings, prompter = run.settings, load_prompter(run.settings.policy)
    if stage == "sampling":
        return {"rows": rows, "samples": settings.pairs.samples, "temperature": settings.pairs.temperature}
    if stage in ("sft", "dpo", "cpo"):
        schedule = getattr(settings, stage)
        options = {"learning_rate": schedule.rate} | ({} if stage == "sft" else {"beta": schedule.beta})
        tokens = sum(
            len(prompter.prompt(row["source"], row["exemplars"]).ids + prompter.completion(text))
            for row in rows
            for text in row["answers"].values()
        )
        return {
            "rows": rows,
            "batch": min(batch, schedule.batch),
            "options": options,
            "lora": _lora(stage, run),
            "tokens": tokens,
        }
    texts = [next(iter(row["answers"].values())) for row in rows]
    tokens = sum(len(prompter.encode(text)) for text in texts)
    if stage != "rewrite":
        return {"rows": rows, "tokens": tokens * (settings.ppo.samples if stage == "ppo" else 1)}
    document, inference = "\n\n".join(texts), settings.inference
    parts = Document(document, lambda text: len(prompter.encode(text)) <= inference.segment_tokens)
    return {
        "document": document,
        "segments": parts.segments,
        "like": rows[0]["exemplars"],
        "temperatures": [inference.paraphrase_temperature, inference.temperature],
        "tokens": tokens,
    }


def describe(run: Run) -> Json:
    """For each stage, a warm-up batch of other rows, then the short case and the long one."""
    settings, texts = run.settings, _texts(run)
    work: Json = {}
    for stage, (short, long) in SIZES.items():
        cases = {
            "warm-up": ("short", min(short[1], 10), short[1], 1),
            "short": ("short", *short, 0),
            "long": ("long", *long, 0),
        }
        work[stage] = {
            name: _case(stage, _rows(stage, texts[size], count, run, seed), batch, run)
            for name, (size, count, batch, seed) in cases.items()
        }
    work["setup"] = {
        "run": str(run.folder),
        "model": settings.policy.model,
        "four_bit": settings.policy.four_bit,
        "dtype": str(hardware.dtype(settings.precision)).removeprefix("torch."),
        "device": hardware.device().type,
        **settings.sampling.model_dump(),
    }
    return work
