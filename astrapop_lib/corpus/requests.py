"""What is asked of a rewriter."""

from dataclasses import dataclass, replace

Texts = tuple[str, ...]


@dataclass(frozen=True)
class Request:
    """One text to rewrite, with all that the prompt and the reward need."""

    source: str
    neutral: str
    exemplars: Texts
    source_texts: Texts
    target_texts: Texts
    edits: int | None = None  # how much a one-hop model is asked to change

    def in_one_hop(self, edits: int | None = None) -> "Request":
        """The model reads the source where it would have read the paraphrase."""
        return replace(self, neutral=self.source, edits=edits)
