"""One batched beam search for every decoder."""

from dataclasses import dataclass

import torch
from pydantic import Field, PositiveInt
from torch import Tensor

from capmend.decoding.sampling import NEVER_WRITTEN, start_tokens
from capmend.models.context import Context
from capmend.models.decoder import Stepper
from capmend.models.layers import without_dropout
from capmend.models.rows import select
from capmend.settings import Settings
from capmend.text.vocabulary import END, PAD


class SearchSettings(Settings):
    beam: PositiveInt = 3
    max_words: PositiveInt = 20
    length_penalty: float = Field(0.0, ge=0)  # score = log-probability / tokens ** length_penalty
    block_ngrams: int = Field(3, ge=0)  # no run of this many words comes twice; 0 allows any


@dataclass(frozen=True)
class Hypothesis:
    tokens: list[int]  # without END
    score: float
    log_prob: float
    finished: bool  # False when it was cut at the word limit


class _Best:
    """The best `size` captions of each image so far."""

    def __init__(self, images: int, size: int, max_words: int, device: torch.device) -> None:
        self.score = torch.full((images, size), -torch.inf, device=device)
        self.log_prob = self.score.clone()
        self.words = torch.full((images, size, max_words), PAD, device=device)
        self.seen = torch.zeros(images, dtype=torch.long, device=device)

    def offer(self, images: Tensor, words: Tensor, log_prob: Tensor, divisor: float) -> None:
        """Consider words (b, K, t) with log_prob (b, K), which is −∞ where there is no caption."""
        log_prob = log_prob.float()
        words = torch.nn.functional.pad(words, (0, self.words.shape[2] - words.shape[2]), value=PAD)
        self.score[images], kept = torch.cat([self.score[images], log_prob / divisor], 1).topk(
            self.score.shape[1]
        )
        self.log_prob[images] = torch.cat([self.log_prob[images], log_prob], 1).gather(1, kept)
        self.words[images] = torch.cat([self.words[images], words], 1).take_along_dim(kept[..., None], 1)
        self.seen[images] += log_prob.isfinite().sum(1)

    def hypotheses(self, finished: bool) -> list[list[Hypothesis]]:
        return [
            [
                Hypothesis([word for word in words if word != PAD], score, log_prob, finished)
                for words, score, log_prob in zip(*image, strict=True)
                if score > -torch.inf
            ]
            for image in zip(self.words.tolist(), self.score.tolist(), self.log_prob.tolist(), strict=True)
        ]


def _block_repeats(log_probs: Tensor, words: Tensor, n: int) -> None:
    """Forbid each word that would repeat an n-gram of words (rows, t)."""
    if 0 < n <= words.shape[1]:
        grams = words.unfold(1, n, 1)
        repeats = (grams[..., :-1] == words[:, None, words.shape[1] - n + 1 :]).all(2)
        log_probs.scatter_(1, grams[..., -1].masked_fill(~repeats, PAD), -torch.inf)


@torch.no_grad()
def beam_search(
    decoder: Stepper, context: Context, settings: SearchSettings, *, constraints: None = None, n_best: int = 1
) -> list[list[Hypothesis]]:
    """Up to `n_best` captions for each image: the finished ones, best first, then any that were cut."""
    count, device = len(context.pooled), context.pooled.device
    beam, limit, penalty = max(settings.beam, n_best), settings.max_words, settings.length_penalty
    finished, cut = (_Best(count, n_best, limit, device) for _ in range(2))
    images = torch.arange(count, device=device)
    tokens = start_tokens(context)
    words = tokens.new_zeros(count, 1, 0)
    total = torch.zeros(count, 1, device=device)
    with without_dropout(decoder):
        memory, state = decoder.start(context)
        for t in range(limit + 1):
            log_probs, state, _ = decoder.step(memory, state, tokens)
            ending = total + log_probs[:, END].view_as(total)
            log_probs[:, [*NEVER_WRITTEN, END]] = -torch.inf
            _block_repeats(log_probs, words.flatten(0, 1), settings.block_ngrams)
            gain, choice = log_probs.topk(min(beam, log_probs.shape[1]))
            options = (total.view(-1, 1) + gain).view(len(images), -1)
            best, picked = options.topk(min(beam, options.shape[1]))
            if t:
                both = torch.cat([best, ending], 1)
                bar = both.topk(min(beam, both.shape[1])).values[:, -1:]
                finished.offer(
                    images, words, ending.masked_fill(ending < bar, -torch.inf), (t + 1) ** penalty
                )
            if t == limit:
                cut.offer(images, words, total.masked_fill(ending >= bar, -torch.inf), t**penalty)
                break
            worst = finished.score[images, -1]
            reach = torch.where(finished.seen[images] >= beam, t + 1, limit + 1) ** penalty
            going = (best[:, 0] / reach > worst).nonzero()[:, 0]
            if not len(going):
                break
            parent = (going[:, None] * total.shape[1] + picked[going] // gain.shape[1]).flatten()
            tokens = choice.view(len(images), -1).gather(1, picked)[going].flatten()
            total, state = best[going], select(state, parent)
            words = torch.cat([words.flatten(0, 1)[parent], tokens[:, None]], 1).unflatten(0, total.shape)
            if len(going) < len(images):
                memory, images = select((memory, images), going)
    return [(a + b)[:n_best] for a, b in zip(finished.hypotheses(True), cut.hypotheses(False), strict=True)]
