"""Whether `edit --mode rewrite` keeps what is sound, mends what is wrong, and shows where it copied from.

    python -m benchmarks.editors --data DIR [--model DIR] [--split dev] [--most N]

DIR holds flickr8k and editing. The wrong words are always those of the dev photos.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path

import numpy as np

import capmend
from benchmarks.scores import evaluate
from capmend.drafting.generator import Request
from capmend.drafting.rewriting import AT_ONCE, rewrite
from capmend.formats import read_captions
from capmend.metrics.significance import interval, resample
from capmend.text.english import is_content
from capmend.text.tokenizer import tokenize
from capmend.training.control import swapped

MOST_OF_THE_REST = 0.7
RESAMPLES = 1000


def rewritten(generator, images, captions):
    return [each.text for each in rewrite(generator, images, captions, Request(), passes=1)]


def kept(old, new, but=None):
    """The share of a caption's content words that its rewrite has."""
    words, after = [word for word in tokenize(old) if is_content(word) and word != but], tokenize(new)
    return np.mean([word in after for word in words]) if words else 1.0


def share(values):
    values = np.array(values, float)
    draws = np.random.default_rng(0).choice(values, (RESAMPLES, len(values))).mean(1)
    return "{:.1%} ({:.1%} to {:.1%})".format(values.mean(), *interval(draws))


def cider(captions, references):
    scores = evaluate(captions, references)
    low, high = interval(100 * resample(scores)["CIDEr"])
    return f"{100 * scores.corpus['CIDEr']:.1f} ({low:.1f} to {high:.1f})"


def sound(generator, images, references):
    old = [captions[i % len(captions)] for i, captions in enumerate(references)]
    new = rewritten(generator, images, old)
    print(f"A human caption: content words kept {share(list(map(kept, old, new)))}")
    print(
        f"  left word for word {share([tokenize(a) == tokenize(b) for a, b in zip(old, new, strict=True)])}"
    )
    print(f"  SCMA on the matching word {share(selections(generator, images, old, new))}")
    other = rewritten(generator, images, swapped(old))
    print(f"Another photo's human caption: CIDEr {cider(other, references)}")


def own(generator, images, references):
    batches = (images[start : start + AT_ONCE] for start in range(0, len(images), AT_ONCE))
    drafts = [each.text for batch in batches for each in generator.look(batch).write(Request())]
    new, other = rewritten(generator, images, drafts), rewritten(generator, images, swapped(drafts))
    print(f"Its own draft: CIDEr {cider(drafts, references)} before, {cider(new, references)} after")
    print(f"  SCMA on the matching word {share(selections(generator, images, drafts, new))}")
    print(f"Another photo's draft: CIDEr {cider(other, references)}")
    print(f"  the same output as on its own {share([a == b for a, b in zip(new, other, strict=True)])}")


def selections(generator, images, old, new):
    """For each written word that the draft has, whether the alignment is highest on that word."""
    hits = []
    for start in range(0, len(images), AT_ONCE):
        part = slice(start, start + AT_ONCE)
        drafts, edited = list(map(tokenize, old[part])), list(map(tokenize, new[part]))
        for explanation in generator.look(images[part]).explain(drafts, edited):
            trace = explanation.editor
            hits += [
                trace.draft_words[int(np.argmax(weights))] == word
                for word, weights in zip(trace.words, trace.alignment, strict=True)
                if word in trace.draft_words
            ]
    return hits


def wrong_words(generator, images, rows):
    mended, right = defaultdict(list), []
    for row, new in zip(rows, rewritten(generator, images, [row["caption"] for row in rows]), strict=True):
        old, after = tokenize(row["caption"]), tokenize(new)
        lost = after.count(row["wrong"]) < old.count(row["wrong"])
        mended[row["kind"]].append(lost and kept(row["caption"], new, row["wrong"]) >= MOST_OF_THE_REST)
        right.append(lost and any(after.count(word) > old.count(word) for word in row["accept"]))
    print(f"A wrong word: lost, with most of the rest kept {share(np.concatenate(list(mended.values())))}")
    print(
        "  "
        + ", ".join(f"{kind} {np.mean(hits):.0%} of {len(hits)}" for kind, hits in sorted(mended.items()))
    )
    print(f"  the right word in its place {share(right)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--split", choices=("dev", "test"), default="test")
    parser.add_argument("--most", type=int)
    arguments = parser.parse_args()
    pipeline = capmend.load(arguments.model, quick=True)
    flickr = read_captions(arguments.data / "flickr8k")
    items = flickr.select(arguments.split).items()[: arguments.most]
    seen = list(pipeline.see(items))
    for part in (sound, own):
        part(pipeline.generator, seen, [item.captions for item in items])
    lines = (arguments.data / "editing" / "wrong-word-dev.jsonl").read_text().splitlines()
    faulty, named = list(map(json.loads, lines[: arguments.most])), {i.file_name: i for i in flickr.items()}
    wrong_words(pipeline.generator, list(pipeline.see([named[row["file_name"]] for row in faulty])), faulty)
