"""Any image-to-text chat model that transformers knows, in full precision or on a GPU."""

import copy
import inspect
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from PIL import Image

from capmend.errors import ResourceError, first_line
from capmend.vlm import writing
from capmend.vlm.files import ModelFiles
from capmend.vlm.interface import Prompt, Reply
from capmend.vlm.local import LocalView
from capmend.vlm.packing import Tokens

LARGEST = 1024  # pixels a side; a model that takes any size would spend thousands of tokens on a photo
MARK = "\ue000"  # a private-use character, which stands for the request in the chat template


class TransformersModel:
    parallel = batch = 1
    size = LARGEST
    floor = -np.inf

    def __init__(self, files: ModelFiles, device: torch.device) -> None:
        self.files, self.device = files, device
        self.identity = f"{files.digest} {device.type}"
        self.multilingual = files.config.get("model_type") not in ("idefics3", "smolvlm")

    @cached_property
    def loaded(self) -> tuple[Any, Any]:
        from transformers import AutoModelForImageTextToText, AutoProcessor
        from transformers.utils import logging

        logging.disable_progress_bar()
        dtype = "auto" if self.device.type == "cuda" else torch.float32
        try:
            processor = AutoProcessor.from_pretrained(self.files.folder)
            model = AutoModelForImageTextToText.from_pretrained(
                self.files.folder, dtype=dtype, use_safetensors=True
            )
        except Exception as error:  # transformers raises nearly every kind
            raise ResourceError(
                f"{self.files.name} is not a vision-language model that loads: {first_line(error)}"
            ) from error
        if hasattr(processor.image_processor, "do_image_splitting"):
            processor.image_processor.do_image_splitting = False
        return processor, model.to(self.device).eval()

    def look(self, picture: Image.Image) -> "TransformersView":
        picture = picture.copy()
        picture.thumbnail((LARGEST, LARGEST))
        return TransformersView(*self.loaded, picture)

    def write(self, views: Sequence["TransformersView"], prompts: Sequence[Prompt]) -> list[Reply]:
        caches = [copy.deepcopy(view.prefix) for view in views]

        def advance(going: Mapping[int, Tokens]) -> list[np.ndarray]:
            return [_log_probs(views[i].logits(tokens, caches[i])[-1]) for i, tokens in going.items()]

        return writing.write(views, prompts, advance)


class TransformersView(LocalView):
    @torch.inference_mode()
    def __init__(self, processor: Any, model: Any, picture: Image.Image) -> None:
        self.tokenizer, self.model = processor.tokenizer, model
        message = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": MARK}]}
        opening, self.closing = processor.apply_chat_template([message], add_generation_prompt=True).split(
            MARK
        )
        begun = bool(self.tokenizer.bos_token) and opening.startswith(self.tokenizer.bos_token)
        inputs = processor(text=opening, images=[picture], add_special_tokens=not begun, return_tensors="pt")
        # Newer releases of transformers have renamed the argument.
        self.cache = "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"
        self.prefix = model(**inputs.to(model.device, model.dtype), use_cache=True, logits_to_keep=1)[
            self.cache
        ]
        ends = model.generation_config.eos_token_id
        self.ends = {*(ends if isinstance(ends, list) else [ends]), self.tokenizer.eos_token_id}

    def turn(self, request: str, reply: str = "") -> Tokens:
        space = " " if reply and not self.closing[-1].isspace() else ""
        typed = self.tokenizer(request, add_special_tokens=False, split_special_tokens=True).input_ids
        return (*typed, *self.tokenizer(self.closing + space + reply, add_special_tokens=False).input_ids)

    def text(self, tokens: Sequence[int]) -> str:
        return str(self.tokenizer.decode(tokens, skip_special_tokens=True))

    @torch.inference_mode()
    def logits(self, tokens: Tokens, cache: Any) -> torch.Tensor:
        """After each token. They are added to `cache`."""
        ids = torch.tensor([tokens], device=self.model.device)
        return self.model(input_ids=ids, use_cache=True, **{self.cache: cache}).logits[0]

    def distributions(self, sequences: Sequence[Tokens]) -> Iterator[tuple[Tokens, np.ndarray]]:
        """One pass for each sequence that begins no other, each on a copy of the image's cache."""
        waiting = set(sequences)
        for sequence in sorted(waiting, key=len, reverse=True):
            if sequence in waiting:
                logits = self.logits(sequence, copy.deepcopy(self.prefix))
                for end in range(1, len(sequence) + 1):
                    if sequence[:end] in waiting:
                        waiting.remove(sequence[:end])
                        yield sequence[:end], _log_probs(logits[end - 1])


def _log_probs(logits: torch.Tensor) -> np.ndarray:
    return logits.float().log_softmax(0).cpu().numpy()
