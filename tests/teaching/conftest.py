"""A toy starter that really captions: an image is the sum of a subject's, a place's and any other vectors."""

import zlib
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import capmend
from capmend.decoding.beam import SearchSettings
from capmend.formats import Item
from capmend.models.build import DecoderSettings, build_decoder
from capmend.pipeline import teach
from capmend.recall.memory import Memory
from capmend.recall.recaller import Recaller
from capmend.recall.settings import RecallSettings
from capmend.storage.model_folder import Manifest, TrainedModel, words_digest
from capmend.storage.standardiser import Standardiser
from capmend.text.tokenizer import TOKENIZER, tokenize
from capmend.text.vocabulary import Vocabulary
from capmend.training.objectives import cross_entropy
from capmend.vision.features import Features
from capmend.vision.fingerprint import Fingerprint
from capmend.vision.store import FeatureStore

DIM = 96
SUBJECTS = ["dog", "cat", "horse", "owl", "train", "fire hydrant"]
PLACES = ["beach", "street", "field", "lake"]
FINGERPRINT = Fingerprint(encoder="imported:toy", dim=DIM)


def vector(word):
    return np.random.default_rng(zlib.crc32(word.encode())).normal(size=DIM)


def image(name, subject, place, *marks):
    pooled = (
        1.3 * vector(subject) + vector(place) + sum(1.2 * vector(mark) for mark in marks) + 0.3 * vector(name)
    )
    pooled = pooled.astype(np.float16).astype(np.float32)
    return Features(name, pooled, pooled[None])


@pytest.fixture(scope="session")
def toy_starter(tmp_path_factory):
    scenes = [(subject, place) for subject in SUBJECTS for place in PLACES] * 20
    images = [image(f"base{i}", *scene, f"mark{i}") for i, scene in enumerate(scenes)]
    words = [tokenize(f"a {subject} at the {place}") for subject, place in scenes]
    vocabulary = Vocabulary.count([*words, ["wolf"]], 1)
    tokens = [[vocabulary.encode(caption)] for caption in words]
    base = Memory.build(np.stack([seen.pooled for seen in images]), [seen.key for seen in images], tokens)
    recaller = Recaller(base, vocabulary, RecallSettings(k=12, max_words=6))
    standardiser = Standardiser.fit(images)
    settings = DecoderSettings(hidden=32, embedding=16, attention=8, dropout=0, slot=True)
    torch.manual_seed(0)
    decoder = build_decoder(settings, len(vocabulary), DIM)
    recalled = recaller.recall(images).ids
    optimiser = torch.optim.Adam(decoder.parameters(), 0.015)
    for step in range(80):
        batch = slice(48 * (step % 10), 48 * (step % 10 + 1))
        context = standardiser.context(images[batch], recalled=recalled[batch])
        optimiser.zero_grad()
        cross_entropy(decoder, context, tokens[batch]).total.backward()
        optimiser.step()
    manifest = Manifest(
        fingerprint=FINGERPRINT,
        tokenizer=TOKENIZER,
        vocabulary=words_digest(vocabulary.words),
        decoders={"captioner": settings},
        fusion={},
        search=SearchSettings(),
        recall=recaller.settings,
        careful=False,
        recipe={},
    )
    folder = tmp_path_factory.mktemp("starter")
    TrainedModel(manifest, vocabulary, {}, standardiser, recaller, {"captioner": decoder}, {}).save(folder)
    return folder


@pytest.fixture
def school(toy_starter, tmp_path, monkeypatch):
    """`teach` takes {(name, subject, place, *marks): captions}, and gives the taught model."""
    monkeypatch.setattr(teach, "STARTER", toy_starter)
    store = FeatureStore.create(tmp_path / "store", FINGERPRINT)
    folder = tmp_path / "models" / "mine"

    def items(examples):
        store.put(*(image(*scene) for scene in examples))
        store.name_all({scene[0]: scene[0] for scene in examples})
        return [Item(scene[0], list(captions), None, None, None) for scene, captions in examples.items()]

    def add(examples, source="album", **words):
        return teach.add(folder, items(examples), source=source, features=store.folder, **words)

    def taught(examples, **words):
        add(examples, **words)
        return capmend.load(folder, features=store.folder)

    return SimpleNamespace(
        image=image,
        items=items,
        add=add,
        teach=taught,
        folder=folder,
        store=store.folder,
        starter=toy_starter,
        untaught=capmend.load(toy_starter, features=store.folder),
    )
