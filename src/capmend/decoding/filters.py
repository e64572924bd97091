"""Logit filters: what the beam search blocks and penalises before it chooses the next words."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from capmend.decoding.constraints import Constraints
from capmend.decoding.sampling import NEVER_WRITTEN
from capmend.text.vocabulary import PAD


class Prefixes(NamedTuple):
    """The n captions that are being continued."""

    words: Tensor  # (n, t)
    position: Tensor  # (n, 2) in the house rules
    words_left: int


#: From the next token's log-probabilities (n, V) to those that the search goes by. It may write to them.
LogitFilter = Callable[[Tensor, Prefixes], Tensor]


def block_specials(log_probs: Tensor, prefixes: Prefixes) -> Tensor:
    log_probs[:, NEVER_WRITTEN] = -torch.inf
    return log_probs


@dataclass(frozen=True)
class BlockBreaches:
    """Blocks each token after which the house rules could no longer be met."""

    rules: Constraints

    def __call__(self, log_probs: Tensor, prefixes: Prefixes) -> Tensor:
        return self.rules.restrict(log_probs, prefixes.position, max(prefixes.words_left, 1))


@dataclass(frozen=True)
class BlockNgrams:
    """Blocks each word that would repeat a run of `size` words."""

    size: int

    def __call__(self, log_probs: Tensor, prefixes: Prefixes) -> Tensor:
        words = prefixes.words
        if words.shape[1] < self.size:
            return log_probs
        grams = words.unfold(1, self.size, 1)
        repeats = (grams[..., :-1] == words[:, None, words.shape[1] - self.size + 1 :]).all(2)
        return log_probs.scatter_(1, grams[..., -1].masked_fill(~repeats, PAD), -torch.inf)


@dataclass(frozen=True)
class PenaliseRepeats:
    """Takes its penalty off each word that a caption already has."""

    penalties: Tensor  # (V,)

    def __call__(self, log_probs: Tensor, prefixes: Prefixes) -> Tensor:
        words = prefixes.words
        return log_probs.scatter_(1, words, log_probs.gather(1, words) - self.penalties[words])
