"""A decoder's stages: reading, copying, cross-entropy, the MSE stage, and self-critical training."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch

from capmend.decoding.beam import SearchSettings
from capmend.models.context import Context, padded
from capmend.models.decoder import Decoder
from capmend.models.rows import select
from capmend.text.tokenizer import detokenize
from capmend.training.drafts import Drafts, Repair, closest, garbled, typical
from capmend.training.loop import Batch, DevResult, fit
from capmend.training.objectives import Loss, cross_entropy, self_critical
from capmend.training.recipe import Copying, CrossEntropy, Reading, SelfCritical
from capmend.training.run import Run
from capmend.training.schedule import Schedule
from capmend.training.split import TrainingSplit
from capmend.training.synthesis import FeatureSynthesiser

SAMPLES_SHOWN = 3
FEWEST_TO_COMPARE = 5  # fewer dev captions can be alike by chance
SEVERAL_REFERENCES = 2  # an image, on average
Targets = list[list[list[int]]]  # row → captions → ids
Objective = Callable[[Batch], Loss]


@dataclass(frozen=True)
class DecoderTrainer:
    """One decoder and what it learns from."""

    decoder: Decoder
    train: TrainingSplit
    dev: TrainingSplit
    search: SearchSettings
    drafts: Drafts | None = None
    only: Sequence[int] | None = None  # the training images to use, if not all

    def reading(self, name: str, stage: Reading, run: Run, text: Targets) -> None:
        """Learn from captions that have no image."""

        def objective(batch: Batch) -> Loss:
            groups = [text[i] for i in batch.items]
            if self.drafts:
                return self._loss(*self._drafts_of_each_other(groups, batch.rng))
            targets = [typical(captions, stage.typical) for captions in groups]
            return self._loss(self._synthetic_context(groups, batch.rng), targets)

        each = min(sum(map(len, text)) / len(text), stage.typical or math.inf)
        self._fit(name, objective, stage, run, each, items=len(text))

    def _drafts_of_each_other(self, groups: Targets, rng: np.random.Generator) -> tuple[Context, Targets]:
        """One of an image's captions is the draft of those closest to it, and one is mended."""
        assert self.drafts
        given, targets, device = [], [], self.train.device
        for captions in groups:
            draft, *others = (captions[i] for i in rng.permutation(len(captions)))
            given.append(draft)
            targets.append(closest(others, draft, self.drafts.settings.closest) or [draft])
        for repair in self.drafts.repairs(groups, rng, seeing=False, each=1):
            given.append(repair.draft)
            targets.append([list(repair.sound)])
        nothing = torch.zeros(len(given), 1, 1, device=device)
        return Context(nothing[:, 0], nothing, nothing[:, 0].bool(), draft=padded(given).to(device)), targets

    @cached_property
    def _synthesiser(self) -> FeatureSynthesiser:
        return FeatureSynthesiser(self.train)

    def _synthetic_context(self, groups: Targets, rng: np.random.Generator) -> Context:
        with torch.autocast("cpu", enabled=False):
            images = self._synthesiser(groups, rng)
            found = self.train.recaller.search(images) if self.decoder.settings.recalls else None
        return self.train.context_of(images, found, rng)

    def copying(self, name: str, stage: Copying, run: Run) -> None:
        """References share so little with a draft that they take many epochs to teach where to look in it."""

        def objective(batch: Batch) -> Loss:
            items, rng = self._items(batch), batch.rng
            captions = [
                choices[rng.integers(len(choices))]
                for choices in map(self.train.references.__getitem__, items)
            ]
            drafts = garbled(captions, stage.noise, rng)
            context = self.train.context(items, recall=self.decoder.settings.recalls, rng=rng, drafts=drafts)
            return self._loss(context, [[ids] for ids in captions])

        self._fit(name, objective, stage, run, 1)

    def cross_entropy(
        self, name: str, stage: CrossEntropy, run: Run, after_epoch: Callable[[int], None] | None = None
    ) -> None:
        def objective(batch: Batch) -> Loss:
            sampling = stage.sampling_at(batch.epoch)
            return self._loss(*self._inputs_and_targets(batch), sampling=sampling, smoothing=stage.smoothing)

        self._fit(name, objective, stage, run, self._captions_each, after_epoch=after_epoch)

    def mse(self, name: str, stage: Schedule, run: Run) -> None:
        def objective(batch: Batch) -> Loss:
            return self._loss(*self._inputs_and_targets(batch), mse=True)

        self._fit(name, objective, stage, run, self._captions_each)

    def self_critical(self, name: str, stage: SelfCritical, run: Run) -> None:
        def objective(batch: Batch) -> Loss:
            items = self._items(batch)

            def reward(captions: list[list[int]], owners: list[int]) -> np.ndarray:
                return self.train.rewards.score(captions, [items[owner] for owner in owners])

            context = self._context(batch, references=False)
            loss = self_critical(
                self.decoder,
                context,
                reward,
                samples=stage.samples,
                temperature=stage.temperature,
                baseline=stage.baseline,
                recalled_reward=stage.recalled_reward,
                max_words=self.train.max_words + 1,
            )
            if repairs := self._repairs(batch):  # or the reward would teach it to drop every sound wording
                mending = self._loss(*_with_repairs(context, [], repairs))
                return Loss(loss.total + mending.total, loss.tokens + mending.tokens)
            return loss

        self._fit(name, objective, stage, run, stage.samples, check_first=True)

    def _fit(
        self, name: str, objective: Objective, stage: Schedule, run: Run, each: float, **more: Any
    ) -> None:
        """`each` is the number of captions for an image. `more` holds further options of `fit`."""
        more.setdefault("items", len(self.train if self.only is None else self.only))
        fit(name, self.decoder, objective, self.check, schedule=stage, run=run, captions_each=each, **more)

    @property
    def _captions_each(self) -> float:
        references = self.train.examples.captions_each
        if not self.drafts:
            return references
        settings = self.drafts.settings
        further = min(references, settings.repairs) + settings.swapped * self._sees
        return min(references, settings.closest or references) + further

    def _repairs(self, batch: Batch) -> list[Repair]:
        if not self.drafts:
            return []
        items, rng = self._items(batch), batch.rng
        repairs = self.drafts.repairs([self.train.references[i] for i in items], rng, seeing=self._sees)
        return repairs + self.drafts.swaps(items, rng) if self._sees else repairs

    @property
    def _sees(self) -> bool:
        return self.decoder.settings.kind != "dcnet" and self.decoder.settings.visual

    def _loss(self, context: Context, targets: Targets, **options: Any) -> Loss:
        guidance = self.drafts.settings.guidance if self.drafts else 0.0
        return cross_entropy(self.decoder, context, targets, guidance=guidance, **options)

    def _items(self, batch: Batch) -> list[int]:
        return batch.items if self.only is None else [self.only[i] for i in batch.items]

    def _context(self, batch: Batch, *, references: bool) -> Context:
        items = self._items(batch)
        drafts = self.drafts.draw(items, batch.rng, references=references) if self.drafts else None
        return self.train.context(items, recall=self.decoder.settings.recalls, rng=batch.rng, drafts=drafts)

    def _inputs_and_targets(self, batch: Batch) -> tuple[Context, Targets]:
        # An image's only caption, given as its draft, would teach nothing but copying.
        context = self._context(batch, references=self.train.examples.captions_each >= SEVERAL_REFERENCES)
        targets = self.drafts.targets if self.drafts else self.train.references.__getitem__
        return _with_repairs(context, list(map(targets, self._items(batch))), self._repairs(batch))

    def check(self) -> DevResult:
        captions = self.dev.write(self.decoder, self.search, self.drafts.dev if self.drafts else None)
        corpus = self.dev.evaluate(captions).corpus
        shown = np.linspace(0, len(captions) - 1, SAMPLES_SHOWN, dtype=int)
        names, vocabulary = self.dev.examples.names, self.dev.vocabulary
        notes = [f"{names[i]}: {detokenize(vocabulary.decode(captions[i]))}" for i in shown]
        if collapsed(captions):
            notes.append("warning: most captions are alike or repeat a word; the model may have collapsed")
        return DevResult({"CIDEr": 100 * corpus["CIDEr"], "BLEU-4": 100 * corpus["Bleu_4"]}, notes)


def _with_repairs(context: Context, targets: Targets, repairs: Sequence[Repair]) -> tuple[Context, Targets]:
    """The rows that have `targets`, then a copy of its image's row for each repair."""
    if not repairs or context.draft is None:
        return context, targets
    kept = range(len(targets))
    rows = context.draft.new_tensor([*kept, *(repair.row for repair in repairs)])
    drafts = padded([*context.draft[: len(kept)].tolist(), *(repair.draft for repair in repairs)])
    context = replace(Context(**select(vars(context), rows)), draft=drafts.to(rows.device))
    return context, [*targets, *([list(repair.sound)] for repair in repairs)]


def collapsed(captions: Sequence[Sequence[int]]) -> bool:
    ((_, alike),) = Counter(map(tuple, captions)).most_common(1)
    stammering = sum(2 * len(set(ids)) <= len(ids) for ids in captions)
    return len(captions) >= FEWEST_TO_COMPARE and 2 * max(alike, stammering) > len(captions)
