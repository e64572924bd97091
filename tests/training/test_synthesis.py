"""Features for captions without images, and a captioner that learns from them."""

import json

import numpy as np
import pytest
import torch

from capmend.recall.codes import unit
from capmend.training.drafts import typical
from capmend.training.synthesis import PENALTY, FeatureSynthesiser
from tests.training.test_pipeline import CAPTIONER_ONLY, trainer


@pytest.fixture(scope="module")
def prepared(flickr, tmp_path_factory):
    return trainer(flickr, tmp_path_factory.mktemp("run"), {"text.max_words": 20})


def test_typical_captions_share_most_with_the_rest():
    odd, between, like = [9, 8], [4, 5, 6, 7], [4, 5]
    assert typical([odd, like, between, [6, 7]], 2) == [between, like]
    assert typical([odd, like], 0) == [odd, like]
    assert typical([odd], 3) == [odd]


def test_a_donor_is_predicted_as_if_it_were_left_out(prepared):
    train, synthesiser = prepared.train, FeatureSynthesiser(prepared.train)
    bags = (synthesiser._bags(train.references) - synthesiser.mean).double()
    pooled = torch.from_numpy(np.stack([image.pooled for image in train.examples.stream()])).double()
    pooled -= pooled.mean(0)
    gram = bags[1:].T @ bags[1:] + PENALTY * torch.eye(bags.shape[1])
    expected = bags[0] @ torch.linalg.solve(gram, bags[1:].T @ pooled[1:])
    assert synthesiser.predicted[0, : len(expected)].numpy() == pytest.approx(expected.numpy(), abs=1e-3)


def test_synthetic_features_are_like_the_real_image_and_as_varied(prepared):
    dev, synthesise = prepared.dev, FeatureSynthesiser(prepared.train)
    images = synthesise(dev.references, np.random.default_rng(0))
    made, real = (np.stack([image.pooled for image in each]) for each in (images, dev.examples.stream()))
    assert made.std(0).mean() == pytest.approx(real.std(0).mean(), rel=0.15)
    likeness = unit(made - real.mean(0)) @ unit(real - real.mean(0)).T
    assert (likeness < likeness.diagonal()[:, None]).mean() > 0.8  # chance is 0.5
    recalled = prepared.recaller.search(images).units
    assert not any(
        prepared.train.examples.keys.index(i.key) in row for i, row in zip(images, recalled, strict=True)
    )


def test_a_captioner_learns_to_look_from_text_alone(flickr, prepared, tmp_path):
    lines = (json.dumps({"captions": captions}) for captions in prepared.collection.train.captions)
    (tmp_path / "text.jsonl").write_text("\n".join(lines))
    settings = CAPTIONER_ONLY | {"search.max_words": 12, "captioner.model.hidden": 64}
    settings |= {"captioner.cross_entropy": {"epochs": 1, "max_steps": 1, "rate": 1e-9}}
    settings |= {
        "captioner.reading": {"epochs": 4, "max_steps": 99, "batch": 25, "rate": 2e-2, "word_rate": 4}
    }
    own = trainer(flickr, tmp_path / "run", settings, text=tmp_path / "text.jsonl")
    written = own.dev.write(own.captioner, own.search)
    matched, shifted = (own.dev.evaluate(x).corpus["CIDEr"] for x in (written, written[1:] + written[:1]))
    assert matched > max(0.15, 2 * shifted)
