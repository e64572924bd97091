import pytest

from capmend.decoding.constraints import compile_rules
from capmend.errors import CapmendError
from capmend.results import Rules
from capmend.text.rules import breaches, keeps, prefixed
from capmend.text.vocabulary import Vocabulary


@pytest.mark.parametrize(
    ("banned", "text", "found"),
    [
        ("dog", "A Dog-walker and the dog's bowl.", ["Dog-walker", "dog"]),
        ("ice-cream", "An ice  cream.", ["ice  cream"]),
        ("a owl", "An owl.", ["An owl"]),
        ("dog", "A hotdog.", []),
        ("man", "Two men, and a woman.", ["men"]),
        ("run", "He ran, and is running.", ["ran", "running"]),
    ],
)
def test_a_ban_names_its_places(banned, text, found):
    assert [text[slice(*breach.span)] for breach in breaches(Rules(banned=banned), text)] == found


def test_the_search_and_the_checker_agree_on_a_compound():
    rules = Rules(banned="dog", required="dog-walker")
    assert not keeps(rules, "A dog-walker.")
    with pytest.raises(CapmendError, match="banned"):
        compile_rules(rules, Vocabulary.count([["dog", "dog-walker"]], 1))


def test_every_broken_rule_is_named():
    found = breaches(Rules(required="Milo", prefix="Alt:", max_chars=5), "A cat.")
    assert [breach.rule for breach in found] == ["required", "prefix", "max_chars"]


def test_a_name_keeps_its_capital_behind_a_prefix():
    assert prefixed("A photo of", "Two dogs.") == "A photo of two dogs."
    assert prefixed("A photo of", "Anna.") == "A photo of Anna."
    assert prefixed("Alt text.", "Two dogs.") == "Alt text. Two dogs."
    assert prefixed("A sign with", "Wet Floor.") == "A sign with Wet Floor."


@pytest.mark.parametrize(
    ("sentence", "phrase"),
    [
        ("A person is standing on a rock.", "a person standing on a rock."),
        ("A boy jumps and waves.", "a boy jumping and waving."),
        ("There is a cat on a bed.", "a cat on a bed."),
        ("A room has two beds. It is dark.", "a room with two beds. It is dark."),
    ],
)
def test_a_noun_phrase_follows_a_prefix_that_calls_for_one(sentence, phrase):
    assert prefixed("A photo of", sentence) == f"A photo of {phrase}"
