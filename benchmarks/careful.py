"""Careful editing at its default confidence: what it mends, what it leaves alone, and its fit score.

    python -m benchmarks.careful --data DIR [--model DIR] [PART...]

DIR holds flickr8k/, coco-6k/ and editing/. Intervals are Wilson's, at 95%.
"""

import argparse
import json
import random
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy.stats import binomtest, kendalltau

from capmend.checking.cloze.careful import CarefulEditor
from capmend.checking.cloze.sentence import Sentence
from capmend.storage.model_folder import TrainedModel, model_folder
from capmend.text.english import ARTICLES, FUNCTION_WORDS
from capmend.text.tokenizer import detokenize, tokenize
from capmend.training.careful.faults import Planter
from capmend.training.careful.judge import likeness
from capmend.vision.encoder import Encoder
from capmend.vision.extractor import FeatureExtractor
from capmend.vision.imported import ImportedFeatures
from capmend.vision.store import FeatureStore


def plain(text):
    return ["a" if word == "an" else word for word in tokenize(text)]


def show(label, outcomes):
    outcomes = list(map(bool, outcomes))
    low, high = binomtest(sum(outcomes), len(outcomes)).proportion_ci(method="wilson")
    print(f"{label:58}{np.mean(outcomes):7.1%}  ({low:.1%} to {high:.1%}, n = {len(outcomes)})", flush=True)


def put_right(row, caption):
    """The wrong word has become an accepted one, and no other word has changed."""
    before, after = plain(row["caption"]), plain(caption)
    changed = [(old, new) for old, new in zip(before, after, strict=False) if old != new]
    return len(before) == len(after) and changed in [[(row["wrong"], word)] for word in row["accept"]]


class Bench:
    def __init__(self, data, editor, extractor, images):
        self.data, self.editor, self.extractor, self.images = data, editor, extractor, images
        self.flickr = data / "flickr8k"
        lines = (self.flickr / "Flickr8k.token.txt").read_text().splitlines()
        self.captions = dict(line.split("\t") for line in lines)

    def mend(self, pairs):
        paths, captions = zip(*pairs, strict=True)
        return self.editor.mend(list(self.extractor.see(paths)), captions)

    def rows(self, name):
        rows = map(json.loads, (self.data / "editing" / name).read_text().splitlines())
        return [row | {"path": self.flickr / "images" / row["file_name"]} for row in rows]

    def flickr_split(self, split):
        names = (self.flickr / f"Flickr_8k.{split}Images.txt").read_text().split()
        return [
            (self.flickr / "images" / name, [self.captions[f"{name}#{i}"] for i in range(5)])
            for name in names
        ]

    def coco_split(self, split):
        images = json.loads((self.data / "coco-6k" / "dataset.json").read_text())["images"]
        return [
            (self.data / "coco-6k" / "images" / image["filename"], [s["raw"] for s in image["sentences"]])
            for image in images
            if image["split"] == split
        ]

    def wrong_words(self):
        """Only the even rows were looked at while the editor was developed."""
        rows = self.rows("wrong-word-dev.jsonl")
        mended = self.mend((row["path"], row["caption"]) for row in rows)
        right = [put_right(row, result.caption) for row, result in zip(rows, mended, strict=True)]
        left = [not result.edits for result in self.mend((row["path"], row["truth"]) for row in rows)]
        for label, part in {"all": slice(None), "even": slice(0, None, 2), "odd": slice(1, None, 2)}.items():
            show(f"wrong word put right, {label} rows", right[part])
            show(f"sound caption untouched, {label} rows", left[part])
        for kind in sorted({row["kind"] for row in rows}):
            show(
                f"wrong {kind} put right",
                (ok for row, ok in zip(rows, right, strict=True) if row["kind"] == kind),
            )
        show("wrong word: some edit made", (result.edits for result in mended))

    def stumbles(self):
        """Repeats and dangling ends, made from dev captions by rules that training does not share."""
        rng = random.Random(0)
        made = defaultdict(list)
        for path, captions in self.flickr_split("dev")[:100] + self.coco_split("val")[:100]:
            words = tokenize(captions[1])
            articles = [i for i in range(2, len(words) - 1) if words[i] in ARTICLES]
            if not articles or words[-1] in FUNCTION_WORDS:
                continue
            opening = rng.choice(["with a", "on a", "and a", "in the", "next to a"]).split()
            made["thing named again"].append((path, words, [*words, *opening, words[-1]]))
            made["phrase said twice"].append((path, words, words + words[articles[-1] - 1 :]))
            made["phrase begun at the end"].append((path, words, words + opening))
            made["cut off after an article"].append((path, None, words[: articles[-1] + 1]))
        for label, cases in made.items():
            results = self.mend((path, detokenize(spoilt)) for path, _, spoilt in cases)
            mended = [plain(result.caption) for result in results]
            show(
                f"{label}: repaired",
                (
                    words == plain(detokenize(truth)) if truth else words[-1] not in FUNCTION_WORDS
                    for (_, truth, _), words in zip(cases, mended, strict=True)
                ),
            )

    def unseen(self):
        """Test images, with faults planted as in training."""
        reader = self.editor.reader
        for name, split in {"Flickr8k": self.flickr_split("test"), "COCO": self.coco_split("test")}.items():
            images = split[: self.images]
            encoded = [[reader.vocabulary.encode(tokenize(text)) for text in own] for _, own in images]
            planter = Planter(reader, [ids for own in encoded for ids in own], np.random.default_rng(0))
            results = self.mend((path, own[0]) for path, own in images)
            show(f"{name} test: sound caption untouched", (not result.edits for result in results))
            show(f"{name} test: sound caption flagged", (result.flagged for result in results))
            others = [(path, images[i - 1][1][0]) for i, (path, _) in enumerate(images)]
            show(f"{name} test: another image's caption flagged", (row.flagged for row in self.mend(others)))
            for kind, count in {"wrong": self.images, "invented": self.images // 4}.items():
                outcomes = []
                for (path, own), references in zip(images[:count], encoded, strict=False):
                    truth = Sentence.of(own[0], reader.vocabulary)
                    if change := planter.plant(kind, truth, references):
                        (result,) = self.mend([(path, truth.changed(change))])
                        mended = Sentence.of(result.caption, reader.vocabulary)
                        outcomes.append(likeness(reader, mended.ids, truth.ids))
                show(f"{name} test: {kind} word or phrase put right", outcomes)

    def styles(self):
        """Sound captions that are not written as the training captions are."""
        images = self.flickr_split("dev")[100:150] + self.coco_split("val")[100:150]
        styles = {
            "five sentences": lambda own: " ".join(detokenize(tokenize(text)) for text in own),
            "tags": lambda own: ", ".join(word for word in tokenize(own[0]) if word not in FUNCTION_WORDS),
            "trigger word and names": lambda own: f"ohwx, {own[0].lower().rstrip('. ')}, by Anna Lee, 2019",
        }
        for label, style in styles.items():
            show(
                f"{label}: untouched",
                (not row.edits for row in self.mend((path, style(own)) for path, own in images)),
            )

    def systems(self):
        """Captions whose soundness is not known one by one."""
        for name in ("smolvlm-test-100.jsonl", "updown-dev.jsonl", "contradictions-dev.jsonl"):
            results = self.mend((row["path"], row["caption"]) for row in self.rows(name)[:100])
            show(f"{name}: edited", (result.edits for result in results))
            show(f"{name}: flagged", (result.flagged for result in results))

    def fit(self):
        """Each expert rating counts as one observation."""
        rows = [line.split("\t") for line in (self.flickr / "ExpertAnnotations.txt").read_text().splitlines()]
        images = list(self.extractor.see(self.flickr / "images" / row[0] for row in rows))
        captions = [self.captions[row[1]] for row in rows]
        ratings = [int(rating) for row in rows for rating in row[2:]]
        scores = {"fit": self.editor.fit(images, captions)}
        if self.editor.embed:
            pairs = zip(images, self.editor.embed(captions), strict=True)
            scores["the encoder's cosine"] = [text @ x.pooled / np.linalg.norm(x.pooled) for x, text in pairs]
        for label, values in scores.items():
            tau = kendalltau(np.repeat(values, 3), ratings, variant="c").statistic
            print(f"Kendall tau-c of {label} with {len(ratings)} expert ratings: {tau:.3f}")


PARTS = ("wrong_words", "stumbles", "unseen", "styles", "systems", "fit")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--images", type=int, default=80, help="of each test split, for `unseen`")
    parser.add_argument("--features", type=Path, help="a store of other features, such as fp32 ones")
    arguments = parser.parse_args()
    folder = model_folder(arguments.model)
    bundle = TrainedModel.load(folder)
    encoder = Encoder(bundle.manifest.fingerprint.encoder)
    lexicon = bundle.recaller.lexicon
    editor = CarefulEditor.load(
        folder / "careful", bundle.vocabulary, lexicon=lexicon, embed=encoder.text if lexicon else None
    )
    extractor = (
        ImportedFeatures(FeatureStore(arguments.features))
        if arguments.features
        else FeatureExtractor(encoder)
    )
    bench = Bench(arguments.data, editor, extractor, arguments.images)
    print(f"confidence {editor.confidence:.3f}")
    for part in arguments.parts or PARTS:
        getattr(bench, part)()


if __name__ == "__main__":
    main()
