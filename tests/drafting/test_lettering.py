import random
import re
from types import SimpleNamespace

import pytest

from capmend.pipeline.lettering import read_text, unconfirmed, with_text, without
from capmend.vlm import Reply

BLIND = SimpleNamespace(ask=lambda questions: [-3.0] * len(questions))
CASES = [
    ("A chart showing sales from 2010 to 2015.", "A chart showing sales."),
    ("A chart showing the rainfall in the month of May 2019.", "A chart showing the rainfall."),
    ('A sign that reads "Open 9 to 5".', "A sign."),
    ("A bar chart titled 'Sales', with three bars.", "A bar chart."),
    ("A 1960s car is parked by a wall.", "A car is parked by a wall."),
    ("A pie chart. The largest slice is 45%. It has a legend.", "A pie chart. It has a legend."),
    ("A bus with the number 42 on it is parked.", "A bus is parked."),
    ("A 3D model of the dog's bowl and the cats' toys.", None),
    ("1. A dog\n2. A cat", None),
]


@pytest.mark.parametrize(("text", "expected"), CASES)
def test_what_is_not_confirmed_goes(text, expected):
    assert without(text, unconfirmed(BLIND, text)) == (expected or text)


def test_only_a_yes_confirms():
    view = SimpleNamespace(ask=lambda questions: [{"30": 2.0, "50": -2.0}.get(q[-4:-2]) for q in questions])
    assert unconfirmed(view, "Signs of 30, 50 and 70.") == {"50", "70"}


@pytest.mark.parametrize(("chance", "expected"), [(0.9, "NO ENTRY"), (0.1, "")])
def test_a_hesitant_reading_is_a_guess(chance, expected):
    reply = Reply('It says "NO ENTRY."', False, (0.9, chance, 0.1))
    assert read_text(SimpleNamespace(ask=lambda _: [3.0]), reply) == expected


def test_no_figure_survives_in_any_text():
    rng, words = random.Random(0), " ".join(text for text, _ in CASES[:-2]).split()
    for _ in range(100):
        text = " ".join(rng.choices(words, k=rng.randint(1, 14)))
        assert not re.search(r"\d(?![.)] )", without(text, unconfirmed(BLIND, text))), text


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("A red sign.", 'A red sign, with the text "NO ENTRY".'),
        ("A sign with white text.", 'A sign with white text that reads "NO ENTRY".'),
        ("A no entry sign.", "A no entry sign."),
    ],
)
def test_text_is_added_if_it_is_new(sentence, expected):
    assert with_text(sentence, "NO ENTRY") == expected
