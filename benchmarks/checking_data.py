"""What the benchmarks of checking share: the data's files, statistics, and a model that keeps its answers."""

import hashlib
import json
from functools import cached_property

import numpy as np
from scipy.stats import rankdata

from capmend.support.files import write_text

IN_USE = 5  # views of one photo: the whole, and its quarters


def read_rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def human_captions(data, name, split):
    """The captions of each photo of Flickr8k's or coco-6k's split, by the photo's path."""
    folder = data / name
    if name == "coco-6k":
        images = json.loads((folder / "dataset.json").read_text())["images"]
        return {
            folder / "images" / i["filename"]: [s["raw"] for s in i["sentences"]]
            for i in images
            if i["split"] == split
        }
    captions = dict(line.split("\t") for line in (folder / "Flickr8k.token.txt").read_text().splitlines())
    names = (folder / f"Flickr_8k.{split}Images.txt").read_text().split()
    return {folder / "images" / photo: [captions[f"{photo}#{i}"] for i in range(5)] for photo in names}


def fitted_facts(rows):
    """The photos of checking/facts.jsonl that the judge learns from."""
    return sorted({row["file_name"] for row in rows})[::2]


def auc(scores, truths):
    truths = np.asarray(truths, bool)
    positives = truths.sum()
    return (rankdata(scores)[truths].sum() - positives * (positives + 1) / 2) / (positives * (~truths).sum())


class RememberingVLM:
    """Keeps every answer in a folder, so that a stopped or repeated run asks only what is new."""

    parallel = 1

    def __init__(self, model, folder):
        self.model, self.folder, self.views = model, folder / model.identity, []
        self.identity, self.size, self.multilingual = model.identity, model.size, model.multilingual

    def look(self, picture):
        self.save(but=IN_USE)
        name = hashlib.sha256(picture.tobytes()).hexdigest()[:24]
        self.views.append(RememberingView(self.model, picture, self.folder / f"{name}.json"))
        return self.views[-1]

    def save(self, but=0):
        while len(self.views) > but:
            self.views.pop(0).save()


class RememberingView:
    def __init__(self, model, picture, path):
        self.model, self.picture, self.path = model, picture, path
        self.known = json.loads(path.read_text()) if path.exists() else {}

    @cached_property
    def view(self):
        return self.model.look(self.picture)

    def save(self):
        if "view" in vars(self):
            write_text(self.path, json.dumps(self.known))

    def _recalled(self, method, inputs, *options):
        keys = [json.dumps([method, item]) for item in inputs]
        if new := {key: item for key, item in zip(keys, inputs, strict=True) if key not in self.known}:
            self.known.update(zip(new, getattr(self.view, method)(list(new.values()), *options), strict=True))
        return [self.known[key] for key in keys]

    def ask(self, questions):
        return self._recalled("ask", questions)

    def score(self, texts):
        return self._recalled("score", texts)

    def suggest(self, beginnings, count):
        return self._recalled("suggest", beginnings, count)
