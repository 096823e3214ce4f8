"""Reasons to leave a paraphrase out of training."""

import re

from astrapop_lib.config import FilterSettings
from astrapop_lib.teacher.cache import Reply

_ABOUT_THE_TASK = re.compile(
    r"\b(paraphrase[ds]?|the passage|neutral style|as an ai)\b|^(rewrite|passage):", re.IGNORECASE
)


def fault(text: str, reply: Reply, meaning: float, limits: FilterSettings) -> str:
    """The first check that a paraphrase fails, or an empty string. `meaning` is its cosine with the text."""
    shorter, longer = sorted([len(text.split()), len(reply.text.split())])
    failed = {
        "empty": not reply.text,
        "cut off": not reply.complete,
        "copied": reply.text == text,
        "talks about the task": bool(_ABOUT_THE_TASK.search(reply.text)) and not _ABOUT_THE_TASK.search(text),
        "length": longer > limits.max_length_ratio * shorter,
        "meaning": meaning < limits.min_meaning,
    }
    return next((name for name, fails in failed.items() if fails), "")
