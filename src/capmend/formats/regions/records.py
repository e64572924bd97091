"""What each reader of region features yields."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

MAX_BYTES = 64 * 2**20  # of one image's features; 100 boxes of 2,048 floats take under 1 MB


@dataclass(frozen=True)
class Regions:
    """One image. `load` does the costly part, so that a repeated import can pass over it."""

    name: str  # the image's id, or its file's stem
    load: Callable[[], np.ndarray]  # (regions, dim); raises CapmendError
