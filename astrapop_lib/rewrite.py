"""Rewrite documents: cut them into segments, sample candidates for each, and keep the best faithful one."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from astrapop_lib import hardware
from astrapop_lib.corpus.documents import Document
from astrapop_lib.corpus.files import mix
from astrapop_lib.corpus.requests import Request, Texts
from astrapop_lib.corpus.segments import Fits
from astrapop_lib.corpus.words import edits_for
from astrapop_lib.errors import UserError
from astrapop_lib.inference import ONE_HOP, adapters_of, default_system, paraphrase, transfer, write
from astrapop_lib.policy.models import load_policy, load_prompter
from astrapop_lib.run import Run
from astrapop_lib.scorers.authors import load_embedder
from astrapop_lib.scorers.entailment import Entailment
from astrapop_lib.scorers.reward import StyleReward
from astrapop_lib.scorers.vocabulary import is_english
from astrapop_lib.selection import best_faithful
from astrapop_lib.splicing import splice

MAX_CHARACTERS = 1_000_000
STYLE_TEXTS = 64  # how many segments stand for an author when candidates are ranked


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


def _samples(run: Run, system: str, requests: Sequence[Request], edits: Sequence[int], seed: int) -> list[list[str]]:
    """Each request's finished samples, one for each of the `edits`. Only a one-hop system heeds their levels."""
    if system in ONE_HOP:
        policy = load_policy(run.settings, adapters_of(run, system))
        prompts = [policy.prompter.prompt(r.source, r.exemplars, level) for r in requests for level in edits]
        temperature = (run.settings.rewriting if len(edits) > 1 else run.settings.inference).temperature
        samples = write(policy, prompts, temperature, [seed, 2])
        sound = [True] * len(requests)
    else:
        neutral = paraphrase(run, [request.source for request in requests], seed)
        texts, shown = [n.text for n in neutral for _ in edits], [r.exemplars for r in requests for _ in edits]
        samples, sound = transfer(run, system, texts, shown, seed), [n.stopped and n.text != "" for n in neutral]
    groups = (samples[start : start + len(edits)] for start in range(0, len(samples), len(edits)))
    return [[s.text for s in group if s.stopped and s.text and ok] for group, ok in zip(groups, sound, strict=True)]


def _checked(run: Run, system: str, requests: Sequence[Request], strength: float, seed: int) -> list[str]:
    settings, precision = run.settings.rewriting, run.settings.precision
    # One sample keeps the words, so that where no edit is sound they still get the target's case and punctuation.
    samples = _samples(run, system, requests, [0] + [edits_for(strength)] * (settings.samples - 1), seed)
    candidates = [
        splice(request.source, own, settings.candidates, strength, settings.min_share, seed)
        for request, own in zip(requests, samples, strict=True)
    ]
    owner = run if run.record("encoder") else Run.shipped()
    embed = load_embedder(owner.settings.encoder, precision, owner.folder / "encoder")
    style = StyleReward(embed, load_prompter(run.settings.policy), run.settings.reward)
    entailment = Entailment(settings.entailment_model, precision)
    return best_faithful(requests, candidates, style, entailment, settings.min_entailment)


def _unchecked(run: Run, system: str, requests: Sequence[Request], strength: float, seed: int) -> list[str]:
    samples = _samples(run, system, requests, [edits_for(strength)], seed)
    return [own[0] if own else request.source for request, own in zip(requests, samples, strict=True)]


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
    system, settings = system or default_system(run), run.settings
    adapters_of(run, system)  # a missing adapter should be reported before any work is done
    if strength is not None and not (0 <= strength <= 1 and system in ONE_HOP):
        raise UserError("The strength is a number from 0 to 1, and only the systems onehop and online have one.")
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
        chosen = choose(run, system, todo, strength, seed) if todo else []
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
