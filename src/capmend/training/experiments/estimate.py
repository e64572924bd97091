"""Roughly how much time and disk a table takes, from one timed training step of each decoder."""

import time
from collections.abc import Iterable
from functools import cache

from capmend.models.build import build_decoder
from capmend.models.settings import DecoderSettings
from capmend.training.objectives import cross_entropy
from capmend.training.recipe import Recipe, Role
from capmend.training.trainer import Trainer, digest

TIMED_IMAGES = 16
SAMPLING = 2  # a self-critical caption is first written and then learnt, so it costs about two
COPIES_WHILE_TRAINING = 3  # the weights, and Adam's two moments


def estimate(trainer: Trainer, decoders: Iterable[tuple[Recipe, Role]]) -> tuple[float, int]:
    """Seconds and bytes for these decoders' stages, without reading, the matcher and searches."""
    train = trainer.train
    references = train.references[:TIMED_IMAGES]
    context = train.context(range(len(references)), recall=False, drafts=[each[0] for each in references])

    @cache
    def cost(model: DecoderSettings) -> tuple[float, int]:
        """Seconds for a caption, and the bytes of the weights."""
        decoder = build_decoder(model, len(train.vocabulary), context.pooled.shape[1]).to(train.device)
        for _ in range(2):  # the first step pays for starting up
            start = time.perf_counter()
            with trainer.run.precision():
                loss = cross_entropy(decoder, context, references).total
            loss.backward()
            loss.item()  # waits for a GPU
        seconds = (time.perf_counter() - start) / sum(map(len, references))
        return seconds, sum(weight.nbytes for weight in decoder.parameters())

    stages = {}  # by all that leads up to each, since rows share what they have in common
    for recipe, role in decoders:
        part = recipe.decoders[role]
        seconds, size = cost(part.model.model_copy(update={"evidence": 0}))
        key = digest(recipe.seed, recipe.recall, part.model)
        for stage, each, factor in (
            (part.copying, 1, 1),
            (part.cross_entropy, train.examples.captions_each, 1),
            (part.mse, train.examples.captions_each, 1),
            (part.self_critical, part.self_critical.samples, SAMPLING),
        ):
            if stage.epochs:
                captions = min(len(train) * each, stage.batch * (stage.max_steps or len(train)))
                stages[key := digest(key, stage)] = stage.epochs * captions * factor * seconds, size
    times, sizes = zip(*stages.values(), strict=True)
    return sum(times) / trainer.run.processes, sum(sizes) + COPIES_WHILE_TRAINING * max(sizes)
