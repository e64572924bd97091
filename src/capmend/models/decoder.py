"""The interface that every search relies on, and the model that puts a backbone under a head."""

from dataclasses import dataclass, replace
from typing import Any, Protocol

from torch import Tensor, nn

from capmend.models.backbone import Backbone
from capmend.models.context import Context
from capmend.models.heads import Head, Prediction, RecallHead
from capmend.models.layers import Words
from capmend.models.rows import RowLayout, Tensors
from capmend.models.settings import DecoderSettings


class Stepper(Protocol):
    """Anything that can be decoded. `start` gives two nests of tensors that `rows.select` can index."""

    def start(self, context: Context) -> tuple[Any, Any]:
        """The encoded images and the first state, each with one row an image."""

    def step(self, encoded: Any, state: Any, tokens: Tensor) -> tuple[Tensor, Any, Tensors]:
        """Next-word log-probabilities (n, V), the next state, and a trace.

        `state` and `tokens` have equally many rows for each image of `encoded`, image by image.
        The caller may write to the log-probabilities.
        """


class Decoder(nn.Module):
    """A word table, a backbone, and a head for each of the backbone's stages. Recall sits on the last."""

    def __init__(self, settings: DecoderSettings, backbone: Backbone, vocab_size: int, feature_dim: int):
        super().__init__()
        self.settings = settings
        self.embedding = Words(vocab_size, settings.embedding, settings.dropout)
        self.backbone = backbone
        *coarse, size = backbone.output_sizes
        self.coarse = nn.ModuleList(Head(inputs, vocab_size, settings.dropout) for inputs in coarse)
        self.head = (
            RecallHead(size, vocab_size, feature_dim, settings)
            if settings.recalls
            else Head(size, vocab_size, settings.dropout)
        )

    def start(self, context: Context) -> tuple[Tensors, Tensors]:
        encoded = self.backbone.encode(context, self.embedding) | self.head.encode(context, self.embedding)
        zeros = self.embedding.weight.new_zeros(len(context.pooled), self.settings.hidden)
        state = dict.fromkeys(self.backbone.state_names, zeros)
        if self.backbone.pointer:
            state["alignment"] = zeros.new_zeros(encoded["draft_mask"].shape)
        return encoded, state

    def step(self, encoded: Tensors, state: Tensors, tokens: Tensor) -> tuple[Tensor, Tensors, Tensors]:
        return Branch(self).step(encoded, state, tokens)


@dataclass(frozen=True)
class Branch:
    """One of a decoder's distributions: its own, a coarse stage's, or its own with the switch at 0."""

    decoder: Decoder
    stage: int | None = None
    slot: bool = True

    @property
    def hidden(self) -> str:
        """The name in the trace of the vector that this branch predicts from."""
        return "hidden" if self.stage is None else f"hidden{self.stage}"

    @property
    def needs(self) -> tuple[str, ...]:
        """The parts of the trace that `predict` reads."""
        return (self.hidden, "alignment") if self.decoder.backbone.pointer else (self.hidden,)

    def predict(self, encoded: Tensors, trace: Tensors, x: Tensor, rows: RowLayout) -> Prediction:
        head = self.decoder.head if self.stage is None else self.decoder.coarse[self.stage]
        h = trace[self.hidden]
        prediction = head(encoded, h, x, rows)
        if pointer := self.decoder.backbone.pointer:
            prediction = replace(prediction, copies=pointer.copies(encoded, h, trace["alignment"], rows))
        return prediction if self.slot else replace(prediction, slot=None)

    def start(self, context: Context) -> tuple[Tensors, Tensors]:
        return self.decoder.start(context)

    def step(self, encoded: Tensors, state: Tensors, tokens: Tensor) -> tuple[Tensor, Tensors, Tensors]:
        backbone = self.decoder.backbone
        rows = RowLayout.even(len(next(iter(encoded.values()))), len(tokens), tokens.device)
        x = self.decoder.embedding(tokens)
        given = backbone.read(encoded, x, rows)
        state, trace = backbone.advance(encoded, state | {"word": tokens}, given, rows)
        prediction = self.predict(encoded, trace, x, rows)
        return prediction.log_probs(), state, trace | prediction.trace
