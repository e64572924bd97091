"""Captions whose false words are known, by photo. `dev` photos are for fitting, and `test` for reporting."""

import random
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.checking_data import human_captions, read_rows
from capmend.checking.claims import find_claims
from capmend.checking.gate import Gate
from capmend.checking.questions import inflected_name
from capmend.checking.topics import NUMBERS
from capmend.text.english import article
from capmend.text.inflection import inflections
from capmend.text.splicing import replaced
from capmend.text.tokenizer import tokenize

LABELS = Path(__file__).with_name("labels")
MISMATCHED = "images/SO108.jpg"  # its caption in true-long describes another image
CONTRASTS = 10  # the nearest words from which a fault is drawn


@dataclass
class Fault:
    span: tuple
    kind: str
    right: set = field(default_factory=set)  # the words that would put it right

    def meets(self, span):
        return self.span[0] < span[1] and span[0] < self.span[1]

    def is_mended_by(self, words):
        return any(form in self.right for word in tokenize(words) for form in (word, *inflections(word)))

    def is_fixed_by(self, words):
        """An invented thing is rightly cut, and any other fault rightly replaced."""
        return (
            not words.strip(" ,.") or self.is_mended_by(words)
            if self.kind == "invented"
            else self.is_mended_by(words)
        )


@dataclass
class Sample:
    caption: str
    source: str
    faults: list = field(default_factory=list)
    true: list | None = None  # spans; None where all else is true
    unsure: list = field(default_factory=list)  # spans

    @property
    def marked(self):
        return [*self.unsure, *(fault.span for fault in self.faults)]


def true_long(data, split):
    """The rows of checking/true-long by their image's path. About half of the images are for fitting."""
    folder = data / "checking" / "true-long"
    return {
        folder / row["file_name"]: row
        for row in read_rows(folder / "captions.jsonl")
        if (int(row["file_name"][-7:-4]) % 4 == 0) == (split == "dev") and row["file_name"] != MISMATCHED
    }


def spoilt(caption, changes):
    """The caption with planted faults, each a span of the true caption and the words that replace it."""
    faults, shift = [], 0
    for change in sorted(changes, key=lambda change: change["span"]):
        start, end = (place + shift for place in change["span"])
        right = {*tokenize(caption[start:end]), *change["right"]} - set(tokenize(change["false"]))
        caption = caption[:start] + change["false"] + caption[end:]
        faults.append(Fault((start, start + len(change["false"])), change["kind"], right))
        shift += len(change["false"]) - (end - start)
    return Sample(caption, "detail", faults, true=[])


def detailed_samples(data, split, together=1):
    """For each image: its true caption, then that caption with each planted fault, and with each pair."""
    planted, photos = {row["file_name"]: row["faults"] for row in read_rows(LABELS / "planted.jsonl")}, {}
    for path, row in true_long(data, split).items():
        faults = planted[row["file_name"]]
        groups = [faults[i : i + n] for n in range(1, together + 1) for i in range(0, len(faults) - n + 1, n)]
        photos[path] = [Sample(row["caption"], "true"), *(spoilt(row["caption"], group) for group in groups)]
    return photos


def described_samples(data, split):
    """What two small models wrote of the same images, with their real errors."""
    paths, photos = (
        {row["file_name"]: path for path, row in true_long(data, split).items()},
        defaultdict(list),
    )
    for row in (row for row in read_rows(LABELS / "described.jsonl") if row["file_name"] in paths):
        faults = [Fault(f["span"], f["kind"], set(tokenize(" ".join(f["right"])))) for f in row["faults"]]
        photos[paths[row["file_name"]]].append(Sample(row["caption"], "real", faults, unsure=row["unsure"]))
    return photos


def long_samples(data, split):
    """Real long captions in which only the COCO objects are labelled."""
    photos = defaultdict(list)
    for row in read_rows(data / "checking" / "long-captions.jsonl"):
        if (row["split"] == "test") == (split == "test"):
            faults = [Fault(m["span"], "invented") for m in row["mentions"] if not m["present"]]
            true = [m["span"] for m in row["mentions"] if m["present"]]
            photos[data / "coco-6k" / "images" / row["file_name"]].append(
                Sample(row["caption"], "long", faults, true)
            )
    return photos


def short_samples(data, cloze, count):
    """People's captions of dev photos: sound, with one word swapped, and with a thing added."""
    photos = {}
    for name, split, part in (("flickr8k", "dev", 0.65), ("coco-6k", "val", 0.35)):
        listed = sorted(human_captions(data, name, split).items())
        named = (
            c.word for _, texts in listed[:300] for c in find_claims(texts[0]).claims if c.kind == "object"
        )
        things = sorted({word.word for word in named if not word.plural and word.word in cloze.visible})
        counting = [
            pair for pair in listed if any(set(NUMBERS[1:]) & set(tokenize(text)) for text in pair[1])
        ]
        chosen = dict([*counting[-int(count * part / 3) :], *listed[-int(count * part * 2 / 3) :]])
        for path, texts in chosen.items():
            rng, texts = random.Random(path.name), [text.strip().rstrip(" .") + "." for text in texts]
            said = {form for text in texts for word in tokenize(text) for form in (word, *inflections(word))}
            photos[path] = [Sample(text, "sound") for text in texts[:3]]
            for kind in ("object", "subject", "attribute", "count", "action"):
                faults = (_swapped(text, kind, said, cloze, rng) for text in rng.sample(texts[:3], 3))
                photos[path] += filter(None, [next(filter(None, faults), None)])
            photos[path].append(_invented(texts[0], rng.choice([t for t in things if t not in said]), rng))
    return photos


def _swapped(caption, kind, said, cloze, rng):
    """One claim made false by a contrast that none of the photo's captions has."""
    vocabulary, wanted = cloze.vocabulary, "object" if kind == "subject" else kind
    claims = [c for c in find_claims(caption).claims if c.kind == wanted and c.word.word in vocabulary]
    claims = [claim for claim in claims[: 1 if kind == "subject" else None] if not claim.hedged]
    for claim in rng.sample(claims, len(claims)):
        near = cloze.relations.neighbours[vocabulary.ids[claim.word.word]]
        words = vocabulary.decode(near[: CONTRASTS // 3 if kind == "subject" else CONTRASTS].tolist())
        words = [word for word in words if word in cloze.visible and word not in said]
        if kind == "count":
            several = not said.isdisjoint({"two", "three", "group", "several"})
            words = [word for word in ("a", *NUMBERS[1:5]) if word not in said or (word == "a" and several)]
            words = words if several or claim.word.word not in ("a", "an") else words[:2]
        for word in rng.sample(words, len(words)):
            if word != claim.word.word and not any(cloze.are_synonyms(word, other) for other in said - {"a"}):
                if kind != "count":
                    text = replaced(caption, claim.word_span, word)
                elif fix := Gate(caption).swap(claim.word_span, word):
                    text = caption[: fix.span[0]] + fix.new + caption[fix.span[1] :]
                else:
                    continue
                for new in find_claims(text).claims:
                    alike = new.kind == wanted and new.word.plural == claim.word.plural
                    if alike and new.word.word == word and new.topic == claim.topic:
                        right = (said - {"a"} - set(tokenize(text))) | {claim.word.word}
                        right |= {"one"} if claim.word.word in ("a", "an") else set()
                        return Sample(text, "swapped", [Fault(new.word_span, wanted, right)], true=[])
    return None


def _invented(caption, thing, rng):
    form = rng.choice(["{} with {}.", "{}. There is {} in the background.", "{} next to {}."])
    name = inflected_name(thing, plural=False)
    text = form.format(caption.rstrip(" ."), f"{article(name)} {name}")
    start = text.rindex(name)
    return Sample(text, "swapped", [Fault((start, start + len(name)), "invented")], true=[])
