"""EditNet (Edit section 3.1): Up-Down with a draft encoder, SCMA, a context gate and a Copy-LSTM."""

import torch
from torch import Tensor, nn

from capmend.models.backbone import StateAndTrace
from capmend.models.context import Context
from capmend.models.editor import DraftLSTM, Editor
from capmend.models.layers import Attention, Projection, StepLinear, Words, lstm
from capmend.models.rows import RowLayout, Tensors
from capmend.models.settings import DecoderSettings


def hard_selection(alpha: Tensor) -> Tensor:
    """The weights of Eq. 2: exactly one-hot in value, and only the winner has a gradient."""
    best, j = alpha.max(1, keepdim=True)
    return torch.zeros_like(alpha).scatter(1, j, 1 + (best - best.detach()))


class ContextGate(nn.Module):
    """Eqs. 7-8. `z_word` and `t_word` are the previous word's shares of their affine maps."""

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.gate = StepLinear(2 * hidden, hidden, bias=False)
        self.source = StepLinear(hidden, hidden)
        self.target = StepLinear(hidden, hidden, bias=False)

    def forward(self, u: Tensor, h1: Tensor, z_word: Tensor, t_word: Tensor) -> Tensor:
        z = self.gate(h1, u, plus=z_word).sigmoid()
        return z * self.source(u).tanh() + (1 - z) * self.target(h1, plus=t_word).tanh()


class EditNet(Editor):
    def __init__(self, settings: DecoderSettings, feature_dim: int) -> None:
        super().__init__(settings, feature_dim)
        hidden, self.visual, self.soft = settings.hidden, settings.visual, settings.soft_scma
        seen = feature_dim if self.visual else 0
        self.encoder = DraftLSTM(settings.embedding, hidden)
        self.summary = nn.Linear(hidden, hidden)
        self.alignment = Attention(hidden, hidden, settings.attention)
        self.context_gate = ContextGate(hidden) if settings.context_gate else None
        if self.visual:
            self.regions = Projection(feature_dim, hidden, settings.dropout)
            self.attention = Attention(hidden, hidden, settings.attention, relu=True)
        self.word_shares = [4 * hidden, hidden, hidden] if settings.context_gate else [4 * hidden]
        self.word = StepLinear(settings.embedding, sum(self.word_shares))
        self.lstm1_constant = nn.Linear(hidden + seen, 4 * hidden, bias=False)
        self.lstm1 = StepLinear(2 * hidden, 4 * hidden, bias=False)
        self.lstm2 = StepLinear(3 * hidden + seen, 4 * hidden)
        self.copy_gate = StepLinear(2 * hidden, hidden)

    def encode_text(self, x: Tensor, mask: Tensor) -> Tensors:
        h, c, last = self.encoder(x, mask)
        return {"draft_h": h, "draft_c": c, "summary": self.summary(last).tanh()}

    def encode(self, context: Context, words: Words) -> Tensors:
        encoded = self.encode_draft(context, words)
        constant = encoded.pop("summary")
        if self.visual:
            constant = torch.cat([constant, context.pooled], 1)
            encoded["keys"] = self.attention.key(self.regions(context.regions))
            encoded["regions"], encoded["region_mask"] = context.regions, context.region_mask
        return {**encoded, "constant": self.lstm1_constant(constant)}

    def read(self, encoded: Tensors, x: Tensor, rows: RowLayout) -> Tensor:
        return self.word(x)

    def advance(self, encoded: Tensors, state: Tensors, given: Tensor, rows: RowLayout) -> StateAndTrace:
        word, *gate_words = given.split(self.word_shares, 1)
        gates = self.lstm1(state["h2"], state["h1"], plus=word + rows.take(encoded["constant"]))
        h1, c1 = lstm(gates, state["c1"])

        alpha, place = self.align(encoded, state, h1, rows)  # Eq. 1
        copied = rows.pool(alpha if self.soft else hard_selection(alpha), encoded["draft_c"])  # Eq. 2
        u = rows.pool(alpha, encoded["draft_h"])  # Eq. 9
        inputs = [h1, u if self.context_gate is None else self.context_gate(u, h1, *gate_words)]
        trace = {"alignment": alpha}
        if self.visual:
            trace["attention"] = self.attention(h1, encoded["keys"], encoded["region_mask"], rows)
            inputs.append(rows.pool(trace["attention"], encoded["regions"]))

        i, f, g, o = self.lstm2(*inputs, state["h2"]).chunk(4, 1)
        written = f.sigmoid() * state["c2"] + i.sigmoid() * g.contiguous().tanh()  # Eq. 3
        gamma = self.copy_gate(written, copied).sigmoid()  # Eq. 4
        c2 = gamma * copied + (1 - gamma) * written  # Eq. 5
        h2 = o.sigmoid() * c2.tanh()  # Eq. 6
        trace |= {"hidden": h2, "copy_gate": gamma.detach().mean(1)}
        return {"h1": h1, "c1": c1, "h2": h2, "c2": c2, **place}, trace
