"""A split as the decoders meet it: references as ids, and each batch's features and recalled words."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch

from capmend.decoding.beam import SearchSettings, beam_search
from capmend.decoding.constraints import Constraints
from capmend.metrics import CiderD, Evaluation, Evaluator
from capmend.models.context import Context
from capmend.models.decoder import Stepper
from capmend.recall.recaller import Recaller
from capmend.recall.retrieval import Found
from capmend.storage.standardiser import Standardiser
from capmend.text.vocabulary import END
from capmend.training.examples import Examples
from capmend.vision.features import Features

Captions = Sequence[Sequence[int]]  # one for each image
DECODED_AT_ONCE = 100


class TrainingSplit:
    def __init__(
        self,
        examples: Examples,
        standardiser: Standardiser,
        recaller: Recaller,
        max_words: int,
        device: torch.device,
    ) -> None:
        self.examples, self.standardiser, self.recaller = examples, standardiser, recaller
        self.vocabulary, self.max_words, self.device = recaller.vocabulary, max_words, device

    def __len__(self) -> int:
        return len(self.examples)

    @cached_property
    def references(self) -> list[list[list[int]]]:
        return self.examples.references(self.vocabulary, self.max_words)

    @cached_property
    def found(self) -> Found:
        """What each image retrieves, which never includes itself."""
        with torch.autocast("cpu", enabled=False):  # the first to ask may be a training step
            return self.recaller.search(self.examples.stream())

    @cached_property
    def rewards(self) -> CiderD:
        """The end token counts as a word, or captions would learn to stop at "with a"."""
        whole = self.examples.references(self.vocabulary)
        return CiderD([[[*ids, END] for ids in captions] for captions in whole])

    @cached_property
    def evaluator(self) -> Evaluator:
        return Evaluator(self.examples.tokens)

    def context(
        self,
        items: Sequence[int],
        *,
        recall: bool = True,
        rng: np.random.Generator | None = None,
        drafts: Captions | None = None,
    ) -> Context:
        """With `rng`, the recalled captions are drawn from a wider pool."""
        found = self.found[list(items)] if recall else None
        return self.context_of(self.examples.features(items), found, rng, drafts)

    def context_of(
        self,
        images: Sequence[Features],
        found: Found | None,
        rng: np.random.Generator | None = None,
        drafts: Captions | None = None,
    ) -> Context:
        """For any images, with what they retrieve."""
        ids = evidence = scores = None
        if found is not None:
            ids, evidence = self.recaller.words(np.stack([image.pooled for image in images]), found, rng)
            scores = None if drafts is None else self.recaller.word_scores(images)
        return self.standardiser.context(
            images, self.device, recalled=ids, evidence=evidence, drafts=drafts, word_scores=scores
        )

    def write(
        self,
        decoder: Stepper,
        search: SearchSettings,
        drafts: Captions | None = None,
        items: Sequence[int] | None = None,
        rules: Constraints | None = None,
    ) -> list[list[int]]:
        """The best caption of each image, or of `items`. `drafts` has one for every image."""
        items = range(len(self)) if items is None else items
        written = []
        for start in range(0, len(items), DECODED_AT_ONCE):
            batch = items[start : start + DECODED_AT_ONCE]
            context = self.context(batch, drafts=None if drafts is None else [drafts[i] for i in batch])
            written += [found[0].tokens for found in beam_search(decoder, context, search, constraints=rules)]
        return written

    def evaluate(self, captions: Captions) -> Evaluation:
        return self.evaluator.evaluate([self.vocabulary.decode(ids) for ids in captions])
