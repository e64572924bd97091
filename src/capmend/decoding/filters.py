"""Logit filters: what the beam search blocks and penalises before it chooses the next words."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from capmend.decoding.sampling import NEVER_WRITTEN
from capmend.text.vocabulary import PAD


class Prefixes(NamedTuple):
    """The n captions that are being continued."""

    words: Tensor  # (n, t)
    words_left: int


#: From the next token's log-probabilities (n, V) to those that the search goes by. It may write to them.
LogitFilter = Callable[[Tensor, Prefixes], Tensor]


def block_specials(log_probs: Tensor, prefixes: Prefixes) -> Tensor:
    log_probs[:, NEVER_WRITTEN] = -torch.inf
    return log_probs


def block_ngrams(n: int, log_probs: Tensor, prefixes: Prefixes) -> Tensor:
    """Block each word that would repeat a run of n words."""
    words = prefixes.words
    if 0 < n <= words.shape[1]:
        grams = words.unfold(1, n, 1)
        repeats = (grams[..., :-1] == words[:, None, words.shape[1] - n + 1 :]).all(2)
        log_probs.scatter_(1, grams[..., -1].masked_fill(~repeats, PAD), -torch.inf)
    return log_probs


def penalise_repeats(penalties: Tensor, log_probs: Tensor, prefixes: Prefixes) -> Tensor:
    """Take its penalty (V,) off each word that a caption already has."""
    words = prefixes.words
    return log_probs.scatter_(1, words, log_probs.gather(1, words) - penalties[words])
