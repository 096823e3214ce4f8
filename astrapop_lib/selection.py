"""Choose among several candidate rewrites."""

from collections.abc import Callable, Iterable, Iterator, Sequence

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


def first_faithful(
    requests: Sequence[Request], candidates: Sequence[Iterable[str]], entailment: Entailment, least: float
) -> list[str]:
    """The first candidate that breaks no rule and says the same as the source; failing that, the source.

    Entailment costs the most, so it is asked last, and only until one candidate has passed. The model doubts
    even that some texts follow from themselves, so `least` is a share of what it gives the source.
    """

    def allowed(request: Request, texts: Iterable[str]) -> Iterator[str]:
        seen = {request.source}
        for text in texts:
            if text not in seen and not faults(request.source, text, request.exemplars):
                yield text
            seen.add(text)

    chosen, waiting = [request.source for request in requests], dict(enumerate(map(allowed, requests, candidates)))
    needed = least * entailment.one_way(chosen, chosen)
    while tried := {row: text for row, texts in waiting.items() if (text := next(texts, None))}:
        agreements = entailment([chosen[row] for row in tried], list(tried.values()))
        for (row, text), agreement in zip(tried.items(), agreements, strict=True):
            if agreement >= needed[row]:
                chosen[row] = text
                del waiting[row]
    return chosen
