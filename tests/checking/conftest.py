"""A toy world, in which an image is a noisy sum of vectors for a colour, an animal and a place."""

from types import SimpleNamespace

import numpy as np
import pytest

from capmend.checking.checker import Checker
from capmend.checking.cloze.model import ClozeSettings
from capmend.checking.judge import default_judge
from capmend.drafting.generator import Request
from capmend.pipeline.editing import Editor
from capmend.text.english import article
from capmend.text.tokenizer import tokenize
from capmend.text.vocabulary import Vocabulary
from capmend.training.careful.stage import CarefulSettings, train_careful
from capmend.training.examples import Example, Examples
from capmend.training.run import Run
from capmend.training.schedule import Schedule
from capmend.vision.features import Features
from capmend.vision.fingerprint import EXACT, Fingerprint
from capmend.vision.store import FeatureStore

DIM = 32


def edited(editor, images, captions, *, confidence=None, rules=None):
    """`edit --quick`, for a model of which only the cloze part exists."""
    captioner = SimpleNamespace(look=lambda _: SimpleNamespace(likelihood=lambda _: [-1.0]))
    checker = Checker(editor, None, default_judge())
    parts = SimpleNamespace(cloze=editor, checker=checker, generator=captioner, taught=None, embed=None)
    parts.trusted = lambda _: ()
    return Editor(parts, Request(rules=rules), False).mended(images, captions, confidence)


class World:
    colours = ("red", "blue", "orange", "green")
    animals = ("dog", "cat", "owl", "horse")
    places = ("beach", "street", "table", "roof")
    settings = CarefulSettings(
        cloze=ClozeSettings(embedding=24, hidden=24, width=32, dropout=0, image_dropout=0),
        schedule=Schedule(epochs=3, batch=32, rate=0.02),
    )

    def __init__(self, folder):
        self.rng = np.random.default_rng(0)
        words = (*self.colours, *self.animals, *self.places, "lynx")
        self.vectors = {word: self.rng.normal(size=DIM) for word in words}
        self.vectors["hound"] = self.vectors["dog"]
        fingerprint = Fingerprint(encoder="toy", dim=DIM, grid=1, weights="", preprocessing="", method=EXACT)
        self.store = FeatureStore.create(folder, fingerprint)
        self.train, self.dev = self.examples(300), self.examples(60)
        self.vocabulary = Vocabulary.count((words for own in self.train.tokens for words in own), 1)

    def image(self, scene):
        noise = self.rng.normal(size=(3, DIM))
        vectors = (sum(self.vectors[word] for word in scene.split()) + 0.2 * noise).astype(np.float32)
        return Features(f"{self.rng.integers(2**62):x}", vectors[0], vectors[1:])

    def caption(self, colour, animal, place):
        animal = "hound" if animal == "dog" and self.rng.random() < 0.4 else animal
        forms = [
            f"{article(colour).title()} {colour} {animal} sits on a {place}.",
            f"{article(animal).title()} {animal} with a {colour} hat is on the {place}.",
            f"The {colour} {animal} is resting.",
            f"{article(animal).title()} {animal} on a {place}.",
        ]
        return forms[self.rng.integers(len(forms))]

    def examples(self, count, captions=4, animals=animals):
        scenes = [
            [str(self.rng.choice(kind)) for kind in (self.colours, animals, self.places)]
            for _ in range(count)
        ]
        images = [self.image(" ".join(scene)) for scene in scenes]
        self.store.put(*images)
        entries = [
            Example(image.key, image.key, tuple(self.caption(*scene) for _ in range(captions)))
            for image, scene in zip(images, scenes, strict=True)
        ]
        return Examples(self.store, entries)

    def embed(self, texts):
        vectors = np.array(
            [sum((self.vectors.get(word, 0) for word in tokenize(text)), np.full(DIM, 0.1)) for text in texts]
        )
        return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


@pytest.fixture(scope="package")
def world(tmp_path_factory):
    return World(tmp_path_factory.mktemp("world"))


@pytest.fixture(scope="package")
def editor(world, tmp_path_factory):
    run = Run(tmp_path_factory.mktemp("run"), quiet=True)
    return train_careful(world.train, world.dev, world.vocabulary, settings=world.settings, run=run)
