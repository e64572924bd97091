"""The Recall paper's text-retrieval module (Eqs. 1-8)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from capmend.models.context import padded
from capmend.recall.settings import MatcherSize
from capmend.text.vocabulary import PAD, UNK

MAX_WORDS = 32  # the matcher reads no further into a caption


class Read(NamedTuple):
    """All that can be computed of captions without an image. The leading axes are any."""

    states: Tensor  # (..., T, H) s_i
    keys: Tensor  # (..., T, A) W_su s_i
    mask: Tensor  # (..., T)


def token_table(captions: Sequence[Sequence[int]]) -> np.ndarray:
    """(captions, MAX_WORDS). An empty caption reads as one unknown word."""
    return padded([ids[:MAX_WORDS] or [UNK] for ids in captions], MAX_WORDS).int().numpy()


class CaptionMatcher(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self, settings: MatcherSize, vocab_size: int, feature_dim: int) -> None:
        super().__init__()
        self.settings = settings
        size = 2 * settings.hidden
        self.register_buffer("mean", torch.zeros(feature_dim))
        self.register_buffer("deviation", torch.ones(feature_dim))
        self.dropout = nn.Dropout(settings.dropout)
        self.image = nn.Linear(feature_dim, size, bias=False)  # W_I
        self.embedding = nn.Embedding(vocab_size, settings.embedding)
        self.rnn = nn.LSTM(settings.embedding, settings.hidden, batch_first=True, bidirectional=True)
        self.key = nn.Linear(size, settings.attention, bias=False)  # W_su
        self.query = nn.Linear(feature_dim, settings.attention, bias=False)  # W_v
        self.score = nn.Linear(settings.attention, 1, bias=False)  # w_s
        nn.init.uniform_(self.embedding.weight, -0.1, 0.1)

    def see(self, pooled: Tensor) -> tuple[Tensor, Tensor]:
        """From raw pooled vectors, f(I) at unit length (Eq. 1) and the attention's query."""
        v = self.dropout((pooled - self.mean) / self.deviation)
        return functional.normalize(self.image(v), dim=-1), self.query(v)

    def read(self, table: Tensor | np.ndarray) -> Read:
        """Eqs. 2-3 on a `token_table` (C, T)."""
        tokens = torch.as_tensor(table, device=self.mean.device)
        lengths = (tokens != PAD).sum(1).cpu()
        packed = pack_padded_sequence(tokens, lengths, batch_first=True, enforce_sorted=False)
        states, _ = self.rnn(packed._replace(data=self.dropout(self.embedding(packed.data))))
        s, _ = pad_packed_sequence(states, batch_first=True)
        return Read(s, self.key(s), tokens[:, : s.shape[1]] != PAD)

    def attend(self, read: Read, query: Tensor) -> Tensor:
        """Eqs. 4-5: α (C, I, T) of C captions under I queries each, from `query` (C or 1, I, A)."""
        u = self.score((read.keys[:, None] + query[:, :, None]).tanh_())[..., 0]
        return u.masked_fill(~read.mask[:, None], -torch.inf).softmax(2)

    def caption_vectors(self, read: Read, query: Tensor) -> Tensor:
        """Eq. 6: g(C) (C, H) at unit length, each caption under its own query (C or 1, A)."""
        return functional.normalize((self.attend(read, query[:, None]) @ read.states)[:, 0], dim=1)

    def similarities(self, f: Tensor, query: Tensor, read: Read) -> Tensor:
        """Eq. 7 for every pair (I, C). No g(C) is formed: f·g is α·(S f), and |g|² is αᵀ(S Sᵀ)α."""
        states = read.states
        # A few captions at a time, so that the attention's inner layer stays in the cache.
        parts = zip(*(part.split(4) for part in read), strict=True)
        alpha = torch.cat([self.attend(Read(*part), query[None]) for part in parts])
        products = (alpha * (states @ f.T).mT).sum(2)
        squares = (alpha * (alpha @ (states @ states.mT))).sum(2)
        return (products * squares.clamp_min(1e-12).rsqrt()).T

    def loss(
        self, pooled: Tensor, tokens: Tensor, same: Tensor, margin: float, *, easy: bool = False
    ) -> Tensor:
        """Eq. 8, summed over pairs of an image and its caption. Where `same` (B, B), a pair is no negative.

        Only the hardest negatives get a gradient, so they are found without one and scored again.
        `easy` takes the mean over all negatives instead.
        """
        (f, query), read = self.see(pooled), self.read(tokens)
        with torch.set_grad_enabled(easy and torch.is_grad_enabled()):
            scores = self.similarities(f, query, read)
        if easy:
            matched = scores.diagonal()
            hinges = (margin + scores - matched[:, None]).relu() + (margin + scores - matched).relu()
            return hinges.masked_fill(same, 0).sum() / len(scores)
        scores = scores.masked_fill(same, -torch.inf)
        captions, images = scores.argmax(1), scores.argmax(0)
        matched = (self.caption_vectors(read, query) * f).sum(1)
        other_caption = (self.caption_vectors(Read(*(part[captions] for part in read)), query) * f).sum(1)
        other_image = (self.caption_vectors(read, query[images]) * f[images]).sum(1)
        hinges = (margin + other_caption - matched).relu() + (margin + other_image - matched).relu()
        return hinges.masked_fill(same.all(1), 0).sum()
