"""How long and how fast one stage trains."""

import math
from typing import Literal

from pydantic import Field

from capmend.support.settings import Settings

WARM_UP = 0.08  # the share of a cycle spent rising
FIRST_RATE, LAST_RATE = 0.05, 0.01  # of a cycle, as shares of its peak


class Schedule(Settings):
    epochs: int = Field(8, ge=0)  # 0 skips the stage
    batch: int = Field(128, ge=1)  # captions a step, over all processes; an image's captions go together
    rate: float = Field(3e-3, gt=0)
    word_rate: float = Field(1.0, gt=0)  # word tables learn this many times faster
    shape: Literal["cycle", "step", "plateau"] = "cycle"
    decay: float = 0.8  # "step" multiplies by this every `decay_every` epochs, "plateau" after a flat epoch
    decay_every: int = Field(3, ge=1)
    weight_decay: float = 0.0
    clip_norm: float | None = None
    clip_value: float | None = None
    patience: int | None = None  # stop after this many epochs without a better dev score
    keep: Literal["best", "last"] = "best"  # which epoch's weights
    max_steps: int | None = Field(None, ge=1)  # cuts each epoch short

    def rate_at(self, progress: float, epoch: int, flat_epochs: int) -> float:
        """`progress` runs from 0 to 1 over the stage."""
        if self.shape == "step":
            return self.rate * self.decay ** (epoch // self.decay_every)
        if self.shape == "plateau":
            return self.rate * self.decay**flat_epochs
        if progress < WARM_UP:
            return self.rate * (FIRST_RATE + (1 - FIRST_RATE) * progress / WARM_UP)
        falling = math.cos((progress - WARM_UP) / (1 - WARM_UP) * math.pi / 2) ** 2
        return self.rate * (LAST_RATE + (1 - LAST_RATE) * falling)
