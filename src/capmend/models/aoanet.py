"""AoANet (Huang et al. 2019). AoA(a, q) = A_I([a; q]) ⊙ σ(A_G([a; q])) is a gated linear unit."""

import torch
from torch import Tensor, nn
from torch.nn.functional import glu

from capmend.models.backbone import Backbone, StateAndTrace
from capmend.models.context import Context
from capmend.models.layers import Dropout, Projection, StepLinear, Words, lstm, masked_softmax
from capmend.models.rows import RowLayout, Tensors
from capmend.models.settings import DecoderSettings


def split_heads(x: Tensor, heads: int) -> Tensor:
    """(B, L, H) -> (B, heads, L, H / heads)"""
    return x.unflatten(2, (heads, -1)).transpose(1, 2).contiguous()


def multi_head(query: Tensor, key: Tensor, value: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """MH on inputs split into heads: the result (B, L, H), and the heads' mean weights (B, L, R)."""
    alpha = masked_softmax(query @ key.mT * query.shape[-1] ** -0.5, mask[:, None, None])
    return (alpha @ value).transpose(1, 2).flatten(2), alpha.mean(1)


class Refiner(nn.Module):
    """X ← X + AoA(MH(A_Q N, A_K N, A_V N), N), where N = LN(X)"""

    def __init__(self, hidden: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm(hidden)
        self.qkv = nn.Linear(hidden, 3 * hidden)
        self.aoa = nn.Linear(2 * hidden, 2 * hidden)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        normed = self.norm(x)
        query, key, value = (split_heads(part, self.heads) for part in self.qkv(normed).chunk(3, 2))
        attended, _ = multi_head(query, key, value, mask)
        return x + glu(self.aoa(torch.cat([attended, normed], 2)))


class AoANet(Backbone):
    state_names = ("h", "c", "k")

    def __init__(self, settings: DecoderSettings, feature_dim: int) -> None:
        super().__init__(settings, feature_dim)
        hidden, self.heads = settings.hidden, settings.heads
        self.regions = Projection(feature_dim, hidden, settings.dropout)
        self.refiners = nn.ModuleList(Refiner(hidden, self.heads) for _ in range(settings.layers))
        self.norm = nn.LayerNorm(hidden)
        self.value_key = nn.Linear(hidden, 2 * hidden)
        self.lstm_word = StepLinear(settings.embedding, 4 * hidden)
        self.lstm = StepLinear(2 * hidden, 4 * hidden, bias=False)
        self.dropout = Dropout(settings.dropout)
        self.query_norm = nn.LayerNorm(hidden)
        self.query = StepLinear(hidden, hidden)
        self.aoa = StepLinear(2 * hidden, 2 * hidden)

    def encode(self, context: Context, words: Words) -> Tensors:
        x, mask = self.regions(context.regions), context.region_mask
        for refiner in self.refiners:
            x = refiner(x, mask)
        x = self.norm(x)
        values, keys = (split_heads(part, self.heads) for part in self.value_key(x).chunk(2, 2))
        mean = (x * mask[..., None]).sum(1) / mask.sum(1, keepdim=True).clamp_min(1)
        return {"mean": mean, "keys": keys, "values": values, "region_mask": mask}

    def read(self, encoded: Tensors, x: Tensor, rows: RowLayout) -> Tensor:
        return self.lstm_word(x)

    def advance(self, encoded: Tensors, state: Tensors, given: Tensor, rows: RowLayout) -> StateAndTrace:
        image = rows.take(encoded["mean"]) + self.dropout(state["k"])
        h, c = lstm(self.lstm(image, state["h"], plus=given), state["c"])
        query = split_heads(rows.group(self.query(self.query_norm(h))), self.heads)
        attended, alpha = multi_head(query, encoded["keys"], encoded["values"], encoded["region_mask"])
        k = glu(self.aoa(rows.ungroup(attended), h))
        return {"h": h, "c": c, "k": k}, {"hidden": k, "attention": rows.ungroup(alpha)}
