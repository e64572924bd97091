"""One batched beam search for every decoder."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import torch
from pydantic import Field, PositiveInt
from torch import Tensor

from capmend.decoding import filters as logit
from capmend.decoding.constraints import Constraints
from capmend.decoding.filters import LogitFilter, Prefixes
from capmend.decoding.sampling import start_tokens
from capmend.errors import CapmendError
from capmend.models.context import Context
from capmend.models.decoder import Stepper
from capmend.models.layers import without_dropout
from capmend.models.rows import select
from capmend.support.settings import Settings
from capmend.text.vocabulary import END, PAD


class SearchSettings(Settings):
    beam: PositiveInt = 3
    max_words: PositiveInt = 20
    length_penalty: float = Field(0.0, ge=0)  # score = log-probability / tokens ** length_penalty
    block_ngrams: int = Field(3, ge=0)  # no run of this many words comes twice; 0 allows any
    repeat_penalty: float = Field(0.0, ge=0)  # off the log-probability of a content word that comes again

    def filters(self, rules: Constraints | None) -> list[LogitFilter]:
        filters: list[LogitFilter] = [logit.block_specials, partial(logit.block_ngrams, self.block_ngrams)]
        if rules and self.repeat_penalty:
            filters.append(partial(logit.penalise_repeats, self.repeat_penalty * rules.content))
        return [rules.restrict, *filters] if rules else filters


@dataclass(frozen=True)
class Hypothesis:
    tokens: list[int]  # without END
    score: float


class _Best:
    """The best `size` captions of each image so far."""

    def __init__(self, images: int, size: int, max_words: int, device: torch.device) -> None:
        self.score = torch.full((images, size), -torch.inf, device=device)
        self.words = torch.full((images, size, max_words), PAD, device=device)
        self.seen = torch.zeros(images, dtype=torch.long, device=device)

    def offer(self, images: Tensor, words: Tensor, log_prob: Tensor, divisor: float) -> None:
        """Consider words (b, K, t) with log_prob (b, K), which is −∞ where there is no caption."""
        log_prob = log_prob.float()
        words = torch.nn.functional.pad(words, (0, self.words.shape[2] - words.shape[2]), value=PAD)
        self.score[images], kept = torch.cat([self.score[images], log_prob / divisor], 1).topk(
            self.score.shape[1]
        )
        self.words[images] = torch.cat([self.words[images], words], 1).take_along_dim(kept[..., None], 1)
        self.seen[images] += log_prob.isfinite().sum(1)

    def hypotheses(self) -> list[list[Hypothesis]]:
        return [
            [
                Hypothesis([word for word in words if word != PAD], score)
                for words, score in zip(*image, strict=True)
                if score > -torch.inf
            ]
            for image in zip(self.words.tolist(), self.score.tolist(), strict=True)
        ]


class _Beams(NamedTuple):
    """The live captions of b images, K each."""

    total: Tensor  # (b, K) log-probability so far, −∞ in an unused place
    words: Tensor  # (b, K, t)


def _extend(beams: _Beams, log_probs: Tensor, beam: int) -> tuple[_Beams, Tensor]:
    """The best `beam` continuations, and the row (b, K) that each one continues."""
    gain, tokens = log_probs.topk(min(beam, log_probs.shape[1]))
    options = (beams.total.view(-1, 1) + gain).view(len(beams.total), -1)
    total, picked = options.topk(min(beam, options.shape[1]))
    picked = picked + torch.arange(len(total), device=picked.device)[:, None] * options.shape[1]
    parent = picked // tokens.shape[1]
    words = torch.cat([beams.words.flatten(0, 1)[parent], tokens.flatten()[picked, None]], 2)
    return _Beams(total, words), parent


@torch.no_grad()
def beam_search(
    decoder: Stepper,
    context: Context,
    settings: SearchSettings,
    *,
    constraints: Constraints | None = None,
    n_best: int = 1,
    filters: Sequence[LogitFilter] = (),
) -> list[list[Hypothesis]]:
    """From 1 to `n_best` captions for each image: the finished ones, best first, then any that were cut.

    Hypotheses leave out the prefix of `constraints`, and `constraints.write` gives their text. The repeat
    penalty needs `constraints`, which know the content words. `filters` run after those of `settings`.
    """
    if not len(context.pooled):
        return []
    with without_dropout(decoder):
        rules = constraints and constraints.to(context.pooled.device)
        filters = [*settings.filters(rules), *filters]
        finished, cut = _search(decoder, context, settings, rules, n_best, filters)
    results = [(a + b)[:n_best] for a, b in zip(finished.hypotheses(), cut.hypotheses(), strict=True)]
    if not all(results):
        raise CapmendError(
            "The search found no caption that meets the rules. Loosen them, or widen the beam."
        )
    return results


def _search(
    decoder: Stepper,
    context: Context,
    settings: SearchSettings,
    rules: Constraints | None,
    n_best: int,
    filters: Sequence[LogitFilter],
) -> tuple[_Best, _Best]:
    count, device = len(context.pooled), context.pooled.device
    beam, limit, penalty = max(settings.beam, n_best), settings.max_words, settings.length_penalty
    finished, cut = (_Best(count, n_best, limit, device) for _ in range(2))
    images = torch.arange(count, device=device)  # those still searched
    tokens = start_tokens(context)
    lead, bonus = (rules.lead, rules.bonus) if rules else ([], 0.0)
    beams = _Beams(torch.zeros(count, 1, device=device), tokens.new_tensor(lead).expand(count, 1, -1))
    encoded, state = decoder.start(context)
    for word in lead:
        _, state, _ = decoder.step(encoded, state, tokens)
        tokens = torch.full_like(tokens, word)

    for t in range(limit + 1):
        log_probs, state, _ = decoder.step(encoded, state, tokens)
        prefixes = Prefixes(beams.words.flatten(0, 1), limit - t)
        for logit_filter in filters:
            log_probs = logit_filter(log_probs, prefixes)
        ending = beams.total + log_probs[:, END].view_as(beams.total)
        log_probs[:, END] = -torch.inf
        longer, parent = _extend(beams, log_probs, beam)

        if t:  # A caption ends if that is among the best `beam` moves.
            moves = torch.cat([longer.total, ending], 1)
            ends = ending >= moves.topk(min(beam, moves.shape[1])).values[:, -1:]
            words = beams.words[..., len(lead) :]
            # Less the bonus, a caption with all the required words has its own log-probability again.
            finished.offer(images, words, (ending - bonus).where(ends, -torch.inf), (t + 1) ** penalty)
            if t == limit:
                unended = (beams.total - bonus).where(~ends | ending.isinf(), -torch.inf)
                cut.offer(images, words, unended, t**penalty)
                break

        # An image is done when no live caption can overtake its finished ones. Under a length penalty that
        # is rarely certain, so once a beam's worth have finished, the live ones are judged at their length.
        length = torch.where(finished.seen[images] >= beam, t + 1, limit + 1)
        going = (longer.total.amax(1) / length**penalty > finished.score[images, -1]).nonzero()[:, 0]
        if not len(going):
            break
        beams = _Beams(*select(tuple(longer), going))
        state, tokens = select(state, parent[going].flatten()), beams.words[..., -1].flatten()
        if len(going) < len(images):
            encoded, images = select((encoded, images), going)
    return finished, cut
