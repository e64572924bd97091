"""Finding a pretrained encoder's files, and telling one encoder from another."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from capmend.errors import ResourceError
from capmend.support.hub import DownloadError, damaged, fetch

DEFAULT_ENCODER, DEFAULT_DIGEST = "google/siglip-base-patch16-224", "72ab39a3b6679c36"  # at its pinned commit
NEEDED = ("config.json", "preprocessor_config.json", "model.safetensors")
TOKENIZER_FILE = "spiece.model"  # of SigLIP's text side
DIGEST_BLOCKS, DIGEST_BLOCK_BYTES = 256, 1024  # stored models hold the digest, so these cannot change
PREPROCESSING = ("size", "crop_size", "do_center_crop", "resample", "image_mean", "image_std")


@dataclass(frozen=True)
class Checkpoint:
    name: str
    folder: Path

    @classmethod
    def find(cls, name: str) -> "Checkpoint":
        """A local folder, or a Hugging Face id, which is downloaded once."""
        needed = (*NEEDED, TOKENIZER_FILE) if name == DEFAULT_ENCODER else NEEDED
        try:
            folder = fetch(name, needed, [TOKENIZER_FILE])
        except DownloadError as error:
            raise ResourceError(
                f"the encoder {error}. Go online once, or give --encoder a folder that holds a copy of it"
            ) from error
        checkpoint = cls(str(folder) if Path(name).is_dir() else name, folder)
        if name == DEFAULT_ENCODER and checkpoint.digest != DEFAULT_DIGEST:
            raise damaged(name, checkpoint.weights_file)
        return checkpoint

    @cached_property
    def config(self) -> dict[str, Any]:
        return self.read_json("config.json")

    @cached_property
    def preprocessing(self) -> dict[str, Any]:
        config = self.read_json("preprocessor_config.json")
        return {key: config[key] for key in PREPROCESSING if key in config}

    def patches(self, image: Image.Image, size: int, patch: int) -> np.ndarray:
        """What a vision transformer reads of an image at `size` pixels a side: (patches, 3 · patch²)."""
        pixels = np.asarray(image.resize((size, size), self.preprocessing.get("resample", 3))) / 255
        pixels = (pixels - self.preprocessing["image_mean"]) / self.preprocessing["image_std"]
        side = size // patch
        pixels = pixels[: side * patch, : side * patch].reshape(side, patch, side, patch, 3)
        return pixels.transpose(0, 2, 4, 1, 3).reshape(side * side, -1).astype(np.float32)

    @property
    def weights_file(self) -> Path:
        return self.folder / "model.safetensors"

    @cached_property
    def digest(self) -> str:
        """A hash of blocks spread over the weights, since reading them all would slow every start."""
        size = self.weights_file.stat().st_size
        digest = hashlib.sha256(str(size).encode())
        with self.weights_file.open("rb") as file:
            for block in range(DIGEST_BLOCKS):
                file.seek(size * block // DIGEST_BLOCKS)
                digest.update(file.read(DIGEST_BLOCK_BYTES))
        return digest.hexdigest()[:16]

    def read_json(self, file: str) -> dict[str, Any]:
        try:
            return dict(json.loads((self.folder / file).read_bytes()))
        except (ValueError, TypeError) as error:
            raise damaged(self.name, self.folder / file) from error
