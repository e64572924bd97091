import pytest

from capmend.checking.checker import Checker
from capmend.checking.draft import Draft
from capmend.checking.enforcing import enforce
from capmend.checking.judge import default_judge
from capmend.pipeline.house_rules import RuleKeeper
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
    assert RuleKeeper(CHECKER, WITNESS, Rules(banned="cat"), [text]).edited(text) == expected


@pytest.mark.parametrize("text", ["A close up of a cat looking at the camera.", "A photo of a cat."])
def test_a_ban_never_cuts_what_the_picture_is_of(text):
    draft = Draft(text)
    assert enforce(CHECKER, WITNESS, draft, Rules(banned="cat"))
    assert draft.text == text


@pytest.mark.parametrize(
    ("free", "clipped"),
    [
        ("A young man wearing a space suit.", "A young man wearing a space."),
        ("A group of birds sitting on top of a tree.", "A group of birds sit on tree."),
    ],
)
def test_a_caption_that_the_search_clipped_is_passed_over(free, clipped):
    keeper = RuleKeeper(CHECKER, WITNESS, Rules(max_chars=30), [free])
    choices = [new for _, new in keeper.choices([clipped])]
    assert choices
    assert clipped not in choices
