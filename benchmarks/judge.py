"""Fits the judge of claims, and writes src/capmend/checking/judge.json.

    python -m benchmarks.judge --data DIR --cache DIR

It learns from the real long captions whose photos are not `test`, whole and sentence by sentence, and from
people's captions of dev photos: sound, with one word swapped for a contrast, with a thing added, and run
together.
It also takes every other photo of checking/facts.jsonl, and nothing of corrections.jsonl or editing/.
It can be stopped and repeated.
"""

import argparse
import json
import random
from collections import defaultdict
from copy import deepcopy
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import expit

from benchmarks.checking_data import RememberingVLM, auc, fitted_facts, human_captions, read_rows
from capmend import pipeline
from capmend.checking.checker import WORTH_CONFIRMING
from capmend.checking.claims import find_claims
from capmend.checking.evidence import REPLACEABLE
from capmend.checking.judge import WEIGHTS, ClaimJudge, claim_inputs, rival_inputs, sentence_inputs
from capmend.text.english import article
from capmend.text.spans import sentences
from capmend.text.splicing import replaced
from capmend.text.tokenizer import tokenize

PENALTY = 3.0  # on the squared weights
# What a sample of each source counts for, chosen by three-fold cross-validation over these photos. Planted
# faults are far commoner here than real ones are anywhere, and sound captions of several sentences rarer.
SOURCE_WEIGHTS = {
    "long": 2.0,
    "sentence": 0.3,
    "fact": 1.0,
    "sound": 2.0,
    "sound together": 4.5,
    "planted": 0.7,
    "planted together": 0.3,
    "invented": 0.25,
    "invented together": 1.5,
}
QUICK_HARM = 3.0  # with no model to ask, a true claim of a long caption counts this many times
UNKNOWN = 0.15  # what a claim counts for once more, as if the captioning model knew none of its words
CONTRASTS = 10  # the nearest words from which a fault is drawn
ROW_WEIGHTS = {"sound": 1.0, "planted": 0.3, "fact": 8.0}  # so that real facts weigh as much as the rest
ALONE = 6  # sentences of a photo's long captions that also stand as captions of their own
# These inputs may only count one way, which keeps a weight sensible where the data are few.
AGAINST = {"yes", "no", "unknown_yes", "true", "lexicon", "lift", "support", "said"}
FOR = {"claims", "rival", "likely_rival", "read", "rival_yes", "cloze", "lone_cloze"}


@dataclass
class Sample:
    caption: str
    source: str
    false: list = field(default_factory=list)  # spans
    true: list | None = None  # spans; None where all else is true
    wrong: bool = False  # whether something is false, where no span says what
    right: set = field(default_factory=set)  # the words that would put it right

    @property
    def weight(self):
        return SOURCE_WEIGHTS[self.source]


def long_samples(data):
    photos = defaultdict(list)
    for row in read_rows(data / "checking" / "long-captions.jsonl"):
        if row["split"] != "test":
            spans = [[m["span"] for m in row["mentions"] if m["present"] == p] for p in (False, True)]
            photos[data / "coco-6k" / "images" / row["file_name"]].append(
                Sample(row["caption"], "long", *spans)
            )
    for path, samples in photos.items():
        alone = [
            Sample(
                s.caption[a:b],
                "sentence",
                *([(i - a, j - a) for i, j in spans if a <= i < b] for spans in (s.false, s.true)),
            )
            for s in samples
            for a, b in sentences(s.caption)
        ]
        alone = [sample for sample in alone if sample.false or sample.true]
        samples += random.Random(path.name).sample(alone, min(ALONE, len(alone)))
    return photos


def fact_samples(data):
    """People judged whole facts, so a false one labels a claim only where it has no other."""
    rows, photos = read_rows(data / "checking" / "facts.jsonl"), defaultdict(list)
    for row in (row for row in rows if row["file_name"] in fitted_facts(rows)):
        claims = find_claims(row["caption"]).claims
        sample = Sample(row["caption"], "fact", wrong=not row["true"])
        if sample.wrong:
            sample.false, sample.true = [claim.span for claim in claims if len(claims) == 1], []
        photos[data / "checking" / "images" / row["file_name"]].append(sample)
    return photos


def planted(caption, kind, references, checker, rng, subject=False):
    """One claim of `kind` made false by a contrast that none of the photo's captions has."""
    reader = checker.cloze.reader
    said = {word for text in references for word in tokenize(text)}
    known = [reader.vocabulary.ids[word] for word in said if word in reader.vocabulary]
    claims = [c for c in find_claims(caption).claims if c.kind == kind and c.word.word in reader.vocabulary]
    claims = claims[:1] if subject else claims
    rng.shuffle(claims)
    for claim in (claim for claim in claims if not claim.hedged):
        contrasts = reader.relations.neighbours[
            reader.vocabulary.ids[claim.word.word], : CONTRASTS // 3 if subject else CONTRASTS
        ].tolist()
        rng.shuffle(contrasts)
        for index in contrasts:
            word = reader.vocabulary.words[index]
            if word in checker.visible | set(NUMBERS) and not any(
                reader.relations.same(index, other) for other in known
            ):
                text = replaced(caption, claim.word_span, word)
                end = claim.word_span[1] + len(text) - len(caption)
                for new in find_claims(text).claims:
                    if new.word_span[1] == end and new.kind == kind and new.word.plural == claim.word.plural:
                        return Sample(text, "planted", [new.word_span], right=said)
    return None


NUMBERS = ("two", "three", "four", "five", "six")


def invented(caption, references, things, rng):
    """A thing from other photos' captions, added to a caption or standing alone."""
    said = {word.removesuffix("s") for text in references for word in tokenize(text)}
    for form in rng.sample(
        ["{} with {}.", "{}. There is {} in the background.", "{1} is here.", "{} next to {}."], 2
    ):
        thing = next(word for word in iter(lambda: rng.choice(things), None) if word not in said)
        text = form.format(caption.rstrip(" ."), f"{article(thing)} {thing}")
        start = text.rindex(thing)
        source = "invented together" if sentences(text)[1:] else "invented"
        yield Sample(text[0].upper() + text[1:], source, [(start, start + len(thing))])


def human_samples(data, checker, count):
    """Photos whose captions count things come first, as counts are rare."""
    photos = {}
    for name, split, share in (("flickr8k", "dev", 0.6), ("coco-6k", "val", 0.4)):
        listed = sorted(human_captions(data, name, split).items())
        named = (
            claim.word
            for _, texts in listed[:300]
            for claim in find_claims(texts[0]).claims
            if claim.kind == "object"
        )
        things = sorted({word.word for word in named if not word.plural and word.word in checker.visible})
        counting = [pair for pair in listed if any(set(NUMBERS) & set(tokenize(text)) for text in pair[1])]
        for path, texts in dict([*counting[: int(count * share / 3)], *listed[: int(count * share)]]).items():
            rng = random.Random(path.name)
            texts = [text.strip().rstrip(" .") + "." for text in texts]
            samples = [Sample(text, "sound") for text in texts[:2]]
            for kind in REPLACEABLE:
                faults = (planted(text, kind, texts, checker, rng) for text in texts)
                if (fault := next(filter(None, faults), None)) and (kind != "action" or rng.random() < 0.6):
                    samples.append(fault)
            samples.append(Sample(" ".join(texts[:2]), "sound together"))
            if len(samples) > 3 and rng.random() < 0.5:
                fault = rng.choice(samples[2:-1])
                samples.append(
                    replace(fault, caption=f"{fault.caption} {texts[1]}", source="planted together")
                )
            samples += filter(None, [planted(texts[2], "object", texts, checker, rng, subject=True)])
            samples += [Sample(text, "sound") for text in texts[2:4]]
            samples += invented(texts[0], texts, things, rng)
            photos[path] = [*samples, Sample(" ".join(texts[1:4]), "sound together")]
    return photos


def label(finding, sample):
    """Whether the claim is false, or None where the data do not say."""
    claim = finding.claim

    def touches(span, spans):
        return any(start < span[1] and span[0] < end for start, end in spans)

    if claim.negated or claim.hedged:
        return None
    if sample.true is not None:
        known = claim.kind == "object" and touches(claim.word_span, sample.false + sample.true)
        return touches(claim.word_span, sample.false) if known else None
    if touches(claim.word_span, sample.false):
        return True
    wrong = [sample.caption[slice(*span)].lower() for span in sample.false]
    return None if set(wrong) & set(tokenize(claim.question.direct)) else False


def regress(examples):
    """Each example is its inputs, its truth and its weight."""
    names = sorted({name for inputs, *_ in examples for name in inputs})
    x = np.array([[inputs.get(name, 0.0) for name in names] + [1.0] for inputs, *_ in examples])
    y, counts = np.array([rest for _, *rest in examples], float).T
    penalty = np.array([PENALTY] * len(names) + [0.01])

    def loss(w):
        z = x @ w
        value = counts @ (np.logaddexp(0, z) - y * z) + penalty @ w**2 / 2
        return value, x.T @ (counts * (expit(z) - y)) + penalty * w

    bounds = [(None, 0) if name in AGAINST else (0, None) if name in FOR else (None, None) for name in names]
    w = minimize(loss, np.zeros(x.shape[1]), jac=True, bounds=[*bounds, (None, None)]).x
    return dict(zip([*names, "constant"], w.round(4).tolist(), strict=True)), auc(x @ w, y)


def fit(weights, examples):
    groups = defaultdict(list)
    for (name, inputs), truth, weight in examples:
        groups[name].append((inputs, truth, weight))
    for name, group in sorted(groups.items()):
        weights[name], area = regress(group)
        print(
            f"{name:24} n = {len(group):5}, false {sum(t for _, t, _ in group):4}, AUC {area:.3f}", flush=True
        )


def without(evidence, *names):
    return {name: value for name, value in evidence.items() if name not in names}


def as_unknown(finding):
    """Faults are planted in known words only, from which a judge would learn that unknown ones are true."""
    known = ("lexicon", "lift", "support", "rival_lexicon", "rival_lift", "cloze", "contrast")
    rivals = [
        replace(rival, evidence=without(rival.evidence, *known) | {"unknown": 1.0, "rival_unknown": 1.0})
        for rival in finding.rivals
    ]
    return replace(finding, evidence=without(finding.evidence, *known) | {"unknown": 1.0}, rivals=rivals)


def fit_claims(weights, cases, stage):
    """Rivals first. They are also fitted with the reading left out, for a server, which cannot score text."""
    cases = [(finding, sample, truth, sample.weight) for finding, sample, truth in cases]
    if stage == "quick":
        cases = [(f, s, t, w * (QUICK_HARM if s.source == "long" and not t else 1)) for f, s, t, w in cases]
    else:
        cases += [(as_unknown(f), sample, truth, weight * UNKNOWN) for f, sample, truth, weight in cases]
    rivals = [
        (rival, truth and rival.word in sample.right, weight)
        for finding, sample, truth, weight in cases
        for rival in finding.rivals
    ]
    unread = [
        (replace(rival, evidence=without(rival.evidence, "read")), *rest)
        for rival, *rest in rivals
        if "read" in rival.evidence
    ]
    fit(weights, [(rival_inputs(rival), *rest) for rival, *rest in (*rivals, *unread)])
    judge = ClaimJudge(weights)
    for rival, *_ in rivals:
        rival.odds = judge.odds(*rival_inputs(rival))
    examples = [(claim_inputs(finding), *rest) for finding, _, *rest in cases]
    fit(weights, [example for example in examples if example[0][0].endswith(stage)])


def observe(checker, image, samples):
    """Each sample's findings at each depth of evidence, and the model's answer on it as a whole.

    The shipped judge says which claims are worth confirming, so a second run settles on the new one's choice.
    """
    quick = replace(checker, vlm=None)
    glance, witness = quick.witness(image), checker.witness(image)
    for sample in samples:
        stages = {}
        for stage, observer in (("quick", glance), ("confirmed", witness)):
            examination = checker.find(observer, sample.caption)
            findings = [f for f in examination.findings if examination.lone or label(f, sample) is not None]
            if observer.vlm:
                observer.answer(findings)
                stages["asked"] = deepcopy(findings)
                observer.confirm([f for f in findings if checker.judge.chance(f) >= WORTH_CONFIRMING])
            wanted = [finding for finding in findings if checker.has_rivals(finding, examination)]
            observer.compare(wanted, sample.caption, examination.lone)
            stages[stage] = findings
        whole = findings and sample.source in ("sound", "planted", "fact") and examination.lone
        yield sample, stages, witness.answer_whole(sample.caption) if whole else None
    checker.vlm.save()


def fitted(observations):
    weights, rows = {}, []
    for stage in ("quick", "asked", "confirmed"):
        cases = [(f, sample, label(f, sample)) for sample, stages, _ in observations for f in stages[stage]]
        fit_claims(weights, [case for case in cases if case[2] is not None], stage)
    for sample, stages, whole in observations:
        if whole is not None:
            ClaimJudge(weights).weigh(stages["confirmed"])
            inputs = sentence_inputs(stages["confirmed"], whole)
            rows.append((inputs, sample.wrong or bool(sample.false), ROW_WEIGHTS[sample.source]))
    fit(weights, rows)
    return weights


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--cache", type=Path, required=True, help="where the model's answers are kept")
    parser.add_argument("--photos", type=int, default=120, help="with people's captions")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    model = pipeline.load()
    checker = replace(model.parts.checker, vlm=RememberingVLM(model.parts.vlm, arguments.cache))
    photos = (
        long_samples(arguments.data)
        | fact_samples(arguments.data)
        | human_samples(arguments.data, checker, arguments.photos)
    )
    pairs = zip(model.see(photos), photos.values(), strict=True)
    weights = fitted([each for image, samples in pairs for each in observe(checker, image, samples)])
    WEIGHTS.write_text(json.dumps(weights, indent=1, sort_keys=True) + "\n")


if __name__ == "__main__":
    main()
