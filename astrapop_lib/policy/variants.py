"""How much likelier a policy finds each of many small variations of one output.

A variant shares all but a few tokens with its draft, so only those few are run through the model.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from astrapop_lib.policy.attention import forward, tree_attention
from astrapop_lib.policy.models import Policy
from astrapop_lib.policy.packing import Pack, round_up
from astrapop_lib.policy.prompts import Ids, Prompt

FOLLOWING = 2  # tokens after a change that are scored with it, since they show whether the sentence can go on
PACK_TOKENS = 4096  # with no activations to keep, a pack can be longer than in training


class Variants(NamedTuple):
    prompt: Prompt
    draft: Ids
    variants: Sequence[Ids]


class _Term(NamedTuple):
    """The log-probability of `token` after the pack's token at `place` counts for or against one variant."""

    variant: int
    place: int
    token: int
    sign: int


def _common(one: Ids, other: Ids) -> int:
    return len(os.path.commonprefix([one, other]))


def _add(packed: Pack, root: list[int], row: Variants, first: int) -> Iterator[_Term]:
    """Write the draft and its variants below the exemplars as a tree. `first` numbers the first variant."""
    windows = []
    for ids in row.variants:
        start = _common(row.draft, ids)
        unscored = max(_common(row.draft[start:][::-1], ids[start:][::-1]) - FOLLOWING, 0)
        windows.append((start, ids[: len(ids) - unscored], len(row.draft) - unscored))
    path, previous, paths = packed.append(row.prompt.own, root), Ids(), {}
    depth = len(path)
    for ids in sorted({row.draft[:-1], *(ids[:-1] for _, ids, _ in windows)}):  # in sorted order is depth first
        shared = _common(previous, ids)
        path, previous = packed.append(ids[shared:], path[: depth + shared]), ids
        paths[ids] = path[depth - 1 :]
    for variant, (start, ids, end) in enumerate(windows, first):
        yield from (_Term(variant, paths[ids[:-1]][i], ids[i], 1) for i in range(start, len(ids)))
        yield from (_Term(variant, paths[row.draft[:-1]][i], row.draft[i], -1) for i in range(start, end))


def _packs(rows: Sequence[Variants]) -> Iterator[tuple[Pack, list[_Term]]]:
    packed, terms, root, shared, first = Pack(), list[_Term](), list[int](), None, 0
    for number, row in enumerate(rows):
        if len(packed.ids) >= PACK_TOKENS:
            yield packed, terms
            packed, terms, shared = Pack(), [], None
        if row.variants:
            if row.prompt.shared != shared:
                root, shared = packed.append(row.prompt.shared, []), row.prompt.shared
            terms += _add(packed, root, row, first)
            packed.rows.append(number)
            first += len(row.variants)
    if terms:
        yield packed, terms


@torch.inference_mode()
def log_odds(
    policy: Policy, rows: Sequence[Variants], on_rows: Callable[[int], object] = lambda rows: None
) -> list[NDArray[np.float32]]:
    """log p(variant) - log p(draft), up to `FOLLOWING` tokens after the change. Keep equal exemplars together."""
    model, counts = policy.model, [len(row.variants) for row in rows]
    odds = torch.zeros(sum(counts), device=model.device)
    for packed, terms in _packs(rows):
        variant, place, token, sign = torch.tensor(terms, device=model.device).T
        places, index = place.unique(return_inverse=True)
        keep = torch.cat([places, places.new_zeros(round_up(len(places), 64) - len(places))])
        ids, positions, visible = packed.tensors(model.device)
        logits = forward(model, ids, positions, tree_attention(visible, model.dtype), logits_to_keep=keep).logits[0]
        totals = torch.cat([part.float().logsumexp(-1) for part in logits.split(16)])
        odds.index_add_(0, variant, sign * (logits[index, token] - totals[index]))
        on_rows(len(packed.rows))
    return [part.numpy() for part in odds.cpu().split(counts)]
