import pytest

from capmend.checking.checker import Checker
from capmend.checking.draft import Draft
from capmend.checking.enforcing import enforce
from capmend.checking.judge import default_judge
from capmend.pipeline.drafter import ruled
from capmend.results import Rules
from tests.teaching.conftest import image

CHECKER = Checker(None, None, default_judge())
WITNESS = CHECKER.witness(image("new", "cat", "street"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A close up of a cat looking up.", "A close up of an animal looking up."),
        ("A child with two cats.", "A child with two animals."),
    ],
)
def test_a_fresh_caption_takes_a_vaguer_word_before_a_cut(text, expected):
    assert ruled(CHECKER, WITNESS, text, Rules(banned="cat")) == expected


@pytest.mark.parametrize("text", ["A close up of a cat looking at the camera.", "A photo of a cat."])
def test_a_ban_never_cuts_what_the_picture_is_of(text):
    draft = Draft(text)
    assert enforce(CHECKER, WITNESS, draft, Rules(banned="cat"))
    assert draft.text == text


@pytest.mark.parametrize(
    ("text", "rules", "expected"),
    [
        ("A young man wearing a space suit.", Rules(max_chars=30), "A young man."),
        ("Two birds are sitting on top of a tree.", Rules(max_chars=30), "Two birds."),
        ("cat, sofa, lamp, green eyes", Rules(required="ohwx", max_chars=16), "cat, sofa, ohwx"),
        ("cat, sofa, lamp", Rules(banned="sofa", required="ohwx"), "cat, lamp, ohwx"),
        ("sofa, lamp, woman, man", Rules(neutral=True), "sofa, lamp, person"),
        ("A man on a horse.", Rules(neutral=True, max_chars=5), "A person on a horse."),
    ],
)
def test_a_fresh_caption_keeps_the_rules_that_it_can(text, rules, expected):
    assert ruled(CHECKER, WITNESS, text, rules) == expected
