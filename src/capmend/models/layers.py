"""The parts that the papers' equations are written in."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from capmend.models.rows import RowLayout, Tensors


class Dropout(nn.Dropout):
    """Dropout that spends one random byte an element on a CPU, so its rate is rounded to 1/256."""

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and self.p and input.is_cpu) or torch.compiler.is_compiling():
            return super().forward(input)
        dropped = min(round(self.p * 256), 255)
        noise = torch.empty(input.numel() // 8 + 1, dtype=torch.int64).random_(-(2**63), None)
        kept = noise.view(torch.uint8)[: input.numel()].view(input.shape).ge_(dropped)
        return input * kept.to(input.dtype).mul_(256 / (256 - dropped))


@contextmanager
def without_dropout(model: object) -> Iterator[None]:
    modules = model.modules() if isinstance(model, nn.Module) else ()
    active = [module for module in modules if isinstance(module, nn.Dropout) and module.training]
    for module in active:
        module.eval()
    try:
        yield
    finally:
        for module in active:
            module.train()


class Words(nn.Embedding):
    """x = D(ReLU(Emb[y]))"""

    def __init__(self, vocab_size: int, size: int, dropout: float) -> None:
        super().__init__(vocab_size, size)
        self.dropout = Dropout(dropout)

    def clean(self, tokens: Tensor) -> Tensor:
        return super().forward(tokens).relu()

    def forward(self, input: Tensor) -> Tensor:
        return self.dropout(self.clean(input))


class Projection(nn.Linear):
    """D(ReLU(A(v)))"""

    def __init__(self, inputs: int, outputs: int, dropout: float) -> None:
        super().__init__(inputs, outputs)
        self.dropout = Dropout(dropout)

    def forward(self, input: Tensor) -> Tensor:
        return self.dropout(super().forward(input).relu_())


class StepLinear(nn.Linear):
    """An affine map of concatenated inputs, for use inside a loop over time.

    One made with `bias=False` is called with `plus`: the share of the same map that did not have to wait
    for the loop, such as the word's and the image's.
    """

    def forward(self, *inputs: Tensor, plus: Tensor | None = None) -> Tensor:
        x = torch.cat(inputs, 1) if len(inputs) > 1 else inputs[0]
        return torch.addmm(self.bias if plus is None else plus, x, self.weight.T)


def lstm(gates: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
    """The new (h, c), from the 4H affine map of an LSTM's inputs."""
    i, f, g, o = gates.chunk(4, 1)
    c = torch.addcmul(f.sigmoid() * c, i.sigmoid(), g.contiguous().tanh())
    return o.sigmoid() * c.tanh(), c


def at_least_float(tensor: Tensor) -> Tensor:
    """Probabilities are never computed in half precision."""
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


def masked_softmax(scores: Tensor, mask: Tensor) -> Tensor:
    """Weights that are zero outside the mask, and all zero where it is empty."""
    scores = at_least_float(scores)
    return scores.masked_fill(~mask, torch.finfo(scores.dtype).min).softmax(-1) * mask


class Attention(nn.Module):
    """Att(q, {m_i}) = softmax_i(wᵀ φ(A_k(m_i) + A_q(q))). The keys A_k(m_i) are computed once an image."""

    def __init__(self, items: int, query: int, inner: int, *, relu: bool = False) -> None:
        super().__init__()
        self.key = nn.Linear(items, inner, bias=False)
        self.query = StepLinear(query, inner)
        self.w = nn.Parameter(torch.empty(inner).uniform_(-(inner**-0.5), inner**-0.5))
        self.relu = relu

    def scores(self, query: Tensor, keys: Tensor, rows: RowLayout) -> Tensor:
        summed = rows.take(keys).add_(self.query(query)[:, None])  # (n, R, A)
        return (summed.relu_() if self.relu else summed.tanh_()) @ self.w

    def forward(self, query: Tensor, keys: Tensor, mask: Tensor, rows: RowLayout) -> Tensor:
        return masked_softmax(self.scores(query, keys, rows), rows.take(mask))


class RegionAttention(Attention):
    """ctx(q) = Σ Att(q, {r_i})_i · r_i (Recall Eqs. 10-12)"""

    def __init__(self, hidden: int, inner: int) -> None:
        super().__init__(hidden, hidden, inner)

    def context(
        self, query: Tensor, keys: Tensor, encoded: Tensors, rows: RowLayout
    ) -> tuple[Tensor, Tensor]:
        alpha = self(query, keys, encoded["region_mask"], rows)
        return rows.pool(alpha, encoded["regions"]), alpha
