"""An editor's pointer: it keeps its place in the draft, and can write the draft's own words.

The Edit paper copies memory cells alone, and takes tens of thousands of steps to learn which word a cell
holds. This is a pointer-generator (See et al. 2017) with location-aware attention (Chorowski et al. 2015).
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from capmend.models.context import Context
from capmend.models.layers import StepLinear, at_least_float
from capmend.models.rows import RowLayout, Tensors
from capmend.models.settings import DecoderSettings
from capmend.text.vocabulary import END, PAD, START

FIRST_CUES = (3.0, 1.0, 0.0, 1.0)  # their weights before training, set by hand to read a draft in order
ANYWHERE = 0.01  # the chance that the place was lost
MEAN_SCALE = 3.0  # about one word in three has any support
LEAST_WEIGHT = 1e-4  # keeps log finite
MOST_LOG_BOOST = 30.0  # keeps exp finite


@dataclass(frozen=True)
class Copies:
    """The draft words that n rows may write. Word i weighs α_i · exp(b_i) · P(d_i)^τ against P's total of 1.

    With τ = 0 that is a mixture. With τ > 0, a draft word that the image makes unlikely is less often kept.
    """

    words: Tensor  # (n, N)
    alignment: Tensor  # (n, N) α
    trust: Tensor  # (n, N) b
    exponent: Tensor  # (n, 1) τ

    def boosts(self, log_p: Tensor) -> tuple[Tensor, Tensor]:
        """From log P of `words`: each one's weight over its P (n, N), and the log of the total (n, 1)."""
        boost = self.alignment * (self.trust + (self.exponent - 1) * log_p).clamp_max(MOST_LOG_BOOST).exp()
        return boost, (boost * log_p.exp()).sum(1, keepdim=True).log1p()

    def gain(self, boost: Tensor, words: Tensor) -> Tensor:
        """What the draft adds to the log-weight of words (n, C)."""
        return ((words[:, :, None] == self.words[:, None]) * boost[:, None]).sum(2).log1p()

    def misalignment(self, words: Tensor) -> Tensor:
        """For words (n,) that the draft has, −log of the alignment's weight on them; 0 for the others."""
        same = self.words == words[:, None]
        return -((self.alignment * same).sum(1) + LEAST_WEIGHT).log() * same.any(1)

    def mix(self, log_probs: Tensor) -> Tensor:
        """(n, V)"""
        boost, log_total = self.boosts(log_probs.gather(1, self.words))
        uses = (self.words[:, :, None] == self.words[:, None]).sum(2)
        return (log_probs - log_total).scatter_add_(1, self.words, self.gain(boost, self.words) / uses)


class Pointer(nn.Module):
    def __init__(self, settings: DecoderSettings) -> None:
        super().__init__()
        self.support_size = 2 * (settings.evidence + 2) if settings.evidence else 0
        self.support = nn.Linear(self.support_size, settings.embedding) if settings.evidence else None
        self.cues = StepLinear(settings.hidden, len(FIRST_CUES))
        self.gate = nn.Linear(settings.hidden, 2)
        self.trust = nn.Linear(settings.hidden + self.support_size, 1, bias=False)
        with torch.no_grad():
            self.cues.bias.copy_(torch.tensor(FIRST_CUES))

    def image_support(self, context: Context, draft: Tensor) -> Tensor:
        """For each draft word (B, N, ·): whether it is recalled, its lexicon score, and its evidence.

        Their means over the draft follow, which tell from the first word on if it is another image's.
        """
        own, real = context.pooled.new_zeros(*draft.shape, self.support_size // 2), (draft != PAD)[..., None]
        if self.support_size and context.recalled is not None and context.evidence is not None:
            same = ((draft[:, :, None] == context.recalled[:, None]) & real).to(own)
            own[..., 0], own[..., 2:] = same.sum(2), same @ context.evidence
        if self.support_size and context.word_scores is not None:
            own[..., 1] = context.word_scores.gather(1, draft) / 2
        mean = (own * real).sum(1, keepdim=True) / real.sum(1, keepdim=True)
        return torch.cat([own, MEAN_SCALE * mean.expand_as(own)], 2)

    def encode(self, draft: Tensor, states: Tensor, support: Tensor) -> Tensors:
        return {
            "draft_words": draft,
            "draft_before": functional.pad(draft[:, :-1], (1, 0), value=START),
            "draft_trust": self.trust(torch.cat([states, support], 2))[..., 0],
        }

    def place(self, encoded: Tensors, state: Tensors, h: Tensor, rows: RowLayout) -> Tensor:
        """What the last alignment and the last word add to each draft word's score (n, N)."""
        last = state["alignment"]  # all zero at first
        onward = torch.cat([1 - last.sum(1, keepdim=True), last[:, :-1]], 1)
        follows = (rows.take(encoded["draft_before"]) == state["word"][:, None]).to(last)
        both = (onward + ANYWHERE) * follows
        cues = torch.stack([both / (both.sum(1, keepdim=True) + ANYWHERE), onward, last, follows], 2)
        return (cues * self.cues(h)[:, None]).sum(2)

    def copies(self, encoded: Tensors, h: Tensor, alignment: Tensor, rows: RowLayout) -> Copies:
        shift, exponent = at_least_float(self.gate(h)).chunk(2, 1)
        trust = shift + rows.take(encoded["draft_trust"])
        return Copies(rows.take(encoded["draft_words"]), alignment, trust, exponent.sigmoid())


def ended(draft: Tensor) -> Tensor:
    """With END after each draft, so that stopping can be copied too."""
    return functional.pad(draft, (0, 1), value=PAD).scatter_(1, (draft != PAD).sum(1, keepdim=True), END)
