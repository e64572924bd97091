"""DCNet (Edit section 3.2): a denoising auto-encoder of drafts that never sees the image."""

import torch
from torch import Tensor, nn

from capmend.models.backbone import StateAndTrace
from capmend.models.context import Context
from capmend.models.editor import DraftLSTM, Editor
from capmend.models.layers import Attention, StepLinear, Words, lstm
from capmend.models.rows import RowLayout, Tensors
from capmend.models.settings import DecoderSettings


class DCNet(Editor):
    def __init__(self, settings: DecoderSettings, feature_dim: int) -> None:
        super().__init__(settings, feature_dim)
        hidden = settings.hidden
        self.forwards = DraftLSTM(settings.embedding, hidden // 2)
        self.backwards = DraftLSTM(settings.embedding, hidden // 2)
        self.summary = nn.Linear(hidden, hidden)
        self.alignment = Attention(hidden, hidden, settings.attention)
        self.lstm1_draft = nn.Linear(hidden, 4 * hidden)
        self.lstm1_word = StepLinear(settings.embedding, 4 * hidden, bias=False)
        self.lstm1 = StepLinear(2 * hidden, 4 * hidden, bias=False)
        self.lstm2 = StepLinear(3 * hidden, 4 * hidden)

    def encode_text(self, x: Tensor, mask: Tensor) -> Tensors:
        ahead, _, last = self.forwards(x, mask)
        back, _, first = self.backwards(x, mask, backwards=True)
        summary = self.summary(torch.cat([last, first], 1)).tanh()
        return {"draft_h": torch.cat([ahead, back], 2), "summary": summary}

    def encode(self, context: Context, words: Words) -> Tensors:
        encoded = self.encode_draft(context, words)
        encoded["constant"] = self.lstm1_draft(encoded.pop("summary"))
        return encoded

    def read(self, encoded: Tensors, x: Tensor, rows: RowLayout) -> Tensor:
        return self.lstm1_word(x, plus=rows.take(encoded["constant"]))

    def advance(self, encoded: Tensors, state: Tensors, given: Tensor, rows: RowLayout) -> StateAndTrace:
        h1, c1 = lstm(self.lstm1(state["h2"], state["h1"], plus=given), state["c1"])
        alpha, place = self.align(encoded, state, h1, rows)
        h2, c2 = lstm(self.lstm2(h1, rows.pool(alpha, encoded["draft_h"]), state["h2"]), state["c2"])
        return {"h1": h1, "c1": c1, "h2": h2, "c2": c2, **place}, {"hidden": h2, "alignment": alpha}
