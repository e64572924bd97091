"""From a backbone's hidden vector to words: the plain output layer, and recall (Recall Eqs. 14-20).

A head feeds nothing back into the recurrence, so training runs it once over all time steps.
"""

from dataclasses import dataclass, field

import torch
from torch import Tensor, nn
from torch.nn import functional

from capmend.models.context import Context
from capmend.models.layers import Attention, Dropout, Words, at_least_float, masked_softmax
from capmend.models.pointer import Copies
from capmend.models.rows import RowLayout, Tensors
from capmend.models.settings import DecoderSettings
from capmend.text.vocabulary import PAD


@dataclass(frozen=True)
class Slot:
    """The recalled-word slot of n rows."""

    words: Tensor  # (n, M)
    weights: Tensor  # (n, M) P^r of each (Eq. 18)
    switch: Tensor  # (n, 1) the logit of s

    def mix(self, log_pv: Tensor, pr: Tensor) -> Tensor:
        """Eq. 20 in log space. Its gradient is finite where P^r = 0."""
        log_pr = pr.clamp_min(torch.finfo(pr.dtype).tiny).log().masked_fill(pr == 0, -torch.inf)
        on, off = functional.logsigmoid(self.switch), functional.logsigmoid(-self.switch)
        return torch.logaddexp(off + log_pv, on + log_pr)

    def at(self, words: Tensor) -> Tensor:
        """P^r of words (n, C)."""
        return ((words[:, :, None] == self.words[:, None]) * self.weights[:, None]).sum(2)


@dataclass(frozen=True)
class Prediction:
    """The next-word distribution of n rows, of which a caller computes only what it needs."""

    output: nn.Linear
    features: Tensor  # (n, ·) the output layer's input
    slot: Slot | None = None
    trace: Tensors = field(default_factory=dict)
    copies: Copies | None = None

    def _log_pv(self) -> Tensor:
        return at_least_float(self.output(self.features)).log_softmax(1)

    def log_probs(self) -> Tensor:
        """(n, V)"""
        log_p = self._log_pv()
        if slot := self.slot:
            mixed = slot.mix(log_p.gather(1, slot.words), slot.at(slot.words))
            log_p = (log_p + functional.logsigmoid(-slot.switch)).scatter_(1, slot.words, mixed)
        return self.copies.mix(log_p) if self.copies else log_p

    def at(self, words: Tensor) -> tuple[Tensor, Tensor]:
        """log P of words (n, C), and the mean of log P^v over the vocabulary (n,), for label smoothing."""
        log_pv, copies = self._log_pv(), self.copies
        wanted = torch.cat([words, copies.words], 1) if copies else words
        log_p = log_pv.gather(1, wanted)
        if self.slot:
            log_p = self.slot.mix(log_p, self.slot.at(wanted))
        if copies:
            boost, log_total = copies.boosts(log_p[:, words.shape[1] :])
            log_p = log_p[:, : words.shape[1]] + copies.gain(boost, words) - log_total
        return log_p, log_pv.mean(1)


class Head(nn.Module):
    """P = softmax(A_o(D(h)))"""

    def __init__(self, inputs: int, vocab_size: int, dropout: float) -> None:
        super().__init__()
        self.dropout = Dropout(dropout)
        self.output = nn.Linear(inputs, vocab_size)

    def encode(self, context: Context, words: Words) -> Tensors:
        return {}

    def forward(self, encoded: Tensors, h: Tensor, x: Tensor, rows: RowLayout) -> Prediction:
        return Prediction(self.output, self.dropout(h))


class RecallHead(Head):
    """The semantic guide, the recalled-word slot and the switch, on top of any backbone."""

    def __init__(self, inputs: int, vocab_size: int, feature_dim: int, settings: DecoderSettings) -> None:
        size, evidence = settings.embedding, settings.evidence
        super().__init__(inputs + size * settings.guide, vocab_size, settings.dropout)
        self.guide = settings.guide
        self.attention = Attention(size, inputs, settings.attention)
        self.image = nn.Linear(feature_dim, settings.attention, bias=False)
        # Evidence shifts each word's key and, by the last output, its score.
        self.evidence = nn.Linear(evidence, settings.attention + 1, bias=False) if evidence else None
        self.switch = nn.Linear(inputs + 2 * size + evidence, 1) if settings.slot else None

    def encode(self, context: Context, words: Words) -> Tensors:
        recalled, evidence = context.recalled, context.evidence
        if recalled is None or not recalled.shape[1]:
            recalled = torch.full((len(context.pooled), 1), PAD, device=context.pooled.device)
            evidence = context.pooled.new_zeros(len(recalled), 1, getattr(self.evidence, "in_features", 0))
        x = words.clean(recalled)  # (B, M, E)
        keys = self.attention.key(x) + self.image(context.pooled)[:, None]
        encoded = {"recalled": recalled, "recalled_x": x, "recalled_keys": keys}
        if self.evidence is not None:
            if evidence is None:
                raise ValueError("this decoder needs Context.evidence")
            shift = self.evidence(evidence)
            encoded.update(recalled_keys=keys + shift[..., :-1], prior=shift[..., -1], evidence=evidence)
        return encoded

    def forward(self, encoded: Tensors, h: Tensor, x: Tensor, rows: RowLayout) -> Prediction:
        words = rows.take(encoded["recalled"])
        scores = self.attention.scores(h, encoded["recalled_keys"], rows)  # Eq. 14
        if self.evidence is not None:
            scores = scores + rows.take(encoded["prior"])
        alpha = masked_softmax(scores, words != PAD)  # Eq. 15
        ctx = rows.pool(alpha, encoded["recalled_x"])  # Eq. 16
        features = self.dropout(torch.cat([ctx, h], 1) if self.guide else h)  # Eq. 17
        if self.switch is None:
            return Prediction(self.output, features, trace={"recalled_weights": alpha})

        inputs = [h, ctx, x] if self.evidence is None else [h, ctx, x, rows.pool(alpha, encoded["evidence"])]
        switch = at_least_float(self.switch(torch.cat(inputs, 1)))  # Eq. 19
        switch = switch.masked_fill((words == PAD).all(1, keepdim=True), -torch.inf)
        trace = {"recalled_weights": alpha, "switch": switch[:, 0].sigmoid()}
        return Prediction(self.output, features, Slot(words, alpha, switch), trace)
