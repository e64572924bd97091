"""Finding a pretrained encoder's files, and telling one encoder from another."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from capmend.errors import CapmendError

NEEDED = ("config.json", "preprocessor_config.json", "model.safetensors")
PREPROCESSING = ("size", "crop_size", "do_center_crop", "resample", "image_mean", "image_std")


@dataclass(frozen=True)
class Checkpoint:
    name: str
    folder: Path

    @classmethod
    def find(cls, name: str) -> "Checkpoint":
        """A local folder, or a Hugging Face id, which is downloaded once."""
        if Path(name).is_dir():
            name = str(Path(name).resolve())
            folder = Path(name)
        else:
            folder = _download(name)
        for file in NEEDED:
            if not (folder / file).is_file():
                raise CapmendError(f"{name} is not an image encoder that capmend can load: it has no {file}")
        return cls(name, folder)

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


def _download(name: str) -> Path:
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    try:
        cached = [try_to_load_from_cache(name, file) for file in NEEDED]
        if all(isinstance(path, str) for path in cached):
            return Path(str(cached[0])).parent
        snapshot_download(
            name, allow_patterns=["*.json", "*.model"]
        )  # first, so the weights complete the set
        return Path(snapshot_download(name, allow_patterns=["model.safetensors"]))
    except Exception as error:  # the client raises its own, its HTTP library's and the system's errors
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise CapmendError(
            f"the encoder {name} is not a folder and could not be downloaded: {cause}"
        ) from error
