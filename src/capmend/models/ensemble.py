"""Several decoders as one. The Edit paper's full model is `Ensemble([editnet, dcnet])`."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

import torch
from torch import Tensor, nn

from capmend.errors import CapmendError
from capmend.models.context import Context
from capmend.models.rows import Tensors


class Ensemble(nn.Module):
    """A weighted mean of probabilities. Each part of the trace comes from the first member that has it."""

    def __init__(self, decoders: Sequence[nn.Module], weights: Sequence[float] | None = None) -> None:
        super().__init__()
        weights = [1.0] * len(decoders) if weights is None else weights
        if not decoders or len(weights) != len(decoders) or min(weights) < 0 or not sum(weights) > 0:
            raise CapmendError("An ensemble needs a weight of 0 or more for each model, and one above 0.")
        self.decoders: Any = nn.ModuleList(decoders)
        self.log_weights = [math.log(weight / sum(weights)) if weight else -math.inf for weight in weights]

    def start(self, context: Context) -> tuple[Any, Any]:
        encodings, states = zip(*(decoder.start(context) for decoder in self.decoders), strict=True)
        return encodings, states

    def step(self, encoded: Any, state: Any, tokens: Tensor) -> tuple[Tensor, Any, Tensors]:
        steps = (
            decoder.step(*parts, tokens)
            for decoder, *parts in zip(self.decoders, encoded, state, strict=True)
        )
        log_probs, states, traces = zip(*steps, strict=True)
        mixed = reduce(torch.logaddexp, map(torch.add, log_probs, self.log_weights))
        return mixed, states, {k: v for trace in reversed(traces) for k, v in trace.items()}
