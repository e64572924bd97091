"""Everything that a decoder may be told about a batch of images."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from capmend.text.vocabulary import PAD


@dataclass(frozen=True)
class Context:
    """One row an image. Features arrive standardised, and word ids are padded with PAD."""

    pooled: Tensor  # (B, D)
    regions: Tensor  # (B, R, D)
    region_mask: Tensor  # (B, R), True where the region is real
    recalled: Tensor | None = None  # (B, M) distinct word ids; a row may be all PAD
    evidence: Tensor | None = None  # (B, M, F) how strongly each of them was recalled
    draft: Tensor | None = None  # (B, N) word ids, with no start or end; a row may be all PAD
    word_scores: Tensor | None = None  # (B, V) how well each word fits the image, by the lexicon


def padded(sentences: Sequence[Sequence[int]], width: int = 1) -> Tensor:
    """Word ids as (sentences, longest), with PAD after each, and at least `width` columns."""
    width = max([width, *map(len, sentences)])
    return torch.tensor([[*ids, *[PAD] * (width - len(ids))] for ids in sentences]).view(-1, width).long()
