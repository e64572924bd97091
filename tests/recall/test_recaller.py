from dataclasses import replace

import numpy as np
import pytest

from capmend.errors import CapmendError
from capmend.recall.codes import largest
from capmend.recall.lexicon import Lexicon
from capmend.recall.memory import FILE, Memory
from capmend.recall.recaller import Recaller
from capmend.recall.settings import EVIDENCE, RecallSettings
from capmend.support.arrays import load_arrays, save_arrays
from capmend.text.vocabulary import PAD, UNK, Vocabulary

SMALL = RecallSettings(k=4, pool=12, max_words=12, lexicon_words=2)


@pytest.fixture(scope="module")
def recaller(world):
    lexicon = Lexicon.build(world.vocabulary, world.embed, world.pooled)
    return Recaller(world.memory, world.vocabulary, SMALL, lexicon)


def test_a_new_image_recalls_its_subject_and_place(world, recaller):
    ids, evidence = recaller.recall([world.image("new", "horse", "lake")])
    assert set(world.vocabulary.decode(ids[0, :2])) == {"horse", "lake"}
    assert evidence.shape == (1, 12, EVIDENCE)
    assert not {"a", "the", "at"} & set(world.vocabulary.decode(ids[0]))


def test_no_image_recalls_its_own_captions_or_those_of_a_copy(world):
    images = [*world.images, world.images[7]]
    vocabulary = world.vocabulary.grown(["copied"])
    tokens = [*world.tokens, [vocabulary.encode(["copied"])]]
    memory = Memory.build(np.stack([i.pooled for i in images]), [i.key for i in images], tokens)
    recaller = Recaller(memory, vocabulary, RecallSettings(k=500, max_words=500))
    pooled = np.stack([image.pooled for image in images])
    for rng in (None, np.random.default_rng(0)):
        words = [
            set(vocabulary.decode(row)) for row in recaller.words(pooled, recaller.search(images), rng).ids
        ]
        assert all(f"tag{i}" not in words[i] and f"tag{i}" in words[i - 1] for i in range(1, 120) if i != 8)
        assert not {"tag7", "copied"} & (words[7] | words[120])
    lookalike = replace(world.images[7], key="other bytes")
    assert {"tag7", "copied"} <= set(vocabulary.decode(recaller.recall([lookalike]).ids[0]))


def test_a_batch_equals_its_images_one_by_one_to_the_last_bit(world, recaller):
    together = recaller.recall(world.images)
    for i in range(0, 120, 7):
        alone = recaller.recall([world.images[i]])
        assert np.array_equal(alone.ids[0], together.ids[i])
        assert np.array_equal(alone.evidence[0], together.evidence[i])
    for row in together.ids:
        real = row[row != PAD]
        assert len(set(real)) == len(real) and real.min() > UNK


def test_shares_equal_a_plain_count(world, recaller):
    found = recaller.search(world.images[:3])
    share, _ = recaller.shares(found)
    for row, units, similarity in zip(share, found.units[:, :4], found.similarity[:, :4], strict=True):
        weights = np.exp(similarity / 0.1) / np.exp(similarity / 0.1).sum()
        for word in range(UNK + 1, len(row)):
            used = [np.mean([word in caption for caption in world.tokens[unit]]) for unit in units]
            assert row[word] == pytest.approx(weights @ used, abs=1e-5)


def test_training_draws_from_the_pool(world, recaller):
    found = recaller.search(world.images[:1])
    seen = set()
    for seed in range(30):
        share, _ = recaller.shares(found, np.random.default_rng(seed))
        tags = {word for word in world.vocabulary.decode(share[0].nonzero()[0]) if word.startswith("tag")}
        assert len(tags) == SMALL.k
        seen |= tags
    assert seen == {f"tag{unit}" for unit in found.units[0]}


def test_lexicon_scores_are_standardised_cosines(world):
    texts = np.random.default_rng(1).normal(size=(3, 32))
    vocabulary = Vocabulary(["the", "dog", "cat", "boat"])
    scores = Lexicon.build(vocabulary, lambda words: texts, world.pooled).scores(world.pooled)
    texts /= np.linalg.norm(texts, axis=1, keepdims=True)
    cosines = world.pooled / np.linalg.norm(world.pooled, axis=1, keepdims=True) @ (texts - texts.mean(0)).T
    assert scores[:, 5:] == pytest.approx((cosines - cosines.mean(0)) / cosines.std(0), abs=0.06)
    assert not scores[:, :5].any()


def test_a_memory_without_its_text_recalls_the_same(world, recaller, tmp_path):
    recaller.save(tmp_path / "full", keep_text=True)
    recaller.save(tmp_path / "bare")
    full, bare = (Recaller.load(tmp_path / name, world.vocabulary, SMALL) for name in ("full", "bare"))
    for loaded in (full, bare):
        assert all(map(np.array_equal, loaded.recall(world.images), recaller.recall(world.images)))
    stored = (tmp_path / "bare" / FILE).read_bytes()
    assert b"horse" not in stored and b"photo" not in stored
    query = [replace(world.images[3], key="new")]
    assert full.entries(query)[0][0].source == "photo3.jpg"
    assert full.entries(query)[0][0].captions == tuple(world.captions[3])
    assert not any(hit.captions for hit in bare.entries(query)[0])
    assert set(bare.entries(query)[0][0].words) == {"a", "the", "at", "dog", "lake", "tag3"}


def test_a_memory_of_one_image(world):
    memory = Memory.build(world.pooled[:1], [world.images[0].key], world.tokens[:1])
    recaller = Recaller(memory, world.vocabulary, RecallSettings())
    ids, evidence = recaller.recall(world.images[:2])
    assert not ids[0].any() and not evidence[0].any() and ids[1].any()
    assert np.isfinite(evidence).all()
    assert recaller.entries(world.images[:1]) == [()]


def test_a_newer_damaged_or_missing_memory_is_refused(world, tmp_path):
    with pytest.raises(CapmendError, match="missing"):
        Memory.load(tmp_path)
    world.memory.save(tmp_path)
    save_arrays(tmp_path / FILE, load_arrays(tmp_path / FILE, 1)[0], version=2)
    with pytest.raises(CapmendError, match="newer capmend"):
        Memory.load(tmp_path)
    (tmp_path / FILE).write_bytes(b"junk")
    with pytest.raises(CapmendError, match="damaged"):
        Memory.load(tmp_path)


@pytest.mark.parametrize("columns", [1, 7, 5000])
def test_largest_equals_a_stable_sort(columns):
    scores = np.random.default_rng(columns).integers(0, 900, (6, columns)).astype(np.float32)
    assert np.array_equal(largest(scores, 4), np.argsort(-scores, 1, kind="stable")[:, :4])
