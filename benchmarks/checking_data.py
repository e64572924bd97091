"""What the benchmarks of checking share: the data's files, statistics, and a model that keeps its answers."""

import hashlib
import json
import sqlite3
from collections import defaultdict
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.stats import binomtest, rankdata

from capmend.vlm.interface import Reading, Reply

DRAWS = 1000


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


def auc(scores, truths):
    truths = np.asarray(truths, bool)
    positives = truths.sum()
    return (rankdata(scores)[truths].sum() - positives * (positives + 1) / 2) / (positives * (~truths).sum())


def share(label, outcomes):
    if outcomes := list(map(bool, outcomes)):
        low, high = binomtest(sum(outcomes), len(outcomes)).proportion_ci(method="wilson")
        print(
            f"{label:56}{np.mean(outcomes):7.1%}  ({low:.1%} to {high:.1%}, n = {len(outcomes)})", flush=True
        )


def by_photo(label, statistic, rows):
    """`rows` are a photo's name and then the statistic's arguments."""
    photos = defaultdict(list)
    for photo, *values in rows:
        photos[photo].append(values)
    if not photos:
        return
    groups, rng = [np.array(group, float) for group in photos.values()], np.random.default_rng(0)
    draws = (rng.integers(len(groups), size=len(groups)) for _ in range(DRAWS))
    low, high = np.nanquantile(
        [statistic(*np.concatenate([groups[i] for i in draw]).T) for draw in draws], [0.025, 0.975]
    )
    values = np.concatenate(groups)
    print(f"{label:56}{statistic(*values.T):7.3f}  ({low:.3f} to {high:.3f}, n = {len(values)})", flush=True)


def remember(parts, path):
    """Keep every answer in a database, so that a stopped or repeated run asks only what is new."""
    vars(parts)["checker"] = replace(parts.checker, vlm=RememberingVLM(parts.vlm, path))


class RememberingVLM:
    parallel = 1

    def __init__(self, model, path):
        self.model, self.identity = model, model.identity
        self.size, self.multilingual = model.size, model.multilingual
        self.answers = sqlite3.connect(path, timeout=600, check_same_thread=False)
        self.answers.execute("CREATE TABLE IF NOT EXISTS answers (key BLOB PRIMARY KEY, value TEXT)")

    def look(self, picture):
        return RememberingView(self, picture)

    def write(self, views, prompts):
        (view,), (prompt,) = views, prompts
        replies = view.recalled("write", [prompt.beginning], lambda _: self.model.write([view.view], prompts))
        return [Reply(*reply) for reply in replies]


class RememberingView:
    def __init__(self, vlm, picture):
        self.vlm, self.picture = vlm, picture
        self.name = vlm.identity + hashlib.sha256(picture.tobytes()).hexdigest()

    @cached_property
    def view(self):
        return self.vlm.model.look(self.picture)

    def recalled(self, method, inputs, compute):
        keys = [hashlib.sha256(json.dumps([self.name, method, item]).encode()).digest() for item in inputs]
        answers, query = self.vlm.answers, "SELECT value FROM answers WHERE key = ?"
        known = {key: row[0] for key in keys for row in answers.execute(query, [key]).fetchall()}
        if new := {key: item for key, item in zip(keys, inputs, strict=True) if key not in known}:
            known.update(zip(new, map(json.dumps, compute(list(new.values()))), strict=True))
            with answers:
                answers.executemany("REPLACE INTO answers VALUES (?, ?)", [(key, known[key]) for key in new])
        return [json.loads(known[key]) for key in keys]

    def ask(self, questions):
        return self.recalled("ask", questions, lambda new: self.view.ask(new))

    def read(self, passages):
        return [Reading(*each) for each in self.recalled("read", passages, lambda new: self.view.read(new))]
