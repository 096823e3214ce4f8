"""Rewrite documents: cut them into segments, make candidates for each, and keep the boldest faithful one."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from astrapop_lib import hardware
from astrapop_lib.corpus.documents import Document
from astrapop_lib.corpus.files import mix
from astrapop_lib.corpus.requests import Request, Texts
from astrapop_lib.corpus.segments import Fits
from astrapop_lib.corpus.words import edits_for
from astrapop_lib.editing import candidates
from astrapop_lib.errors import UserError
from astrapop_lib.inference import ONE_HOP, adapters_of, find_system, generate, paraphrase
from astrapop_lib.policy.models import load_policy, load_prompter
from astrapop_lib.run import Run
from astrapop_lib.scorers.entailment import Entailment
from astrapop_lib.scorers.vocabulary import is_english
from astrapop_lib.selection import first_faithful

MAX_CHARACTERS = 1_000_000
STYLE_TEXTS = 64  # how many segments stand for an author


@dataclass(frozen=True)
class Rewrite:
    text: str
    segments: int  # of English prose
    kept: int  # segments left as they were, because no candidate was finished and faithful


def _style_texts(documents: Iterable[Document]) -> Texts:
    """The first segment of every text comes before the second of any."""
    segments = mix(*(document.segments for document in documents))
    return tuple(segment for segment in segments if any(map(str.isalpha, segment)))[:STYLE_TEXTS]


def _requests(documents: Sequence[Document], like: Sequence[str], exemplars: int, fits: Fits) -> list[Request]:
    """One for each segment, including those that will not be rewritten."""
    samples = itertools.islice((text for text in like if any(map(str.isalpha, text))), STYLE_TEXTS)
    source, target = _style_texts(documents), _style_texts(Document(text[:20_000], fits) for text in samples)
    if not target:
        raise UserError("Give at least one text by the author to imitate, with more in it than links, code or quotes.")
    shown = target[:exemplars]
    return [Request(text, text, shown, source, target) for document in documents for text in document.segments]


def _paraphrased(run: Run, requests: Sequence[Request], seed: int) -> list[Request]:
    """The first hop of the paper's systems. An unfinished paraphrase counts as an empty one."""
    samples = paraphrase(run, [request.source for request in requests], seed)
    return [replace(r, neutral=s.text if s.stopped else "") for r, s in zip(requests, samples, strict=True)]


def _checked(run: Run, system: str, requests: Sequence[Request], strength: float, seed: int) -> list[str]:
    settings, policy = run.settings.rewriting, load_policy(run.settings, adapters_of(run, system))
    offered = candidates(policy, requests, system in ONE_HOP, strength, settings.guidance, seed)
    entailment = Entailment(settings.entailment_model, run.settings.precision)
    return first_faithful(requests, offered, entailment, settings.min_entailment)


def _unchecked(run: Run, system: str, requests: Sequence[Request], strength: float, seed: int) -> list[str]:
    texts, shown = [request.neutral for request in requests], [request.exemplars for request in requests]
    edits, temperature = edits_for(strength) if system in ONE_HOP else None, run.settings.inference.temperature
    samples = generate(run.settings, adapters_of(run, system), texts, shown, temperature, [seed, 2], edits)
    return [s.text if s.stopped and s.text and r.neutral else r.source for r, s in zip(requests, samples, strict=True)]


def rewrite_jobs(
    run: Run,
    jobs: Sequence[tuple[Sequence[str], Sequence[str]]],
    system: str | None = None,
    seed: int = 0,
    strength: float | None = None,
    checked: bool = True,
) -> list[list[Rewrite]]:
    """As `rewrite`, for many texts at once. A job is (one author's texts, the target's texts)."""
    if (size := max((len(text) for texts, _ in jobs for text in texts), default=0)) > MAX_CHARACTERS:
        raise UserError(f"The text has {size:,} characters, and the limit is {MAX_CHARACTERS:,}.")
    run, system = find_system(run, system)
    settings = run.settings
    adapters_of(run, system)  # a missing adapter should be reported before any work is done
    if strength is not None and not (0 <= strength <= 1 and system in ONE_HOP):
        raise UserError("The strength is a number from 0 to 1, and only the one-hop systems have one.")
    strength = settings.rewriting.strength if strength is None else strength
    exemplars = (settings.onehop if system in ONE_HOP else settings.policy).exemplars
    prompter = load_prompter(settings.policy)

    def fits(text: str) -> bool:
        return len(prompter.encode(text)) <= settings.inference.segment_tokens

    documents = [[Document(text, fits) for text in texts] for texts, _ in jobs]
    requests = [
        r for own, (_, like) in zip(documents, jobs, strict=True) for r in _requests(own, like, exemplars, fits)
    ]
    todo = [request for request in dict.fromkeys(requests) if fits(request.source) and is_english(request.source)]
    choose = _checked if checked else _unchecked
    with hardware.reusing_memory():
        asked = _paraphrased(run, todo, seed) if todo and system not in ONE_HOP else todo
        chosen = choose(run, system, asked, strength, seed) if todo else []
    done, waiting = dict(zip(todo, chosen, strict=True)), iter(requests)

    def finish(document: Document) -> Rewrite:
        own = list(itertools.islice(waiting, len(document.segments)))
        kept = [done[request] == request.source for request in own if request in done]
        return Rewrite(document.render([done.get(request, request.source) for request in own]), len(kept), sum(kept))

    return [[finish(document) for document in own] for own in documents]


def rewrite(
    run: Run,
    document: str,
    like: Sequence[str],
    system: str | None = None,
    seed: int = 0,
    strength: float | None = None,
    checked: bool = True,
) -> Rewrite:
    """Rewrite a document in the style of the texts in `like`.

    `strength` runs from 0 (case and punctuation) to 1 (most words). Unless `checked`, one sample is taken on trust.
    """
    job = [document], [like] if isinstance(like, str) else like
    return rewrite_jobs(run, [job], system, seed, strength, checked)[0][0]
