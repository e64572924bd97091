"""Finding a pretrained encoder's files, and telling one encoder from another."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from capmend.errors import CapmendError
from capmend.support.hub import DownloadError, fetch

NEEDED = ("config.json", "preprocessor_config.json", "model.safetensors")
TOKENIZER = "spiece.model"  # of SigLIP's text side
PREPROCESSING = ("size", "crop_size", "do_center_crop", "resample", "image_mean", "image_std")


@dataclass(frozen=True)
class Checkpoint:
    name: str
    folder: Path

    @classmethod
    def find(cls, name: str) -> "Checkpoint":
        """A local folder, or a Hugging Face id, which is downloaded once."""
        try:
            folder = fetch(name, NEEDED, [TOKENIZER])
        except DownloadError as error:
            raise CapmendError(
                f"the encoder {error}. Go online once, or give --encoder a folder that holds a copy of it"
            ) from error
        return cls(str(folder) if Path(name).is_dir() else name, folder)

    @cached_property
    def config(self) -> dict[str, Any]:
        return json.loads((self.folder / "config.json").read_bytes())

    @cached_property
    def preprocessing(self) -> dict[str, Any]:
        config = json.loads((self.folder / "preprocessor_config.json").read_bytes())
        return {key: config[key] for key in PREPROCESSING if key in config}

    @property
    def weights_file(self) -> Path:
        return self.folder / "model.safetensors"

    @cached_property
    def digest(self) -> str:
        """A hash of 256 blocks spread over the weights, since reading them all would slow every start."""
        size = self.weights_file.stat().st_size
        digest = hashlib.sha256(str(size).encode())
        with self.weights_file.open("rb") as file:
            for block in range(256):
                file.seek(size * block // 256)
                digest.update(file.read(1024))
        return digest.hexdigest()[:16]
