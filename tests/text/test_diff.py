import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from capmend.results import Edit
from capmend.text.diff import apply, chain, diff
from capmend.text.spans import find_words, protected, sentences
from capmend.text.splicing import restore, splice
from capmend.text.tokenizer import tokenize

KNOWN = {
    "dog",
    "runs",
    "beach",
    "red",
    "orange",
    "car",
    "holds",
    "phone",
    "woman",
    "man",
    "hat",
    "golden",
    "gate",
}
PIECES = [
    "a",
    "An",
    "dog",
    "red",
    "orange",
    "on",
    "man's",
    "isn't",
    ",",
    ".",
    "-",
    "(",
    ")",
    '"',
    "½",
    "İ",
    "€5",
]
KEPT = ["Anna", "iPhone 15", "42", "🐶", "東京", "ohwx"]
texts = st.lists(st.sampled_from([*PIECES, *KEPT, " ", " ", " ", "\n"]), max_size=14).map("".join)
quick = settings(max_examples=60, deadline=None, derandomize=True)


@pytest.mark.parametrize(
    "parts",
    [
        ["A dog runs.", "it barks!", "Why?"],
        ["Dr. Who and J. Smith meet at 5.30 in the U.S. capital ."],
        ['A sign says "Stop. Go".', "It is red"],
        ["a dog on a\nbed"],
        ["犬が走る。", "猫が寝る。"],
    ],
)
def test_sentences(parts):
    text = " " + "  ".join(parts) + "\n"
    assert [text[start:end] for start, end in sentences(text)] == parts


def test_lines_are_sentences():
    assert sentences("a dog\r\na cat") == [(0, 5), (7, 12)]


def test_words_lie_where_they_were_typed():
    text = "İt isn’t ½ (big), Anna’s co\u00adop 🐶 €5"
    typed = ["İt", "is", "n’t", "½", "(", "big", ")", "Anna", "’s", "co\u00adop", "€", "5"]
    assert [text[word.start : word.end] for word in find_words(text)] == typed


def test_every_word_of_awkward_real_captions_is_found(shared):
    for line in (shared / "scoring" / "tokenizer-cases.jsonl").read_text().splitlines()[::10]:
        text = json.loads(line)["raw"]
        assert all(word.start < word.end for word in find_words(text)), text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Anna holds a red iPhone 15 in 東京", ["anna", "iphone", "15", "東京"]),
        ("Golden Gate on a Red car", ["golden", "gate", "red"]),
        ('Red car with "dog" on it', ["dog"]),
        ("A Dog On A Beach", []),
        ("A DOG RUNS", []),
        ("Red car, I think", ["i", "think"]),
    ],
)
def test_protected_words(text, expected):
    words = find_words(text)
    assert [
        word.token for word, kept in zip(words, protected(text, words, KNOWN), strict=True) if kept
    ] == expected


@pytest.mark.parametrize(
    ("text", "first", "last", "tokens", "expected"),
    [
        ("An orange car.", 1, 2, ["red"], "A red car."),
        ("Red car", 0, 1, ["orange"], "Orange car"),
        ("a red orange", 1, 2, [], "an orange"),
        ("A dog, with a dog.", 2, 5, [], "A dog."),
        ("A dog on a dog, runs", 2, 5, [], "A dog, runs"),
        ("A dog on a .", 4, 4, ["orange"], "A dog on an orange ."),
    ],
)
def test_splice(text, first, last, tokens, expected):
    assert splice(text, find_words(text), first, last, tokens) == expected


@pytest.mark.parametrize(
    ("original", "rewritten", "expected"),
    [
        ("A red  car ,  on a beach!", "a orange car on the beach", "An orange  car ,  on the beach!"),
        ("Dog runs", "a dog runs on a beach", "A dog runs on a beach"),
        (
            "Anna holds her iPhone 15 on a car.",
            "a woman holds a phone on a beach",
            "Anna holds her iPhone 15 on a beach.",
        ),
        ("ohwx, the dog runs", "a dog runs", "ohwx, a dog runs"),
        ("the man hat 🐶, 42", "the man 's red hat", "the man's red hat 🐶, 42"),
        ("A DOG RUNS", "a <unk> man runs", "A MAN RUNS"),
    ],
)
def test_restore(original, rewritten, expected):
    assert restore(original, rewritten.split(), KNOWN) == expected


@quick
@given(
    st.lists(st.sampled_from(PIECES + KEPT), max_size=10),
    st.lists(st.sampled_from(["a", "on", *sorted(KNOWN)])),
)
def test_protected_words_survive_any_rewrite(pieces, tokens):
    original = " ".join(pieces)
    assert restore(original, tokenize(original), KNOWN) == original
    assert all(word in restore(original, tokens, KNOWN) for word in KEPT if word in pieces)


def test_diff_is_by_whole_words():
    edits = diff("A red dog runs.", "A read dog.")
    assert [(edit.span, edit.old, edit.new) for edit in edits] == [
        ((2, 5), "red", "read"),
        ((9, 14), " runs", ""),
    ]


@quick
@given(texts, texts)
def test_a_diff_applies(original, new):
    assert apply(original, diff(original, new)) == new


@quick
@given(texts, st.lists(st.tuples(st.integers(0, 40), st.integers(0, 6), texts), max_size=4))
def test_chained_edits_equal_edits_made_one_by_one(original, changes):
    current, edits = original, []
    for start, length, new in changes:
        start, end = min(start, len(current)), min(start + length, len(current))
        edits = chain(original, edits, Edit(span=(start, end), old=current[start:end], new=new, confidence=1))
        current = current[:start] + new + current[end:]
    assert apply(original, edits) == current


def test_an_edit_of_another_text_is_refused():
    with pytest.raises(ValueError, match="does not fit"):
        apply("a cat", diff("a dog", "a hen"))
