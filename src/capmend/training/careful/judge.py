"""Teaching the judge, on sound and spoilt sentences of images that the cloze model never saw."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from capmend.checking.cloze.judge import MEMBERS, Judge
from capmend.checking.cloze.proposals import EVIDENCE, Kind, Proposal, propose
from capmend.checking.cloze.reading import Reader
from capmend.checking.cloze.sentence import Change, Sentence
from capmend.text.spans import sentences
from capmend.training.careful.faults import Planter
from capmend.training.examples import Examples

#: How often each fault is planted, and how common the judge takes it to be for each sound sentence.
PLANTED: dict[Kind, float] = {
    "wrong": 0.6,
    "invented": 0.1,
    "repeated": 0.16,
    "dropped": 0.07,
    "dangling": 0.07,
}
PREVALENCE: dict[Kind, float] = {
    "wrong": 1.0,
    "invented": 0.08,
    "repeated": 1.0,
    "dropped": 0.1,
    "dangling": 0.6,
}
RESTYLED = 0.2
MOST_SENTENCES = 6500
BATCH = 256


@dataclass(frozen=True, eq=False)
class Case:
    image: int
    sentence: Sentence
    truth: Sentence
    fault: Kind | None
    restyled: bool
    proposals: list[Proposal]

    @property
    def fold(self) -> int:
        return self.image % MEMBERS

    def merit(self, reader: Reader, kind: Kind, change: Change) -> int:
        """2 if the change undoes the fault, 1 if it does as well in other words, else 0."""
        if kind != self.fault:
            return 0
        ids = self.sentence.ids
        mended = [*ids[: change.first], *reader.vocabulary.encode(change.tokens), *ids[change.last :]]
        return max(likeness(reader, mended, self.truth.ids), int(kind in ("dangling", "repeated")))


def likeness(reader: Reader, ids: Sequence[int], truth: Sequence[int]) -> int:
    """2 for the same words, a and an counting as one; 1 if they differ by one synonym; else 0."""
    if len(ids) != len(truth):
        return 0
    articles = set(reader.vocabulary.encode(["a", "an"]))
    differing = [(a, b) for a, b in zip(ids, truth, strict=True) if a != b and {a, b} != articles]
    return 2 if not differing else int(len(differing) == 1 and reader.relations.same(*differing[0]))


def gather(reader: Reader, planter: Planter, dev: Examples, faults: int) -> Iterator[list[Case]]:
    """Each image's cases, with about `faults` planted in all. Large splits are cut short."""
    vocabulary, rng = reader.vocabulary, planter.rng
    texts = [[text[a:b] for text in captions for a, b in sentences(text)] for captions in dev.captions]
    each = min(faults / min(sum(map(len, texts)), MOST_SENTENCES), 8)
    references = dev.references(vocabulary)
    kinds = list(PLANTED)
    seen = 0
    for image in rng.permutation(len(dev)).tolist():
        sound = [(Sentence.of(text, vocabulary), False) for text in texts[image]]
        sound += [
            (Sentence.of(planter.restyled(s), vocabulary), True) for s, _ in sound if rng.random() < RESTYLED
        ]
        drafts: list[tuple[Sentence, Sentence, Kind | None, bool]] = []
        for truth, restyled in sound:
            if len(truth) < 2:
                continue
            drafts.append((truth, truth, None, restyled))
            for i in rng.choice(len(kinds), int(each + rng.random()), p=list(PLANTED.values())):
                if change := planter.plant(kinds[i], truth, references[image]):
                    drafts.append((Sentence.of(truth.changed(change), vocabulary), truth, kinds[i], restyled))
        if drafts:
            readings = reader.read(dev.features([image])[0], [draft[0] for draft in drafts])
            yield [Case(image, *draft, propose(reader, r)) for draft, r in zip(drafts, readings, strict=True)]
        seen += len(texts[image])
        if seen >= MOST_SENTENCES:
            return


def case_weights(cases: Sequence[Case]) -> np.ndarray:
    """Weights that make each fault as common as `PREVALENCE` says."""
    faults = [case.fault for case in cases]
    counts = {fault: faults.count(fault) for fault in set(faults)}
    return np.array(
        [PREVALENCE[fault] * counts.get(None, 1) / counts[fault] if fault else 1 for fault in faults]
    )


def choice_loss(odds: Tensor, owners: Tensor, right: Tensor, cases: int) -> Tensor:
    """Each case's cross-entropy over its proposals and leaving it alone, which is right if none is."""
    chances = odds.clamp(max=30).exp()
    total = odds.new_ones(cases).index_add(0, owners, chances)
    wanted = odds.new_zeros(cases).index_add(0, owners, chances * right)
    return total.log() - torch.where(wanted > 0, wanted, 1).log()


def teach(judge: Judge, reader: Reader, cases: Sequence[Case], rng: np.random.Generator, new: bool) -> None:
    """A judge that is not `new` keeps its scales and goes on from its weights."""
    merits = [np.array([case.merit(reader, p.kind, p.change) for p in case.proposals], int) for case in cases]
    usable = np.array(
        [
            bool(case.proposals) and (not case.fault or merit.any())
            for case, merit in zip(cases, merits, strict=True)
        ]
    )
    weights = torch.from_numpy(case_weights(cases)).float()
    proposals = [proposal for case in cases for proposal in case.proposals]
    if not usable.any():
        return
    owners = np.repeat(np.arange(len(cases)), [len(merit) for merit in merits])
    right = np.concatenate([merit == merit.max(initial=1) for merit in merits])
    kinds = np.array([proposal.kind for proposal in proposals])
    tables = {}
    for kind in EVIDENCE:
        if len(rows := np.flatnonzero(kinds == kind)):
            evidence = torch.from_numpy(np.stack([proposals[i].evidence for i in rows]))
            priors = torch.tensor([proposals[i].prior for i in rows], dtype=torch.float32)
            tables[kind] = (priors, evidence, owners[rows], torch.from_numpy(right[rows]))
            for member in range(MEMBERS if new else 0):
                judge.weigher(member, kind).mean.copy_(evidence.mean(0))
                judge.weigher(member, kind).deviation.copy_(evidence.std(0, correction=0) + 0.1)

    for member in range(MEMBERS):
        mine = np.flatnonzero(usable & (np.array([case.fold for case in cases]) != member))
        steps = min(len(mine) // 12, 800)
        optimiser = torch.optim.AdamW(judge.members[member].parameters(), weight_decay=0.05, fused=True)
        for step in range(steps):
            batch = rng.choice(mine, min(BATCH, len(mine)), replace=False)
            slots = np.full(len(cases), -1)
            slots[batch] = np.arange(len(batch))
            parts = []
            for kind, (priors, evidence, owner, wanted) in tables.items():
                rows = np.flatnonzero(slots[owner] >= 0)
                odds = judge.weigher(member, kind)(priors[rows], evidence[rows])
                parts.append((odds, torch.from_numpy(slots[owner[rows]]), wanted[rows]))
            odds, slot, wanted = map(torch.cat, zip(*parts, strict=True))
            optimiser.zero_grad()
            (choice_loss(odds, slot, wanted, len(batch)) * weights[batch]).mean().backward()
            optimiser.param_groups[0]["lr"] = (0.015 if new else 0.004) * (1 - step / steps)
            optimiser.step()
