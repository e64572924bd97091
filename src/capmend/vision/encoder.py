"""A frozen image encoder: pictures in, a pooled vector and a grid of regions out."""

import json
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from capmend.errors import ResourceError
from capmend.support.machine import has_bfloat16
from capmend.vision.checkpoint import DEFAULT_ENCODER, TOKENIZER_FILE, Checkpoint
from capmend.vision.fingerprint import BFLOAT16, EXACT, FAST, Fingerprint
from capmend.vision.text_side import TextSide

if TYPE_CHECKING:
    from capmend.vision.exact import ExactTower
    from capmend.vision.siglip import ImageTower


class Encoder:
    """Weights load at first use, so a run that finds all its features stored never loads them.

    `fast` asks for int8 and token merging, which SigLIP has on the CPU, or for bf16 on CUDA.
    """

    def __init__(
        self, name: str = DEFAULT_ENCODER, *, grid: int = 3, fast: bool = True, device: str = "cpu"
    ) -> None:
        self.checkpoint = Checkpoint.find(name)
        self.device = device
        config = self.checkpoint.config
        siglip = config.get("model_type") == "siglip"
        self.fast = fast and siglip and device == "cpu"
        self.lacks_tokenizer = siglip and not (self.checkpoint.folder / TOKENIZER_FILE).is_file()
        self.reads_text = siglip and not self.lacks_tokenizer
        vision = config.get("vision_config", config)
        self.fingerprint = Fingerprint(
            encoder=self.checkpoint.name,
            dim=vision.get("hidden_size") or vision.get("hidden_sizes", [768])[-1],
            grid=grid,
            weights=self.checkpoint.digest,
            preprocessing=json.dumps(self.checkpoint.preprocessing, sort_keys=True),
            method=FAST if self.fast else BFLOAT16 if fast and has_bfloat16(device) else EXACT,
        )

    @cached_property
    def tower(self) -> "ImageTower | ExactTower":
        if self.fast:
            from capmend.vision.siglip import ImageTower

            return ImageTower(self.checkpoint)
        from capmend.vision.exact import ExactTower

        return ExactTower(self.checkpoint, self.device, bfloat16=self.fingerprint.method == BFLOAT16)

    @cached_property
    def text(self) -> "TextSide":
        """Where `reads_text` says that there is one."""
        if self.lacks_tokenizer:
            raise ResourceError(
                f"the encoder {self.checkpoint.name} lacks {TOKENIZER_FILE}, which its text side needs. "
                "Give --encoder a folder that holds a whole copy of it"
            )
        if not self.reads_text:
            raise ResourceError(f"the encoder {self.checkpoint.name} has no text side")
        return TextSide(self.checkpoint, self.fingerprint)

    @property
    def decode_size(self) -> int | None:
        """How far a JPEG may be reduced while it is decoded."""
        return 2 * self.checkpoint.preprocessing["size"]["height"] if self.fast else None

    def prepare(self, image: Image.Image) -> Any:
        """The part of the work that runs on a thread for each image. On the fast path, that is all of it."""
        tower: Any = self.tower
        return self._pool(*tower(image)) if self.fast else tower.prepare(image)

    def finish(self, prepared: Sequence[Any]) -> list[tuple[np.ndarray, np.ndarray]]:
        """The pooled vector (dim,) and regions (grid², dim) of each prepared image."""
        if self.fast or not prepared:
            return list(prepared)
        tower: Any = self.tower
        return [self._pool(pooled, patches) for pooled, patches in tower(prepared)]

    def _pool(self, pooled: np.ndarray, patches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Adaptive average pooling, then the store's precision, so that stored and fresh features agree."""
        grid = self.fingerprint.grid
        down, across = (
            [slice(i * side // grid, -(-(i + 1) * side // grid)) for i in range(grid)]
            for side in patches.shape[:2]
        )
        regions = np.array([patches[rows, columns].mean(axis=(0, 1)) for rows in down for columns in across])
        return pooled.astype(np.float16).astype(np.float32), regions.astype(np.float16).astype(np.float32)
