from types import SimpleNamespace

import numpy as np
import pytest

from capmend.recall.memory import Memory
from capmend.text.tokenizer import tokenize
from capmend.text.vocabulary import Vocabulary
from capmend.vision.features import Features

SUBJECTS = ["dog", "cat", "horse", "boat", "train", "kite"]
PLACES = ["beach", "street", "field", "lake"]


@pytest.fixture(scope="session")
def world():
    """120 images, each the sum of a subject's and a place's vector. Image i alone has the word "tag{i}"."""
    rng = np.random.default_rng(0)
    vectors = {word: rng.normal(size=32) for word in SUBJECTS + PLACES}

    def image(key, *words):
        pooled = (3 + sum(vectors[word] for word in words) + 0.3 * rng.normal(size=32)).astype(np.float32)
        return Features(key, pooled, pooled[None])

    scenes = [(subject, place) for subject in SUBJECTS for place in PLACES] * 5
    images = [image(f"key{i}", *scene) for i, scene in enumerate(scenes)]
    captions = [[f"A {s} at the {p}.", f"The {s} tag{i}"] for i, (s, p) in enumerate(scenes)]
    vocabulary = Vocabulary.count((tokenize(text) for texts in captions for text in texts), 1)
    tokens = [[vocabulary.encode(tokenize(text)) for text in texts] for texts in captions]
    pooled = np.stack([image.pooled for image in images])
    names = [f"photo{i}.jpg" for i in range(len(images))]
    return SimpleNamespace(
        image=image,
        images=images,
        pooled=pooled,
        captions=captions,
        tokens=tokens,
        vocabulary=vocabulary,
        memory=Memory.build(pooled, [image.key for image in images], tokens, captions, names),
        embed=lambda words: np.array([vectors.get(word, rng.normal(size=32)) for word in words]),
    )
