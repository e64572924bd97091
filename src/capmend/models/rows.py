"""How many captions or beams share one encoded image, without copying it."""

from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor

Tensors = dict[str, Tensor]
Tree = TypeVar("Tree")


def select(tree: Tree, index: Tensor) -> Tree:
    """Index the first axis of every tensor in a nest of dicts, lists and tuples.

    This is how a search drops encoded images, and repeats or reorders the rows of a state.
    """
    nest: Any = tree
    if isinstance(tree, Tensor):
        nest = tree.index_select(0, index)
    elif isinstance(tree, dict):
        nest = {name: select(part, index) for name, part in tree.items()}
    elif isinstance(tree, list | tuple):
        nest = type(tree)(select(part, index) for part in tree)
    return nest


@dataclass(frozen=True)
class RowLayout:
    """Which of B images each of n rows belongs to, and its seat in a (B, width) grid."""

    images: int
    width: int
    image: Tensor  # (n,)
    seat: Tensor | None = None  # (n,) None when the rows fill the grid in order

    @classmethod
    def even(cls, images: int, rows: int, device: torch.device) -> "RowLayout":
        """Equally many rows for each image, image by image."""
        width = rows // images
        return cls(images, width, torch.arange(rows, device=device) // width)

    @classmethod
    def of(cls, image: Tensor, images: int, device: torch.device) -> "RowLayout":
        """Rows in any order."""
        counts = image.bincount(minlength=images)
        order = image.argsort(stable=True)
        rank = torch.empty_like(image)
        rank[order] = torch.arange(len(image)) - (counts.cumsum(0) - counts)[image[order]]
        width = int(counts.max())
        return cls(images, width, image.to(device), (image * width + rank).to(device))

    def first(self, count: int) -> "RowLayout":
        assert self.seat is not None
        return RowLayout(self.images, self.width, self.image[:count], self.seat[:count])

    def take(self, per_image: Tensor) -> Tensor:
        """(B, ...) -> (n, ...)"""
        return per_image.index_select(0, self.image)

    def group(self, per_row: Tensor) -> Tensor:
        """(n, ...) -> (B, width, ...), with zeros in the empty seats."""
        if self.seat is not None:
            grid = per_row.new_zeros(self.images * self.width, *per_row.shape[1:])
            per_row = grid.index_copy_(0, self.seat, per_row)
        return per_row.unflatten(0, (self.images, self.width))

    def ungroup(self, grid: Tensor) -> Tensor:
        """(B, width, ...) -> (n, ...)"""
        flat = grid.flatten(0, 1)
        return flat if self.seat is None else flat.index_select(0, self.seat)

    def pool(self, weights: Tensor, values: Tensor) -> Tensor:
        """Σ_i weights_i · values_i, from weights (n, R) and the images' values (B, R, H)."""
        return self.ungroup(self.group(weights) @ values)
