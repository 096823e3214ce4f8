"""What is asked of a rewriter."""

from dataclasses import dataclass

Texts = tuple[str, ...]


@dataclass(frozen=True)
class Request:
    """One text to rewrite, with all that the prompt and the reward need."""

    source: str
    neutral: str
    exemplars: Texts
    source_texts: Texts
    target_texts: Texts
