import json
import random
import re
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from capmend.text.english import DANGLING, FUNCTION_WORDS, article
from capmend.text.tokenizer import detokenize, tokenize

# The right-hand sides are what Stanford's tokenizer gives.
CASES = [
    ("A dog runs.", "a dog runs"),
    ("a black-and-white t-shirt", "a black-and-white t-shirt"),
    ("The dog's ball isn't the dogs' ball", "the dog 's ball is n't the dogs ball"),
    ("He can’t, and cannot.", "he ca n't and can not"),
    ('A sign (red) says "STOP"!', "a sign -lrb- red -rrb- says stop"),
    ("Main St. at 10:30 a.m., etc.", "main st. at 10:30 a.m. etc."),
    ("Bus No. 5 says no. Then", "bus no. 5 says no then"),
    ("Plan B. The end of John F. Kennedy", "plan b the end of john f. kennedy"),
    ("$5.99, 50% off #1", "$ 5.99 50 % off # 1"),
    ("1 1/2 cups and/or ½", "1\u00a01/2 cups and/or 1/2"),
    ("a 'No Parking' sign", "a no parking sign"),
    ("rock 'n' roll at five o'clock", "rock 'n' roll at five o'clock"),
    ("a <unk> on AT&T's b&w van", "a <unk> on at&t 's b & w van"),
    ("**A café** — naïve…", "** a café ** naïve"),
    ("a😀b ball.during", "a b ball.during"),
    ("", ""),
    (" . ", ""),
]


@pytest.mark.parametrize(("text", "expected"), CASES)
def test_tokens(text, expected):
    assert " ".join(tokenize(text)) == expected


@pytest.mark.parametrize(
    "space", ["\r", "\r\n", "\n", "\t", "\u2028", "\u2029", "\x85", "\x0b", "\x0c", "\u00a0"]
)
def test_any_white_space_is_a_space(space):
    assert tokenize(f"a dog{space}runs, No.{space}5") == ["a", "dog", "runs", "no.", "5"]


def test_hard_coco_captions_differ_only_in_a_final_initial(shared):
    lines = (shared / "scoring" / "tokenizer-cases.jsonl").read_text(encoding="utf-8").split("\n")
    cases = [json.loads(line) for line in lines if line]
    wrong = [case for case in cases if " ".join(tokenize(case["raw"])) != case["ptb"]]
    assert len(wrong) <= 0.001 * len(cases)
    assert all(re.search(r" [a-z]\.$", case["ptb"]) for case in wrong)


@pytest.mark.skipif(not shutil.which("java"), reason="needs Java")
def test_agrees_with_stanford_on_jumbled_punctuation():
    official = pytest.importorskip("pycocoevalcap.tokenizer.ptbtokenizer").PTBTokenizer()
    pieces = [*"adsntAB15..,''\"--/():;!?&$%#*_’“”é", "dog", "The", "re", "100", *" " * 14]
    chance = random.Random(0)
    texts = [text for text, _ in CASES] + ["".join(chance.choices(pieces, k=6)) for _ in range(3000)]
    texts = [" ".join(text.split()) for text in texts]
    expected = official.tokenize(
        {i: [{"caption": text}, {"caption": "A dog"}] for i, text in enumerate(texts)}
    )
    wrong = [text for i, text in enumerate(texts) if " ".join(tokenize(text)) != expected[i][0]]
    assert len(wrong) <= 0.002 * len(texts), wrong


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text())
def test_any_text_gives_tokens_without_line_breaks_or_spaces(text):
    assert all(token and " " not in token and len(token.splitlines()) == 1 for token in tokenize(text))


def test_changing_the_result_does_not_change_the_next():
    tokenize("dog's").append("ball")
    assert tokenize("dog's") == ["dog", "'s"]


def test_long_runs_without_spaces_are_kept():
    assert tokenize("ab;" * 2000) == ["ab"] * 2000
    assert tokenize("कुत्ता" * 50) == ["कुत्ता" * 50]


@pytest.mark.parametrize(
    "text",
    [
        "A dog's ball.",
        "A man who can't swim and cannot run.",
        "A sign (red) for $5 at 50% off.",
        "A bus on main st.",
        "An owl with 1 1/2 wings.",
        "Vitamin a and an hour.",
        "T-shirts on a line.",
        "3d glasses.",
    ],
)
def test_detokenize_restores_what_people_write(text):
    assert detokenize(tokenize(text)) == text


def test_detokenize_options_and_agreement():
    tokens = ["a", "orange", "on", "an", "table"]
    assert detokenize(tokens) == "An orange on a table."
    assert detokenize(tokens, capital=False, full_stop=False) == "an orange on a table"
    assert (
        detokenize(["a", "old", "a", "inside", "view", "a", "underwater"])
        == "An old an inside view an underwater."
    )
    assert detokenize([]) == ""


@pytest.mark.parametrize(
    ("expected", "words"),
    [
        (
            "an",
            "owl Egg umbrella hour honest unusual unidentified uninformed x-ray SUV 8 18 80s urban",
        ),
        (
            "a",
            "dog horse unicorn uniform university european one-way utensil used urinal u-turn ewe 180 USB",
        ),
    ],
)
def test_article_goes_by_sound(expected, words):
    assert [word for word in words.split() if article(word) != expected] == []


def test_word_lists():
    assert {"a", "the", "and", "of", "with", "its"} <= DANGLING & FUNCTION_WORDS
    assert not {"on", "by", "her", "it", "up", "outside"} & DANGLING
    assert not {"dog", "two", "red"} & FUNCTION_WORDS
