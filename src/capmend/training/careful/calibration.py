"""Setting a careful editor's default confidence, its fit score and its flag on the dev split."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from capmend.checking.cloze.calibration import Calibration
from capmend.checking.cloze.checker import ClozeChecker
from capmend.checking.cloze.judge import VISUAL, Verdict, shortlist
from capmend.support.odds import probability
from capmend.support.progress import Meter
from capmend.training.careful.cloze import similar_images
from capmend.training.careful.judge import PREVALENCE, Case, choice_loss
from capmend.training.examples import Examples

# Where the weights start, and stay if the dev split is tiny.
SECOND_LOOK = (0.8, 0.4, -0.2, 0.4, -0.2, 0.0, -0.5)
FIT = (0.7, 0.7, 0.3, 0.2, 0.0, 0.0, 0.0)
FLAGGED = 0.005  # the share of sound captions that may fall under the flag's bar
HIGHEST_FLAG = 0.15


@dataclass(frozen=True, eq=False)
class Hearing:
    """A case before the one member of the judge that has not learnt from its image."""

    case: Case
    verdicts: list[Verdict]
    looks: dict[int, np.ndarray]
    right: list[bool]

    def odds(self, weights: Sequence[float] | None) -> list[float]:
        return [
            float(self.looks[i] @ weights) if i in self.looks else verdict.odds
            for i, verdict in enumerate(self.verdicts)
        ]


def calibrate(
    editor: ClozeChecker, dev: Examples, cases: Sequence[Case], *, untouched: float, looks: int, shown: bool
) -> Calibration:
    """The text side is dear, so with one only `looks` spoilt sentences are heard, and twice as many sound."""
    plain = [case for case in cases if not case.restyled]
    spoilt = [case for case in plain if case.fault in VISUAL]
    sound = [case for case in plain if not case.fault]
    if editor.embed:
        spoilt = _spread(spoilt, looks)
        truths = {id(case.truth) for case in spoilt}
        sound = _spread(sorted(sound, key=lambda case: id(case.truth) not in truths), 2 * looks)
    hearings = []
    with Meter("careful calibration", len(sound) + len(spoilt), shown=shown) as meter:
        for case in [*sound, *spoilt]:
            hearings.append(_hear(editor, dev, case))
            meter.advance()
    weights = _second_look(hearings, len(sound), len(spoilt)) if editor.embed else None

    alarms = np.sort([max(hearing.odds(weights), default=-math.inf) for hearing in hearings[: len(sound)]])
    rank = min(math.ceil(untouched * (len(alarms) + 1)), len(alarms))  # the conformal quantile
    bar = max(alarms[rank - 1] + 1e-3, 0) if rank else 0
    mended = [
        bool(odds) and max(odds) >= bar and hearing.right[int(np.argmax(odds))]
        for hearing in hearings
        if hearing.case.fault == "wrong"
        for odds in [hearing.odds(weights)]
    ]
    fit, flag_below = _fit_score(editor, dev, spoilt[:1500], sound[: looks if editor.embed else 1500])
    return Calibration(
        confidence=probability(bar),
        second_look=weights,
        fit=fit,
        flag_below=flag_below,
        untouched=float((alarms < bar).sum() / max(len(alarms), 1)),
        mended=sum(mended) / max(len(mended), 1),
    )


def _spread(cases: Sequence[Case], count: int) -> list[Case]:
    """The first case of every image, then the second of every image, and so on."""
    turns: dict[int, int] = {}
    ranked = []
    for case in cases:
        turns[case.image] = turns.get(case.image, 0) + 1
        ranked.append((turns[case.image], case))
    return [case for _, case in sorted(ranked, key=lambda pair: pair[0])[:count]]


def _hear(editor: ClozeChecker, dev: Examples, case: Case) -> Hearing:
    verdicts = shortlist(editor.reader, case.proposals, editor.judge.weigh(case.proposals, [case.fold]))
    looks = editor.looks(dev.features([case.image])[0], case.sentence, verdicts) if verdicts else {}
    right = [case.merit(editor.reader, verdict.kind, verdict.change) > 0 for verdict in verdicts]
    return Hearing(case, verdicts, looks, right)


def _second_look(hearings: Sequence[Hearing], sound: int, spoilt: int) -> tuple[float, ...]:
    usable = [h for h in hearings if h.looks and (not h.case.fault or any(h.right[i] for i in h.looks))]
    if not usable:
        return SECOND_LOOK
    evidence = torch.from_numpy(np.stack([look for h in usable for look in h.looks.values()]))
    owners = torch.tensor([row for row, h in enumerate(usable) for _ in h.looks])
    right = torch.tensor([h.right[i] for h in usable for i in h.looks])
    fault = sum(PREVALENCE[kind] for kind in VISUAL) * sound / max(spoilt, 1)
    counts = torch.tensor([fault if h.case.fault else 1 for h in usable])
    return _regress(
        lambda w: (choice_loss(evidence @ w, owners, right, len(usable)) * counts).sum(), SECOND_LOOK
    )


def _fit_score(
    editor: ClozeChecker, dev: Examples, spoilt: Sequence[Case], sound: Sequence[Case]
) -> tuple[tuple[float, ...], float]:
    """Tell captions beside their own image from spoilt ones, and from those beside a similar or any image."""
    images = sorted({case.image for case in sound})
    if len(images) < 2:
        return FIT, 0.0
    features = dict(zip(images, dev.features(images), strict=True))
    nearest = similar_images(np.stack([image.pooled for image in features.values()]), min(8, len(images) - 1))
    similar = {image: images[row[-1]] for image, row in zip(images, nearest, strict=True)}
    other = dict(zip(images, np.roll(images, len(images) // 2).tolist(), strict=True))

    def evidence(case: Case, image: int) -> np.ndarray:
        seen = features.get(image) or dev.features([image])[0]
        return editor.fit_evidence(seen, case.sentence.text, editor.reader.read(seen, [case.sentence]))

    fitting = np.stack([evidence(case, case.image) for case in sound])
    misfits = [evidence(case, table[case.image]) for case in sound for table in (similar, other)]
    misfits += [evidence(case, case.image) for case in spoilt[: len(sound) // 2]]
    good, bad = torch.from_numpy(fitting), torch.from_numpy(np.stack(misfits))
    balance = len(good) / len(bad)
    weights = _regress(lambda w: F.softplus(-good @ w).sum() + balance * F.softplus(bad @ w).sum(), FIT)
    return weights, min(probability(float(np.quantile(fitting @ weights, FLAGGED))), HIGHEST_FLAG)


def _regress(loss: Callable[[Tensor], Tensor], prior: Sequence[float]) -> tuple[float, ...]:
    """The weights of least loss, each but the last, a constant, drawn towards its prior."""
    centre = torch.tensor(prior, dtype=torch.float64)
    weights = centre.clone().requires_grad_()
    optimiser = torch.optim.LBFGS([weights], max_iter=200, line_search_fn="strong_wolfe")

    def step() -> Tensor:
        optimiser.zero_grad()
        away = (weights - centre) ** 2
        total = loss(weights) + 4 * away[:-1].sum() + 0.05 * away[-1]
        total.backward()
        return total

    optimiser.step(step)
    return tuple(weights.tolist())
