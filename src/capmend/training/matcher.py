"""Training the matcher, and the Recall paper's Table 3."""

import numpy as np
import torch
from pydantic import NonNegativeFloat, NonNegativeInt

from capmend.recall.index import exact_scores
from capmend.recall.matcher import CaptionMatcher, token_table
from capmend.recall.memory import digests
from capmend.recall.settings import MatcherSize
from capmend.text.vocabulary import Vocabulary
from capmend.training.examples import Examples
from capmend.training.loop import Batch, DevResult, fit
from capmend.training.objectives import Loss
from capmend.training.run import Run
from capmend.training.schedule import Schedule

SPREAD = 0.1  # of the features; at 1, Adam soon drives the attention's tanh into saturation
CHECKED = 300  # dev images ranked after each epoch; the cost grows with the square of this


class MatcherSettings(MatcherSize):
    margin: NonNegativeFloat = 0.2
    easy_epochs: NonNegativeInt = 1  # these average over negatives, which starts faster; the paper has 0
    schedule: Schedule = Schedule(epochs=4, rate=4e-3)


def train_matcher(
    train: Examples, dev: Examples, vocabulary: Vocabulary, settings: MatcherSettings, run: Run
) -> CaptionMatcher:
    pooled = torch.from_numpy(np.stack([image.pooled for image in train.stream()]))
    references = train.references(vocabulary)
    tokens = torch.from_numpy(token_table([caption for captions in references for caption in captions]))
    owners = torch.from_numpy(_owners(train))
    contents = torch.tensor(digests(train.keys))

    torch.manual_seed(run.seed_for("matcher"))
    matcher = CaptionMatcher(settings, len(vocabulary), pooled.shape[1])
    deviation = pooled.std(0, correction=0)
    matcher.mean = pooled.mean(0)
    matcher.deviation = deviation.clamp_min(0.1 * deviation.mean() + 1e-6) / SPREAD

    def objective(batch: Batch) -> Loss:
        images = owners[batch.items]
        same = (contents[images, None] == contents[images]).to(run.device)
        pairs = pooled[images].to(run.device), tokens[batch.items].to(run.device)
        easy = batch.epoch < settings.easy_epochs
        return Loss(matcher.loss(*pairs, same, settings.margin, easy=easy), len(images))

    checked = dev.subset(range(min(len(dev), CHECKED)))

    def check() -> DevResult:
        table = ranking_table(matcher, checked, vocabulary)
        recalls = [row[f"R@{k}"] for row in table.values() for k in (1, 5, 10)]
        return DevResult(
            {"mean recall": float(np.mean(recalls))} | {f"{way} R@1": table[way]["R@1"] for way in table}
        )

    fit("matcher", matcher, objective, check, items=len(tokens), schedule=settings.schedule, run=run)
    return matcher


def ranking_table(
    matcher: CaptionMatcher, examples: Examples, vocabulary: Vocabulary
) -> dict[str, dict[str, float]]:
    """R@1, R@5 and R@10 in percent and the mean rank, of finding text by image and images by text."""
    pooled = np.stack([image.pooled for image in examples.stream()])
    tokens = token_table([caption for captions in examples.references(vocabulary) for caption in captions])
    return ranks(exact_scores(matcher, pooled, tokens), _owners(examples))


def ranks(scores: np.ndarray, owners: np.ndarray) -> dict[str, dict[str, float]]:
    """From scores (images, captions). An image counts by its best caption, and ties count against."""
    matching = np.arange(len(scores))[:, None] == owners
    right = np.where(matching, scores, -np.inf)
    table = {}
    for way, axis in (("text", 1), ("image", 0)):
        rank = 1 + (~matching & (scores >= right.max(axis, keepdims=True))).sum(axis)
        table[way] = {f"R@{k}": 100 * float((rank <= k).mean()) for k in (1, 5, 10)}
        table[way]["mean rank"] = float(rank.mean())
    return table


def _owners(examples: Examples) -> np.ndarray:
    return np.repeat(np.arange(len(examples)), [len(captions) for captions in examples.captions])
