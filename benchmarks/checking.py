"""What `check` finds and `edit` mends, with default settings.

    python -m benchmarks.checking --data DIR --cache DIR [--split test] [--quick] PART...

The parts are long, control, facts, words, corrections, stumbles and fit. `--split dev` takes the photos that
the judge was fitted on. Intervals are at 95%: Wilson's for a share of rows, and otherwise a bootstrap over
photos. `--thorough` asks about every claim in both wordings, to show what the short cuts cost.
"""

import argparse
import json
import os
import random
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from scipy.stats import binomtest, kendalltau

from benchmarks.checking_data import RememberingVLM, auc, fitted_facts, human_captions, read_rows
from capmend import pipeline
from capmend.checking import checker
from capmend.text.spans import find_words
from capmend.text.splicing import replaced
from capmend.text.tokenizer import tokenize

DRAWS = 1000


def share(label, outcomes):
    if outcomes := list(map(bool, outcomes)):
        low, high = binomtest(sum(outcomes), len(outcomes)).proportion_ci(method="wilson")
        print(
            f"{label:52}{np.mean(outcomes):7.1%}  ({low:.1%} to {high:.1%}, n = {len(outcomes)})", flush=True
        )


def by_photo(label, statistic, rows):
    """`rows` are a photo's name and then the statistic's arguments."""
    photos = defaultdict(list)
    for photo, *values in rows:
        photos[photo].append(values)
    groups, rng = [np.array(group, float) for group in photos.values()], np.random.default_rng(0)
    draws = (rng.integers(len(groups), size=len(groups)) for _ in range(DRAWS))
    low, high = np.nanquantile(
        [statistic(*np.concatenate([groups[i] for i in draw]).T) for draw in draws], [0.025, 0.975]
    )
    values = np.concatenate(groups)
    print(f"{label:52}{statistic(*values.T):7.3f}  ({low:.3f} to {high:.3f}, n = {len(values)})", flush=True)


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
            parts = self.model.parts
            vars(parts)["checker"] = replace(parts.checker, vlm=RememberingVLM(parts.vlm, arguments.cache))

    def edit(self, pairs):
        paths, captions = zip(*pairs, strict=True)
        order = sorted(range(len(paths)), key=paths.__getitem__)
        results = self.model.edit([paths[i] for i in order], [captions[i] for i in order])
        if vlm := self.model.parts.checker.vlm:
            vlm.save()
        with self.log.open("a") as file:
            for i, row in zip(order, results, strict=True):
                doubted = [(claim.text, claim.doubt) for claim in row.claims if claim.doubted]
                print(json.dumps([str(paths[i]), row.original, row.caption, doubted, row.flagged]), file=file)
        return [results[i] for i in np.argsort(order)]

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
        seen = fitted_facts(rows)
        rows = [row for row in rows if self.split == "test" or row["file_name"] in seen]
        results = self.edit(
            (self.data / "checking" / "images" / row["file_name"], row["caption"]) for row in rows
        )
        scored = [
            (row["file_name"], result.doubt or 0, not row["true"])
            for row, result in zip(rows, results, strict=True)
        ]
        by_photo("facts: AUC of a row's doubt", auc, scored)
        if self.split == "test":
            by_photo(
                "facts: the same on the photos not fitted on",
                auc,
                [row for row in scored if row[0] not in seen],
            )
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

    def stumbles(self):
        """Real output that says a phrase twice in a row, or ends on a word that no sentence can."""
        faults = {
            "repeats": r"\b(\w+ \w+(?: \w+){0,4}),? (?:and |with )?\1\b",
            "dangling ends": r"\b(a|an|the|and|with|of)\W*$",
        }
        rows = [
            row
            for name in ("updown-dev", "smolvlm-test-100")
            for row in read_rows(self.data / "editing" / f"{name}.jsonl")
        ]
        for name, pattern in faults.items():
            if chosen := [row for row in rows if re.search(pattern, row["caption"], re.I)]:
                results = self.edit(
                    (self.data / "flickr8k" / "images" / row["file_name"], row["caption"]) for row in chosen
                )
                share(
                    f"stumbles: real {name} gone", (not re.search(pattern, r.caption, re.I) for r in results)
                )

    def fit(self):
        """Kendall's tau-c with Flickr8k's expert ratings."""
        folder, cloze = self.data / "flickr8k", self.model.parts.cloze
        captions = dict(line.split("\t") for line in (folder / "Flickr8k.token.txt").read_text().splitlines())
        rows = [line.split("\t") for line in (folder / "ExpertAnnotations.txt").read_text().splitlines()]
        fits = cloze.fit(
            list(self.model.see(folder / "images" / row[0] for row in rows)),
            [captions[row[1]] for row in rows],
        )
        ratings = [int(rating) for row in rows for rating in row[2:]]
        print(f"fit: tau-c {kendalltau(np.repeat(fits, 3), ratings, variant='c').statistic:.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="+", choices=["long", "control", "facts", "words", "corrections", "stumbles", "fit"]
    )
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--cache", type=Path, required=True, help="where the model's answers are kept")
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    parser.add_argument("--photos", type=int, default=150, help="for `words`")
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--thorough", action="store_true")
    parser.add_argument("--log", type=Path, default=Path(os.devnull), help="every caption, before and after")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    if arguments.thorough:
        checker.WORTH_ASKING = checker.WORTH_CONFIRMING = 0.0
    bench = Bench(arguments)
    for part in arguments.parts:
        getattr(bench, part)()


if __name__ == "__main__":
    main()
