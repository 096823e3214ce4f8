"""The paper's test format: JSON Lines, each with the lists `src_texts` and `tgt_texts`, and then `transferred`."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from astrapop_lib.corpus.files import read_text
from astrapop_lib.errors import UserError


def _job(line: str, lists: Sequence[str]) -> dict[str, Any]:
    job = json.loads(line)
    if not isinstance(job, dict):
        raise ValueError("it is not an object")
    job = {key.strip().lower() if key.strip().lower() in lists else key: value for key, value in job.items()}
    for name in lists:
        texts = job.get(name)
        if not (isinstance(texts, list) and texts and all(isinstance(text, str) for text in texts)):
            raise ValueError(f"{name} must be a list of one or more texts")
    if "transferred" in lists and len(job["transferred"]) != len(job["src_texts"]):
        raise ValueError("transferred and src_texts differ in length")
    return job


def read_jobs(path: Path, rewritten: bool = False) -> list[dict[str, Any]]:
    """Other fields are kept as they are."""
    jobs, lists = [], ["src_texts", "tgt_texts", *(["transferred"] if rewritten else [])]
    for number, line in enumerate(read_text(path).split("\n"), 1):
        try:
            jobs += [_job(line, lists)] if line.strip() else []
        except ValueError as error:
            cause = "it is not JSON" if isinstance(error, json.JSONDecodeError) else error
            raise UserError(
                f"Line {number} of {path} is not a job: {cause}. Each line holds {', '.join(lists)}."
            ) from None
    if not jobs:
        raise UserError(f"{path} holds no jobs.")
    return jobs


def format_jobs(jobs: Sequence[dict[str, Any]]) -> str:
    return "".join(json.dumps(job) + "\n" for job in jobs)
