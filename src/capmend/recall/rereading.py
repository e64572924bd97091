"""A trained matcher's Bi-LSTM, arranged for reading many captions with no gradient."""

import numpy as np
import torch

from capmend.recall.matcher import CaptionMatcher, Read
from capmend.text.vocabulary import PAD


class Rereader:
    """Gives what the matcher's `read` gives. A word's gates are looked up; both directions step together."""

    @torch.no_grad()
    def __init__(self, matcher: CaptionMatcher) -> None:
        self.key = matcher.key
        words = matcher.embedding.weight
        # tanh(x) = 2σ(2x) − 1, so with the candidate's input doubled, one σ serves all four gates.
        doubled = words.new_tensor([1, 1, 2, 1]).repeat_interleave(matcher.settings.hidden)
        directions = matcher.rnn.all_weights
        self.gates = torch.cat([(words @ w.T + a + b) * doubled for w, _, a, b in directions])  # (2V, 4H)
        self.recurrent = torch.stack([w.T * doubled for _, w, _, _ in directions])  # (2, H, 4H)

    @torch.no_grad()
    def __call__(self, tokens: np.ndarray) -> Read:
        """From a `token_table` (C, T)."""
        mask = tokens != PAD
        lengths, hidden = mask.sum(1), self.recurrent.shape[1]
        mask, order = mask[:, : lengths.max()], np.argsort(-lengths, kind="stable")
        step, rank = mask[order].T.nonzero()
        caption, place = order[rank], np.stack([step, lengths[order[rank]] - 1 - step])
        direction = np.arange(2)[:, None]
        rows = self._tensor(tokens[caption, place] + direction * (len(self.gates) // 2))
        seats = self._tensor(2 * (caption * mask.shape[1] + place) + direction)

        h = c = self.gates.new_zeros(2, len(tokens), hidden)
        written = []
        for running in rows.split(mask.sum(0).tolist(), 1):
            count = running.shape[1]
            gates = torch.embedding(self.gates, running).baddbmm_(h[:, :count], self.recurrent)
            i, f, g, o = gates.sigmoid_().chunk(4, 2)
            c = (f * c[:, :count]).addcmul_(i, g, value=2).sub_(i)
            h = (2 * c).sigmoid_().mul_(2).sub_(1).mul_(o)
            written.append(h)
        states = h.new_zeros(2 * mask.size, hidden)
        states.index_copy_(0, seats.flatten(), torch.cat(written, 1).flatten(0, 1))
        states = states.view(*mask.shape, -1)
        return Read(states, self.key(states), self._tensor(mask))

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(array, device=self.gates.device)
