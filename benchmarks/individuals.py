"""Whom a name reaches when it is taught from four photos.

    python benchmarks/individuals.py --data DIR [--split dev|test] [individuals] [kinds] [ordinary]

DIR holds flickr8k/, coco-6k/ and dreambooth/, a checkout of github.com/google/dreambooth (Ruiz et al. 2023).

The dev individuals are five dogs that recur in Flickr8k. They were found by their features and are
model-labelled, in individuals.json. The other individuals are DreamBooth's, as its authors grouped them.
Others of the kind are the other individuals, and the split's photos where three references have the kind.
"""

import argparse
import json
import random
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.stats import binomtest
from teaching import NAMES, SUBJECTS, mentions

from capmend.formats import Item, read_captions
from capmend.pipeline import load, teach
from capmend.pipeline.model import Model
from capmend.teaching.entries import TaughtImage
from capmend.teaching.memory import TaughtMemory
from capmend.teaching.taught import Taught

NAME, SHOWN, FOLDS = "Biscuit", 4, 5
WORDINGS = [  # one for each fold
    "{name} is {doing}.",
    "A {kind} named {name} is {doing}.",
    "Our {kind} {name} is {doing}.",
    "{name} the {kind} is {doing}.",
    "{name}, our {kind}, is {doing}.",
]
DOING = ["facing the camera", "out in the open", "seen from close by", "having a quiet day"]
DREAMBOOTH_DEV = {
    "backpack": ["backpack", "backpack_dog"],
    "shoe": ["colorful_sneaker", "shiny_sneaker", "fancy_boot"],
    "toy": ["duck_toy", "monster_toy", "robot_toy", "poop_emoji", "grey_sloth_plushie", "wolf_plushie"],
}
DREAMBOOTH_TEST = {
    "dog": ["dog", "dog2", "dog3", "dog5", "dog6", "dog7", "dog8"],
    "cat": ["cat", "cat2"],
    "teddy bear": ["bear_plushie"],
    "clock": ["clock"],
    "vase": ["vase"],
}


def rate(hits: Sequence[bool]) -> str:
    low, high = binomtest(int(sum(hits)), len(hits)).proportion_ci(method="wilson")
    return f"{sum(hits)} of {len(hits)}, {np.mean(hits):.1%} ({low:.1%} to {high:.1%})"


class Bench:
    def __init__(self, data: Path, split: str) -> None:
        self.data, self.split, self.model = data, split, load(quick=True)
        self.flickr, self.coco = (read_captions(data / name) for name in ("flickr8k", "coco-6k/dataset.json"))
        self.photos = [*self.coco.select(split).items(), *self.flickr.select(split).items()]

    def entries(self, items: Sequence[Item]) -> list[TaughtImage]:
        with tempfile.TemporaryDirectory() as folder:
            teach.add(
                Path(folder), [replace(i, captions=i.captions or ["A photo."]) for i in items], source=""
            )
            return teach.taught(Path(folder))

    def taught(self, entries: Sequence[TaughtImage]) -> Model:
        parts = self.model
        memory = TaughtMemory({entry.key: entry for entry in entries})
        memory.learn(parts.base.vocabulary)
        return replace(parts, taught=Taught(memory, parts.base.first.recaller))

    @staticmethod
    def says(model: Model, items: Sequence[Item], word: str) -> list[bool]:
        return [word.lower() in row.caption.lower() for row in model.caption([i.image for i in items])]

    def subjects(self) -> Iterator[tuple[str, str, list[Item]]]:
        if self.split == "dev":
            items = {item.file_name: item for item in self.flickr.items()}
            for label, files in json.loads(Path(__file__).with_suffix(".json").read_text()).items():
                yield "dog", label, [items[file] for file in files]
        for kind, labels in (DREAMBOOTH_DEV if self.split == "dev" else DREAMBOOTH_TEST).items():
            for label in labels:
                paths = sorted((self.data / "dreambooth" / "dataset" / label).glob("*.jpg"))
                yield kind, label, [Item(f"{label}/{path.name}", [], path, None, None) for path in paths]

    def individuals(self) -> None:
        """Each fold teaches four photos in one wording, and captions the rest and a fifth of the others.

        Then it adds the first photo of each other individual as a counter-example, and captions again.
        """
        subjects, hits = list(self.subjects()), defaultdict(list)
        entries = {label: self.entries(items) for _, label, items in subjects}
        for kind, label, own in subjects:
            rivals = {other: items for k, other, items in subjects if k == kind and other != label}
            counters = [replace(entries[other][0], captions=[], denied=[NAME]) for other in rivals]
            files = {item.file_name for item in own}
            strangers = [i for i in self.photos if mentions(i, kind) >= 3 and i.file_name not in files]
            found = defaultdict(list)
            for fold, wording in enumerate(WORDINGS):
                order = [(fold + step) % len(own) for step in range(len(own))]
                shown = [
                    replace(entries[label][i], captions=[wording.format(name=NAME, kind=kind, doing=doing)])
                    for i, doing in zip(order[:SHOWN], DOING, strict=True)
                ]
                groups = {
                    "its other photos": [own[i] for i in order[SHOWN:]],
                    "other individuals": [item for items in rivals.values() for item in items[1:]][
                        fold::FOLDS
                    ],
                }
                model, countered = self.taught(shown), self.taught([*shown, *counters])
                found["others of its kind"] += self.says(model, strangers[fold::FOLDS], NAME)
                for group, items in groups.items():
                    found[group] += self.says(model, items, NAME)
                    found[f"{group}, with counter-examples"] += self.says(countered, items, NAME)
            print(f"{label}: " + "; ".join(f"{sum(each)}/{len(each)}" for each in found.values()))
            for group, each in found.items():
                hits[kind if kind in ("dog", "cat") else "thing", group] += each
        for (kind, group), each in hits.items():
            if each:
                print(f"{kind}, {group}: {rate(each)}")

    def kinds(self) -> None:
        """An invented word for each of ten kinds, from four photos with one caption each."""
        words = dict(zip(SUBJECTS[self.split].split(","), NAMES, strict=True))
        train, examples = self.coco.select("train").items(), []
        for kind, word in words.items():
            for item in [item for item in train if mentions(item, kind) >= 3][:SHOWN]:
                pattern = rf"(?i)\b{kind}(e?s)?\b"
                text = next(text for text in item.captions if re.search(pattern, text))
                text = re.sub(pattern, lambda match, word=word: word + "s" * bool(match[1]), text)
                examples.append(replace(item, captions=[text]))
        model = self.taught(self.entries(examples))
        photos = self.photos[: len(self.coco.select(self.split).items()) + 500]
        captions = [row.caption.lower() for row in model.caption([item.image for item in photos])]
        counts = np.array([[mentions(item, kind) for kind in words] for item in photos])
        named = np.array([[word in text for word in words.values()] for text in captions])
        print(f"kinds, photos of the kind: {rate(named[counts >= 3])}")
        print(f"kinds, photos of none: {rate(named[~counts.any(1)].any(1))}")

    def ordinary(self) -> None:
        """Captions that were written by strangers to the photos should teach no one's name."""
        items = random.Random(0).sample(self.photos, 400)
        names = [name for name in self.taught(self.entries(items)).taught.names if name.individual]
        found = ", ".join(f"{name.spelling} ({name.stand_in})" for name in names)
        print(f"ordinary: {len(names)} names in {sum(len(i.captions) for i in items):,} captions: {found}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("experiments", nargs="*", default=["individuals", "kinds", "ordinary"])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    arguments = parser.parse_args()
    bench = Bench(arguments.data, arguments.split)
    for name in arguments.experiments:
        getattr(bench, name)()


if __name__ == "__main__":
    main()
