"""The papers' equations written plainly: one row a caption, padding and all, everything again at each step.

Each model reads a capmend decoder's parameters by name and shares no code with it. Where capmend splits an
affine map by its inputs, `affine` joins the pieces again, so that the equations read as printed.
"""

import torch
from torch import cat, relu, sigmoid, tanh
from torch.nn import functional as F

PAD, START, END, UNK = range(4)


def weights_of(scores, mask):
    """A softmax over the real items, and zeros if there are none."""
    some = mask.any(-1, keepdim=True)
    return scores.masked_fill(~mask & some, -torch.inf).softmax(-1) * some


def weighted(alpha, items):
    return torch.bmm(alpha[:, None], items)[:, 0]


def lstm(gates, c):
    i, f, g, o = gates.chunk(4, 1)
    c = sigmoid(f) * c + sigmoid(i) * tanh(g)
    return sigmoid(o) * tanh(c), c


def maxout(p, c):
    i, f, o, g1, g2 = p.chunk(5, 1)
    c = sigmoid(f) * c + sigmoid(i) * torch.max(g1, g2)
    return sigmoid(o) * tanh(c), c


class Plain:
    """`start(context)` gives a state with one row a caption, and `step` the stages' probabilities."""

    def __init__(self, decoder, dropout=0.0):
        self.p = dict(decoder.named_parameters())
        self.settings, self.dropout, self.H = decoder.settings, dropout, decoder.settings.hidden

    def D(self, x):
        return F.dropout(x, self.dropout) if self.dropout else x

    def A(self, name, *inputs):
        name = name if name.startswith(("head.", "coarse.")) else f"backbone.{name}"
        x = cat(inputs, -1) if len(inputs) > 1 else inputs[0]
        return F.linear(x, self.p[f"{name}.weight"], self.p.get(f"{name}.bias"))

    def affine(self, *names, rows=None):
        """One affine map from the pieces side by side. `rows` picks a share of the first piece's outputs."""
        weights = [self.p[f"backbone.{name}.weight"] for name in names]
        biases = [self.p.get(f"backbone.{name}.bias") for name in names]
        if rows is not None:
            weights[0], biases[0] = weights[0][rows], biases[0][rows]
        weight, bias = cat(weights, 1), sum(bias for bias in biases if bias is not None)
        return lambda *inputs: F.linear(cat(inputs, -1), weight, bias)

    def e(self, tokens):
        return self.D(relu(F.embedding(tokens, self.p["embedding.weight"])))

    def att(self, name, query, items, mask, phi=tanh, plus=0):
        scores = phi(self.A(f"{name}.key", items) + self.A(f"{name}.query", query)[:, None])
        return weights_of(scores @ self.p[f"backbone.{name}.w"] + plus, mask)

    def ctx(self, name, query, s):
        return weighted(self.att(name, query, s["r"], s["mask"]), s["r"])

    def start(self, context):
        s = {"v": context.regions, "mean": context.pooled, "mask": context.region_mask}
        s |= {"recalled": context.recalled, "evidence": context.evidence, "draft": context.draft}
        s["scores"] = context.word_scores
        zero = context.pooled.new_zeros(len(context.pooled), self.H)
        s |= dict.fromkeys(["h", "c", "k", "h0", "c0", "h1", "c1", "h2", "c2"], zero)
        self.prepare(s)
        return {name: value for name, value in s.items() if value is not None}

    def step(self, state, tokens, slot=True):
        s, x = dict(state, y=tokens), self.e(tokens)
        *coarse, output = self.advance(s, x)
        stages = [self.A(f"coarse.{i}.output", self.D(h)).softmax(1) for i, h in enumerate(coarse)]
        p = self.head(s, output, x, slot)
        return [*stages, self.point(s, output, p) if self.settings.pointer else p], s

    def head(self, s, h, x, slot):
        settings = self.settings
        if not (settings.guide or settings.slot):
            return self.A("head.output", self.D(h)).softmax(1)
        words, real = s["recalled"], s["recalled"] != PAD
        xr = relu(self.p["embedding.weight"][words])
        inner = self.A("head.attention.key", xr)
        inner = inner + (self.A("head.attention.query", h) + self.A("head.image", s["mean"]))[:, None]
        shift = self.A("head.evidence", s["evidence"]) if settings.evidence else inner.new_zeros(1, 1, 2)
        r = tanh(inner + shift[..., :-1]) @ self.p["head.attention.w"] + shift[..., -1]  # Eq. 14
        alpha = weights_of(r, real)  # Eq. 15
        ctx = weighted(alpha, xr)  # Eq. 16
        pv = self.A("head.output", self.D(cat([ctx, h], 1) if settings.guide else h)).softmax(1)  # Eq. 17
        if not (settings.slot and slot):
            return pv
        pr = torch.zeros_like(pv).scatter_add(1, words, alpha)  # Eq. 18
        more = [weighted(alpha, s["evidence"])] if settings.evidence else []
        switch = sigmoid(self.A("head.switch", h, ctx, x, *more)) * real.any(1, keepdim=True)  # Eq. 19
        return (1 - switch) * pv + switch * pr  # Eq. 20


class UpDown(Plain):
    def prepare(self, s):
        s["g"], s["r"] = self.D(relu(self.A("pooled", s["mean"]))), self.D(relu(self.A("regions", s["v"])))
        self.lstm1 = self.affine("lstm1_word", "lstm1_image", "lstm1")

    def advance(self, s, x):
        s["h1"], s["c1"] = lstm(self.lstm1(x, s["g"], s["h2"], s["h1"]), s["c1"])
        s["h2"], s["c2"] = lstm(self.A("lstm2", self.ctx("attention", s["h1"], s), s["h1"], s["h2"]), s["c2"])
        return [s["h2"]]


class Att2In(Plain):
    def prepare(self, s):
        s["r"] = self.D(relu(self.A("regions", s["v"])))

    def advance(self, s, x):
        p = self.A("cell_word", x) + self.A("cell", s["h"])
        candidate = p[:, 3 * self.H :] + self.A("candidate", self.ctx("attention", s["h"], s))
        s["h"], s["c"] = maxout(cat([p[:, : 3 * self.H], candidate], 1), s["c"])
        return [s["h"]]


class Att2All(Att2In):
    def advance(self, s, x):
        a = self.ctx("attention", s["h"], s)
        s["h"], s["c"] = maxout(self.A("cell_word", x) + self.A("cell", s["h"], a), s["c"])
        return [cat([s["h"], a], 1)]


class StackCap(Plain):
    def prepare(self, s):
        s["g"], s["r"] = self.D(relu(self.A("pooled", s["mean"]))), self.D(relu(self.A("regions", s["v"])))
        pieces = [("lstm0_image", "lstm0"), ("lstm1",), ("lstm2",)]
        size = 4 * self.H
        self.cells = [
            self.affine("word", *piece, rows=slice(i * size, (i + 1) * size))
            for i, piece in enumerate(pieces)
        ]

    def advance(self, s, x):
        s["h0"], s["c0"] = lstm(self.cells[0](x, s["g"], s["h2"], s["h0"]), s["c0"])
        a = 0
        for i in (1, 2):
            below = s[f"h{i - 1}"]
            a = self.ctx(f"attention{i}", below + a, s)
            s[f"h{i}"], s[f"c{i}"] = lstm(self.cells[i](x, a, below, s[f"h{i}"]), s[f"c{i}"])
        return [s["h0"], s["h1"], s["h2"]]


class AoANet(Plain):
    def LN(self, name, x):
        return F.layer_norm(x, [self.H], self.p[f"backbone.{name}.weight"], self.p[f"backbone.{name}.bias"])

    def AoA(self, name, a, q):
        information, gate = self.A(name, a, q).chunk(2, -1)
        return information * sigmoid(gate)

    def MH(self, query, key, value, mask):
        heads = zip(*(x.chunk(self.settings.heads, -1) for x in (query, key, value)), strict=True)
        return cat([weights_of(q @ k.mT / q.shape[-1] ** 0.5, mask[:, None]) @ v for q, k, v in heads], -1)

    def prepare(self, s):
        X = self.D(relu(self.A("regions", s["v"])))
        for i in range(self.settings.layers):
            N = self.LN(f"refiners.{i}.norm", X)
            X = X + self.AoA(
                f"refiners.{i}.aoa", self.MH(*self.A(f"refiners.{i}.qkv", N).chunk(3, -1), s["mask"]), N
            )
        s["X"] = self.LN("norm", X)
        s["xbar"] = weighted(weights_of(torch.zeros_like(X[..., 0]), s["mask"]), s["X"])

    def advance(self, s, x):
        s["h"], s["c"] = lstm(self.affine("lstm_word", "lstm")(x, s["xbar"] + self.D(s["k"]), s["h"]), s["c"])
        value, key = self.A("value_key", s["X"]).chunk(2, -1)
        query = self.A("query", self.LN("query_norm", s["h"]))
        s["k"] = self.AoA("aoa", self.MH(query[:, None], key, value, s["mask"])[:, 0], s["h"])
        return [s["k"]]


class Editor(Plain):
    def read(self, s):
        """The draft's states. With a pointer it has an end, and its words come with the image's support."""
        if not self.settings.pointer:
            return self.encode(s["draft"])
        rows = [[word for word in row if word != PAD] for row in s["draft"].tolist()]
        s["draft"] = torch.tensor([[*row, END, *[PAD] * (s["draft"].shape[1] - len(row))] for row in rows])
        s["alpha"] = torch.zeros_like(s["draft"]).to(s["mean"])
        s["support"], plus = s["alpha"][..., None][..., :0], 0
        if self.settings.evidence:
            s["support"] = s["mean"].new_zeros(*s["draft"].shape, 2 + self.settings.evidence)
            for row, draft in enumerate(s["draft"].tolist()):
                for i, word in enumerate(draft):
                    found = (s["recalled"][row] == word) & (word != PAD)
                    s["support"][row, i, 0] = found.sum()
                    s["support"][row, i, 1] = s["scores"][row, word] / 2
                    s["support"][row, i, 2:] = s["evidence"][row, found].sum(0)
            real = s["draft"] != PAD
            means = torch.stack([own[words].mean(0) for own, words in zip(s["support"], real, strict=True)])
            s["support"] = cat([s["support"], 3 * means[:, None].expand_as(s["support"])], 2)
            plus = self.A("pointer.support", s["support"])
        states = self.encode(s["draft"], plus)
        s["trust"] = self.A("pointer.trust", states[0], s["support"])[..., 0]
        return states

    def align(self, s, states):
        plus = 0
        if self.settings.pointer:
            last = s["alpha"].detach()
            onward = cat([1 - last.sum(1, keepdim=True), last[:, :-1]], 1)
            follows = s["draft"].roll(1, 1).index_fill(1, torch.tensor(0), START) == s["y"][:, None]
            both = (onward + 0.01) * follows
            a, b, c, d = self.A("pointer.cues", s["h1"]).chunk(4, 1)
            plus = a * both / (both.sum(1, keepdim=True) + 0.01) + b * onward + c * last + d * follows
        s["alpha"] = self.att("alignment", s["h1"], states, s["draft"] != PAD, plus=plus)
        return s["alpha"]

    def point(self, s, h, p):
        b, tau = self.A("pointer.gate", h).chunk(2, 1)
        weights = s["alpha"] * (b + s["trust"]).exp() * p.gather(1, s["draft"]) ** sigmoid(tau)
        return p.scatter_add(1, s["draft"], weights) / (1 + weights.sum(1, keepdim=True))

    def run(self, name, x, real, order):
        """An LSTM that stands still on padding: every h, every c, and the last h."""
        cell = self.affine(f"{name}.word", f"{name}.cell")
        h = c = x.new_zeros(len(x), self.p[f"backbone.{name}.cell.weight"].shape[1])
        hs, cs = [None] * x.shape[1], [None] * x.shape[1]
        for i in order:
            new_h, new_c = lstm(cell(x[:, i], h), c)
            hs[i] = h = torch.where(real[:, i, None], new_h, h)
            cs[i] = c = torch.where(real[:, i, None], new_c, c)
        return torch.stack(hs, 1), torch.stack(cs, 1), h


class EditNet(Editor):
    def encode(self, text, plus=0):
        h, c, last = self.run("encoder", self.e(text) + plus, text != PAD, range(text.shape[1]))
        return h, c, tanh(self.A("summary", last))

    def prepare(self, s):
        H = self.H
        s["he"], s["ce"], s["f"] = self.read(s)
        self.lstm1 = self.affine("word", "lstm1_constant", "lstm1", rows=slice(4 * H))
        if self.settings.context_gate:
            self.A_z = self.affine("word", "context_gate.gate", rows=slice(4 * H, 5 * H))
            self.A_t = self.affine("word", "context_gate.target", rows=slice(5 * H, 6 * H))

    def advance(self, s, w):
        settings = self.settings
        mean = [s["mean"]] if settings.visual else []
        s["h1"], s["c1"] = h1, _ = lstm(self.lstm1(w, s["f"], *mean, s["h2"], s["h1"]), s["c1"])
        alpha = self.align(s, s["he"])  # Eq. 1
        m = u = weighted(alpha, s["he"])  # Eq. 9
        if settings.context_gate:
            z = sigmoid(self.A_z(w, h1, u))  # Eq. 8
            m = z * tanh(self.A("context_gate.source", u)) + (1 - z) * tanh(self.A_t(w, h1))  # Eq. 7
        seen = []
        if settings.visual:
            regions = self.D(relu(self.A("regions", s["v"])))
            seen = [weighted(self.att("attention", h1, regions, s["mask"], relu), s["v"])]
        binary = F.one_hot(alpha.argmax(1), alpha.shape[1])
        shifting = binary * (1 - alpha.detach())
        copied = weighted(alpha if settings.soft_scma else alpha * binary + shifting, s["ce"])  # Eq. 2
        i, f, g, o = self.A("lstm2", h1, m, *seen, s["h2"]).chunk(4, 1)
        C = sigmoid(f) * s["c2"] + sigmoid(i) * tanh(g)  # Eq. 3
        gate = sigmoid(self.A("copy_gate", C, copied))  # Eq. 4
        s["c2"] = gate * copied + (1 - gate) * C  # Eq. 5
        s["h2"] = sigmoid(o) * tanh(s["c2"])  # Eq. 6
        return [s["h2"]]


class DCNet(Editor):
    def encode(self, text, plus=0):
        x, places = self.e(text) + plus, range(text.shape[1])
        ahead, _, last = self.run("forwards", x, text != PAD, places)
        back, _, first = self.run("backwards", x, text != PAD, reversed(places))
        return cat([ahead, back], 2), None, tanh(self.A("summary", last, first))

    def prepare(self, s):
        s["b"], _, s["F"] = self.read(s)
        self.lstm1 = self.affine("lstm1_word", "lstm1_draft", "lstm1")

    def advance(self, s, x):
        s["h1"], s["c1"] = lstm(self.lstm1(x, s["F"], s["h2"], s["h1"]), s["c1"])
        u = weighted(self.align(s, s["b"]), s["b"])
        s["h2"], s["c2"] = lstm(self.A("lstm2", s["h1"], u, s["h2"]), s["c2"])
        return [s["h2"]]


def transcribe(decoder, dropout=0.0):
    kinds = {
        kind.__name__.lower(): kind for kind in (UpDown, Att2In, Att2All, StackCap, AoANet, EditNet, DCNet)
    }
    return kinds[decoder.settings.kind](decoder, dropout)
