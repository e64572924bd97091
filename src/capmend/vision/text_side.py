"""Text in the space of the encoder's pooled vector, computed once and then read from a store."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from capmend.vision.checkpoint import Checkpoint
from capmend.vision.features import Features, content_key
from capmend.vision.fingerprint import FAST, Fingerprint
from capmend.vision.store import STORED, FeatureCache

if TYPE_CHECKING:
    from capmend.vision.siglip import TextTower

CHUNK = 64  # texts stored at a time


class TextSide:
    def __init__(self, checkpoint: Checkpoint, images: Fingerprint) -> None:
        self.checkpoint = checkpoint
        self.dim = images.dim
        texts = images.model_copy(update={"grid": 0, "preprocessing": "text", "method": FAST})
        self.store = FeatureCache(texts)

    @cached_property
    def tower(self) -> "TextTower":
        from capmend.vision.siglip import TextTower

        return TextTower(self.checkpoint)

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """Unit vectors (texts, dim). Case and punctuation do not count, nor anything past 63 word pieces."""
        from capmend.vision.siglip import canonical

        plain = [canonical(text) for text in texts]
        keys = {text: content_key(text.encode(errors="replace")) for text in plain}
        stored = {text: self.store.intact(key) for text, key in keys.items()}
        vectors = {text: features.pooled for text, features in stored.items() if features}
        new = [text for text in keys if text not in vectors]
        for start in range(0, len(new), CHUNK):
            chunk = new[start : start + CHUNK]
            fresh = dict(zip(chunk, self.tower(chunk).astype(STORED), strict=True))
            self.store.put(*(Features(keys[text], fresh[text], np.empty((0, self.dim))) for text in chunk))
            vectors |= fresh
        return np.array([vectors[text] for text in plain], np.float32).reshape(len(texts), self.dim)
