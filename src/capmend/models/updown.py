"""Up-Down (Anderson et al. 2018), as in Recall Eqs. 9-13."""

from torch import Tensor, nn

from capmend.models.backbone import Backbone, StateAndTrace
from capmend.models.context import Context
from capmend.models.layers import Projection, RegionAttention, StepLinear, Words, lstm
from capmend.models.rows import RowLayout, Tensors
from capmend.models.settings import DecoderSettings


class UpDown(Backbone):
    state_names = ("h1", "c1", "h2", "c2")

    def __init__(self, settings: DecoderSettings, feature_dim: int) -> None:
        super().__init__(settings, feature_dim)
        hidden = settings.hidden
        self.pooled = Projection(feature_dim, hidden, settings.dropout)
        self.regions = Projection(feature_dim, hidden, settings.dropout)
        self.attention = RegionAttention(hidden, settings.attention)
        self.lstm1_image = nn.Linear(hidden, 4 * hidden)
        self.lstm1_word = StepLinear(settings.embedding, 4 * hidden, bias=False)
        self.lstm1 = StepLinear(2 * hidden, 4 * hidden, bias=False)
        self.lstm2 = StepLinear(3 * hidden, 4 * hidden)

    def encode(self, context: Context, words: Words) -> Tensors:
        regions = self.regions(context.regions)  # (B, R, H)
        return {
            "image": self.lstm1_image(self.pooled(context.pooled)),
            "regions": regions,
            "keys": self.attention.key(regions),
            "region_mask": context.region_mask,
        }

    def read(self, encoded: Tensors, x: Tensor, rows: RowLayout) -> Tensor:
        return self.lstm1_word(x, plus=rows.take(encoded["image"]))

    def advance(self, encoded: Tensors, state: Tensors, given: Tensor, rows: RowLayout) -> StateAndTrace:
        h1, c1 = lstm(self.lstm1(state["h2"], state["h1"], plus=given), state["c1"])  # Eq. 9
        attended, alpha = self.attention.context(h1, encoded["keys"], encoded, rows)  # Eqs. 10-12
        h2, c2 = lstm(self.lstm2(attended, h1, state["h2"]), state["c2"])  # Eq. 13
        return {"h1": h1, "c1": c1, "h2": h2, "c2": c2}, {"hidden": h2, "attention": alpha}
