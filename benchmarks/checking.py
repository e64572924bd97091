"""What `check` finds and `edit` mends, with default settings.

    python -m benchmarks.checking --data DIR --cache FILE [--split test] [--quick] PART...

The parts are detail, real, long, control, facts, words, corrections and fit. `--split dev` takes the photos
that the judge was fitted on. Intervals are at 95%: Wilson's for a share of rows, and otherwise a bootstrap
over photos. `--log` keeps every caption before and after, for reading beside its photo.
"""

import argparse
import json
import os
import random
import re
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from scipy.stats import kendalltau

from benchmarks import checking_samples as samples
from benchmarks.checking_data import auc, by_photo, human_captions, read_rows, remember, share
from capmend import pipeline
from capmend.pipeline.fitting import fit
from capmend.text.spans import find_words
from capmend.text.splicing import replaced
from capmend.text.tokenizer import tokenize

PARTS = ["detail", "real", "long", "control", "facts", "words", "corrections", "fit"]


def plain(text):
    return ["a" if word == "an" else word for word in tokenize(text)]


def put_right(row, caption):
    """The wrong word has become an accepted one, and no other word has changed."""
    before, after = plain(row["caption"]), plain(caption)
    changed = [(old, new) for old, new in zip(before, after, strict=False) if old != new]
    return len(before) == len(after) and changed in [[(row["wrong"], word)] for word in row["accept"]]


def names(word, text):
    return re.search(rf"\b{re.escape(word.removesuffix('s'))}(e?s)?\b", text, re.I)


class Bench:
    def __init__(self, arguments):
        self.data, self.split, self.photos, self.log = (
            arguments.data,
            arguments.split,
            arguments.photos,
            arguments.log,
        )
        self.model = pipeline.load(quick=arguments.quick)
        if not arguments.quick:
            remember(self.model, arguments.cache)

    def edit(self, pairs):
        paths, captions = zip(*pairs, strict=True)
        order = sorted(range(len(paths)), key=paths.__getitem__)
        results = self.model.edit([paths[i] for i in order], [captions[i] for i in order])
        with self.log.open("a") as file:
            for i, row in zip(order, results, strict=True):
                print(json.dumps({"path": str(paths[i]), **asdict(row)}), file=file)
        return [results[i] for i in np.argsort(order)]

    def detail(self):
        """True long captions by people, and the same with one or two faults planted."""
        photos = samples.detailed_samples(self.data, self.split, together=2)
        pairs = [(path, sample) for path, each in photos.items() for sample in each]
        rows = list(zip(pairs, self.edit((path, sample.caption) for path, sample in pairs), strict=True))
        true = [(path, result) for (path, sample), result in rows if not sample.faults]
        share("detail: true captions changed", (result.edits for _, result in true))
        share("detail: true captions flagged", (result.flagged for _, result in true))
        by_photo("detail: their claims doubted", np.mean, [(p, c.doubted) for p, r in true for c in r.claims])
        self.faults("detail", [row for row in rows if len(row[0][1].faults) == 1])
        for counts in ({1, 2}, {1}, {2}):
            ranked = [
                (p, r.doubt or 0, bool(s.faults)) for (p, s), r in rows if len(s.faults) in {0, *counts}
            ]
            by_photo(f"detail: AUC of a row's doubt, with {sorted(counts)} faults", auc, ranked)

    def real(self):
        """What two small models wrote of the same images."""
        pairs = [(p, s) for p, each in samples.described_samples(self.data, self.split).items() for s in each]
        rows = list(zip(pairs, self.edit((path, sample.caption) for path, sample in pairs), strict=True))
        self.faults("real", rows)
        sound = [
            (path, claim.doubted)
            for (path, sample), result in rows
            for claim in result.claims
            if not any(samples.Fault(span, "").meets(claim.span) for span in sample.marked)
        ]
        by_photo("real: true claims doubted", np.mean, sound)
        share("real: captions with no error, changed", (r.edits for (_, s), r in rows if not s.marked))
        by_photo("real: AUC of a row's doubt", auc, [(p, r.doubt or 0, bool(s.faults)) for (p, s), r in rows])

    def faults(self, label, rows):
        found = []
        for (path, sample), result in rows:
            for fault in sample.faults:
                marks = [claim for claim in result.claims if claim.doubted and fault.meets(claim.span)]
                offered = any(claim.fix and fault.is_fixed_by(claim.fix.new) for claim in marks)
                edits = [edit for edit in result.edits if fault.meets(edit.span)]
                right = any(fault.is_fixed_by(edit.new) for edit in edits)
                found.append((fault.kind, path, bool(marks), offered, right, bool(edits) and not right))
        groups = {"details": [row for row in found if row[0] != "invented"]}
        groups |= {
            kind: [row for row in found if row[0] == kind] for kind in sorted({row[0] for row in found})
        }
        for kind, chosen in groups.items():
            for i, what in enumerate(
                ("marked", "right fix offered", "put right", "cut or changed otherwise"), 2
            ):
                by_photo(f"{label}: {kind} {what}", np.mean, [(row[1], row[i]) for row in chosen])

    def long(self):
        every = read_rows(self.data / "checking" / "long-captions.jsonl")
        classes = {
            row["caption"][slice(*m["span"])].lower(): m["object"] for row in every for m in row["mentions"]
        }
        there = {
            row["file_name"]: row["objects"]
            for row in read_rows(self.data / "checking" / "coco-objects.jsonl")
        }
        rows = [row for row in every if (row["split"] == "test") == (self.split == "test")]
        results = self.edit(
            (self.data / "coco-6k" / "images" / row["file_name"], row["caption"]) for row in rows
        )
        mentions, objects, brought = [], [], []
        for row, result in zip(rows, results, strict=True):
            photo, words = row["file_name"], defaultdict(set)
            for mention in row["mentions"]:
                start, end = mention["span"]
                doubts = [
                    claim.doubt for claim in result.claims if claim.span[0] < end and start < claim.span[1]
                ]
                mentions.append((photo, max(doubts, default=0), not mention["present"], start))
                words[mention["object"], mention["present"]].add(row["caption"][start:end])
            objects += [
                (photo, present, any(names(word, result.caption) for word in typed))
                for (_, present), typed in words.items()
            ]
            brought += [
                word
                for word, name in classes.items()
                if name not in there[photo]
                and names(word, result.caption)
                and not names(word, row["caption"])
            ]
        by_photo(
            "long: invented objects gone",
            np.mean,
            [(photo, not left) for photo, present, left in objects if not present],
        )
        by_photo(
            "long: true objects left", np.mean, [(photo, left) for photo, present, left in objects if present]
        )
        counts = [
            (row["file_name"], len(result.caption.split()), len(row["caption"].split()))
            for row, result in zip(rows, results, strict=True)
        ]
        by_photo("long: words left", lambda after, before: after.sum() / before.sum(), counts)
        by_photo(
            "long: invented mentions marked", np.mean, [(p, d >= 0.5) for p, d, false, _ in mentions if false]
        )
        by_photo(
            "long: true mentions marked", np.mean, [(p, d >= 0.5) for p, d, false, _ in mentions if not false]
        )
        print(f"long: absent objects brought in: {brought}")
        by_photo("long: AUC of a mention's doubt", auc, [mention[:3] for mention in mentions])
        by_photo(
            "long: the same after character 200",
            auc,
            [mention[:3] for mention in mentions if mention[3] > 200],
        )

    def control(self):
        """One long caption a photo, against its own photo and against the next."""
        rows = read_rows(self.data / "checking" / "long-captions.jsonl")
        captions = {
            r["file_name"]: r["caption"] for r in rows if (r["split"] == "test") == (self.split == "test")
        }
        paths = [self.data / "coco-6k" / "images" / name for name in captions]
        for label, images in (("its own", paths), ("another", [*paths[1:], paths[0]])):
            results = self.model.check(images, list(captions.values()))
            by_photo(
                f"control: things doubted, with {label} photo",
                np.mean,
                [(i, c.doubted) for i, row in enumerate(results) for c in row.claims if c.kind == "object"],
            )

    def facts(self):
        rows = read_rows(self.data / "checking" / "facts.jsonl")
        results = self.edit(
            (self.data / "checking" / "images" / row["file_name"], row["caption"]) for row in rows
        )
        scored = [
            (row["file_name"], result.doubt or 0, not row["true"])
            for row, result in zip(rows, results, strict=True)
        ]
        by_photo("facts: AUC of a row's doubt", auc, scored)
        for truth in (True, False):
            chosen = [result for row, result in zip(rows, results, strict=True) if row["true"] == truth]
            share(f"facts: {truth} ones doubted", (any(claim.doubted for claim in r.claims) for r in chosen))
            share(f"facts: {truth} ones changed", (result.edits for result in chosen))

    def words(self):
        """The swaps of editing/wrong-word-dev.jsonl, made in the captions of this split's photos."""
        swaps = defaultdict(list)
        for row in read_rows(self.data / "editing" / "wrong-word-dev.jsonl"):
            for old, new in zip(plain(row["truth"]), plain(row["caption"]), strict=False):
                if old != new:
                    swaps[row["kind"], old].append(row)
        photos = dict(sorted(human_captions(self.data, "flickr8k", self.split).items())[: self.photos])
        rows = []
        for path, texts in photos.items():
            rng, said = random.Random(path.name), {word for text in texts for word in tokenize(text)}
            options = defaultdict(list)
            for text in texts:
                for word, kind in (
                    (word, kind) for word in find_words(text) for kind, old in swaps if old == word.token
                ):
                    if (swap := rng.choice(swaps[kind, word.token]))["wrong"] not in said:
                        options[kind].append(
                            swap
                            | {"caption": replaced(text, (word.start, word.end), swap["wrong"]), "path": path}
                        )
            kinds = sorted(options, key=lambda kind: (kind not in ("number", "animal"), rng.random()))
            rows += [rng.choice(options[kind]) for kind in kinds[:2]]
        styles = {
            "one sentence": lambda texts: texts[4],
            "three sentences": lambda texts: " ".join(text.rstrip(" .") + "." for text in texts[2:]),
        }
        sound = [(path, style(texts)) for style in styles.values() for path, texts in photos.items()]
        results = self.edit([*((row["path"], row["caption"]) for row in rows), *sound])
        right = [
            (row["kind"], put_right(row, result.caption), bool(result.edits))
            for row, result in zip(rows, results, strict=False)
        ]
        kinds = sorted({kind for kind, _, _ in right})
        for kind in kinds:
            share(f"words: a wrong {kind} put right", (ok for other, ok, _ in right if other == kind))
        mean = np.mean([np.mean([ok for other, ok, _ in right if other == kind]) for kind in kinds])
        print(f"words: mean of the kinds {mean:.1%}")
        share("words: a wrong word put right", (ok for _, ok, _ in right))
        offers = [(row, [c.fix for c in r.claims if c.fix]) for row, r in zip(rows, results, strict=False)]
        share(
            "words: the right fix offered or applied",
            (
                any(plain(fix.new)[-1:] == [word] for fix in fixes for word in row["accept"])
                for row, fixes in offers
            ),
        )
        share("words: changed in another way", (changed and not ok for _, ok, changed in right))
        for i, style in enumerate(styles):
            left = results[len(rows) + i * len(photos) :][: len(photos)]
            share(f"words: sound, {style}, untouched", (not result.edits for result in left))

    def corrections(self):
        """The starter was trained on the other rows' photos."""
        rows = [
            row for row in read_rows(self.data / "checking" / "corrections.jsonl") if row["split"] != "train"
        ]
        rows = [row for row in rows if (self.data / "flickr8k" / "images" / row["file_name"]).exists()]
        results = self.edit(
            (self.data / "flickr8k" / "images" / row["file_name"], row["caption"]) for row in rows
        )
        pairs = list(zip(rows, results, strict=True))
        by_photo(
            "corrections: AUC of a row's doubt",
            auc,
            [(row["file_name"], r.doubt or 0, row["has_error"]) for row, r in pairs],
        )
        kinds = defaultdict(list)
        for row, result in pairs:
            for kind in row["error_types"] or ["no error"]:
                kinds[kind].append(result)
        for kind, found in sorted(kinds.items(), key=lambda item: -len(item[1])):
            doubted = sum(any(claim.doubted for claim in result.claims) or result.flagged for result in found)
            changed = sum(bool(result.edits) for result in found)
            print(f"corrections: {kind:26} rows {len(found):3}, doubted {doubted:3}, changed {changed:3}")

    def fit(self):
        """Kendall's tau-c with Flickr8k's expert ratings."""
        folder = self.data / "flickr8k"
        captions = dict(line.split("\t") for line in (folder / "Flickr8k.token.txt").read_text().splitlines())
        rows = [line.split("\t") for line in (folder / "ExpertAnnotations.txt").read_text().splitlines()]
        images = self.model.see(folder / "images" / row[0] for row in rows)
        fits = [fit(self.model, image, captions[row[1]]) for image, row in zip(images, rows, strict=True)]
        ratings = [int(rating) for row in rows for rating in row[2:]]
        print(f"fit: tau-c {kendalltau(np.repeat(fits, 3), ratings, variant='c').statistic:.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--cache", type=Path, required=True, help="where the model's answers are kept")
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    parser.add_argument("--photos", type=int, default=150, help="for `words`")
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--log", type=Path, default=Path(os.devnull), help="every caption, before and after")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    bench = Bench(arguments)
    for part in arguments.parts:
        getattr(bench, part)()


if __name__ == "__main__":
    main()
