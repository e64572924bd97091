"""Any Hugging Face vision model, computed in full by transformers."""

import math
from collections.abc import Sequence

import numpy as np
import torch
import transformers
from PIL import Image

from capmend.errors import ResourceError, first_line
from capmend.vision.checkpoint import Checkpoint

VISION_HALF = {"siglip": "SiglipVisionModel", "clip": "CLIPVisionModel"}


class ExactTower:
    def __init__(self, checkpoint: Checkpoint, device: str, *, bfloat16: bool = False) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self.name, self.bfloat16 = checkpoint.name, bfloat16
        self.device = torch.device(device)
        loader = getattr(transformers, VISION_HALF.get(checkpoint.config.get("model_type", ""), "AutoModel"))
        try:
            self.processor = transformers.AutoImageProcessor.from_pretrained(
                checkpoint.folder, backend="pil", trust_remote_code=False
            )
            model = loader.from_pretrained(
                checkpoint.folder, dtype=torch.float32, use_safetensors=True, trust_remote_code=False
            )
        except (ValueError, OSError, ImportError) as error:
            raise ResourceError(
                f"the encoder {self.name} could not be loaded: {first_line(error)}"
            ) from error
        self.model = model.to(self.device).eval()

    def prepare(self, image: Image.Image) -> torch.Tensor:
        return self.processor(image, return_tensors="pt", input_data_format="channels_last").pixel_values[0]

    @torch.inference_mode()
    def __call__(self, pixels: Sequence[torch.Tensor]) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each image, the pooled vector (dim,) and a token for each patch (rows, columns, dim)."""
        with torch.autocast("cuda", torch.bfloat16, enabled=self.bfloat16):
            output = self.model(pixel_values=torch.stack(list(pixels)).to(self.device))
        tokens = output.last_hidden_state.float()
        if tokens.ndim == 4:  # a convolutional network's map
            patches = tokens.permute(0, 2, 3, 1)
        else:  # class and register tokens come first
            rows, columns = self._patch_grid(pixels[0], tokens.shape[1])
            patches = tokens[:, -rows * columns :].unflatten(1, (rows, columns))
        pooled = getattr(output, "pooler_output", None)
        if pooled is None or getattr(self.model, "pooler", None) is not None:  # poolers may be untrained
            pooled = tokens[:, 0] if tokens.ndim == 3 else patches.mean((1, 2))
        return list(zip(pooled.flatten(1).float().cpu().numpy(), patches.cpu().numpy(), strict=True))

    def _patch_grid(self, pixels: torch.Tensor, tokens: int) -> tuple[int, int]:
        """A model that halves its grid from stage to stage, as Swin does, keeps the picture's proportions."""
        height, width = pixels.shape[-2:]
        patch = getattr(self.model.config, "patch_size", None)
        if isinstance(patch, int) and (height // patch) * (width // patch) <= tokens:
            return height // patch, width // patch
        rows = math.isqrt(tokens * height // width)
        return rows, rows * width // height
