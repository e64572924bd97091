"""A vision-language model's files, in a folder or from the Hugging Face hub."""

import hashlib
from functools import cached_property

from capmend.support.hub import fetch
from capmend.vision.checkpoint import Checkpoint

WEIGHTS, INDEX = "model.safetensors", "model.safetensors.index.json"
# What transformers may read to make a processor. No model has them all.
OPTIONAL = (
    WEIGHTS, INDEX, "preprocessor_config.json", "processor_config.json", "video_preprocessor_config.json",
    "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json",
    "chat_template.json", "chat_template.jinja", "generation_config.json",
)  # fmt: skip


class ModelFiles(Checkpoint):
    """Its weights may be split over several files."""

    @classmethod
    def find(cls, name: str) -> "ModelFiles":
        weights = cls(name, fetch(name, ["config.json"], OPTIONAL)).weights
        return cls(name, fetch(name, ["config.json", *weights], OPTIONAL))

    @cached_property
    def weights(self) -> tuple[str, ...]:
        if not (self.folder / INDEX).is_file():
            return (WEIGHTS,)
        return tuple(sorted(set(self.read_json(INDEX)["weight_map"].values())))

    @cached_property
    def digest(self) -> str:
        if self.weights == (WEIGHTS,):
            return super().digest
        shards = [(self.folder / name).stat() for name in self.weights]
        return hashlib.sha256(
            ascii([self.folder, *((s.st_size, s.st_mtime_ns) for s in shards)]).encode()
        ).hexdigest()[:16]
