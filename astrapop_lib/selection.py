"""Choose among several candidate rewrites."""

from collections.abc import Callable, Sequence

from astrapop_lib.corpus.requests import Request
from astrapop_lib.scorers.entailment import Entailment
from astrapop_lib.scorers.facts import faults

Score = Callable[[Sequence[Request], Sequence[str]], Sequence[float]]
Candidates = Sequence[Sequence[str]]  # several for each request


def rank(requests: Sequence[Request], candidates: Candidates, score: Score) -> list[list[str]]:
    """Each request's candidates, the best first. Taking the first of each is best-of-n."""
    asked = [request for request, texts in zip(requests, candidates, strict=True) for _ in texts]
    scores = iter(score(asked, [text for texts in candidates for text in texts]) if asked else [])
    scored = [[(next(scores), text) for text in texts] for texts in candidates]
    return [[text for _, text in sorted(own, reverse=True)] for own in scored]


def best_faithful(
    requests: Sequence[Request], candidates: Candidates, style: Score, entailment: Entailment, least: float
) -> list[str]:
    """The most stylish candidate that breaks no rule and says the same as the source; failing that, the source.

    Entailment costs the most, so it is asked last, and only until one candidate has passed.
    """
    allowed = [
        [text for text in dict.fromkeys(texts) if text != r.source and not faults(r.source, text, r.exemplars)]
        for r, texts in zip(requests, candidates, strict=True)
    ]
    chosen, waiting = [request.source for request in requests], rank(requests, allowed, style)
    while rows := [row for row, texts in enumerate(waiting) if texts]:
        best = [waiting[row].pop(0) for row in rows]
        for row, text, agreement in zip(rows, best, entailment([chosen[row] for row in rows], best), strict=True):
            if agreement >= least:
                chosen[row], waiting[row] = text, []
    return chosen
