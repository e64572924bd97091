"""One image, as the models see it."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image


@dataclass(frozen=True, eq=False)
class Features:
    key: str  # `content_key` of the image's bytes, so equal for a renamed copy
    pooled: np.ndarray  # (dim,) float32
    regions: np.ndarray  # (regions, dim) float32; the count may differ between images
    # The RGB pixels again, given `decode_image`'s `at_least`. None for imported features.
    picture: Callable[[int | None], Image.Image] | None = None
    grid: tuple[int, int] | None = None  # the regions' rows and columns; None for a detector's boxes


def content_key(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
