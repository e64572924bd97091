"""`capmend.load`, and the model that it returns. It checks input, and works in batches."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from PIL import Image

from capmend.drafting.generator import CaptionGenerator, Request
from capmend.drafting.prompting import Brief, Style
from capmend.drafting.rewriting import AT_ONCE
from capmend.errors import CapmendError
from capmend.formats.limits import MAX_CAPTION
from capmend.pipeline import captioning, checking, editing, fitting
from capmend.pipeline.parts import Parts
from capmend.results import Caption, Checked, Edited, Rules
from capmend.storage.model_folder import TrainedModel, model_folder
from capmend.support.files import AnyPath
from capmend.support.machine import pick_device
from capmend.teaching.memory import TaughtMemory
from capmend.teaching.taught import Taught
from capmend.vision.encoder import Encoder
from capmend.vision.extractor import FeatureExtractor, ImageInput
from capmend.vision.features import Features
from capmend.vision.fingerprint import EXACT
from capmend.vision.imported import ImportedFeatures
from capmend.vision.store import FeatureStore

Images = ImageInput | Iterable[ImageInput]
Captions = str | Iterable[str | None]


def load(
    model: AnyPath | Sequence[AnyPath] | None = None,
    *,
    device: str = "auto",
    encoder: AnyPath | None = None,
    exact: bool = False,
    features: AnyPath | None = None,
    vlm: AnyPath | None = None,
    quick: bool = False,
) -> "Model":
    """Open a model folder, an ensemble of several that share a vocabulary, or by default the starter model.

    `encoder` is another place for the model's encoder, such as a local copy. `exact` runs it in fp32, not
    on the fast path. `features` is a store of imported features, in which images are found by id or name.
    `vlm` is the vision-language model that checks and drafts: a Hugging Face id, a folder or a server's URL.
    `quick` uses none.
    """
    if vlm is not None and (quick or features is not None):
        raise CapmendError(
            f"--vlm cannot go with {'--quick' if quick else '--features, which have no pixels'}"
        )
    names = [model] if isinstance(model, str | PathLike) else model or []
    folders = [model_folder(Path(name)) for name in names] or [model_folder(None)]
    chosen = pick_device(device)
    generator = CaptionGenerator([TrainedModel.load(folder, chosen) for folder in folders], chosen)
    trained = generator.first.manifest.fingerprint
    extractor: FeatureExtractor | ImportedFeatures
    if features is not None:
        extractor = ImportedFeatures(FeatureStore(Path(features)))
        trained.require(extractor.store.fingerprint)
    elif trained.imported:
        raise CapmendError(f"{folders[0]} was trained on imported features; give their store with --features")
    else:
        fast = not exact and trained.method != EXACT
        tower = Encoder(str(encoder or trained.encoder), grid=trained.grid, fast=fast, device=str(chosen))
        trained.require(tower.fingerprint)
        extractor = FeatureExtractor(tower)
    memory = TaughtMemory.join(map(TaughtMemory.load, folders))
    taught = Taught(memory, generator.first.recaller) if memory.entries else None
    return Model(folders, generator, extractor, taught, None if vlm is None else str(vlm), quick, exact)


class Model(Parts):
    """Made by `load`. An image is a path, bytes or a PIL image; an unreadable one raises CapmendError."""

    def see(self, images: Iterable[Any]) -> Iterator[Features | CapmendError]:
        return self.extractor.see(images)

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
        """A caption for each image: recall, draft and, unless `edit` is false, edit.

        The trained captioner drafts for the images that it knows, and the vision-language model for the rest.
        With a `style` (one sentence, a paragraph or tags) or a `prompt` of your own, it drafts for all.
        """
        request, brief = self._request(rules, n_best, beam), Brief(style, prompt)
        if brief.needs_vlm:
            self._check_brief(brief, searches=n_best > 1 or beam is not None or explain)
        batches = (
            captioning.caption(self, batch, request, brief, edit=edit, explain=explain)
            for batch in self._batches(images)
        )
        return [result for batch in batches for result in batch]

    def check(self, images: Images, captions: Captions) -> list[Checked]:
        """The claims of each image's caption, and how far each is doubted. Nothing is changed."""
        checker = self.checker  # a model that cannot check says so before any image is read
        batches = (
            checking.by_image(self, *batch, checker.examine) for batch in self._paired(images, captions)
        )
        return [examination.result() for batch in batches for examination in batch]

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
        """Mend the caption of each image.

        "careful" checks it, and applies the fixes that reach `confidence`.
        "rewrite" has the papers' editors write it again, up to `passes` times.
        An empty caption is written afresh. `taught_words` also puts in the words that the model was taught.
        """
        editor = editing.Editor(self, self._request(rules, n_best, beam), taught_words)
        if taught_words and not self.taught:
            raise CapmendError("the model has no taught words; give --model one that `memory add` has taught")
        self._check_mode(mode, confidence, passes)
        rows: list[Edited] = []
        for batch, texts in self._paired(images, captions):
            if mode == "careful":
                mended = editor.mended(batch, texts, confidence)
            else:
                mended = editor.rewritten(batch, texts, passes)
            rows += editor.detailed(batch, editor.completed(batch, mended), explain)
        return rows

    def fit(self, image: Features, caption: str) -> float:
        """How well a caption suits an image, from 0 to 1."""
        return fitting.fit(self, image, caption)

    def _request(self, rules: Rules | None, n_best: int, beam: int | None) -> Request:
        self.generator.constraints(rules)
        return Request(rules, n_best, beam)

    def _check_brief(self, brief: Brief, *, searches: bool) -> None:
        option = f"--{brief.style or 'prompt'}"
        if searches:
            raise CapmendError(
                f"{option} has no n best, beam or explanation: those are the trained captioner's"
            )
        if not self.vlm:
            cause = "cannot go with --quick" if self.quick else "cannot be met"
            raise CapmendError(f"{option} {cause}: it needs a vision-language model, and the images' pixels")

    def _check_mode(self, mode: str, confidence: float | None, passes: int) -> None:
        if mode not in ("careful", "rewrite"):
            raise CapmendError(f"the mode is 'careful' or 'rewrite', not {mode!r}")
        if confidence is not None and not 0 <= confidence <= 1:
            raise CapmendError(f"the confidence must be from 0 to 1, not {confidence}")
        if passes < 1:
            raise CapmendError(f"passes must be at least 1, not {passes}")
        if mode == "careful":
            _ = self.checker
        elif not self.generator.edits:
            raise CapmendError(f"{self.folders[0]} was trained without the editor that rewrite mode needs")

    def _paired(self, images: Images, captions: Captions) -> Iterator[tuple[list[Features], list[str]]]:
        images, texts = paired(images, captions)
        remaining = iter(texts)
        return ((batch, list(islice(remaining, len(batch)))) for batch in self._batches(images))

    def _batches(self, images: Images) -> Iterator[list[Features]]:
        names: list[str] = []

        def named() -> Iterator[ImageInput]:
            for image in several(images):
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
    images = list(several(images))
    if len(images) != len(texts):
        raise CapmendError(f"there are {len(images)} images but {len(texts)} captions")
    return images, texts


def several(images: Images) -> Iterable[ImageInput]:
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
