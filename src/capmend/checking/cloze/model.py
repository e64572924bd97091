"""A cloze model: what belongs in a gap of a sentence, given the words on both sides and the image."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from capmend.models.context import Context, padded
from capmend.support.settings import Settings
from capmend.text.vocabulary import END, START

NOTHING, ONE_WORD, SOMETHING_ELSE = range(3)  # what a gap holds; ONE_WORD is one content word
HEADS = 4
FEATURE_SCALE = 0.2  # at full scale, Adam moves the wide projections of the features far too fast


class ClozeSettings(Settings):
    embedding: int = Field(128, ge=1)
    hidden: int = Field(128, ge=1)
    width: int = Field(256, ge=HEADS, multiple_of=HEADS)
    dropout: float = Field(0.15, ge=0, lt=1)
    image_dropout: float = Field(0.3, ge=0, lt=1)


@dataclass(frozen=True)
class Sides:
    """States at the boundaries of sentences laid end to end. A sentence of n words has n + 1 boundaries."""

    left: Tensor  # (boundaries, hidden) has read the words before the boundary
    right: Tensor  # (boundaries, hidden) has read the words after it, backwards


@dataclass(frozen=True)
class ImageState:
    gist: Tensor  # (B, width)
    keys: Tensor  # (B, HEADS, 1 + R, width / HEADS)
    values: Tensor  # the same
    mask: Tensor  # (B, 1 + R)
    lexicon: Tensor  # (B, V) zero-shot z-scores; zeros if the encoder reads no text


class Cloze(nn.Module):
    """The image joins after the LSTMs, so one pass gives every gap's words with and without it."""

    def __init__(self, settings: ClozeSettings, vocab_size: int, dim: int) -> None:
        super().__init__()
        self.settings = settings
        size, hidden, width = settings.embedding, settings.hidden, settings.width
        self.embedding = nn.Parameter(torch.randn(vocab_size, size) * size**-0.5)
        self.word_bias = nn.Parameter(torch.zeros(vocab_size))
        self.mention_bias = nn.Parameter(torch.zeros(vocab_size))
        self.word_gain = nn.Parameter(torch.ones(vocab_size))
        self.forwards = nn.LSTM(size, hidden, batch_first=True)
        self.backwards = nn.LSTM(size, hidden, batch_first=True)
        self.slot = nn.Linear(2 * hidden, width)
        self.blind_query = nn.Linear(width, size)
        self.gist = nn.Linear(dim, width)
        self.region = nn.Linear(dim, width)
        self.key = nn.Linear(width, width)
        self.look = nn.Linear(width, width)
        self.mix = nn.Linear(3 * width, width)
        self.seeing_query = nn.Linear(width, size + 1)
        self.mention_query = nn.Linear(width, size)
        self.gap_left = nn.Linear(hidden, size)
        self.gap_right = nn.Linear(hidden, size)
        self.gap = nn.Linear(2 * size, 3)
        self.drop = nn.Dropout(settings.dropout)
        self.image_drop = nn.Dropout(settings.image_dropout)

    def read(self, sentences: Sequence[Sequence[int]]) -> Sides:
        left = self._states(self.forwards, [[START, *ids] for ids in sentences])
        right = self._states(self.backwards, [[END, *ids[::-1]] for ids in sentences[::-1]])
        return Sides(left, right.flip(0))

    def _states(self, lstm: nn.LSTM, rows: list[list[int]]) -> Tensor:
        ids = padded(rows)
        embedded = F.embedding(ids.to(self.embedding.device), self.embedding)
        states, _ = lstm(self.drop(embedded * (0.5 * self.settings.embedding**0.5)))
        return take(states.flatten(0, 1), np.flatnonzero(ids.numpy()))

    def see(self, context: Context, lexicon: Tensor) -> ImageState:
        gist = F.gelu(self.gist(self.image_drop(FEATURE_SCALE * context.pooled)))
        regions = F.gelu(self.region(self.image_drop(FEATURE_SCALE * context.regions)))
        places = self.drop(torch.cat([gist[:, None], regions], 1))
        keys, values = (x.unflatten(2, (HEADS, -1)).transpose(1, 2) for x in (self.key(places), places))
        return ImageState(places[:, 0], keys, values, F.pad(context.region_mask, (1, 0), value=True), lexicon)

    def gaps(self, sides: Sides, starts: np.ndarray, ends: np.ndarray) -> Tensor:
        """Logits (gaps, 3) of what lies between the boundaries `starts` and `ends`."""
        left, right = take(self.gap_left(sides.left), starts), take(self.gap_right(sides.right), ends)
        return self.gap(torch.cat([F.relu(left + right), left * right], 1))

    def words(
        self, sides: Sides, starts: np.ndarray, sight: ImageState, images: np.ndarray, columns: np.ndarray
    ) -> tuple[Tensor, Tensor]:
        """Logits (gaps, columns) of the word after each boundary, seeing and blind. `images` ascends."""
        around = torch.cat([take(sides.left, starts), take(sides.right, starts + 1)], 1)
        slot = F.gelu(self.slot(self.drop(around)))
        seen = self._attend(self.look(slot), sight, images)
        mixed = F.gelu(self.mix(torch.cat([slot * take(sight.gist, images), slot, seen], 1)))
        blind = self.blind_query(slot)
        query, gain = self.seeing_query(self.drop(mixed)).split(self.settings.embedding, 1)
        query = query + blind + 0.5 * take(self.mention_query(sight.gist), images)
        table, bias = take(self.embedding, columns), take(self.word_bias, columns)
        zero_shot = take(self._zero_shot(sight, columns), images)
        return F.linear(query, table, bias) + (0.7 + 0.2 * gain) * zero_shot, F.linear(blind, table, bias)

    def mentions(self, sight: ImageState, columns: np.ndarray) -> Tensor:
        """Logits (B, columns) that a sentence about the image uses each word."""
        table, bias = take(self.embedding, columns), take(self.mention_bias, columns)
        return F.linear(self.mention_query(sight.gist), table, bias) + 0.7 * self._zero_shot(sight, columns)

    def _zero_shot(self, sight: ImageState, columns: np.ndarray) -> Tensor:
        return take(sight.lexicon, columns, axis=1) * take(self.word_gain, columns)

    def _attend(self, queries: Tensor, sight: ImageState, images: np.ndarray) -> Tensor:
        """Each image's gaps attend together, so its regions are not copied for each gap."""
        turns = np.arange(len(images)) - np.searchsorted(images, images)
        count, most = len(sight.gist), int(turns.max(initial=0)) + 1
        rows = images * most + turns
        grid = queries.new_zeros(count * most, queries.shape[1])
        grid = grid.index_copy(0, torch.from_numpy(rows).to(queries.device), queries)
        grid = grid.view(count, most, HEADS, -1).transpose(1, 2)
        seen = F.scaled_dot_product_attention(grid, sight.keys, sight.values, sight.mask[:, None, None])
        return take(seen.transpose(1, 2).reshape(count * most, -1), rows)


def take(tensor: Tensor, indices: np.ndarray, axis: int = 0) -> Tensor:
    return tensor.index_select(axis, torch.from_numpy(indices).to(tensor.device))
