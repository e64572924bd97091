"""SigLIP on the CPU: int8 on ONNX Runtime, one image or text a thread, with no import of transformers."""

import string
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image
from safetensors import safe_open

from capmend.support.hub import damaged
from capmend.support.machine import cores
from capmend.support.threads import parallel_map
from capmend.vision.checkpoint import TOKENIZER_FILE, Checkpoint
from capmend.vision.fingerprint import FAST
from capmend.vision.merging import merge, merge_counts
from capmend.vision.runtime import session

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
END_AND_PADDING = 1


def canonical(text: str) -> str:
    """Text as SigLIP's tokenizer cleans it."""
    return " ".join(text.lower().translate(NO_PUNCTUATION).split())


def _session(checkpoint: Checkpoint, tower: str, part: str) -> "InferenceSession":
    def build() -> bytes:
        from capmend.vision.siglip_graphs import TowerGraphs

        return TowerGraphs(checkpoint, tower).build(part)

    return session(f"{checkpoint.digest}-{FAST}/{tower}-{part}", build)


def _layers(checkpoint: Checkpoint, tower: str) -> list["InferenceSession"]:
    count = checkpoint.config.get(f"{tower}_config", {}).get("num_hidden_layers", 12)
    return [_session(checkpoint, tower, str(layer)) for layer in range(count)]


class ImageTower:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self.stem = _session(checkpoint, "vision", "stem")
        self.layers = _layers(checkpoint, "vision")
        self.head = _session(checkpoint, "vision", "head")
        self.checkpoint = checkpoint
        self.size = checkpoint.preprocessing["size"]["height"]
        self.patch = checkpoint.config.get("vision_config", {}).get("patch_size", 16)
        self.side = self.size // self.patch
        self.merges = merge_counts(len(self.layers), self.side**2)

    def __call__(self, image: Image.Image) -> tuple[np.ndarray, np.ndarray]:
        """The pooled vector (dim,) and a token for each patch (side, side, dim)."""
        (tokens,) = self.stem.run(None, {"patches": self.checkpoint.patches(image, self.size, self.patch)})
        sizes = np.ones(len(tokens), np.float32)
        home = np.arange(len(tokens))  # the token that stands for each patch
        for depth, layer in enumerate(self.layers):
            tokens, drawn, cosines = layer.run(None, {"tokens": tokens, "sizes": sizes})
            if count := self.merges.get(depth):
                tokens, sizes, moved = merge(tokens, sizes, drawn, cosines, count)
                home = moved[home]
        pooled, tokens = self.head.run(None, {"tokens": tokens, "sizes": sizes})
        return pooled[0], tokens[home].reshape(self.side, self.side, -1)


class TextTower:
    """Embeds text in the space of the image tower's pooled vector."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        from sentencepiece import SentencePieceProcessor

        try:
            self.pieces = SentencePieceProcessor(model_file=str(checkpoint.folder / TOKENIZER_FILE))
        except RuntimeError as error:
            raise damaged(checkpoint.name, checkpoint.folder / TOKENIZER_FILE) from error
        self.layers = _layers(checkpoint, "text")
        self.head = _session(checkpoint, "text", "head")
        with safe_open(checkpoint.weights_file, "numpy") as file:
            self.table = file.get_tensor("text_model.embeddings.token_embedding.weight").astype(np.float16)
            self.positions = file.get_tensor("text_model.embeddings.position_embedding.weight")

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """Unit vectors (texts, dim). Only the first 63 word pieces of a text count."""
        vectors = np.array(list(parallel_map(self._embed, texts, cores())), np.float32)
        return vectors.reshape(len(texts), self.table.shape[1])

    def _embed(self, text: str) -> np.ndarray:
        length = len(self.positions)  # the tower computes in its padding, so none can be left out
        ids = self.pieces.encode(canonical(text).encode(errors="replace"))[: length - 1]
        ids += [END_AND_PADDING] * (length - len(ids))
        tokens = (self.table[ids] + self.positions).astype(np.float32)
        for layer in self.layers:
            (tokens,) = layer.run(None, {"tokens": tokens, "sizes": np.ones(length, np.float32)})
        vector = self.head.run(None, {"tokens": tokens})[0][0]
        return vector / np.linalg.norm(vector)
