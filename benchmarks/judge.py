"""Fits the judge, and writes src/capmend/checking/judge.json.

    python -m benchmarks.judge --data DIR --cache FILE

It gathers evidence on the dev samples of `checking_samples`, with the present judge choosing which claims get
the dearer kinds, and learns from each claim as it stood after each kind. It can be stopped and repeated.
"""

import argparse
import json
import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from benchmarks import checking_samples as samples
from benchmarks.checking_data import remember
from capmend.checking.judge import INPUTS, STAGES, WEIGHTS, Judge, inputs
from capmend.checking.rivals import MOST_RIVALS
from capmend.pipeline.model import load
from capmend.text.spans import sentences
from capmend.text.tokenizer import tokenize

# These were chosen by cross-validation over the dev photos.
UNITS, STEPS, RATE, PENALTY, SEEDS = 12, 400, 0.03, 0.2, 5
UNKNOWN = 0.15  # what a claim counts for once more, as if the captioning model knew none of its words
DOUBTED = 0.016  # the share of the true long captions' claims that may be doubted
SHORT_PHOTOS, LONG_PHOTOS = 60, 60
SWAPPED = 0.25  # what a word swapped in a short caption counts for, as real faults are that much rarer
_OF_CLOZE = {*STAGES["known"], "contrast", "gain_cloze", "gain_support", "gain_lexicon"}


@dataclass
class Example:
    photo: str
    source: str
    claim: object
    evidence: dict
    rivals: list  # their evidence
    right: list | None  # which rivals are right; None where the claim is true
    known: bool  # whether the labels say which words would be right
    last: bool = True  # whether this is all the evidence that was gathered
    weight: float = 1.0


def labelled(photo, sample, findings):
    """An example for each claim of which the sample says whether it is false."""
    wrong = {word for fault in sample.faults for word in tokenize(sample.caption[slice(*fault.span)])}
    for finding in (finding for finding in findings if finding.odds and not finding.claim.negated):
        claim, span = finding.claim, finding.claim.word_span
        fault = next((fault for fault in sample.faults if fault.meets(span)), None)
        listed = sample.unsure if sample.true is None else sample.true
        met = any(start < span[1] and span[0] < end for start, end in listed)
        invented = fault and fault.kind == "invented"
        if invented and not (claim.kind == "object" and (claim.introduced or sample.source != "detail")):
            continue  # a planted sentence also names things that are there
        if not fault and (met == (sample.true is None) or not wrong.isdisjoint(tokenize(claim.question))):
            continue
        if sample.source == "long" and claim.kind != "object":
            continue
        right = fault and [fault.is_mended_by(rival.word) for rival in finding.rivals]
        rivals = [rival.evidence for rival in finding.rivals]
        yield Example(photo, sample.source, claim, finding.evidence, rivals, right, sample.source != "long")
        if invented and sample.source == "detail":
            return


def spoilt_sentences(sample):
    """A claim's evidence comes from its own sentence, so the others need not be read again."""
    (fault,) = sample.faults
    met = [span for span in sentences(sample.caption) if fault.meets(span)]
    start, end = met[0][0], met[-1][1]
    return replace(sample, caption=" " * start + sample.caption[start:end])


def dev_samples(data, cloze):
    photos = samples.detailed_samples(data, "dev")
    described = samples.described_samples(data, "dev")
    for path, (true, *spoilt) in photos.items():
        photos[path] = [true, *map(spoilt_sentences, spoilt), *described[path]]
    long = {path: each[:2] for path, each in list(samples.long_samples(data, "dev").items())[:LONG_PHOTOS]}
    return long | photos | samples.short_samples(data, cloze, SHORT_PHOTOS)


def gather(parts, photos):
    """Each sample is examined as `check` does it, and the short ones as `--quick` does too."""
    for path, image in zip(photos, parts.extractor.see(photos), strict=True):
        witness, quick = parts.checker.witness(image), parts.quick_checker.witness(image)
        parts.checker.examine(witness, "\n\n".join(sample.caption for sample in photos[path]))
        for sample in photos[path]:
            yield from labelled(path.name, sample, parts.checker.examine(witness, sample.caption).findings)
            found = labelled(path.name, sample, parts.quick_checker.examine(quick, sample.caption).findings)
            yield from (replace(each, last=False) for each in found if "compared" in each.evidence)


def snapshots(example):
    """The example as it stood after each stage."""
    names, stages = set(), [stage for stage in STAGES if stage in example.evidence]
    for stage, added in STAGES.items():
        names |= added.keys()
        if stage in (stages if example.last else stages[-1:]):
            kept = {name: value for name, value in example.evidence.items() if name in names}
            rivals = example.rivals * ("compared" in kept)
            right = example.right and example.right[: len(rivals)]
            each = replace(example, evidence=kept, rivals=rivals, right=right)
            yield each
            if "known" in kept and "read" in kept:
                kept, *rivals = ({k: v for k, v in e.items() if k not in _OF_CLOZE} for e in (kept, *rivals))
                yield replace(each, evidence=kept, rivals=rivals, weight=UNKNOWN)


def fit(examples):
    """The mean of several networks' log-odds, since one network's confidences depend much on its seed."""
    fitted = [fit_one(examples, seed) for seed in range(SEEDS)]
    direct = np.mean([each.weights[:, :1] for each in fitted], axis=0)
    bias = np.mean([each.biases[0] for each in fitted])
    judge = Judge(
        np.hstack([direct, *(each.weights[:, 1:] for each in fitted)]),
        np.hstack([bias, *(each.biases[1:] for each in fitted)]),
        np.hstack([each.outputs / SEEDS for each in fitted]),
    )
    true = [odds(judge, each) for each in examples if each.source == "true" and each.last]
    judge.biases[0] -= math.log(np.quantile(true, 1 - DOUBTED))
    return judge


def fit_one(examples, seed):
    """Each example is a choice among true, false in another way, and false with a rival right."""
    rows = [each for example in examples for each in snapshots(example)]
    x = np.zeros((len(rows), 1 + MOST_RIVALS, len(INPUTS)), np.float32)
    possible, right = (np.zeros((len(rows), 2 + MOST_RIVALS), bool) for _ in range(2))
    for i, row in enumerate(rows):
        count = len(row.rivals)
        x[i, : 1 + count] = [inputs(row.evidence | rival) for rival in ({}, *row.rivals)]
        possible[i, : 2 + count] = True
        if row.right is None:
            right[i, 0] = True
        else:
            right[i, 1 : 2 + count] = [not any(row.right), *row.right] if row.known else True
    present = torch.tensor(possible[:, 1:])
    x, possible, right = torch.tensor(x)[present], torch.tensor(possible), torch.tensor(right)
    counts = torch.tensor([row.weight * (SWAPPED if row.source == "swapped" else 1) for row in rows])
    signs = torch.tensor(list(INPUTS.values()))[:, None]

    torch.manual_seed(seed)
    weights = (0.1 * torch.randn(len(INPUTS), 1 + UNITS)).requires_grad_()
    biases = torch.zeros(1 + UNITS, requires_grad=True)
    biases.data[0] = -3.0  # most claims are true
    outputs = torch.full((UNITS,), 0.3, requires_grad=True)
    optimiser = torch.optim.Adam([weights, biases, outputs], RATE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, STEPS)
    for _ in range(STEPS):
        hidden = x @ weights + biases
        logits = torch.zeros(present.shape).masked_scatter(
            present, hidden[:, 0] + hidden[:, 1:].tanh() @ outputs
        )
        logits = torch.nn.functional.pad(logits, (1, 0))
        every, good = (logits.masked_fill(~mask, -math.inf).logsumexp(1) for mask in (possible, right))
        penalty = (
            weights[:, 0].square().sum() + UNITS * weights[:, 1:].square().sum() + outputs.square().sum()
        )
        optimiser.zero_grad()
        (counts @ (every - good) + PENALTY * penalty).backward()
        optimiser.step()
        schedule.step()
        with torch.no_grad():
            weights *= weights * signs >= 0
            outputs.clamp_(min=0)
    return Judge(*(each.detach().double().numpy() for each in (weights, biases, outputs)))


def odds(judge, example):
    return sum(judge.odds(example.evidence | rival) for rival in ({}, *example.rivals))


def write(judge):
    rows = zip(INPUTS, judge.weights.round(3).tolist(), strict=True)
    lines = ",\n".join(f'  "{name}": {json.dumps(row)}' for name, row in rows)
    biases, outputs = (json.dumps(each.round(3).tolist()) for each in (judge.biases, judge.outputs))
    WEIGHTS.write_text(
        f'{{\n "biases": {biases},\n "outputs": {outputs},\n "weights": {{\n{lines}\n }}\n}}\n'
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--cache", type=Path, required=True, help="where the model's answers are kept")
    arguments = parser.parse_args()
    parts = load()
    remember(parts, arguments.cache)
    write(fit(list(gather(parts, dev_samples(arguments.data, parts.cloze)))))


if __name__ == "__main__":
    main()
