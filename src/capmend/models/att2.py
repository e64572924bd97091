"""att2in and att2all (Rennie et al. 2017): one maxout LSTM that attends with its previous state."""

import torch
from torch import Tensor
from torch.nn import functional

from capmend.models.backbone import Backbone, StateAndTrace
from capmend.models.context import Context
from capmend.models.layers import Projection, RegionAttention, StepLinear, Words
from capmend.models.rows import RowLayout, Tensors
from capmend.models.settings import DecoderSettings


def maxout_lstm(gates: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
    i, f, o, g1, g2 = gates.chunk(5, 1)
    c = torch.addcmul(f.sigmoid() * c, i.sigmoid(), torch.maximum(g1, g2))
    return o.sigmoid() * c.tanh(), c


class _Att2(Backbone):
    state_names = ("h", "c")

    def __init__(self, settings: DecoderSettings, feature_dim: int) -> None:
        super().__init__(settings, feature_dim)
        self.regions = Projection(feature_dim, settings.hidden, settings.dropout)
        self.attention = RegionAttention(settings.hidden, settings.attention)
        self.cell_word = StepLinear(settings.embedding, 5 * settings.hidden)

    def encode(self, context: Context, words: Words) -> Tensors:
        regions = self.regions(context.regions)  # (B, R, H)
        return {"regions": regions, "keys": self.attention.key(regions), "region_mask": context.region_mask}

    def read(self, encoded: Tensors, x: Tensor, rows: RowLayout) -> Tensor:
        return self.cell_word(x)


class Att2In(_Att2):
    """The image enters the cell's candidate only."""

    def __init__(self, settings: DecoderSettings, feature_dim: int) -> None:
        super().__init__(settings, feature_dim)
        self.cell = StepLinear(settings.hidden, 5 * settings.hidden, bias=False)
        self.candidate = StepLinear(settings.hidden, 2 * settings.hidden)

    def advance(self, encoded: Tensors, state: Tensors, given: Tensor, rows: RowLayout) -> StateAndTrace:
        a, alpha = self.attention.context(state["h"], encoded["keys"], encoded, rows)
        candidate = functional.pad(self.candidate(a), (3 * a.shape[1], 0))  # nothing for i, f and o
        h, c = maxout_lstm(self.cell(state["h"], plus=given + candidate), state["c"])
        return {"h": h, "c": c}, {"hidden": h, "attention": alpha}


class Att2All(_Att2):
    """The image enters every gate, and the output layer."""

    def __init__(self, settings: DecoderSettings, feature_dim: int) -> None:
        super().__init__(settings, feature_dim)
        self.output_sizes = (2 * settings.hidden,)
        self.cell = StepLinear(2 * settings.hidden, 5 * settings.hidden, bias=False)

    def advance(self, encoded: Tensors, state: Tensors, given: Tensor, rows: RowLayout) -> StateAndTrace:
        a, alpha = self.attention.context(state["h"], encoded["keys"], encoded, rows)
        h, c = maxout_lstm(self.cell(state["h"], a, plus=given), state["c"])
        return {"h": h, "c": c}, {"hidden": torch.cat([h, a], 1), "attention": alpha}
