"""A loaded model: what `capmend.Model`, the workers and the review page call.

It checks input, and batches.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from os import PathLike
from typing import Any, Literal

from PIL import Image

from capmend.drafting.generator import CaptionGenerator, Request
from capmend.drafting.prompting import Brief, Style
from capmend.drafting.rewriting import AT_ONCE
from capmend.errors import CapmendError
from capmend.formats.limits import MAX_CAPTION
from capmend.pipeline import captioning, checking, editing, fitting
from capmend.pipeline.parts import Parts, open_parts
from capmend.results import Caption, Checked, Edited, Rules
from capmend.vision.extractor import ImageInput
from capmend.vision.features import Features

Images = ImageInput | Iterable[ImageInput]
Captions = str | Iterable[str | None]


def load(*arguments: Any, **options: Any) -> "Pipeline":
    return Pipeline(open_parts(*arguments, **options))


class Pipeline:
    """Its methods are those of `capmend.Model`, where they are described."""

    def __init__(self, parts: Parts) -> None:
        self.parts = parts

    @property
    def identity(self) -> str:
        return self.parts.identity

    @property
    def generator(self) -> CaptionGenerator:
        return self.parts.generator

    def untaught(self) -> "Pipeline":
        return Pipeline(replace(self.parts, taught=None))

    def see(self, images: Iterable[Any]) -> Iterator[Features | CapmendError]:
        return self.parts.extractor.see(images)

    def caption(
        self,
        images: Images,
        *,
        edit: bool = True,
        rules: Rules | None = None,
        n_best: int = 1,
        beam: int | None = None,
        explain: bool = False,
        style: Style | None = None,
        prompt: str | None = None,
    ) -> list[Caption]:
        request, brief = self._request(rules, n_best, beam), Brief(style, prompt)
        if brief.needs_vlm:
            self._check_brief(brief, searches=n_best > 1 or beam is not None or explain)
        batches = (
            captioning.caption(self.parts, batch, request, brief, edit=edit, explain=explain)
            for batch in self._batches(images)
        )
        return [result for batch in batches for result in batch]

    def check(self, images: Images, captions: Captions) -> list[Checked]:
        _ = self.parts.checker  # a model that cannot check says so before any image is read
        return [row for batch in self._paired(images, captions) for row in checking.check(self.parts, *batch)]

    def edit(
        self,
        images: Images,
        captions: Captions,
        *,
        mode: Literal["careful", "rewrite"] = "careful",
        confidence: float | None = None,
        passes: int = 1,
        rules: Rules | None = None,
        n_best: int = 1,
        beam: int | None = None,
        explain: bool = False,
        taught_words: bool = False,
    ) -> list[Edited]:
        request = self._request(rules, n_best, beam)
        if taught_words and not self.parts.taught:
            raise CapmendError("the model has no taught words; give --model one that `memory add` has taught")
        self._check_mode(mode, confidence, passes)
        rows: list[Edited] = []
        for batch, texts in self._paired(images, captions):
            if mode == "careful":
                mended = editing.edit(self.parts, batch, texts, rules, confidence, taught_words)
            else:
                mended = editing.rewritten(self.parts, batch, texts, request, passes, taught_words)
            mended = editing.completed(self.parts, batch, mended, request)
            rows += editing.detailed(self.parts, batch, mended, request, explain)
        return rows

    def fit(self, image: Features, caption: str) -> float:
        """How well a caption suits an image, from 0 to 1."""
        return fitting.fit(self.parts, image, caption)

    def _request(self, rules: Rules | None, n_best: int, beam: int | None) -> Request:
        self.generator.constraints(rules)
        return Request(rules, n_best, beam)

    def _check_brief(self, brief: Brief, *, searches: bool) -> None:
        option = f"--{brief.style or 'prompt'}"
        if searches:
            raise CapmendError(
                f"{option} has no n best, beam or explanation: those are the trained captioner's"
            )
        if not self.parts.vlm:
            cause = "cannot go with --quick" if self.parts.quick else "cannot be met"
            raise CapmendError(f"{option} {cause}: it needs a vision-language model, and the images' pixels")

    def _check_mode(self, mode: str, confidence: float | None, passes: int) -> None:
        if mode not in ("careful", "rewrite"):
            raise CapmendError(f"the mode is 'careful' or 'rewrite', not {mode!r}")
        if confidence is not None and not 0 <= confidence <= 1:
            raise CapmendError(f"the confidence must be from 0 to 1, not {confidence}")
        if passes < 1:
            raise CapmendError(f"passes must be at least 1, not {passes}")
        if mode == "careful":
            _ = self.parts.checker
        elif not self.generator.edits:
            raise CapmendError(
                f"{self.parts.folders[0]} was trained without the editor that rewrite mode needs"
            )

    def _paired(self, images: Images, captions: Captions) -> Iterator[tuple[list[Features], list[str]]]:
        images, texts = paired(images, captions)
        remaining = iter(texts)
        return ((batch, list(islice(remaining, len(batch)))) for batch in self._batches(images))

    def _batches(self, images: Images) -> Iterator[list[Features]]:
        names: list[str] = []

        def named() -> Iterator[ImageInput]:
            for image in _several(images):
                names.append(str(image) if isinstance(image, str | PathLike) else f"image {len(names)}")
                yield image

        def readable() -> Iterator[Features]:
            for i, seen in enumerate(self.see(named())):
                if isinstance(seen, CapmendError):
                    raise CapmendError(f"{names[i]}: {seen}") from seen
                yield seen

        stream = readable()
        while batch := list(islice(stream, AT_ONCE)):
            yield batch


def paired(images: Images, captions: Captions) -> tuple[list[ImageInput], list[str]]:
    texts = _checked([captions] if isinstance(captions, str) else captions)
    images = several(images)
    if len(images) != len(texts):
        raise CapmendError(f"there are {len(images)} images but {len(texts)} captions")
    return images, texts


def several(images: Images) -> list[ImageInput]:
    return list(_several(images))


def _several(images: Images) -> Iterable[ImageInput]:
    single = isinstance(images, str | bytes | PathLike | Image.Image | Features) or hasattr(
        images, "read_bytes"
    )
    return [images] if single else images  # type: ignore[list-item, return-value]


def _checked(captions: Iterable[str | None]) -> list[str]:
    texts = ["" if text is None else text for text in captions]
    for text in texts:
        if not isinstance(text, str):
            raise TypeError(f"a caption is text or None, not {type(text).__name__}")
        if len(text) > MAX_CAPTION:
            raise CapmendError(f"a caption of {len(text):,} characters is over the limit of {MAX_CAPTION:,}")
    return texts
