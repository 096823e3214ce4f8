"""Rewrite by small edits: the phrasebook says which keep the meaning, and the policy says which suit the target.

A small model seldom writes a whole sentence without a slip, but it is good at choosing between two wordings.
"""

import itertools
import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from astrapop_lib.corpus.edits import Edit, apply_edits, clash
from astrapop_lib.corpus.phrasebook import rewordings
from astrapop_lib.corpus.requests import Request, Texts
from astrapop_lib.corpus.twins import twin_lines
from astrapop_lib.corpus.typography import retypings, typed_like
from astrapop_lib.inference import write
from astrapop_lib.policy.models import Policy
from astrapop_lib.policy.variants import Variants, log_odds
from astrapop_lib.progress import progress
from astrapop_lib.scorers.facts import faults

EDIT_LEVEL = 3  # what a one-hop policy is told while it weighs edits
STRANGERS = 6  # other people's texts, which fill up a contrast where the source's author has few
MARK_TEXTS = 3
REWORDING_FLOOR = -10  # log-odds at full strength; an edit with a worse fit seldom reads well
RETYPING_FLOOR = -14
BONUS = 7  # for a change of words, at full strength
LUCK = 0.25  # standard deviation of the noise that makes one seed's rewrite differ from another's


class Option(NamedTuple):
    edit: Edit
    fit: float  # log-odds of the edit against the draft, given the target's texts
    lift: float  # how much lower they are given other people's


def _contrast(request: Request, strangers: Texts) -> Texts:
    own = request.contrast()
    return own + strangers[len(own) : len(request.exemplars) + 1]


def _a_few(texts: Texts, draft: str) -> list[str]:
    """A draft may take only the marks that these have, so that the target's rare ones stay rare."""
    return random.Random(draft).sample(texts, min(len(texts), MARK_TEXTS))


def _drafts(policy: Policy, requests: Sequence[Request], one_hop: bool) -> list[str]:
    """Each source's own words, typed as the policy types them for the target."""
    prompts = [policy.prompter.prompt(r.neutral, r.exemplars, 0 if one_hop else None) for r in requests]
    drafts = []
    for request, sample in zip(requests, write(policy, prompts, 0, [0]), strict=True):
        draft = typed_like(request.source, sample.text)
        sound = sample.stopped and draft.count("(") == request.source.count("(") and not faults(request.source, draft)
        drafts.append(draft if sound else request.source)
    return drafts


def _fits(edit: Edit, fit: float, strength: float) -> bool:
    return strength > 0 and fit > strength * REWORDING_FLOOR if edit.reworded else fit > RETYPING_FLOOR


def _options(
    policy: Policy, requests: Sequence[Request], drafts: Sequence[str], one_hop: bool, strength: float
) -> list[list[Option]]:
    prompter = policy.prompter

    def weigh(label: str, shown: Sequence[Texts], edits: Sequence[Sequence[Edit]]) -> list[dict[Edit, float]]:
        rows = [
            Variants(
                prompter.prompt(request.neutral, texts, EDIT_LEVEL if one_hop else None),
                prompter.completion(draft),
                [prompter.completion(apply_edits(draft, [edit])) for edit in own],
            )
            for request, draft, texts, own in zip(requests, drafts, shown, edits, strict=True)
        ]
        with progress(label, sum(map(bool, edits))) as bar:
            odds = log_odds(policy, rows, bar.update)
        return [dict(zip(own, values.tolist(), strict=True)) for own, values in zip(edits, odds, strict=True)]

    offered = [
        [*(rewordings(draft) if strength else []), *retypings(draft, _a_few(request.target_texts, draft))]
        for request, draft in zip(requests, drafts, strict=True)
    ]
    fits = weigh("weighing edits", [request.exemplars for request in requests], offered)
    plausible = [[edit for edit, fit in own.items() if _fits(edit, fit, strength)] for own in fits]
    training = (text for _, split, text, _ in twin_lines() if split == "train")
    strangers = tuple(itertools.islice(training, 0, 331 * STRANGERS, 331))  # far enough apart to be by six authors
    others = weigh("contrasting", [_contrast(request, strangers) for request in requests], plausible)
    return [
        [Option(edit, fit[edit], fit[edit] - odds) for edit, odds in other.items()]
        for fit, other in zip(fits, others, strict=True)
    ]


def choose(request: Request, draft: str, options: Sequence[Option], strength: float, guidance: float, seed: int) -> str:
    """Make the edits that gain most, as long as they break no rule and do not meet."""
    rng, made = random.Random(f"{seed} {draft}"), list[Edit]()
    gains = {
        edit: fit + guidance * lift + BONUS * strength * edit.reworded + rng.gauss(0, LUCK * (1 + guidance))
        for edit, fit, lift in options
        if _fits(edit, fit, strength)
    }
    for edit in sorted(gains, key=gains.__getitem__, reverse=True):
        if gains[edit] > 0 and not any(clash(draft, edit, other) for other in made):
            made += [] if faults(request.source, apply_edits(draft, [*made, edit]), request.exemplars) else [edit]
    return apply_edits(draft, made)


def candidates(
    policy: Policy, requests: Sequence[Request], one_hop: bool, strength: float, guidance: float, seed: int
) -> list[Iterator[str]]:
    """For each request, rewrites from the boldest down to the draft. Each is made only when it is asked for."""
    drafts = _drafts(policy, requests, one_hop)

    def ladder(request: Request, draft: str, options: Sequence[Option]) -> Iterator[str]:
        for share in (1, 0.7, 0.4, 0.2, 0):
            yield choose(request, draft, options, share * strength, guidance, seed)
        yield draft

    return list(map(ladder, requests, drafts, _options(policy, requests, drafts, one_hop, strength)))
