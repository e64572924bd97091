"""The drafts that editors train on.

A captioner's drafts of its own training images are better than any that an editor meets later, and an editor
that has seen only one model's drafts fails on others. So drafts come from a model that has seen the image
less or not at all, mixed with samples and other images' captions.

A draft says little about a random reference that the image does not, so such pairs teach an editor to ignore
it. The closest references, and references with planted faults, give it a reason to read.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path, PureWindowsPath
from typing import NamedTuple, TypeVar

import numpy as np

from capmend.decoding.beam import SearchSettings
from capmend.decoding.sampling import sample
from capmend.errors import refuse_newer
from capmend.formats import ReadOptions, read_captions
from capmend.models.decoder import Decoder
from capmend.support.files import write_text
from capmend.text.tokenizer import tokenize
from capmend.text.vocabulary import UNK
from capmend.training.faults import SEEN, UNSEEN, Planter
from capmend.training.recipe import DraftSettings
from capmend.training.run import Run
from capmend.training.split import DECODED_AT_ONCE, Captions, TrainingSplit

T = TypeVar("T")
VERSION = 1
TEMPERATURE = 0.8  # of sampled drafts; below 1, so that they stay sentences
NEIGHBOURS = 5  # the Recall paper's K
SAMPLED, RECALLED, REFERENCE = range(3)  # the kinds of draft, in the order of their shares
DraftsByKind = dict[str, list[list[int]]]  # "searched" and "sampled": a draft for each image


class Repair(NamedTuple):
    row: int  # of the batch
    draft: list[int]
    sound: Sequence[int]


@dataclass(frozen=True)
class Drafts:
    settings: DraftSettings
    split: TrainingSplit
    written: DraftsByKind
    dev: list[list[int]]
    planter: Planter | None = None  # where `settings` asks for repairs
    foreign: bool = False  # the searched drafts are another system's

    def targets(self, item: int) -> list[list[int]]:
        return closest(self.split.references[item], self.written["searched"][item], self.settings.closest)

    def repairs(
        self, groups: Sequence[Captions], rng: np.random.Generator, *, seeing: bool, each: int | None = None
    ) -> list[Repair]:
        """For each group of one image's captions, some of them with faults planted."""
        settings, repairs = self.settings, []
        for row, captions in enumerate(groups if self.planter else ()):
            for pick in rng.permutation(len(captions))[: each or settings.repairs]:
                assert self.planter
                kinds = SEEN if seeing else UNSEEN
                draft = self.planter.spoil(captions[pick], captions, kinds, settings.faults, rng)
                repairs.append(Repair(row, self._hide(draft, rng), captions[pick]))
        return repairs

    def swaps(self, items: Sequence[int], rng: np.random.Generator) -> list[Repair]:
        """Another image's caption, to be replaced by the image's own draft.

        References vary so much that a search would sooner keep part of the wrong caption than write one.
        """
        swaps, searched = [], self.written["searched"]
        for row, item in enumerate(items if self.settings.swapped else ()):
            if rng.random() < self.settings.swapped:
                other = int(rng.integers(len(self.split)))
                choices = [*self.split.references[other], searched[other]]
                fresh = self.targets(item)[0] if self.foreign else searched[item]
                swaps.append(Repair(row, self._hide(choices[rng.integers(len(choices))], rng), fresh))
        return swaps

    def draw(self, items: Sequence[int], rng: np.random.Generator, *, references: bool) -> list[list[int]]:
        shares = self.settings
        bounds = np.cumsum([shares.sampled, shares.recalled, shares.reference * references])
        drafts = []
        for item, kind in zip(items, bounds.searchsorted(rng.random(len(items)), "right"), strict=True):
            if kind == RECALLED:
                choices = self._neighbours_captions(item, rng)
            elif kind == REFERENCE:
                choices = self.split.references[item]
            else:
                choices = [self.written["sampled" if kind == SAMPLED else "searched"][item]]
            drafts.append(self._hide(choices[rng.integers(len(choices))], rng))
        return drafts

    def _hide(self, draft: Sequence[int], rng: np.random.Generator) -> list[int]:
        return np.where(rng.random(len(draft)) < self.settings.unknown, UNK, np.array(draft, int)).tolist()

    def _neighbours_captions(self, item: int, rng: np.random.Generator) -> list[list[int]]:
        found = self.split.found
        units = found.units[item, :NEIGHBOURS][np.isfinite(found.similarity[item, :NEIGHBOURS])]
        entry, part = self.split.recaller.retriever.locate(int(rng.choice(units)))
        return self.split.references[entry][part]


def closest(captions: list[list[int]], draft: Sequence[int], count: int) -> list[list[int]]:
    """The `count` captions that share most words and word pairs with the draft; with 0, all."""
    if not count:
        return captions
    wanted = _grams(draft)
    return sorted(captions, key=lambda ids: _overlap(_grams(ids), wanted), reverse=True)[:count]


def typical(captions: list[list[int]], count: int) -> list[list[int]]:
    """The `count` captions that share most with the others; with 0, all."""
    if not count:
        return captions
    grams = list(map(_grams, captions))
    shared = [sum(_overlap(own, other) for other in grams) for own in grams]
    return [captions[i] for i in np.argsort(np.negative(shared), kind="stable")[:count]]


def _grams(ids: Sequence[int]) -> set[object]:
    return {*ids, *pairwise(ids)}


def _overlap(one: set[object], other: set[object]) -> float:
    return len(one & other) / len(one | other)


def garbled(captions: Sequence[Sequence[int]], noise: float, rng: np.random.Generator) -> list[list[int]]:
    """Each word is dropped, or swapped for another of the captions' words, with half of `noise` each."""
    words = np.concatenate(captions)
    drafts = []
    for ids in captions:
        luck = rng.random(len(ids))
        drafts.append(np.where(luck < noise, rng.choice(words, len(ids)), ids)[luck >= noise / 2].tolist())
    return drafts


def write_drafts(
    drafters: Sequence[tuple[Decoder, Sequence[int]]],
    split: TrainingSplit,
    search: SearchSettings,
    sampled: bool,
) -> DraftsByKind:
    """Each drafter drafts its own images."""
    written: DraftsByKind = {kind: [[] for _ in range(len(split))] for kind in ("searched", "sampled")}
    for drafter, items in drafters:
        for item, ids in zip(items, split.write(drafter, search, items=items), strict=True):
            written["searched"][item] = ids
        for start in range(0, len(items) if sampled else 0, DECODED_AT_ONCE):
            batch = items[start : start + DECODED_AT_ONCE]
            drawn = sample(drafter, split.context(batch), temperature=TEMPERATURE, max_words=search.max_words)
            for item, ids in zip(batch, drawn, strict=True):
                written["sampled"][item] = ids
    return written


def kept_drafts(run: Run, make: Callable[[], T]) -> T:
    """Drafts are made once, and then read from the run's folder."""
    path = run.folder / "drafts.json"
    if not run.agree(path.exists()):
        written = make()
        if run.main:
            write_text(path, json.dumps({"version": VERSION, "drafts": written}))
        run.wait()
    stored = json.loads(path.read_bytes())
    refuse_newer(path, stored["version"], VERSION)
    return stored["drafts"]


class GivenDrafts:
    """Another system's drafts, matched to images by file name, id or base name."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.captions: dict[str, str] = {}
        for row in read_captions(path, ReadOptions(find_images=False)).rows:
            for alias in _aliases(row.file_name, row.image_id):
                self.captions.setdefault(alias, row.caption or "")

    def find(self, name: str, image_id: int | str | None) -> list[str]:
        """An image's draft as words; none where the file has no draft for it."""
        aliases = (alias for alias in _aliases(name, image_id) if alias in self.captions)
        return tokenize(self.captions.get(next(aliases, ""), ""))


def _aliases(name: str, image_id: int | str | None) -> list[str]:
    return [name, *([] if image_id is None else [f"id {image_id}"]), f"base {PureWindowsPath(name).name}"]
