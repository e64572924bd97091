"""A loaded model: what `capmend.Model`, the workers and the review page call."""

import hashlib
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from PIL import Image

from capmend.checking.cloze.careful import CarefulEditor
from capmend.drafting.generator import CaptionGenerator, Request, Written
from capmend.drafting.rewriting import AT_ONCE, enforce, preference, redraft, rewrite
from capmend.errors import CapmendError
from capmend.formats.limits import MAX_CAPTION
from capmend.results import Caption, Edited, Rules
from capmend.storage.model_folder import TrainedModel, model_folder
from capmend.support.files import AnyPath
from capmend.support.machine import pick_device
from capmend.teaching.entries import read_entries
from capmend.teaching.revising import Reviser
from capmend.teaching.taught import Taught
from capmend.text.diff import diff
from capmend.text.tokenizer import tokenize
from capmend.vision.encoder import Encoder
from capmend.vision.extractor import FeatureExtractor, ImageInput
from capmend.vision.features import Features
from capmend.vision.fingerprint import EXACT
from capmend.vision.imported import ImportedFeatures
from capmend.vision.store import FeatureStore

Images = ImageInput | Iterable[ImageInput]


def load(
    model: AnyPath | Sequence[AnyPath] | None = None,
    *,
    device: str = "auto",
    encoder: AnyPath | None = None,
    exact: bool = False,
    features: AnyPath | None = None,
) -> "Pipeline":
    """Open a model folder, an ensemble of several that share a vocabulary, or by default the starter model.

    `encoder` is another place for the model's encoder, such as a local copy. `exact` runs it in fp32, not
    on the fast path. `features` is a store of imported features, in which images are found by id or name.
    """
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
        seer = Encoder(str(encoder or trained.encoder), grid=trained.grid, fast=fast, device=str(chosen))
        trained.require(seer.fingerprint)
        extractor = FeatureExtractor(seer)
    entries = {entry.key: entry for folder in folders for entry in read_entries(folder, trained)}
    taught = Taught(list(entries.values()), generator.first.recaller) if entries else None
    return Pipeline(folders, generator, extractor, taught)


class Pipeline:
    """Made by `load`. An image is a path, bytes or a PIL image; an unreadable one raises CapmendError."""

    def __init__(
        self,
        folders: Sequence[Path],
        generator: CaptionGenerator,
        extractor: FeatureExtractor | ImportedFeatures,
        taught: Taught | None = None,
    ) -> None:
        self._folders, self.extractor, self.taught = folders, extractor, taught
        self._plain = generator
        self.generator = generator.recalling(taught.recaller) if taught else generator

    def caption(
        self,
        images: Images,
        *,
        edit: bool = True,
        rules: Rules | None = None,
        n_best: int = 1,
        beam: int | None = None,
        explain: bool = False,
    ) -> list[Caption]:
        """A caption for each image: recall, draft and, unless `edit` is false, edit."""
        request = self._request(rules, n_best, beam)
        edit = edit and self.generator.redrafts
        captions = []
        for batch in self._batches(images):
            sight = self.generator.look(batch)
            drafts = sight.write(replace(request, n_best=1) if edit else request)
            words = [draft.words for draft in drafts]
            final = sight.write(request, words) if edit else drafts
            edited = [own.words for own in final] if edit else None
            explanations = sight.explain(words, edited) if explain else [None] * len(batch)
            final = self._revised(batch, final, request)
            captions += [
                Caption(
                    caption=own.text,
                    draft=draft.text if edit else own.text,
                    alternatives=own.alternatives if n_best > 1 else (),
                    explanation=explanation,
                )
                for own, draft, explanation in zip(final, drafts, explanations, strict=True)
            ]
        return captions

    def edit(
        self,
        images: Images,
        captions: str | Iterable[str | None],
        *,
        mode: Literal["careful", "rewrite"] = "careful",
        confidence: float | None = None,
        passes: int = 1,
        rules: Rules | None = None,
        n_best: int = 1,
        beam: int | None = None,
        explain: bool = False,
    ) -> list[Edited]:
        """Mend the caption of each image.

        "careful" makes only the edits that reach `confidence`, whose default was calibrated in training.
        "rewrite" writes the best caption given the draft, up to `passes` times.
        An empty caption is written afresh.
        """
        request = self._request(rules, n_best, beam)
        self._check_mode(mode, confidence, passes)
        texts = _checked([captions] if isinstance(captions, str) else captions)
        images = list(_several(images))
        if len(images) != len(texts):
            raise CapmendError(f"there are {len(images)} images but {len(texts)} captions")
        rows: list[Edited] = []
        for batch in self._batches(images):
            originals = texts[len(rows) : len(rows) + len(batch)]
            if mode == "careful":
                trusted = [self.taught.lesson(image).trusted() for image in batch] if self.taught else None
                mended = self._careful.mend(
                    batch, originals, confidence=confidence, trusted=trusted, rules=rules
                )
            else:
                mended = self._rewritten(batch, originals, request, passes)
            mended = self._completed(batch, mended, request)
            rows += self._detailed(batch, mended, request, explain) if n_best > 1 or explain else mended
        return rows

    def _request(self, rules: Rules | None, n_best: int, beam: int | None) -> Request:
        self.generator.constraints(rules)
        return Request(rules, n_best, beam)

    def untaught(self) -> "Pipeline":
        return Pipeline(self._folders, self._plain, self.extractor)

    def _revised(self, images: list[Features], written: list[Written], request: Request) -> list[Written]:
        if not self.taught:
            return written
        revisers = (Reviser(self.taught.lesson(image), self.generator, request) for image in images)
        return [reviser.revise(own) for reviser, own in zip(revisers, written, strict=True)]

    def _check_mode(self, mode: str, confidence: float | None, passes: int) -> None:
        if mode not in ("careful", "rewrite"):
            raise CapmendError(f"the mode is 'careful' or 'rewrite', not {mode!r}")
        if confidence is not None and not 0 <= confidence <= 1:
            raise CapmendError(f"the confidence must be from 0 to 1, not {confidence}")
        if passes < 1:
            raise CapmendError(f"passes must be at least 1, not {passes}")
        if not (self.generator.first.manifest.careful if mode == "careful" else self.generator.edits):
            raise CapmendError(f"{self._folders[0]} was trained without the editor that {mode} mode needs")

    @cached_property
    def _careful(self) -> CarefulEditor:
        bundle, encoder = self.generator.first, self.extractor.encoder
        lexicon = bundle.recaller.lexicon
        embed = encoder.text if encoder and lexicon else None
        return CarefulEditor.load(
            self._folders[0] / "careful", bundle.vocabulary, lexicon=lexicon, embed=embed
        )

    def _rewritten(
        self, images: list[Features], originals: list[str], request: Request, passes: int
    ) -> list[Edited]:
        generator = self.generator
        texts = rewrite(generator, images, originals, request, passes)
        if self.taught:
            lessons = map(self.taught.lesson, images)
            texts = [own.rewritten(*pair) for own, *pair in zip(lessons, originals, texts, strict=True)]
        if generator.first.manifest.careful:
            fits = self._careful.fit(images, originals)
        else:
            fits = [
                round(math.exp(own), 3)
                for own in generator.look(images).likelihood([*map(tokenize, originals)])
            ]
        confidences = preference(generator, images, originals, texts)
        return [
            Edited(original=old, caption=new, edits=tuple(diff(old, new, round(confidence, 3))), fit=fit)
            for old, new, confidence, fit in zip(originals, texts, confidences, fits, strict=True)
        ]

    def _completed(self, images: list[Features], rows: list[Edited], request: Request) -> list[Edited]:
        """Write the empty captions, suggest one for the flagged, and make the rest keep the rules."""
        lost = [i for i, row in enumerate(rows) if row.flagged or not row.original.strip()]
        written = self.caption([images[i] for i in lost], rules=request.rules, beam=request.beam)
        fresh = {i: own.caption for i, own in zip(lost, written, strict=True)}
        completed = []
        for i, (image, row) in enumerate(zip(images, rows, strict=True)):
            if row.original.strip():
                row = replace(row, suggestion=fresh.get(i))
                text = enforce(self.generator, image, row.caption, request)
            else:
                row, text = replace(row, fit=0.0, flagged=False), fresh[i]
            if text != row.caption:
                row = replace(row, caption=text, edits=tuple(diff(row.original, text)))
            completed.append(row)
        return completed

    def _detailed(
        self, images: list[Features], rows: list[Edited], request: Request, explain: bool
    ) -> list[Edited]:
        """Add the editors' n best rewrites of each original, and the explanation."""
        drafts = [tokenize(row.original) or tokenize(row.caption) for row in rows]
        if request.n_best > 1:
            results = self._revised(images, redraft(self.generator, images, drafts, request), request)
            rows = [
                replace(row, alternatives=own.alternatives) for row, own in zip(rows, results, strict=True)
            ]
        if explain:
            reasons = self.generator.look(images).explain(drafts, [tokenize(row.caption) for row in rows])
            rows = [replace(row, explanation=own) for row, own in zip(rows, reasons, strict=True)]
        return rows

    def see(self, images: Iterable[Any]) -> Iterator[Features | CapmendError]:
        return self.extractor.see(images)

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

    @cached_property
    def identity(self) -> str:
        """Changes with anything that could change a result: weights, memory, and the way of encoding."""
        digest = hashlib.sha256(self.extractor.store.fingerprint.digest.encode())
        for folder in self._folders:
            for path in sorted([*folder.glob("[!.]*"), *folder.glob("*/[!.]*")]):
                if path.is_file() and path.relative_to(folder).parts[0] != "run":
                    digest.update(path.read_bytes())
        return digest.hexdigest()[:32]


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
