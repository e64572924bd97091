"""One image, as the models see it."""

import hashlib
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Features:
    key: str  # `content_key` of the image's bytes, so equal for a renamed copy
    pooled: np.ndarray  # (dim,) float32
    regions: np.ndarray  # (regions, dim) float32; the count may differ between images


def content_key(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
