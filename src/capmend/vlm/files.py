"""A vision-language model's files, in a folder or from the Hugging Face hub."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from capmend.errors import CapmendError
from capmend.support.hub import fetch
from capmend.vision.checkpoint import Checkpoint

WEIGHTS, INDEX = "model.safetensors", "model.safetensors.index.json"
# What transformers may read to make a processor. No model has them all.
OPTIONAL = (
    WEIGHTS, INDEX, "preprocessor_config.json", "processor_config.json", "video_preprocessor_config.json",
    "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json",
    "chat_template.json", "chat_template.jinja", "generation_config.json",
)  # fmt: skip


@dataclass(frozen=True)
class ModelFiles:
    name: str
    folder: Path
    weights: tuple[str, ...]

    @classmethod
    def find(cls, name: str) -> "ModelFiles":
        folder = fetch(name, ["config.json"], OPTIONAL)
        weights = [WEIGHTS]
        if (folder / INDEX).is_file():
            weights = sorted(set(_read(folder / INDEX)["weight_map"].values()))
        return cls(name, fetch(name, ["config.json", *weights], OPTIONAL), tuple(weights))

    @cached_property
    def config(self) -> dict[str, Any]:
        return _read(self.folder / "config.json")

    @cached_property
    def digest(self) -> str:
        if self.weights == (WEIGHTS,):
            return Checkpoint(self.name, self.folder).digest
        shards = [(self.folder / name).stat() for name in self.weights]
        return hashlib.sha256(
            ascii([self.folder, *((s.st_size, s.st_mtime_ns) for s in shards)]).encode()
        ).hexdigest()[:16]


def _read(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise CapmendError(f"{path} is damaged: {error}") from error
