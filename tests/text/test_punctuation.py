import random

from capmend.text.punctuation import learn_marks, punctuate
from capmend.text.tokenizer import tokenize

REPORTS = [
    f"{part}: {look} rust, no cracks. Paint is {paint}."
    for part in ("Valve", "Pipe", "Flange")
    for look in ("light", "heavy", "some")
    for paint in ("intact", "peeling")
]


def test_a_collections_marks_come_back_between_new_pairs_of_words_too():
    marks = learn_marks(REPORTS)
    assert (
        punctuate("Pipe deep rust no cracks paint is new.", marks)
        == "Pipe: deep rust, no cracks. Paint is new."
    )
    assert all(punctuate(report, marks) == report for report in REPORTS)
    assert punctuate("Pipe deep rust no cracks", marks, start=len("Pipe ")) == "Pipe deep rust, no cracks"


def test_a_pair_overrules_a_word_and_a_slip_teaches_nothing():
    marks = learn_marks([*REPORTS, *["Rust stains here."] * 2, "A, bolt."])
    assert punctuate("A bolt with rust stains and rust everywhere", marks) == (
        "A bolt with rust stains and rust, everywhere"
    )


def test_the_words_never_change():
    marks, rng = learn_marks(REPORTS), random.Random(0)
    words = [*tokenize(" ".join(REPORTS[:8])), "iPhone", "(old)", "3.5", "Anna's", "猫"]
    for _ in range(200):
        text = " ".join(rng.choices(words, k=rng.randint(0, 9)))
        assert tokenize(punctuate(text, marks)) == tokenize(text)
