from dataclasses import replace

import numpy as np
import pytest
import torch

from capmend.recall.index import CaptionIndex, exact_scores
from capmend.recall.matcher import CaptionMatcher, token_table
from capmend.recall.memory import digests
from capmend.recall.recaller import Recaller
from capmend.text.tokenizer import tokenize
from capmend.training.examples import Example, Examples
from capmend.training.matcher import MatcherSettings, ranks, train_matcher
from capmend.training.recipe import load_recipe
from capmend.training.run import Run
from capmend.training.scaling import Size
from capmend.training.schedule import Schedule
from capmend.vision.fingerprint import Fingerprint
from capmend.vision.store import FeatureStore

PAPER = load_recipe("recall-paper", Size()).recall
TINY = MatcherSettings(
    embedding=12, hidden=8, attention=6, dropout=0, schedule=Schedule(epochs=5, batch=24, rate=0.03)
)


def plain_similarity(matcher, v, caption):
    f = matcher.image.weight @ v  # Eq. 1
    states = matcher.rnn(matcher.embedding.weight[caption])[0]  # Eqs. 2-3
    u = [
        matcher.score.weight[0] @ torch.tanh(matcher.key.weight @ s + matcher.query.weight @ v)
        for s in states
    ]
    g = sum(alpha * s for alpha, s in zip(torch.stack(u).softmax(0), states, strict=True))  # Eqs. 5-6
    return f @ g / (f.norm() * g.norm())  # Eq. 7


def test_scores_loss_and_gradients_equal_the_papers_equations():
    torch.manual_seed(0)
    matcher = CaptionMatcher(TINY, 20, 7).double()
    captions = [[4, 5, 6], [7], [8, 9, 4, 10, 11], [12, 5], [4, 5, 6, 13]]
    owner = torch.tensor([0, 1, 0, 2, 3])
    images = torch.randn(4, 7).double()[owner]

    s = [[plain_similarity(matcher, v, caption) for caption in captions] for v in images]
    expected = 0
    for i in range(5):
        others = [j for j in range(5) if owner[j] != owner[i]]
        expected += max((0.2 + s[i][j] - s[i][i]).relu() for j in others)
        expected += max((0.2 + s[j][i] - s[i][i]).relu() for j in others)

    tokens = torch.from_numpy(token_table(captions))
    scores = matcher.similarities(*matcher.see(images), matcher.read(tokens))
    loss = matcher.loss(images, tokens, owner[:, None] == owner, 0.2)
    torch.testing.assert_close(scores, torch.stack([torch.stack(row) for row in s]))
    torch.testing.assert_close(loss, expected)
    parameters = list(matcher.parameters())
    torch.testing.assert_close(
        torch.autograd.grad(loss, parameters), torch.autograd.grad(expected, parameters)
    )


def test_ranks_of_a_table_worked_by_eye():
    table = ranks(np.array([[0.1, 0.9, 0.5], [0.8, 0.2, 0.3]]), np.array([0, 0, 1]))
    assert table["text"] == {"R@1": 50, "R@5": 100, "R@10": 100, "mean rank": 1.5}
    assert table["image"]["mean rank"] == pytest.approx(5 / 3)


@pytest.fixture(scope="module")
def recaller(world, tmp_path_factory):
    folder = tmp_path_factory.mktemp("matcher")
    store = FeatureStore.create(folder / "features", Fingerprint(encoder="toy", dim=32))
    store.put(*world.images)
    train = Examples(
        store, (Example(i.key, i.key, tuple(c)) for i, c in zip(world.images, world.captions, strict=True))
    )
    run = Run(folder / "run", quiet=True)
    matcher = train_matcher(train, train.subset(range(24)), world.vocabulary, TINY, run)
    index = CaptionIndex.build(matcher, world.memory, world.tokens, PAPER.shortlist)
    return Recaller(world.memory, world.vocabulary, PAPER, retriever=index)


def test_it_learns_and_recalls_every_word_of_its_top_five(world, recaller):
    images = [world.image("new", subject, "lake") for subject in ("dog", "boat", "kite")]
    rows = zip(
        ("dog", "boat", "kite"),
        [[text for hit in hits for text in hit.captions] for hits in recaller.entries(images, 5)],
        recaller.recall(images).ids,
        strict=True,
    )
    for subject, captions, ids in rows:
        assert len(captions) == 5 and all(subject in caption for caption in captions)
        assert set(world.vocabulary.decode(ids)) == {word for text in captions for word in tokenize(text)}


def test_the_shortlist_finds_the_exact_best_but_never_an_images_own(world, recaller):
    index = recaller.retriever
    exact = exact_scores(index.matcher, world.pooled[:20], index.tokens)
    exact[np.arange(20)[:, None] == index.entry] = -np.inf
    found = recaller.search(world.images[:20])
    assert found.similarity == pytest.approx(-np.sort(-exact)[:, :5], abs=1e-5)
    everything = index.search(world.pooled[:1], digests(["key0"]), 1000)
    assert set(everything.units[0, np.isfinite(everything.similarity[0])]) == set(range(2, 240))
    assert np.array_equal(recaller.search(world.images[3:4]).similarity, found.similarity[3:4])


def test_saving_changes_nothing(world, recaller, tmp_path):
    recaller.save(tmp_path, keep_text=True)
    loaded = Recaller.load(tmp_path, world.vocabulary, PAPER)
    assert isinstance(loaded.retriever, CaptionIndex)
    assert loaded.entries(world.images[:4]) == recaller.entries(world.images[:4])
    recaller.save(tmp_path)
    without_text = Recaller.load(tmp_path, world.vocabulary, PAPER)
    assert np.array_equal(without_text.recall(world.images).ids, recaller.recall(world.images).ids)


def test_added_captions_are_found_even_by_their_own_image(world, recaller):
    image = replace(world.images[0], key="added")
    grown = recaller.extended(image.pooled[None], [["A dog at the beach!"]], ["mine.jpg"])
    hits = {(hit.source, hit.captions) for hit in grown.entries([image], 30)[0]}
    assert ("mine.jpg", ("A dog at the beach!",)) in hits
