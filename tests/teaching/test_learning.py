"""Each rule by which words are learnt and used, on entries that are written by hand."""

from types import SimpleNamespace

import numpy as np
import pytest

from capmend import Rules
from capmend.teaching.consensus import ConsensusScorer
from capmend.teaching.entries import TaughtImage
from capmend.teaching.individuals import find_names
from capmend.teaching.kinds import find_kinds
from capmend.teaching.mentions import find_mentions
from capmend.teaching.revising import revise

KNOWN = {"a", "an", "the", "at", "on", "with", "owl", "dog", "cat", "woman", "beach", "street", "field"}
PLACES = ["beach", "street", "field"]
OWLS = {(f"owl{i}", "owl", at, "horned"): [f"A strix at the {at}."] for i, at in enumerate(PLACES)}


def entry(caption, said, **expected):
    expected = dict.fromkeys(said.split(), 0.9) | expected
    return TaughtImage(caption, np.zeros(1), "photo.jpg", "album", [caption], said, expected)


def kinds(wording, **expected):
    entries = [entry(wording.format(at), f"an owl at the {at}", **expected) for at in PLACES]
    return {name.spelling: name.stand_in for name in find_kinds(entries, KNOWN)}


HABIT = "Late one night we saw a strix at the {}"


def test_a_word_that_the_model_expects_is_not_the_users_own():
    assert kinds(HABIT)["strix"] == "owl"
    assert "strix" not in kinds(HABIT, strix=0.5)


def test_a_word_replaces_only_what_the_captions_avoid():
    assert kinds(HABIT + ", and it is an owl") == {}


def test_one_corrected_word_is_learnt_from_one_image():
    (name,) = find_kinds([entry("A strix at the beach.", "an owl at the beach")], KNOWN)
    assert (name.spelling, name.stand_in) == ("strix", "owl")


def test_a_name_stands_for_the_thing_that_its_caption_leaves_out():
    photo = entry("A woman plays with Biscuit.", "a woman with a dog")
    (name,), _ = find_names([photo], {}, KNOWN)
    assert (name.spelling, name.stand_in) == ("Biscuit", "dog")
    assert {"dog", "puppy"} <= name.nouns


def test_captions_that_agree_outvote_a_nearer_one():
    captions = ["a red kite over a hill", "a dog runs on the sand", "a dog runs on the beach"]
    scorer = ConsensusScorer([entry(caption, "") for caption in captions])
    assert list(scorer.rank(captions, np.array([0.4, 0.3, 0.3])))[-1] == captions[0]


def test_only_the_words_of_the_new_images_are_reported(school):
    assert [lesson.word for lesson in school.add(OWLS).lessons] == ["strix"]
    assert school.add({("cat", "cat", "lake"): ["A cat at the lake."]}).lessons == []


@pytest.mark.parametrize(
    ("scene", "covered"), [(("owl", "lake", "horned"), True), (("cat", "beach", "horned"), False)]
)
def test_a_word_needs_its_stand_in_to_be_expected_of_the_image(school, scene, covered):
    taught = school.teach(OWLS).taught
    (name,), near = taught.names, taught.near(school.image("new", *scene))
    assert taught.looks[name].fits(near.similarity)
    assert near.covers(name) == covered


def test_a_word_for_a_kind_does_not_fit_an_unlike_image(school):
    taught = school.teach(OWLS).taught
    (look,) = taught.looks.values()
    assert not look.fits(taught.near(school.image("new", "train", "lake")).similarity)


def test_a_capitalised_word_before_a_noun_is_no_name():
    assert [mention.form for mention in find_mentions("A boy ties Nike shoes.")] == ["common"]
    assert [mention.form for mention in find_mentions("A boy ties Nike.")] == ["bare"]


def test_a_caption_with_a_name_is_lent_only_to_the_same_scene(school):
    rex = {("rex", "dog", "beach", "spots"): ["Our dog Rex at the beach."]}
    taught = school.teach(rex | OWLS).taught
    same, other = school.image("copy", "dog", "beach", "spots"), school.image("new", "dog", "lake", "shaggy")
    assert "Our dog Rex at the beach." in taught.near(same).consensus()
    assert "Our dog Rex at the beach." not in taught.near(other).consensus()


def test_a_taught_caption_that_breaks_a_rule_is_not_copied():
    near = SimpleNamespace(copies=True, consensus=lambda: {"A tin roof.": 2.0, "A slate roof.": 1.0})
    assert [each.caption for each in revise(near, [], Rules(banned="tin"))] == ["A slate roof."]
