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

    def contrast(self) -> Texts:
        """Exemplars of the source's author: the half that lacks this text, which a policy would only copy."""
        half = len(self.source_texts) // 2
        other = self.source_texts[half:] if self.source in self.source_texts[:half] else self.source_texts[:half]
        return tuple(text for text in other if text != self.source)[: len(self.exemplars)]

    def in_one_hop(self, edits: int | None = None) -> "Request":
        """The model reads the source where it would have read the paraphrase."""
        return replace(self, neutral=self.source, edits=edits)
