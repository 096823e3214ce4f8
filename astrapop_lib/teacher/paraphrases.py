"""The stage that gives every text of the corpus a checked, neutral paraphrase."""

from pathlib import Path

import pandas as pd

from astrapop_lib.corpus.course import load_corpus, prepare_corpus
from astrapop_lib.corpus.tables import read_table, write_table
from astrapop_lib.errors import UserError
from astrapop_lib.run import Run, stage
from astrapop_lib.scorers.meaning import meaning_similarity
from astrapop_lib.teacher.cache import Reply
from astrapop_lib.teacher.filters import fault
from astrapop_lib.teacher.local import ask_local
from astrapop_lib.teacher.shipped import ask_shipped

CACHE = "teacher_cache"  # beside the stage's folder, so that it outlives every rerun


def _ask(texts: list[str], run: Run) -> list[Reply]:
    """Nothing is sent anywhere unless `teacher.kind` is `api`."""
    if run.settings.teacher.kind == "api":
        from astrapop_lib.teacher.api import ask_api  # slow to import

        return ask_api(texts, run.settings.teacher, run.folder / CACHE)
    return (ask_local if run.settings.teacher.kind == "local" else ask_shipped)(texts, run.settings, run.folder / CACHE)


def ask_teacher(rows: pd.DataFrame, run: Run) -> list[Reply]:
    """A user's own paraphrases are always kept. The course's are replaced if a teacher is named."""
    keep = run.settings.teacher.kind == "shipped" or run.settings.corpus.path
    given = rows["neutral"].tolist() if keep else [""] * len(rows)
    replies = iter(_ask([text for text, neutral in zip(rows["text"], given, strict=True) if not neutral], run))
    return [Reply(neutral) if neutral else next(replies) for neutral in given]


def check_replies(texts: list[str], replies: list[Reply], run: Run) -> pd.DataFrame:
    """Each reply's text, its cosine with the original, and its fault if it has one."""
    limits, neutral = run.settings.filters, [reply.text for reply in replies]
    meaning = meaning_similarity(limits.meaning_model, run.settings.precision, texts, neutral)
    faults = [fault(*row, limits) for row in zip(texts, replies, meaning.tolist(), strict=True)]
    return pd.DataFrame({"text": texts, "neutral": neutral, "meaning": meaning, "fault": faults})


@stage("paraphrases", settings=["teacher", "filters"], needs=[prepare_corpus])
def collect_paraphrases(run: Run, out: Path) -> None:
    """Test authors are left out: at test time the paraphraser does this job."""
    rows = load_corpus(run).query("split != 'test'").reset_index(drop=True)
    checked = check_replies(rows["text"].tolist(), ask_teacher(rows, run), run)
    write_table(rows[["collection", "author", "split"]].join(checked), out / "paraphrases.jsonl")


def load_paraphrases(run: Run, split: str) -> pd.DataFrame:
    """A split's rows that passed the filters."""
    rows = read_table(collect_paraphrases.output(run) / "paraphrases.jsonl")
    rows = rows[rows["split"] == split]
    if (rows["fault"] != "").all():
        raise UserError(f"No {split} paraphrase passed the filters: {rows['fault'].value_counts().to_dict()}.")
    return rows[rows["fault"] == ""]
