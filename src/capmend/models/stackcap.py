"""A reconstruction of Stack-Cap (Gu et al. 2018): one coarse LSTM, then two that attend and refine."""

from torch import Tensor, nn

from capmend.models.backbone import Backbone, StateAndTrace
from capmend.models.context import Context
from capmend.models.layers import Projection, RegionAttention, StepLinear, Words, lstm
from capmend.models.rows import RowLayout, Tensors
from capmend.models.settings import DecoderSettings


class StackCap(Backbone):
    state_names = ("h0", "c0", "h1", "c1", "h2", "c2")

    def __init__(self, settings: DecoderSettings, feature_dim: int) -> None:
        super().__init__(settings, feature_dim)
        hidden = settings.hidden
        self.output_sizes = (hidden, hidden, hidden)
        self.pooled = Projection(feature_dim, hidden, settings.dropout)
        self.regions = Projection(feature_dim, hidden, settings.dropout)
        self.attention1 = RegionAttention(hidden, settings.attention)
        self.attention2 = RegionAttention(hidden, settings.attention)
        self.word = StepLinear(settings.embedding, 3 * 4 * hidden)  # its share of all three LSTMs
        self.lstm0_image = nn.Linear(hidden, 4 * hidden, bias=False)
        self.lstm0 = StepLinear(2 * hidden, 4 * hidden, bias=False)
        self.lstm1 = StepLinear(3 * hidden, 4 * hidden, bias=False)
        self.lstm2 = StepLinear(3 * hidden, 4 * hidden, bias=False)

    def encode(self, context: Context, words: Words) -> Tensors:
        regions = self.regions(context.regions)  # (B, R, H)
        return {
            "image": self.lstm0_image(self.pooled(context.pooled)),
            "regions": regions,
            "keys1": self.attention1.key(regions),
            "keys2": self.attention2.key(regions),
            "region_mask": context.region_mask,
        }

    def read(self, encoded: Tensors, x: Tensor, rows: RowLayout) -> Tensor:
        return self.word(x)

    def advance(self, encoded: Tensors, state: Tensors, given: Tensor, rows: RowLayout) -> StateAndTrace:
        x0, x1, x2 = given.chunk(3, 1)
        gates = self.lstm0(state["h2"], state["h0"], plus=x0 + rows.take(encoded["image"]))
        h0, c0 = lstm(gates, state["c0"])
        a1, _ = self.attention1.context(h0, encoded["keys1"], encoded, rows)
        h1, c1 = lstm(self.lstm1(a1, h0, state["h1"], plus=x1), state["c1"])
        a2, alpha = self.attention2.context(h1 + a1, encoded["keys2"], encoded, rows)
        h2, c2 = lstm(self.lstm2(a2, h1, state["h2"], plus=x2), state["c2"])
        state = {"h0": h0, "c0": c0, "h1": h1, "c1": c1, "h2": h2, "c2": c2}
        return state, {"hidden0": h0, "hidden1": h1, "hidden": h2, "attention": alpha}
