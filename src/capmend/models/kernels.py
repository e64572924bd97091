"""Two ways to multiply by a large weight faster. docs/speed.md has what each saves."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd import Function
from torch.backends import mkldnn

# The shapes of a step at the papers' size, where oneDNN is faster than BLAS. Smaller models stay with BLAS.
LARGE_WEIGHT = 1 << 21  # elements
FEW_ROWS = 200


def affine(base: Tensor, x: Tensor, weight: Tensor) -> Tensor:
    """base + x Wᵀ"""
    traced = torch.is_grad_enabled() or torch.is_autocast_enabled("cpu") or torch.compiler.is_compiling()
    plain = not traced and x.is_cpu and x.dtype == weight.dtype == torch.float32
    if not (plain and weight.numel() >= LARGE_WEIGHT and 0 < len(x) <= FEW_ROWS and mkldnn.is_available()):
        return torch.addmm(base, x, weight.T)
    # Equal rows are multiplied once: beams with one parent have the same state, and many share their word.
    rows = x.detach().contiguous().numpy()
    _, first, place = np.unique(rows.view(f"V{rows[0].nbytes}")[:, 0], return_index=True, return_inverse=True)
    return torch.nn.functional.linear(x[first].to_mkldnn(), weight).to_dense()[place].add_(base)


class Tape:
    """A weight that is used at every time step, and whose gradient is one product over all steps."""

    def __init__(self, weight: Tensor) -> None:
        self.uses: list[tuple[Tensor, Tensor]] = []
        device = weight.device.type
        dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else weight.dtype
        self.weight = _TapedWeight.apply(weight.to(dtype), self.uses)

    def addmm(self, base: Tensor, x: Tensor) -> Tensor:
        """base + x Wᵀ"""
        dtype = self.weight.dtype
        return _TapedProduct.apply(base.to(dtype), x.to(dtype), self.weight, self.uses)


class _TapedWeight(Function):
    """Autograd reaches this node only after every product that used the weight."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, uses: list[tuple[Tensor, Tensor]]) -> Tensor:
        ctx.uses = uses
        ctx.set_materialize_grads(False)
        return weight.view_as(weight)

    @staticmethod
    def backward(ctx: Any, *_: Any) -> tuple[Tensor | None, None]:
        if not ctx.uses:
            return None, None
        inputs, grads = (torch.cat(parts) for parts in zip(*ctx.uses, strict=True))
        ctx.uses.clear()
        return grads.T @ inputs, None


class _TapedProduct(Function):
    @staticmethod
    def forward(ctx: Any, base: Tensor, x: Tensor, weight: Tensor, uses: list[Any]) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.uses = uses
        return affine(base, x, weight)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        (grad,), (x, weight) = grads, ctx.saved_tensors
        ctx.uses.append((x.detach(), grad))
        return grad, grad @ weight if ctx.needs_input_grad[1] else None, None, None
