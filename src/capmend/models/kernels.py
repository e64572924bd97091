"""Operations written out for speed. They change the cost of training and search, never the result."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function

from capmend.models.products import affine, product

ATTENTION_BLOCK = 1 << 17  # elements of φ(key + query) held at once, so that they stay in cache
SOFTMAX_BLOCK = 1 << 23  # logits held in one buffer, so that the allocator reuses it


def compute_dtype(tensor: Tensor) -> torch.dtype:
    """The type that a matrix product with this tensor runs in."""
    device = tensor.device.type
    return torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else tensor.dtype


def at_least_float(tensor: Tensor) -> Tensor:
    """Probabilities are never computed in half precision."""
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


class Tape:
    """A weight that is used at every time step, and whose gradient is one product over all steps."""

    def __init__(self, weight: Tensor) -> None:
        self.uses: list[tuple[Tensor, Tensor]] = []
        self.weight = _TapedWeight.apply(weight.to(compute_dtype(weight)), self.uses)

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
        return product(grads.T, inputs), None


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
        return grad, product(grad, weight) if ctx.needs_input_grad[1] else None, None, None


def additive_scores(keys: Tensor, queries: Tensor, w: Tensor, image: Tensor, relu: bool) -> Tensor:
    """wᵀ φ(keys[image] + queries) as (n, R), from keys (B, R, A) and queries (n, A). φ is tanh or ReLU."""
    if not keys.is_cpu or torch.is_autocast_enabled("cpu") or torch.compiler.is_compiling():
        summed = keys[image] + queries[:, None]
        return (summed.relu() if relu else summed.tanh()) @ w
    if relu:
        return _AdditiveScores.apply(keys, queries, w, image, True)
    # tanh(x) = 2σ(2x) − 1, and a CPU computes σ in a third of the time.
    return _AdditiveScores.apply(2 * keys, 2 * queries, 2 * w, image, False) - w.sum()


def _activations(keys: Tensor, queries: Tensor, image: Tensor, relu: bool) -> Tensor:
    summed = keys.flatten(1).index_select(0, image).view(-1, *keys.shape[1:]).add_(queries[:, None])
    return summed.relu_() if relu else summed.sigmoid_()


def _blocks(rows: int, row_size: int, limit: int) -> list[slice]:
    """Equal runs of rows, of about `limit` elements at most."""
    count = max(1, -(-rows * row_size // limit))
    size = max(1, -(-rows // count))
    return [slice(start, start + size) for start in range(0, rows, size)]


class _AdditiveScores(Function):
    """With φ as σ or ReLU. Computing a block of activations again is cheaper than storing all (n, R, A)."""

    @staticmethod
    def forward(ctx: Any, keys: Tensor, queries: Tensor, w: Tensor, image: Tensor, relu: bool) -> Tensor:
        ctx.save_for_backward(keys, queries, w, image)
        ctx.relu, ctx.blocks = relu, _blocks(len(image), keys[0].numel(), ATTENTION_BLOCK)
        return torch.cat([_activations(keys, queries[b], image[b], relu) @ w for b in ctx.blocks])

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        (grad,), (keys, queries, w, image) = grads, ctx.saved_tensors
        d_keys, d_queries, d_w = (
            keys.new_zeros(keys.shape),
            queries.new_empty(queries.shape),
            torch.zeros_like(w),
        )
        for b in ctx.blocks:
            y = _activations(keys, queries[b], image[b], ctx.relu)
            d_w.addmv_(y.flatten(0, 1).T, grad[b].flatten())
            upstream = grad[b, :, None].expand_as(y)
            d_sum = y.sign_().mul_(upstream) if ctx.relu else torch.ops.aten.sigmoid_backward(upstream, y)
            torch.sum(d_sum, 1, out=d_queries[b])
            d_keys.flatten(1).index_add_(0, image[b], d_sum.flatten(1))
        return d_keys.mul_(w), d_queries.mul_(w), d_w, None, None


def picked_log_softmax(x: Tensor, weight: Tensor, bias: Tensor, words: Tensor) -> tuple[Tensor, Tensor]:
    """log softmax(x Wᵀ + b) at `words` (n, C), and its mean over the vocabulary (n,)."""
    dtype = compute_dtype(weight)
    return _PickedLogSoftmax.apply(
        x.to(dtype), weight.to(dtype), bias.to(dtype), words, torch.is_grad_enabled()
    )


class _PickedLogSoftmax(Function):
    """Holds one (n, V) tensor where autograd would make four."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, words: Tensor, keep: bool
    ) -> tuple[Tensor, Tensor]:
        ctx.blocks = _blocks(len(x), len(weight), SOFTMAX_BLOCK if x.is_cpu else 64 * SOFTMAX_BLOCK)
        picked, mean, kept = [], [], []
        for b in ctx.blocks:
            log_p = at_least_float(affine(bias, x[b], weight)).log_softmax(1)
            picked.append(log_p.gather(1, words[b]))
            mean.append(log_p.mean(1))
            if keep:
                kept.append(log_p)
        ctx.save_for_backward(x, weight, words, *kept)
        ctx.set_materialize_grads(False)
        return torch.cat(picked), torch.cat(mean)

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> tuple[Tensor | None, ...]:
        (d_picked, d_mean), (x, weight, words, *kept) = grads, ctx.saved_tensors
        d_x, d_weight, d_bias = torch.empty_like(x), torch.zeros_like(weight), weight.new_zeros(len(weight))
        for b, log_p in zip(ctx.blocks, kept, strict=True):
            total = d_picked[b].sum(1) if d_mean is None else d_picked[b].sum(1) + d_mean[b]
            d_logits = log_p.exp_().mul_(-total[:, None]).scatter_add_(1, words[b], d_picked[b])
            if d_mean is not None:
                d_logits += d_mean[b, None] / len(weight)
            d_logits = d_logits.to(x.dtype)
            d_x[b] = product(d_logits, weight)
            d_weight += product(d_logits.T, x[b])
            d_bias += d_logits.sum(0)
        return d_x, d_weight, d_bias, None, None
