import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from capmend.checking.cuts import endings
from capmend.checking.draft import Draft
from capmend.checking.gate import Gate
from capmend.results import Fix
from capmend.text import parsing
from capmend.text.diff import apply
from capmend.text.parsing import parse

OPENING = "A view.\n"  # the first sentence of a caption is never cut whole


def marked(text):
    """The text, the span in angle brackets, and the spans in braces, which are believed."""
    plain, spans = "", {"<": [], "{": []}
    for piece in re.split(r"(<.*?>|\{.*?\})", text):
        if piece[:1] in spans:
            spans[piece[0]].append((len(plain), len(plain) + len(piece) - 2))
            piece = piece[1:-1]
        plain += piece
    return plain, spans["<"][0], spans["{"]


def fixed(text, fix):
    return fix and text[: fix.span[0]] + fix.new + text[fix.span[1] :]


def cut(text, score=None):
    caption, span, believed = marked(OPENING + text)
    result = fixed(caption, Gate(caption, believed, score).cut(span))
    return result and result[len(OPENING) :]


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("A dog on a beach with a <kite>.", "A dog on a beach."),
        ("A man with a <hat> rides a horse.", "A man rides a horse."),
        ("There is a <cup>, a fork, and a knife.", "There is a fork and a knife."),
        ("There is a cup, a <fork>, and a knife.", "There is a cup and a knife."),
        ("There is a cup, a fork, and a <knife>.", "There is a cup and a fork."),
        ("Here are a horse, a cow and a <pig>.", "Here are a horse and a cow."),
        ("There is a cup, a pan, a fork, and a <knife>.", "There is a cup, a pan, and a fork."),
        ("There is a cup , a fork , and a <knife> .", "There is a cup and a fork ."),
        ("There are two <cups> and a plate.", "There is a plate."),
        ("There are two pieces of bread and <carrots>.", "There are two pieces of bread."),
        ("There is a <cup> and plate on the desk.", "There is a plate on the desk."),
        ("There is a <lamp> on the left and a clock on the right.", "There is a clock on the right."),
        ("A <cup> and a plate are on the table.", "A plate is on the table."),
        ("A cup and a <plate> are on the table.", "A cup is on the table."),
        ("A cup, a <newspaper> and a laptop lie on a desk.", "A cup and a laptop lie on a desk."),
        ("We see a lamp on the <table> and a chair.", "We see a lamp and a chair."),
        ("The room has a sofa with a <cushion> on it.", "The room has a sofa."),
        ("A <bench> is on the left, and a tree grows behind the house.", "A tree grows behind the house."),
        ("A dog runs, while a <cat> watches.", "A dog runs."),
        ("The boy is holding a <banana> and smiling.", "The boy is smiling."),
        ("The boy is sitting and is eating a <banana>.", "The boy is sitting."),
        ("A cat is sleeping on a <bed>.", "A cat is sleeping."),
        ("A man sits on a <bench> in a park.", "A man sits in a park."),
        ("Near the <bench>, a man waits.", "A man waits."),
        ("There is a vase on the left side of the <table>.", "There is a vase."),
        ("The street is busy, with <cars> parked nearby, adding to the noise.", "The street is busy."),
        ("The boys play, with one of them holding a <bat>.", "The boys play."),
        ("A <handbag> lies on the ground, possibly left by the rider.", ""),
        ("The bowl is placed on a <table>.", ""),
        ("The seat is <black>.", ""),
        ("<Three> dogs run on a beach.", "Dogs run on a beach."),
        ("A <blue> owl sits.", "An owl sits."),
        ("A <black> and white dog.", "A white dog."),
        ("A black and <white> dog.", "A black dog."),
        ("An <old>, red bus.", "A red bus."),
        ("A very <large> apple.", "An apple."),
        ("A bright <red> bus waits.", "A bus waits."),
        ("A cat with <green> eyes lies on a bed.", "A cat lies on a bed."),
        ("The cat sleeps on a <sofa> while a bicycle leans.", "The cat sleeps while a bicycle leans."),
        ("The cat <sleeps on a sofa> while a bicycle leans on the wall.", "A bicycle leans on the wall."),
        ("A <man> in a creek throwing a rock.", ""),
        ("cat, <sofa>, green eyes, indoors", "cat, green eyes, indoors"),
        ("<sofa>, cat, green eyes", "cat, green eyes"),
        ("cat, green eyes, <sofa>", "cat, green eyes"),
        ("cat, <red> {sofa}, indoors", "cat, sofa, indoors"),
        ("- A dog runs.\n- A <bench> is here.\n- The sky is blue.", "- A dog runs.\n- The sky is blue."),
        ("**Scene:** A <bench> is here. The sky is blue.", "**Scene:** The sky is blue."),
        ("**Scene:** A <blue> owl sits.", "**Scene:** An owl sits."),
        ("A dog runs.\n\nA <bench> is here. The sky is blue.", "A dog runs.\n\nThe sky is blue."),
    ],
)
def test_a_false_word_goes_and_english_is_left(sentence, expected):
    assert cut(sentence) == expected


@pytest.mark.parametrize(
    "sentence",
    [
        "The {bowl} is placed on a <table>.",
        "A dog and a <cat> play with each other.",
        "A man holds a <knife>, while a girl stands in front of him.",
        "There are <whiskers> and paws.",
        "Green grass with a <ball>.",
        "A plant in a <cream>\u2011colored pot.",
        "The {cat} sits on a <mat> while a {bicycle} leans on the wall.",
        "A <bench> stands on the left. It is empty.",
        "A <bench> stands on the left. A tree grows behind it.",
        "A man walks with two <dogs>. They are brown.",
        "A man stands near a <bench>. The sky is blue. The bench is empty.",
        "The combination of the <blossoms> and the light creates a calm mood.",
        "A cup is on the dining or kitchen <table>.",
        "There are people by the plane, likely <passengers> or staff.",
        "A <bench> stands in Hyde Park.",
        "On the <table> is a cup.",
        "1. A dog runs.\n2. A <bench> is here.\n3. The sky is blue.",
    ],
)
def test_a_doubtful_cut_is_not_made(sentence):
    assert cut(sentence) is None


def test_the_opening_sentence_stays():
    assert Gate("A dog runs. The sky is blue.").cut((2, 5)) is None


def test_the_language_model_decides_whether_a_verb_can_stand_alone():
    calls = []

    def scorer(unlikely):
        def score(texts):
            calls.append(texts)
            return [-len(text.split()) - 10.0 * text.endswith(unlikely) for text in texts]

        return score

    sentence = "We see a {dog} playing with a <ball>."
    assert cut(sentence) is None
    assert cut(sentence, scorer("nothing")) == "We see a dog playing."
    assert cut(sentence, scorer("playing.")) == "We see a dog."
    assert cut(sentence, scorer(("playing.", "dog."))) is None
    assert len(calls) == 3


@pytest.mark.parametrize(
    ("sentence", "new", "expected"),
    [
        ("A <red> bus.", "orange", "An orange bus."),
        ("<Red> buses wait.", "blue", "Blue buses wait."),
        ("Two <kittens> sleep.", "puppy", "Two puppies sleep."),
        ("Two <dogs> wait.", "person", "Two people wait."),
        ("A man is <standing> on a rock.", "squat", "A man is squatting on a rock."),
        ("A man <stands> on a rock.", "sitting", "A man sits on a rock."),
        ("A dog runs past a <fence>.", "snow", "A dog runs past snow."),
        ("A dog runs on <sand>.", "beach", None),
        ("<A dog> runs on a beach.", "two dogs", "Two dogs run on a beach."),
        ("<A> dog is on a beach.", "two", "Two dogs are on a beach."),
        ("There are <two> cups on a desk.", "one", "There is one cup on a desk."),
        ("<Two> dogs run.", "three", "Three dogs run."),
        ("A man walks <a dog>.", "two dogs", "A man walks two dogs."),
        ("<Two> dogs play with each other.", "one", None),
        ("<A dog> runs with its ball.", "two dogs", None),
        ("<A dog> runs and is wet.", "two dogs", None),
        ('A sign says "<STOP>".', "SLOW", 'A sign says "SLOW".'),
        ("A cup is <on> a table.", "under", "A cup is under a table."),
        ("A <black>-and-white cat.", "red", None),
    ],
)
def test_a_swap_is_made_grammatical(sentence, new, expected):
    caption, span, _ = marked(sentence)
    assert fixed(caption, Gate(caption).swap(span, new)) == expected


def test_shortening_drops_whole_phrases():
    def shorter(sentence):
        return [ending.made(sentence) for ending in endings(parse(sentence)) if ending.safe]

    parts = shorter("A cat is sleeping on a bed, while a dog waits by the door.")
    assert parts[-2:] == ["A cat is sleeping on a bed.", "A cat is sleeping."]
    assert shorter("My cat is looking at the camera with green eyes.") == ["My cat is looking at the camera."]


def test_only_the_sentence_at_hand_and_the_next_are_parsed(monkeypatch):
    caption = " ".join(f"A dog number {n} runs near a bench." for n in range(200))
    tagged, tag = [], parsing.tag
    monkeypatch.setattr(parsing, "tag", lambda text: tagged.append(text) or tag(text))
    start = caption.index("bench", len(caption) // 2)
    assert Gate(caption).cut((start, start + 5)).new == ""
    assert len(tagged) <= 3


def test_a_draft_takes_fixes_of_the_original():
    caption = "A red bus waits near a bench. A cat is here. A cup is here."
    draft, gate = Draft(caption), Gate(caption)

    def span(word):
        return re.search(word, caption).span()

    assert draft.take(gate.cut(span("cat")), 0.9)
    assert draft.take(gate.swap(span("red"), "orange"), 0.8)
    assert draft.take(gate.cut(span("cup")), 0.7)
    assert not draft.take(Fix(span=span("red"), new="blue"), 1.0)
    assert not draft.take(Fix(span=(0, len(caption)), new=""), 1.0)
    assert draft.text == apply(caption, draft.edits) == "An orange bus waits near a bench."
    assert [edit.confidence for edit in draft.edits] == [0.8, 0.7]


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
    "**",
    "(",
]


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(WORDS), min_size=1, max_size=12), st.integers(0, 11))
def test_no_cut_fails_or_loses_a_believed_word_or_brings_in_another(words, believed):
    caption = OPENING + " ".join(words) + "."
    spans = [match.span() for match in re.finditer(r"\w+", caption)]
    kept = spans[believed % len(spans)]
    gate, draft = Gate(caption, [kept], lambda texts: [0.0] * len(texts)), Draft(caption)
    for span in spans:
        gate.swap(span, "two")
        if fix := gate.cut(span):
            draft.take(fix, 1.0)
            left = re.findall(r"\w+", fixed(caption, fix).lower())
            assert set(left) <= {*words, "view", "is", "are", "and", "an", "a"}
            assert caption[slice(*kept)] not in ("dog", "cups", "red") or caption[slice(*kept)] in left
    assert draft.text.strip()
