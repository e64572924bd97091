"""Matrix products with no gradient, each by the library that a CPU runs it fastest with."""

import numpy as np
import torch
from torch import Tensor

from capmend.support.machine import cores

LARGE_WEIGHT = 1 << 21  # elements
LARGE_PRODUCT = 1 << 22  # multiplications
FEW_ROWS = 200
# numpy's threads and torch's take the cores from each other, so numpy is for processes with one thread.
ONE_THREAD = cores() == 1


def _free_to_choose(a: Tensor, b: Tensor) -> bool:
    traced = torch.is_grad_enabled() or torch.is_autocast_enabled("cpu") or torch.compiler.is_compiling()
    return not traced and a.is_cpu and a.dtype == b.dtype == torch.float32


def _suits_numpy(a: Tensor, b: Tensor) -> bool:
    return ONE_THREAD and _free_to_choose(a, b) and len(a) * b.numel() >= LARGE_PRODUCT


def product(a: Tensor, b: Tensor) -> Tensor:
    """a b. With few rows in `a`, numpy's BLAS is up to twice as fast as torch's."""
    return torch.from_numpy(a.detach().numpy() @ b.detach().numpy()) if _suits_numpy(a, b) else a @ b


def affine(base: Tensor, x: Tensor, weight: Tensor) -> Tensor:
    """base + x Wᵀ. With few rows and a large weight, oneDNN is faster than BLAS."""
    large = _free_to_choose(x, weight) and weight.numel() >= LARGE_WEIGHT
    if large and 0 < len(x) <= FEW_ROWS and torch.backends.mkldnn.is_available():
        distinct, place = _distinct_rows(x)
        return torch.nn.functional.linear(distinct.to_mkldnn(), weight).to_dense()[place].add_(base)
    return product(x, weight.T).add_(base) if _suits_numpy(x, weight.T) else torch.addmm(base, x, weight.T)


def _distinct_rows(x: Tensor) -> tuple[Tensor, Tensor | slice]:
    """Beams with one parent have the same state, and many beams have just written the same word."""
    rows = x.detach().contiguous().numpy()
    _, first, place = np.unique(rows.view(f"V{rows[0].nbytes}")[:, 0], return_index=True, return_inverse=True)
    return (x, slice(None)) if len(first) == len(x) else (x[first], torch.from_numpy(place))
