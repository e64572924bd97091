"""Any image-to-text chat model that transformers knows, in full precision or on a GPU."""

import copy
import inspect
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from PIL import Image

from capmend.errors import ResourceError, first_line
from capmend.vlm.files import ModelFiles
from capmend.vlm.interface import Prompt, Reply
from capmend.vlm.local import LocalView
from capmend.vlm.packing import Tokens
from capmend.vlm.writing import Writer

LARGEST = 1024  # pixels a side; a model that takes any size would spend thousands of tokens on a photo
MARK = "\ue000"  # a private-use character, which stands for the request in the chat template
PLAIN_CHAT = "USER: {}\n" + MARK + " ASSISTANT:"  # LLaVA 1.5's, for a model that has no template
CPU_ROOM = 2**29  # bytes for the caches of one batch; a GPU gives a quarter of its free memory


class TransformersModel:
    parallel = 1
    size = LARGEST
    floor = -np.inf

    def __init__(self, files: ModelFiles, device: torch.device) -> None:
        self.files, self.device = files, device
        self.identity = f"{files.digest} {device.type}"
        self.multilingual = files.config.get("model_type") not in ("idefics3", "smolvlm")
        self.batch = 16 if device.type == "cuda" else 4

    @cached_property
    def loaded(self) -> tuple[Any, Any]:
        from transformers import AutoModelForImageTextToText
        from transformers.utils import logging

        logging.disable_progress_bar()
        dtype = torch.bfloat16 if self.device.type == "cuda" else torch.float32
        try:
            processor = _processor(self.files)
            model = AutoModelForImageTextToText.from_pretrained(
                self.files.folder, dtype=dtype, use_safetensors=True
            )
        except Exception as error:  # transformers raises nearly every kind
            lacking = "; try `pip install 'capmend[vlm]'`" * (
                isinstance(error, ImportError) or "torchvision" in str(error).lower()
            )
            raise ResourceError(f"{self.files.name} does not load{lacking}: {first_line(error)}") from error
        return processor, model.to(self.device).eval()

    def look(self, picture: Image.Image) -> "TransformersView":
        picture = picture.copy()
        picture.thumbnail((LARGEST, LARGEST))
        return TransformersView(*self.loaded, picture, self.floor)

    def write(self, views: Sequence["TransformersView"], prompts: Sequence[Prompt]) -> list[Reply]:
        """One call of `generate`, which knows each family's positions. The writers pick its tokens."""
        writers = [Writer(view, prompt) for view, prompt in zip(views, prompts, strict=True)]
        going = [True] * len(writers)

        def pick(_: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
            for i, (writer, row) in enumerate(zip(writers, _log_probs(logits), strict=True)):
                going[i] = going[i] and writer.goes_on(row)
                logits[i, writer.tokens[-1] if going[i] else end] = torch.inf
            return logits

        if views:
            end, texts = views[0].tokenizer.eos_token_id, [*map(TransformersView.chat, views, prompts)]
            self.loaded[1].generate(
                **views[0].inputs(texts, [view.picture for view in views]),
                logits_processor=[pick],
                max_new_tokens=max(prompt.most_tokens for prompt in prompts),
                eos_token_id=end,
                pad_token_id=end,
                do_sample=False,
                repetition_penalty=1.0,
            )
        return [writer.reply for writer in writers]


def _processor(files: ModelFiles) -> Any:
    """Without its part for video, which needs torchvision. For images, SmolVLM2's is that of Idefics3."""
    from transformers import PROCESSOR_MAPPING, AutoConfig

    kind = files.config["model_type"]
    whole = PROCESSOR_MAPPING[type(AutoConfig.for_model("idefics3" if kind == "smolvlm" else kind))]
    parts = [part for part in whole.get_attributes() if part != "video_processor"]
    stills: Any = type(whole.__name__, (whole,), {"get_attributes": classmethod(lambda _: parts)})
    processor = stills.from_pretrained(files.folder)
    if hasattr(processor.image_processor, "do_image_splitting"):
        processor.image_processor.do_image_splitting = False
    processor.tokenizer.padding_side = "left"
    return processor


class TransformersView(LocalView):
    def __init__(self, processor: Any, model: Any, picture: Image.Image, floor: float) -> None:
        self.processor, self.tokenizer, self.model = processor, processor.tokenizer, model
        self.picture, self.floor = picture, floor
        if processor.chat_template:
            message = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": MARK}]}
            direct = {"enable_thinking": False} if "enable_thinking" in processor.chat_template else {}
            chat = processor.apply_chat_template([message], add_generation_prompt=True, **direct)
        else:
            chat = PLAIN_CHAT.format(processor.image_token)
        if chat.rstrip().endswith("<think>"):  # a template that always thinks is given an empty thought
            chat += "\n</think>\n\n"
        self.opening, self.closing = chat.split(MARK)
        # Newer releases of transformers have renamed the argument.
        self.cache = "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"
        ends = model.generation_config.eos_token_id
        self.ends = {*(ends if isinstance(ends, list) else [ends]), self.tokenizer.eos_token_id}

    def inputs(self, texts: list[str], pictures: list[Image.Image]) -> Any:
        begun = bool(self.tokenizer.bos_token) and self.opening.startswith(self.tokenizer.bos_token)
        images = [[picture] for picture in pictures]
        made = self.processor(
            text=texts, images=images, add_special_tokens=not begun, padding=True, return_tensors="pt"
        )
        return made.to(self.model.device, self.model.dtype)

    def chat(self, prompt: Prompt) -> str:
        """A special token in the request is left out."""
        request = self.text(self.tokenizer(prompt.request, add_special_tokens=False).input_ids)
        return self.opening + request + self._closed(prompt.beginning)

    def _closed(self, reply: str) -> str:
        return self.closing + (" " if reply and not self.closing[-1].isspace() else "") + reply

    def turn(self, request: str, reply: str = "") -> Tokens:
        typed = self.tokenizer(request, add_special_tokens=False, split_special_tokens=True).input_ids
        return (*typed, *self.tokenizer(self._closed(reply), add_special_tokens=False).input_ids)

    def text(self, tokens: Sequence[int]) -> str:
        return str(self.tokenizer.decode(tokens, skip_special_tokens=True))

    @cached_property
    def _seen(self) -> tuple[Any, Any, Any]:
        """The image's cache, and what else later tokens need: Qwen's shift of positions, Llama 3.2's mask."""
        inputs = self.inputs([self.opening], [self.picture])
        cache = self.model(**inputs, use_cache=True, logits_to_keep=1)[self.cache]
        return cache, getattr(self.model.base_model, "rope_deltas", None), inputs.get("cross_attention_mask")

    @torch.inference_mode()
    def distributions(self, sequences: Sequence[Tokens]) -> Iterator[tuple[Tokens, np.ndarray]]:
        """Each sequence that begins no other is a row of a batch."""
        waiting, device = set(sequences), self.model.device
        rows = sorted(
            waiting - {row[:end] for row in waiting for end in range(len(row))},
            key=lambda row: (len(row), row),
        )
        image, self.model.base_model.rope_deltas, mask = self._seen
        room = torch.cuda.mem_get_info(device)[0] // 4 if device.type == "cuda" else CPU_ROOM
        held = sum(
            2 * layer.keys.nbytes for layer in image.layers if getattr(layer, "keys", None) is not None
        )
        while rows:
            width = len(rows[-1])
            size = max(room // (held + 4 * width * len(self.tokenizer)), 1)  # a row's cache and logits
            rows, batch = rows[:-size], rows[-size:]
            # Padding comes last, so no real token attends to it.
            ids = torch.tensor([row + row[-1:] * (width - len(row)) for row in batch], device=device)
            given = {self.cache: copy.deepcopy(image)}
            given[self.cache].reorder_cache(torch.zeros_like(ids[:, 0]))  # the same image for each row
            if mask is not None:
                given["cross_attention_mask"] = mask[:, -1:].expand(*ids.shape, -1, -1)
            for row, logits in zip(
                batch, self.model(input_ids=ids, use_cache=True, **given).logits, strict=True
            ):
                for wanted in waiting & {row[: end + 1] for end in range(len(row))}:
                    waiting.remove(wanted)
                    yield wanted, _log_probs(logits[len(wanted) - 1])


def _log_probs(logits: torch.Tensor) -> np.ndarray:
    return logits.float().log_softmax(-1).cpu().numpy()
