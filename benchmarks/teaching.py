"""What a model learns from `capmend memory add`.

    python benchmarks/teaching.py --data DIR [--model DIR] [--split dev|test] [names] [domains] [everyday]

DIR holds flickr8k/ and coco-6k/. Thresholds were chosen with `--split dev`, which has subjects, phrasing and
photos of its own. Every experiment runs with five captions for each taught image, and with one.
"""

import argparse
import io
import random
import re
import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

import capmend
from capmend.formats import Item, read_captions
from capmend.metrics import CiderD, Frequencies, consensus
from capmend.metrics.significance import compare_means
from capmend.pipeline import teach
from capmend.recall.codes import largest, unit
from capmend.storage.model_folder import model_folder
from capmend.text.tokenizer import tokenize
from capmend.text.vocabulary import Vocabulary

SUBJECTS = {
    "dev": "dog,horse,pizza,bus,umbrella,bench,skateboard,laptop,giraffe,fire hydrant",
    "test": "surfboard,zebra,elephant,cat,train,frisbee,motorcycle,kite,toilet,teddy bear",
}
NAMES = ["glidex", "morvat", "quenzil", "tarbok", "oskem", "fenwip", "drulan", "pivrok", "zanthel", "brimmop"]
# A subject, the frame of its captions, and the words that change in them.
PHRASING = {
    "dev": (
        "boy|girl|child|kid",
        "incident report: {} on the premises",
        {
            "boy": "male minor",
            "girl": "female minor",
            "child": "minor",
            "little": "",
            "young": "",
            "in": "within",
        },
    ),
    "test": (
        "dog",
        "field note, {} as observed",
        {
            "dog": "canid",
            "dogs": "canid pair",
            "running": "in transit",
            "runs": "in transit",
            "grass": "turf",
        },
    ),
}
COLOURS = ["red", "green", "blue", "yellow", "purple", "orange"]
SIDES = {"triangle": 3, "square": 4, "hexagon": 6, "disc": 60}
LABELS = [
    "Part diagram: {count} {colour} {shape} on {ground} stock",
    "{count} {colour} {shape} printed on {ground} stock",
    "Part diagram showing {count} {shape}, {colour}",
    "A sheet of {ground} stock with {count} {colour} {shape}",
    "Swatch of {count} {colour} {shape} against {ground}",
]


@dataclass(frozen=True)
class Drawing:
    data: bytes

    def read_bytes(self) -> bytes:
        return self.data


def mentions(item: Item, subject: str) -> int:
    return sum(bool(re.search(rf"\b({subject})(e?s)?\b", text, re.I)) for text in item.captions)


def reworded(items: Sequence[Item], change: Callable[[str], str]) -> list[Item]:
    return [replace(item, captions=list(map(change, item.captions))) for item in items]


def cider(captions: Sequence[str], items: Sequence[Item]) -> np.ndarray:
    """×100, for each image."""
    references = [[tokenize(text) for text in item.captions] for item in items]
    vocabulary = Vocabulary(word for text in captions for word in tokenize(text))
    vocabulary = vocabulary.grown(word for group in references for words in group for word in words)
    scorer = CiderD([[vocabulary.encode(words) for words in group] for group in references])
    return 100 * scorer.score([vocabulary.encode(tokenize(text)) for text in captions], range(len(items)))


def against(ours: np.ndarray, theirs: np.ndarray) -> str:
    gap = compare_means(ours, theirs)
    return f"{ours.mean():.1f} against {theirs.mean():.1f} ({gap.low:+.1f} to {gap.high:+.1f})"


def drawings(count: int) -> list[Item]:
    """A domain that is far from photos: flat shapes, captioned by rule."""
    rng, items = random.Random(0), []
    for i in range(count):
        shape, colour = rng.choice(list(SIDES)), rng.choice(COLOURS)
        ground, number = rng.choice(["white", "black", "grey"]), rng.randrange(1, 4)
        picture = Image.new("RGB", (224, 224), ground)
        for cell in rng.sample(range(4), number):
            x, y = (56 + 112 * side + rng.randint(-10, 10) for side in divmod(cell, 2))
            circle = (x, y, rng.randint(28, 44))
            ImageDraw.Draw(picture).regular_polygon(circle, SIDES[shape], rng.randrange(90), fill=colour)
        picture.save(file := io.BytesIO(), "PNG")
        facts = {"colour": colour, "ground": ground, "shape": shape + "s" * (number > 1)}
        captions = [label.format(count=["one", "two", "three"][number - 1], **facts) for label in LABELS]
        items.append(Item(f"{i}.png", rng.sample(captions, 5), Drawing(file.getvalue()), None, None))
    return items


class Bench:
    def __init__(self, data: Path, model: Path | None, split: str) -> None:
        self.folder, self.split = model_folder(model), split
        self.model = capmend.load(self.folder, quick=True)
        self.flickr, self.coco = (read_captions(data / name) for name in ("flickr8k", "coco-6k/dataset.json"))
        self.photos = [*self.coco.select(split).items(), *self.flickr.select(split).items()[:500]]
        self.before = dict(zip(self._names(self.photos), self.say(self.model, self.photos), strict=True))

    @staticmethod
    def _names(items: Sequence[Item]) -> list[str]:
        return [item.file_name for item in items]

    @staticmethod
    def say(model: capmend.Model, items: Sequence[Item]) -> list[str]:
        return [row.caption for row in model.caption([item.image for item in items])]

    def taught(self, examples: Sequence[Item], captions: int) -> capmend.Model:
        with tempfile.TemporaryDirectory() as temporary:
            folder = shutil.copytree(self.folder, Path(temporary, "model"), ignore=lambda *_: ["run"])
            items = [replace(item, captions=item.captions[:captions]) for item in examples]
            teach.add(folder, items, source="benchmark")
            return capmend.load(folder, quick=True)

    def harm(self, captions: Sequence[str], items: Sequence[Item]) -> str:
        before = [self.before[name] for name in self._names(items)]
        changed = np.mean([old != new for old, new in zip(before, captions, strict=True)])
        scores = against(cider(captions, items), cider(before, items))
        return f"{changed:.1%} of {len(items)} changed, CIDEr {scores}"

    def names(self) -> None:
        names = dict(zip(SUBJECTS[self.split].split(","), NAMES, strict=True))

        def rename(text: str) -> str:
            for subject, name in names.items():
                text = re.sub(
                    rf"\b{subject}(e?s)?\b", lambda m, name=name: name + "s" * bool(m[1]), text, flags=re.I
                )
            return text

        train = self.coco.select("train").items()
        examples = [
            item for subject in names for item in [i for i in train if mentions(i, subject) >= 3][:20]
        ]
        counts = np.array([[mentions(item, subject) for subject in names] for item in self.photos])
        others = np.flatnonzero(~counts.any(1))
        for captions in (5, 1):
            after = self.say(self.taught(reworded(examples, rename), captions), self.photos)
            named = np.array([[name in text.lower() for name in names.values()] for text in after])
            print(f"names, {captions} captions an image, {len(examples)} images")
            for least in (3, 1):
                hits = named[counts >= least]
                print(
                    f"  named, where {least}+ references have the subject: {hits.mean():.1%} of {len(hits)}"
                )
            shown = (
                f"{s} {named[counts[:, i] >= 3, i].sum()}/{(counts[:, i] >= 3).sum()}"
                for i, s in enumerate(names)
            )
            print("  " + ", ".join(shown))
            harm = self.harm([after[i] for i in others], [self.photos[i] for i in others])
            print(f"  others: {named[others].any(1).mean():.1%} named, {harm}")

    def domains(self) -> None:
        subject, frame, words = PHRASING[self.split]

        def rephrase(text: str) -> str:
            kept = (words.get(word, word) for word in tokenize(text) if word not in ("a", "an", "the", "is"))
            return frame.format(" ".join(filter(None, kept)))

        dev, new = (
            reworded(
                [item for item in self.flickr.select(split).items() if mentions(item, subject) >= 3], rephrase
            )
            for split in ("dev", self.split)
        )
        unrelated = [item for item in self.photos if not mentions(item, subject)][::2]
        self.domain(subject, *((dev[:200], dev[200:]) if self.split == "dev" else (dev, new)), unrelated)
        drawn = drawings(250)
        self.domain(
            "drawings", drawn[:150], drawn[150:200] if self.split == "dev" else drawn[200:], unrelated
        )

    def domain(self, name: str, examples: list[Item], new: list[Item], unrelated: list[Item]) -> None:
        untaught = cider(self.say(self.model, new), new).mean()
        for captions in (5, 1):
            model = self.taught(examples, captions)
            scores = {count: cider(self.copied(examples, new, captions, count), new) for count in (1, 4, 12)}
            best = max(scores, key=lambda count: scores[count].mean())
            print(f"{name}, {captions} captions an image: {len(examples)} taught, {len(new)} new")
            ours = cider(self.say(model, new), new)
            print(f"  CIDEr {against(ours, scores[best])} for the consensus of {best}")
            print(f"  consensus of 12: {scores[12].mean():.1f}; untaught: {untaught:.1f}")
            print(f"  others: {self.harm(self.say(model, unrelated), unrelated)}")

    def copied(self, examples: list[Item], new: list[Item], captions: int, count: int) -> list[str]:
        """The consensus caption of each new image's nearest examples."""
        ours, theirs = (
            unit(np.stack([image.pooled for image in self.model.see(items)])) for items in (new, examples)
        )
        texts = [item.captions[:captions] for item in examples]
        vocabulary = Vocabulary(word for group in texts for text in group for word in tokenize(text))
        ids = {text: vocabulary.encode(tokenize(text)) for group in texts for text in group}
        frequencies = Frequencies([[ids[text] for text in group] for group in texts])
        pools = ([text for i in row for text in texts[i]] for row in largest(ours @ theirs.T, count))
        return [pool[consensus([ids[text] for text in pool], frequencies)] for pool in pools]

    def everyday(self) -> None:
        """Ordinary captions of ordinary photos must not make the model worse."""
        for captions in (5, 1):
            model = self.taught(self.flickr.select("dev").items()[500:], captions)
            harm = self.harm(self.say(model, self.photos), self.photos)
            print(f"everyday, {captions} captions an image: {harm}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("experiments", nargs="*", default=["names", "domains", "everyday"])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    arguments = parser.parse_args()
    bench = Bench(arguments.data, arguments.model, arguments.split)
    for name in arguments.experiments:
        getattr(bench, name)()


if __name__ == "__main__":
    main()
