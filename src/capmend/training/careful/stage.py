"""The careful editor's stage: word relations and the cloze model."""

import numpy as np
import torch

from capmend.checking.cloze.checker import ClozeChecker
from capmend.checking.cloze.model import Cloze, ClozeSettings
from capmend.checking.cloze.relations import Relations
from capmend.errors import CapmendError
from capmend.recall.lexicon import Lexicon, content_words
from capmend.storage.standardiser import Standardiser
from capmend.storage.weights import copy_matching
from capmend.support.settings import Settings
from capmend.text.vocabulary import Vocabulary
from capmend.training.careful.cloze import ClozeTask, Corpus, initialise
from capmend.training.examples import Examples
from capmend.training.loop import fit
from capmend.training.run import Run
from capmend.training.schedule import Schedule

NAME = "careful"


class CarefulSettings(Settings):
    """What is None is scaled to the collection."""

    cloze: ClozeSettings = ClozeSettings()  # an editor that is started from keeps its own
    schedule: Schedule | None = None
    # These three have no effect. A stopped run is stored under a digest of its settings, and may have them.
    faults: int = 16_000
    looks: int | None = None
    untouched: float = 0.97


def train_careful(
    train: Examples,
    dev: Examples,
    vocabulary: Vocabulary,
    *,
    settings: CarefulSettings,
    run: Run,
    lexicon: Lexicon | None = None,
    start: ClozeChecker | None = None,
) -> ClozeChecker:
    """`vocabulary` extends that of `start`. A stopped run goes on from its last saved step."""
    if not content_words(vocabulary):
        raise CapmendError("the captions have no content words that are common enough to learn")
    folder = run.folder / NAME
    if not run.agree((folder / "careful.json").exists()):
        corpus = Corpus.of(train, vocabulary)
        torch.manual_seed(run.seed_for(NAME))
        checker = _untrained(corpus, vocabulary, settings.cloze, lexicon, start)
        task = ClozeTask(checker, corpus, Corpus.of(dev, vocabulary))
        count = len(corpus.flat())
        fit(
            NAME,
            task.cloze,
            task.objective,
            task.check,
            items=len(train),
            schedule=settings.schedule or _schedule(count, warm=bool(start)),
            run=run,
            captions_each=count / len(train),
            check_first=bool(start),
        )
        if run.main:
            checker.save(folder)
        run.wait()
    return ClozeChecker.load(folder, vocabulary, lexicon=lexicon)


def _schedule(sentences: int, warm: bool) -> Schedule:
    """A model that is started from gets a gentler one."""
    epochs, rate = int(np.clip(1600 / sentences**0.5, 4, 12)), 6e-3
    epochs, rate = (-(-epochs // 2), rate / 3) if warm else (epochs, rate)
    batch = int(np.clip(sentences**0.5 / 1.5, 32, 256))
    return Schedule(epochs=epochs, batch=batch, rate=rate, weight_decay=0.1, clip_norm=2.0)


def _untrained(
    corpus: Corpus,
    vocabulary: Vocabulary,
    size: ClozeSettings,
    lexicon: Lexicon | None,
    earlier: ClozeChecker | None,
) -> ClozeChecker:
    examples, pairs = corpus.examples, corpus.pairs(vocabulary)
    relations = Relations.learn(vocabulary, corpus.flat(), pairs, earlier.relations if earlier else None)
    sample = range(0, len(examples), len(examples) // 10_000 + 1)
    standardiser = earlier.standardiser if earlier else Standardiser.fit(examples.stream(sample))
    cloze = Cloze(earlier.cloze.settings if earlier else size, len(vocabulary), standardiser.mean.shape[1])
    reader = ClozeChecker(cloze, relations, standardiser, vocabulary, lexicon)
    initialise(reader, len(earlier.vocabulary) if earlier else 0)
    if earlier:
        copy_matching(earlier.cloze, cloze)
    return reader
