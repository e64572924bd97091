"""Checking and fixing, with the shipped judge and a scripted model."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from capmend.checking.checker import Checker
from capmend.checking.fixes import CONFIDENCE
from capmend.checking.judge import INPUTS, default_judge
from capmend.results import Fix
from capmend.text.diff import apply
from capmend.vision.features import Features
from tests.checking.scripted import Critic, Scripted

OPENING = "The sky is cloudy over a wide field. "


def run(caption, absent="", instead="", *, trusted=(), vlm=None, judge=None, confidence=None):
    checker = Checker(None, vlm or Scripted(absent, instead), judge or default_judge())
    image = Features("key", np.zeros(1), np.zeros((1, 1)), lambda _: Image.new("RGB", (8, 8)))
    witness = checker.witness(image, trusted)
    examination = checker.examine(witness, caption)
    draft, result = examination.repaired(confidence), examination.result()
    assert apply(caption, draft.edits) == draft.text
    doubted = {claim.text: claim for claim in result.claims if claim.doubted}
    return SimpleNamespace(**locals(), text=draft.text)


@pytest.mark.parametrize(
    ("kind", "caption", "absent", "instead", "fixed"),
    [
        ("attribute", "A green bus waits.", "green", "orange", "An orange bus waits."),
        ("attribute", "A plastic bench is here.", "plastic", "wood", "A wooden bench is here."),
        ("count", "Three dogs sleep on a rug.", "three", "2", "Two dogs sleep on a rug."),
        ("count", "A dog sleeps on a rug.", "a(?!_\\w)|only", "two", "Two dogs sleep on a rug."),
        ("action", "Two women sit.", "sit sitting", "squatting", "Two women squat."),
        ("object", "Two kittens play.", "kittens", "puppy", "Two puppies play."),
        (
            "relation",
            "A lamp is on the left.",
            "(?<!the_left_or_on_the_)left",
            "right",
            "A lamp is on the right.",
        ),
        ("relation", "A clock hangs above a door.", "above", "", "A clock hangs below a door."),
        ("text", 'A sign says "YIELD".', "yield", "stop", 'A sign says "STOP".'),
    ],
)
def test_each_kind_of_claim_is_marked_and_gets_its_fix(kind, caption, absent, instead, fixed):
    (claim,) = run(caption, absent, instead).doubted.values()
    assert claim.kind == kind
    assert claim.reasons
    assert caption[: claim.fix.span[0]] + claim.fix.new + caption[claim.fix.span[1] :] == fixed
    assert not run(fixed, absent, instead).doubted


def test_without_its_weights_the_judge_finds_nothing():
    blank = replace(default_judge(), weights=0 * default_judge().weights)
    assert run("A green bus waits.", "green", "red").text == "A red bus waits."
    assert not run("A green bus waits.", "green", "red", judge=blank).doubted


def test_evidence_counts_only_its_own_way():
    judge, rng = default_judge(), np.random.default_rng(0)
    for _ in range(20):
        evidence = dict(zip(INPUTS, rng.normal(0, 2, len(INPUTS)), strict=True))
        for name, direction in INPUTS.items():
            assert direction * (judge.odds(evidence | {name: evidence[name] + 1}) - judge.odds(evidence)) >= 0


@pytest.mark.parametrize(
    ("rest", "absent", "expected"),
    [
        ("A bench is on the left. The sun shines.", "bench", "The sun shines."),
        ("A dog is sleeping near the front wheel. The sun shines.", "dog", "The sun shines."),
        ("A ball, a bat, and a glove lie nearby.", "bat", "A ball and a glove lie nearby."),
        ("A cat wears a hat and a red collar.", "collar", "A cat wears a hat."),
    ],
)
def test_what_is_false_and_has_no_rival_is_cut(rest, absent, expected):
    assert run(OPENING + rest, absent, confidence=0.6).text == OPENING + expected


def test_an_invented_thing_is_never_swapped_for_one_that_the_caption_has():
    assert run(OPENING + "A bench is there.", "bench", "field").doubted["bench"].fix.new == ""


def test_only_the_thing_is_doubted_where_it_is_absent():
    assert list(run("A man stands near a red car.", "car").doubted) == ["car"]


def test_edit_applies_the_sure_fixes_and_leaves_the_rest_as_offers():
    sure, hedged = run("A green bus waits.", "green", "red"), run("It may be a green bus.", "green", "red")
    (edit,) = sure.draft.edits
    assert sure.doubted["green"].fix == Fix(span=edit.span, new="red")
    assert edit.confidence >= CONFIDENCE
    assert hedged.doubted["green"].fix.new == "red"
    assert hedged.text == hedged.caption
    assert hedged.examination.repaired(0.3).text == "It may be a red bus."
    assert not sure.examination.repaired(1).edits


def test_a_change_of_gender_is_only_offered():
    found = run("A man waves.", "man", "woman")
    assert (found.text, found.doubted["man"].fix.new) == ("A man waves.", "woman")


def test_a_thing_is_renamed_in_every_sentence_or_in_none():
    assert run("Two foxes sit. The foxes are small.", "foxes", "cat", confidence=0.51).text.count("cats") == 2
    assert (
        "cats" not in run("Two foxes sit. Perhaps the foxes are small.", "foxes", "cat", confidence=0.6).text
    )


def test_a_claim_has_much_the_same_doubt_in_a_caption_of_any_length():
    sentence = "The bus is green."
    short, long = (
        run(sentence, "green", "red"),
        run(OPENING + "Birds fly by. " + sentence, "green", "red"),
    )
    assert short.doubted["green"].doubt == pytest.approx(long.doubted["green"].doubt, abs=0.03)


def test_a_long_true_caption_ranks_below_a_short_false_one():
    things = [
        "bench",
        "lamp",
        "tree",
        "fence",
        "kite",
        "boat",
        "horse",
        "barn",
        "truck",
        "gate",
        "well",
        "cart",
        "tent",
        "drum",
        "flag",
    ]
    true = run(" ".join(f"A {colour} {thing} is there." for thing in things for colour in ("red", "white")))
    assert true.result.doubt < 0.5 < run("A green bus waits.", "green").result.doubt


def test_markdown_is_checked_as_its_text_and_keeps_its_marks():
    caption = "## Bus\n\n**Scene:** A **green** bus waits.\n- It has a *small* door.\n"
    assert run(caption, "green", "red").text == caption.replace("green", "red")


def test_tags_are_fixed_as_tags():
    found = run(
        "1girl, score_9, green_hair, (umbrella:1.2), outdoors", "green umbrella", "red hair", confidence=0.6
    )
    assert found.text == "1girl, score_9, red_hair, outdoors"


def test_text_that_the_model_cannot_read_is_not_false():
    found = run('A sign says "YIELD".', "yield")
    assert (found.doubted, found.result.note) == ({}, "could not judge YIELD")


def test_a_denial_is_false_where_the_thing_is_there_and_is_never_edited():
    found = run(OPENING + "There are no people.", confidence=0)
    assert (list(found.doubted), found.text) == (["no people"], found.caption)
    assert not run(OPENING + "There are no people.", "people").doubted


def test_what_the_user_taught_is_believed():
    assert not run("A quilt hangs near a jackdaw.", "jackdaw", trusted={"jackdaw"}).doubted


def test_an_image_is_encoded_once_and_nothing_is_asked_twice():
    found = run(OPENING + "A bench is there. A bench is near a green bus.", "bench green", "red")
    found.checker.examine(found.witness, found.caption)
    assert len(found.checker.vlm.looks) == 2  # the image, and the grey picture
    assert len(found.checker.vlm.asked) == len(set(found.checker.vlm.asked))


def test_broken_text_is_mended_or_never_shown_to_the_model():
    assert run("Sure! Here is a caption: A green bus waits.", "green", "red").text == "A red bus waits."
    refusal = run("I'm sorry, but I can't help with that.")
    assert (refusal.examination.is_broken, refusal.checker.vlm.looks) == (True, [])
    assert refusal.result.doubt > 0.9


def test_a_model_on_a_server_is_asked_for_its_objections():
    assert run("A green bus waits.", vlm=Critic("green", "bright red")).text == "A bright red bus waits."
    assert run(OPENING + "A bench is there.", vlm=Critic("bench")).text == OPENING.strip()
    assert not run("A green bus waits.", vlm=Critic()).doubted
    granted = run(OPENING + "A cat sleeps near the bench.", vlm=Critic("bench"))
    assert (granted.text, granted.doubted["bench"].fix.new) == (granted.caption, "")
    small = Critic("green")
    small.critique = lambda caption: None
    assert list(run("A green bus waits.", vlm=small).doubted) == ["green"]


def test_another_language_is_checked_only_by_a_model_that_reads_it():
    caption, critic = "Un chat noir dort sur un canapé.", Critic("noir")
    assert (run(caption).result.doubt, run(caption).result.note) == (None, "not checked: not in English")
    critic.multilingual = True
    assert run(caption, vlm=critic).result.doubt > 0.5


WORDS = [
    "a",
    "An",
    "the",
    "two",
    "on",
    "with",
    "and",
    "green",
    "cat",
    "bench",
    "sits",
    "left",
    ",",
    ".",
    "**",
    "\n",
    "'s",
    "(",
    '"',
    "Anna",
    "42",
    "🦉",
]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(WORDS), max_size=16))
def test_any_text_gives_fixes_that_apply_and_keep_names(pieces):
    found = run(" ".join(pieces), "green bench left", "red lamp right", confidence=0)
    assert ("Anna" in found.text) == ("Anna" in pieces)
    assert all(claim.doubted or not claim.fix for claim in found.result.claims)
