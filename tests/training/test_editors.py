"""What editors learn on, and the control that shows whether they read their drafts."""

import gzip
import json
from itertools import pairwise

import numpy as np
import pytest

from capmend import CapmendError
from capmend.text.vocabulary import UNK, Vocabulary
from capmend.training.control import control, ignores_draft, swapped
from capmend.training.drafts import closest
from capmend.training.faults import SEEN
from capmend.training.text_corpus import TextCorpus
from tests.training.test_pipeline import QUICK, train, trainer


@pytest.fixture(scope="module")
def prepared(flickr, tmp_path_factory):
    return trainer(flickr, tmp_path_factory.mktemp("run"), {"text.max_words": 20})


def test_the_closest_references_come_first():
    far, shuffled, same = [9, 8, 7], [6, 5, 4], [4, 5, 6]
    assert closest([far, shuffled, same], same, 2) == [same, shuffled]
    assert closest([far, shuffled, same], same, 0) == [far, shuffled, same]


def test_a_planted_word_is_one_that_no_reference_uses_and_its_article_agrees(prepared):
    planter, rng, vocabulary = prepared.drafts.planter, np.random.default_rng(0), prepared.vocabulary
    articles, changed = set(vocabulary.encode(["a", "an"])), 0
    for references in prepared.train.references[:150]:
        sound = references[0]
        assert planter.spoil(sound, references, SEEN, 0, rng) == sound
        draft = planter.spoil(sound, references, {"wrong": 1}, 1, rng)
        planted = {new for old, new in zip(sound, draft, strict=True) if old != new} - articles
        assert not planted & {word for ids in references for word in ids}
        for before, word in pairwise(draft):
            if word in planted and before in articles and vocabulary.words[word][0] in "aeibcdg":
                assert (vocabulary.words[before] == "an") == (vocabulary.words[word][0] in "aei")
        changed += bool(planted)
    assert 60 < changed < 115  # a Poisson count with mean 1 is 0 in 37% of draws


def test_the_control_tells_a_reader_from_a_captioner(prepared):
    dev = prepared.dev
    drafts = [captions[1] for captions in dev.references]
    assert all(a != b for a, b in zip(drafts, swapped(drafts), strict=True))
    copier, captioner = control(list, dev, drafts, drafts), control(lambda _: drafts, dev, drafts, drafts)
    assert (copier["unmoved"], copier["kept"], ignores_draft(copier)) == (0, 1, False)
    assert (captioner["unmoved"], ignores_draft(captioner)) == (1, True)
    assert copier["swapped CIDEr"] < captioner["swapped CIDEr"] / 10


def test_editors_keep_a_sound_caption_where_the_papers_ignore_it(flickr, tmp_path):
    settings = QUICK | {"careful": False, "search.max_words": 20, "editnet.self_critical.epochs": 0}
    settings |= {"captioner.cross_entropy.max_steps": 20, "fusions": [{"editnet": 1}], "dcnet": False}
    settings |= {"editnet.cross_entropy.max_steps": 40}
    plain = {"editnet.model.pointer": False, "drafts.repairs": 0}
    for name, change in (("ours", {}), ("plain", plain)):
        train(flickr, tmp_path / name, settings | change, quiet=True)
    ours, papers = (json.loads((tmp_path / name / "report.json").read_text()) for name in ("ours", "plain"))
    assert ours["control"]["editnet"]["kept"] > 0.6 > 0.3 > papers["control"]["editnet"]["kept"]
    ours, papers = ((tmp_path / name / "report.txt").read_text() for name in ("ours", "plain"))
    assert "ignores its draft" not in ours
    assert "warning: editnet ignores its draft" in papers
    assert "these scores mean nothing" in ours


def test_dcnet_learns_from_text_alone(flickr, tmp_path):
    lines = (flickr.data / "Flickr8k.token.txt").read_text().splitlines()[:1500]
    (tmp_path / "text.txt").write_text("\n".join(line.split("\t")[1] for line in lines))
    settings = {"dcnet.cross_entropy.rate": 1e-9, "dcnet.mse.epochs": 0, "dcnet.reading.batch": 32}
    copied = []
    for text in (None, tmp_path / "text.txt"):
        own = trainer(flickr, tmp_path / "run", settings, text=text)
        drafts = [[word for word in captions[0] if word != UNK][:5] for captions in own.dev.references]
        written = own.dev.write(own.editor("dcnet"), own.search, drafts)
        copied.append(np.mean([a[:4] == b[:4] for a, b in zip(written, drafts, strict=True)]))
    assert copied[1] > 0.6 > 0.3 > copied[0]
    with pytest.raises(CapmendError, match="nothing would read"):
        trainer(flickr, tmp_path / "run", {"dcnet": False}, text=tmp_path / "text.txt")


def test_a_folder_of_text_is_read_in_order(tmp_path):
    rows = '{"captions": ["A dog.", "A dog and a dog.", "..."]}\n\n{"captions": []}\n'
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(rows.encode()))
    (tmp_path / "b.txt").write_bytes("\ufeffA cat\r\n".encode())
    (tmp_path / "README.md").write_text("a a")
    assert TextCorpus(tmp_path).encoded(Vocabulary(["a", "dog"]), 3) == [[[4, 5]], [[4, UNK]]]


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.jsonl", b'{"captions": ["A dog."]}\n{"captions": "A dog."}', "line 2: expected"),
        ("a.jsonl", b"[", "line 1: expected"),
        ("a.txt.gz", b"A dog.", "cannot be read"),
        ("a.txt", b"\xff\xfe", "cannot be read"),
        ("a.txt", b"...\n", "no captions"),
        ("a.csv", b"A dog.", "no captions"),
    ],
)
def test_bad_text_names_its_fault(tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(CapmendError, match=message):
        TextCorpus(tmp_path / name)
