"""Everything that a decoder may be told about a batch of images."""

from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True)
class Context:
    """One row an image. Features arrive standardised, and word ids are padded with PAD."""

    pooled: Tensor  # (B, D)
    regions: Tensor  # (B, R, D)
    region_mask: Tensor  # (B, R), True where the region is real
    recalled: Tensor | None = None  # (B, M) distinct word ids; a row may be all PAD
    evidence: Tensor | None = None  # (B, M, F) how strongly each of them was recalled
    draft: Tensor | None = None  # (B, N) word ids, with no start or end; a row may be all PAD
