"""Checking and repair, with the shipped judge and a scripted model that knows what its image holds."""

import re
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from capmend.checking.checker import Checker
from capmend.checking.enforcing import enforce
from capmend.checking.judge import THRESHOLD, ClaimJudge, default_judge
from capmend.checking.repairs import Draft, repair
from capmend.results import Rules
from capmend.text.diff import apply
from capmend.vision.features import Features

PICTURE = Image.new("RGB", (10, 10))


class Scripted:
    """Says a firm no to whatever names one of `absent`, and would write `instead` in its place."""

    size, multilingual = 8, False

    def __init__(self, absent, instead=""):
        self.absent, self.instead, self.asked, self.looks = set(absent.split()), instead.split(), [], 0

    def _false(self, text):
        return bool(self.absent & set(re.findall(r"\w+", text.lower())))

    def look(self, picture):
        self.looks += 1
        return self

    def ask(self, questions):
        self.asked += questions
        return [-12.0 if self._false(question) else 12.0 for question in questions]

    def score(self, texts):
        return [-9.0 if self._false(sequel) else -1.0 for _, sequel in texts]

    def suggest(self, beginnings, count):
        return [self.instead for _ in beginnings]


def run(caption, absent, instead="", trusted=(), vlm=None, judge=None):
    vlm = vlm or Scripted(absent, instead)
    checker = Checker(None, vlm, judge or default_judge())
    witness = checker.witness(Features("key", np.zeros(1), np.zeros((1, 1)), lambda _: PICTURE), trusted)
    examination = checker.examine(witness, caption)
    draft = repair(checker, witness, examination, THRESHOLD)
    assert apply(caption, draft.edits) == draft.text
    doubted = [claim.text for claim in examination.result().claims if claim.doubted]
    return SimpleNamespace(
        text=draft.text,
        edits=draft.edits,
        doubted=doubted,
        result=examination.result(),
        checker=checker,
        witness=witness,
    )


OPENING = "A young boy holds a kite in a wide green field under a cloudy sky. "


@pytest.mark.parametrize(
    ("rest", "absent", "expected"),
    [
        ("A bench is on the left. It is wooden. The sun shines.", "bench", "The sun shines."),
        ("A bench is on the left. A dog sleeps under it.", "bench", "A dog sleeps."),
        ("There is a table with a lamp on it.", "table", "There is a lamp."),
        ("A ball, a bat, and a glove lie nearby. The bat is old.", "bat", "A ball and a glove lie nearby."),
        ("Two goats are near. These animals are tame. The sun shines.", "goats", "The sun shines."),
        ("A vase adds charm to the room. The sun shines.", "vase", "The sun shines."),
        ("A vase stands near the sofa.", "vase", "There is a sofa."),
        ("He wears a hat and a scarf.", "hat", "He wears a scarf."),
        ("Three dogs watch him.", "three", "Dogs watch him."),
        ("He has an orange cap.", "orange", "He has a cap."),
    ],
)
def test_what_is_false_goes_with_what_refers_to_it(rest, absent, expected):
    assert run(OPENING + rest, absent).text == OPENING + expected


def test_a_wrong_word_gives_way_to_one_that_passes_the_same_check():
    assert run("A blue owl sits on a roof.", "blue", "orange").text == "An orange owl sits on a roof."
    assert run("A blue owl sits on a roof.", "blue orange", "orange").text == "An owl sits on a roof."


def test_a_subject_is_replaced_in_every_sentence_or_left_in_every_one():
    caption, weights = "A dog lies on a sofa. The dog is asleep.", default_judge().weights
    bold = ClaimJudge({**weights, "rival, read": {**weights["rival, read"], "constant": 0.0}})
    assert run(caption, "dog", "cat", judge=bold).text == "A cat lies on a sofa. The cat is asleep."
    left = run(caption, "dog")
    assert (left.text, left.doubted) == (caption, ["dog", "dog"])


def test_an_invented_thing_is_never_swapped_for_another():
    assert run(OPENING + "Behind him is a large tree.", "tree", "kite house").text == OPENING.strip()


def test_an_edit_is_as_sure_as_its_claim_is_doubted():
    mended = run(OPENING + "He wears a hat and a scarf.", "hat")
    (claim,) = [claim for claim in mended.result.claims if claim.doubted]
    assert [edit.confidence for edit in mended.edits] == [claim.doubt]
    assert mended.result.doubt >= claim.doubt
    assert 'Asked "Is there a hat in the image?", the model says no' in claim.reasons[0]


def test_what_cannot_be_repaired_stays_marked():
    mended = run("A zebra.", "zebra")
    assert (mended.text, mended.doubted) == ("A zebra.", ["zebra"])


def test_a_denial_is_false_where_the_thing_is_there_and_is_never_edited():
    assert run(OPENING + "There are no dogs.", "dogs").doubted == []
    wrong = run(OPENING + "There are no dogs.", "")
    assert (wrong.doubted, wrong.edits) == (["no dogs"], [])


@pytest.mark.parametrize("caption", ["There may be a bench.", "Mum trying the new diet, day one"])
def test_guesses_and_notes_are_not_wrong(caption):
    mended = run(caption, "bench mum diet day")
    assert (mended.doubted, mended.edits) == ([], [])


def test_no_cut_takes_a_name_or_a_date_with_it():
    mended = run(OPENING + "A bench stands where Anna sat in 2019.", "bench")
    assert (mended.doubted, mended.edits) == (["bench"], [])
    assert run(OPENING + "A bench faces a TV.", "bench tv").text == OPENING.strip()


def test_what_the_user_taught_is_believed():
    caption = OPENING + "An omnibus waits."
    assert run(caption, "omnibus").edits
    assert not run(caption, "omnibus", trusted={"omnibus"}).edits


def test_no_cut_guts_the_opening_or_loses_a_subject():
    assert not run("The image shows a man with a beard, holding a pole. He smiles.", "beard").edits
    assert not run(OPENING + "The fence has a gate. The sun shines.", "gate").edits


def test_a_thing_that_a_closer_look_finds_stays():
    class Shortsighted(Scripted):
        def look(self, picture):
            return self if picture.size == PICTURE.size else Scripted("scarf")

    mended = run(OPENING + "He wears a hat and a scarf.", "", vlm=Shortsighted("hat scarf"))
    assert (mended.text, mended.doubted) == (OPENING + "He wears a hat.", ["hat", "scarf"])
    assert mended.result.note == "left, as a closer look finds them: hat"


@pytest.mark.parametrize(
    "rest", ["He sits on the ground.", "Two cars race neck and neck.", "A flag adds a pop of color."]
)
def test_a_setting_or_an_idiom_is_never_cut(rest):
    assert not run(OPENING + rest, "ground neck pop").edits


def test_an_image_is_encoded_once_and_nothing_is_asked_twice():
    vlm = Scripted("zebra")
    first = run(OPENING + "He wears a hat.", "", vlm=vlm)
    first.checker.examine(first.witness, OPENING)
    assert vlm.looks == 1
    assert len(vlm.asked) == len(set(vlm.asked))


def test_another_language_is_checked_only_by_a_model_that_reads_it():
    caption = "Un chat noir sur un canapé."
    unread = run(caption, "chat").result
    assert (unread.doubt, unread.claims, unread.note) == (None, (), "not checked: not in English")
    vlm = Scripted("chat")
    vlm.multilingual = True
    read = run(caption, "", vlm=vlm)
    assert (read.doubted, read.text) == ([caption], caption)


CAT = "My fluffy tabby cat is looking straight at the camera with green eyes."


@pytest.mark.parametrize(
    ("caption", "rules", "expected"),
    [
        (CAT, Rules(max_chars=60), "My fluffy tabby cat is looking straight at the camera."),
        (CAT, Rules(required="ohwx"), f"ohwx, {CAT}"),
        (CAT, Rules(banned="fluffy"), CAT.replace("fluffy ", "")),
        (CAT, Rules(banned="eyes"), CAT.replace(" with green eyes", "")),
        ("A cat naps. It is grey. The sun is up.", Rules(max_chars=25), "A cat naps. It is grey."),
        ("A cat naps.", Rules(prefix="A photo of", required="photo"), "A photo of a cat napping."),
        ("cat, sofa, green eyes", Rules(required="ohwx"), "cat, sofa, green eyes, ohwx"),
        (CAT, Rules(banned="cat"), None),
        (CAT, Rules(max_chars=20), None),
        (CAT, Rules(required="a zebra"), None),
    ],
)
def test_house_rules_keep_the_captions_own_words_or_give_up(caption, rules, expected):
    checked, draft = run(caption, "zebra"), Draft(caption)
    broken = enforce(checked.checker, checked.witness, draft, rules)
    assert (draft.text, bool(broken)) == (expected or caption, expected is None)
