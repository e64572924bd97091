"""Our metrics against coco-caption's: its published output, and its code on random captions."""

import json
import random
import shutil
from collections import defaultdict

import numpy as np
import pytest

from benchmarks.scores import evaluate
from capmend.errors import CapmendError
from capmend.metrics import CiderD, Frequencies, compat, consensus
from capmend.metrics.scoring import score
from capmend.text.tokenizer import tokenize


@pytest.fixture(scope="module")
def official():
    pytest.importorskip("pycocoevalcap")
    from pycocoevalcap.bleu.bleu import Bleu
    from pycocoevalcap.cider.cider import Cider
    from pycocoevalcap.rouge.rouge import Rouge

    return {"Bleu": Bleu(4), "Rouge": Rouge(), "Cider": Cider()}


def assert_agrees(official, candidates, references):
    gts = {i: [" ".join(tokenize(one)) for one in captions] for i, captions in enumerate(references)}
    res = {i: [" ".join(tokenize(one))] for i, one in enumerate(candidates)}
    bleu, rouge, cider = (metric.compute_score(gts, res) for metric in official.values())
    ours = evaluate(candidates, references)
    np.testing.assert_allclose(list(ours.corpus.values()), [*bleu[0], rouge[0], cider[0]], atol=1e-12)
    np.testing.assert_allclose(list(ours.per_image.values()), [*bleu[1], rouge[1], cider[1]], atol=1e-12)


def babble(chance, lengths=(1, 2, 3, 5, 8, 12, 63, 64, 65, 130)):
    """Few words, so that n-grams repeat and match; lengths on both sides of a machine word."""
    return " ".join(
        chance.choices(["a", "dog", "on", "grass", "1 1/2"], [5, 4, 3, 2, 0.1], k=chance.choice(lengths))
    )


@pytest.mark.parametrize("system", ["xe", "rl"])
def test_the_edit_papers_captions_give_its_scores(shared, system):
    folder = shared / "scoring"
    expected = json.loads((folder / f"edit-paper-{system}.expected.json").read_text())
    scores = score(folder / f"edit-paper-{system}.results.json", folder / "karpathy-test-references.json")
    del expected["corpus"]["METEOR"]
    assert scores == pytest.approx(expected["corpus"], abs=1e-9)
    for key in ("Bleu_4", "ROUGE_L", "CIDEr"):
        per_image = [expected["per_image"][str(image)][key] for image in scores.images]
        np.testing.assert_allclose(scores.per_image[key], per_image, atol=1e-9)
    assert scores.notes == []


@pytest.mark.skipif(not shutil.which("java"), reason="needs Java")
@pytest.mark.parametrize("name", ["smolvlm-test-100.jsonl", "updown-dev.jsonl"])
def test_other_systems_from_raw_text(shared, official, name):
    from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

    path = shared / "editing" / name
    rows = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    res = {row["file_name"].rpartition("/")[2]: [row] for row in rows}
    truth = defaultdict(list)
    for line in next((shared / "flickr8k").rglob("*.token.txt")).read_text(encoding="utf-8").splitlines():
        image, caption = line.split("\t")
        truth[image.partition("#")[0]].append({"caption": caption})
    gts, res = PTBTokenizer().tokenize({image: truth[image] for image in res}), PTBTokenizer().tokenize(res)
    bleu, rouge, cider = (metric.compute_score(gts, res)[0] for metric in official.values())
    assert list(score(path, shared / "flickr8k").values()) == pytest.approx([*bleu, rouge, cider], abs=1e-9)


@pytest.mark.parametrize("seed", range(8))
def test_random_captions(official, seed):
    chance = random.Random(seed)
    references = [[babble(chance) for _ in range(chance.randint(1, 6))] for _ in range(chance.randint(1, 9))]
    candidates = [
        chance.choice([babble(chance), babble(chance), "", "never seen never seen"]) for _ in references
    ]
    assert_agrees(official, candidates, references)


@pytest.mark.parametrize(
    ("candidates", "references"),
    [
        (["", ""], [["dog"], ["cat"]]),
        (["dog", "a b c d e"], [["dog"], ["cat", "."]]),
        (["a b"], [["a", "a b c"]]),
    ],
)
def test_captions_too_short_for_some_ngrams(official, candidates, references):
    assert_agrees(official, candidates, references)


@pytest.mark.parametrize("name", ["Bleu", "Rouge", "Cider"])
def test_drop_in_classes(official, name):
    chance = random.Random(0)
    gts = {f"image {i}": [babble(chance, range(12)) for _ in range(3)] for i in range(20)}
    res = {key: [babble(chance, range(12))] for key in reversed(gts)}
    ours = getattr(compat, name)()
    for own, theirs in zip(ours.compute_score(gts, res), official[name].compute_score(gts, res), strict=True):
        assert type(own) is type(theirs) or isinstance(theirs, float)
        np.testing.assert_allclose(own, theirs, atol=1e-12)
    assert ours.method() == official[name].method()
    with pytest.raises(CapmendError, match="'stray' has a result but no references"):
        ours.compute_score(gts, {"stray": ["a dog"]})


def test_drop_in_for_self_critical_training():
    gts = compat.PTBTokenizer().tokenize(
        {i: [{"caption": f"A {w}'s ball."}] for i, w in enumerate(["dog", "cat", "boy"])}
    )
    assert gts[0] == ["a dog 's ball"]
    samples = [{"image_id": 1, "caption": ["a cat 's ball"]}, {"image_id": 1, "caption": ["a dog"]}]
    assert compat.Cider(df=gts).compute_score(gts, samples)[1] == pytest.approx([10, 0])
    with pytest.raises(CapmendError, match="pickle"):
        compat.Cider(df="coco-train-idxs")


def plain_cider(candidate, references, corpus):
    """Equation 6 of Vedantam et al., with coco-caption's floor of 1 on a document frequency."""

    def grams(caption, n):
        return [tuple(caption[i : i + n]) for i in range(len(caption) - n + 1)]

    def vector(caption, n):
        own = grams(caption, n)
        images = {gram: sum(any(gram in grams(one, n) for one in image) for image in corpus) for gram in own}
        return {gram: own.count(gram) * np.log(len(corpus) / max(images[gram], 1)) for gram in own}

    total = 0
    for n in (1, 2, 3, 4):
        for reference in references:
            ours, theirs = vector(candidate, n), vector(reference, n)
            dot = sum(min(value, theirs.get(gram, 0)) * theirs.get(gram, 0) for gram, value in ours.items())
            norms = np.linalg.norm(list(ours.values())) * np.linalg.norm(list(theirs.values()))
            total += dot and dot / norms * np.exp(-((len(candidate) - len(reference)) ** 2) / 72)
    return 10 * total / 4 / len(references)


def random_ids(chance, images, words):
    return [
        [chance.choices(words, k=chance.randint(0, 9)) for _ in range(chance.randint(1, 4))]
        for _ in range(images)
    ]


@pytest.mark.parametrize("seed", range(4))
def test_batches_of_ids_under_own_and_given_frequencies(seed):
    chance = random.Random(seed)
    references, corpus = random_ids(chance, 5, [0, 1, 2, 2**31 - 1]), random_ids(chance, 8, [0, 1, 3])
    candidates = [image[0] for image in random_ids(chance, 12, [0, 1, 2, 3, 9, 2**31 - 1])]
    images = chance.choices(range(5), k=12)
    for scorer, counted in (
        (CiderD(references), references),
        (CiderD(references, Frequencies(corpus)), corpus),
    ):
        expected = [
            plain_cider(one, references[i], counted) for one, i in zip(candidates, images, strict=True)
        ]
        assert scorer.score(candidates, images) == pytest.approx(expected)
        assert scorer.score(candidates[:1], images[:1]) == pytest.approx(expected[:1])
        assert scorer.score([], []).shape == (0,)


def test_a_large_batch_with_large_ids_equals_one_with_small_ids():
    chance = random.Random(0)
    small = random_ids(chance, 8000, range(2000))
    large = [[[token * 10**6 for token in caption] for caption in image] for image in small]
    scores = [CiderD(ids).score([image[0] for image in ids], range(8000)) for ids in (small, large)]
    assert scores[0].mean() > 1
    np.testing.assert_allclose(*scores)


def test_bad_batches_are_refused():
    scorer = CiderD([[[1]], [[2]]])
    with pytest.raises(IndexError):
        scorer.score([[1]], [-1])
    with pytest.raises(ValueError, match="1 candidates, but 2 images"):
        scorer.score([[1]], [0, 1])
    with pytest.raises(ValueError, match="needs a reference"):
        CiderD([[[1]], []])


@pytest.mark.parametrize("seed", range(4))
def test_consensus(seed):
    chance = random.Random(seed)
    corpus = random_ids(chance, 8, range(6))
    captions = [image[0] for image in random_ids(chance, 6, range(7))]
    means = [plain_cider(one, captions[:i] + captions[i + 1 :], corpus) for i, one in enumerate(captions)]
    assert means[consensus(captions, Frequencies(corpus))] == pytest.approx(max(means))
    assert consensus(captions[:1], Frequencies(corpus)) == 0
