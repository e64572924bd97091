import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from capmend.checking.claims import find_claims
from capmend.checking.deletion import trailing_parts, without_modifier, without_phrase, without_predicate
from capmend.checking.repairs import delete
from capmend.text.diff import apply


def marked(sentence):
    """The sentence, and the span that stars enclose."""
    start, end = (match.start() for match in re.finditer(r"\*", sentence))
    return sentence.replace("*", ""), (start, end - 1)


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("A dog on a beach with a *kite*.", "A dog on a beach."),
        ("A man with a *hat* rides a horse.", "A man rides a horse."),
        ("There is a *cup*, a fork, and a knife.", "There is a fork and a knife."),
        ("There is a cup, a *fork*, and a knife.", "There is a cup and a knife."),
        ("There is a cup, a fork, and a *knife*.", "There is a cup and a fork."),
        ("There are two *cups* and a plate.", "There is a plate."),
        ("A *cup* and a plate are on the table.", "A plate is on the table."),
        ("A cup and a *plate* are on the table.", "A cup is on the table."),
        ("We see a lamp on the *table* and a chair.", "We see a lamp and a chair."),
        ("The room has a sofa with a *cushion* on it.", "The room has a sofa."),
        ("A *bench* is on the left, and a tree grows behind the house.", "A tree grows behind the house."),
        ("A dog runs, while a *cat* watches.", "A dog runs."),
        ("The boy is holding a *banana* and smiling.", "The boy is smiling."),
        ("The boy is sitting and is eating a *banana*.", "The boy is sitting."),
        ("A cat is sleeping on a *bed*.", "A cat is sleeping."),
        ("Near the *bench*, a man waits.", "A man waits."),
        ("There is a vase on the left side of the *table*.", "There is a vase."),
        (
            "The street is busy, with several *cars* parked nearby, adding to the noise.",
            "The street is busy.",
        ),
        ("A *handbag* lies on the ground, possibly left by the rider.", ""),
        ("The bowl is placed on a *table*.", ""),
        ("cat, *sofa*, green eyes, indoors", "cat, green eyes, indoors"),
        ("*sofa*, cat, green eyes", "cat, green eyes"),
        ("A cup, a *newspaper* and a laptop lie on a desk.", "A cup and a laptop lie on a desk."),
        ("A close-up of a *dog* with green eyes and a pink nose.", ""),
        ("The boys play, with one of them holding a *bat*.", "The boys play."),
        ("A man is standing behind them near one of two *chairs*.", "A man is standing behind them."),
        ("A man is holding a *knife*, while a girl stands in front of him.", None),
        (
            "There is a sink, and items like cups, a vase, and a *bowl* can be seen.",
            "There is a sink, and items like cups and a vase can be seen.",
        ),
        (
            "There are toys on the court, including a few *cars* and a couple of apples.",
            "There are toys on the court, including a couple of apples.",
        ),
        ("Both carry bags, with the man's being red and the *woman*'s being black.", None),
        (
            "They sit, with one person on the left side of the *bench* and the other on the right.",
            "They sit, with one person on the left side and the other on the right.",
        ),
        ("The clock has a face with Roman *numerals* and a hand.", "The clock has a face with a hand."),
        ("The *tiles* on the floor and walls are beige and the toilet and sink are white.", None),
        (
            "The combination of the *blossoms* and the red light creates a calm mood.",
            "The red light creates a calm mood.",
        ),
        (
            "There are people, some standing close to the man with the *scissors* and others further away.",
            "There are people, some standing close to the man and others further away.",
        ),
        ("There is a cup , a fork , and a *knife* .", "There is a cup and a fork ."),
        ("A BUS WITH A *LADDER*", "A BUS"),
    ],
)
def test_a_thing_goes_and_english_is_left(sentence, expected):
    text, span = marked(sentence)
    assert without_phrase(text, span[0]) == expected


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("*Three* dogs run.", "Dogs run."),
        ("A *blue* owl sits.", "An owl sits."),
        ("A *black* and white dog.", "A white dog."),
        ("A black and *white* dog.", "A black dog."),
        ("An *old*, red bus.", "A red bus."),
        ("A very *large* apple.", "An apple."),
        ("The seat is *black*.", None),
    ],
)
def test_a_claim_is_made_vaguer(sentence, expected):
    assert without_modifier(*marked(sentence)) == expected


def test_shortening_drops_whole_phrases():
    parts = trailing_parts("A cat is sleeping on a bed, while a dog waits by the door.")
    assert parts[-2:] == ["A cat is sleeping on a bed.", "A cat is sleeping."]
    parts = trailing_parts("My tabby cat is looking straight at the camera with green eyes.")
    assert parts[0] == "My tabby cat is looking straight at the camera."
    assert "My tabby cat is looking." not in parts


def test_a_claim_is_deleted_from_its_caption():
    caption = "A dog runs.\n\nA bench is here. The sky is blue."
    edits = {
        caption[slice(*claim.span)]: delete(caption, claim.span) for claim in find_claims(caption).claims
    }
    assert apply(caption, [edits["bench"]]) == "A dog runs.\n\nThe sky is blue."
    assert apply(caption, [edits["blue"]]) == "A dog runs.\n\nA bench is here."
    assert delete("A dog.", (2, 5)) is None


WORDS = [
    "a",
    "the",
    "dog",
    "cups",
    "red",
    "two",
    "and",
    ",",
    "on",
    "of",
    "with",
    "is",
    "are",
    "holding",
    "which",
    "there",
    "it",
]


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(WORDS), min_size=1, max_size=12))
def test_no_cut_fails_or_brings_in_a_content_word(words):
    sentence = " ".join(words) + "."
    for match in re.finditer(r"\w+", sentence):
        cuts = without_phrase(sentence, match.start()), without_predicate(sentence, match.start())
        for new in (*cuts, without_modifier(sentence, match.span()), *trailing_parts(sentence)):
            assert set(re.findall(r"\w+", (new or "").lower())) <= {*words, "is", "are", "and", "an", "a"}
