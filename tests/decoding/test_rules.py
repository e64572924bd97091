import itertools
import random
import re

import pytest
import torch

from capmend.decoding.beam import SearchSettings, beam_search
from capmend.decoding.constraints import BONUS, compile_rules
from capmend.errors import CapmendError
from capmend.results import Rules
from capmend.text.english import DANGLING
from capmend.text.tokenizer import detokenize
from capmend.text.vocabulary import END, START, UNK, Vocabulary
from tests.decoding.bigram import Bigram

ENGLISH = {
    "<start>": {"a": 0.9, "<unk>": 0.01},
    "a": {"dog": 0.6, "owl": 0.2, "brown": 0.1, "<unk>": 0.05, "photo": 0.01, "dog-walker": 0.04},
    "photo": {"of": 1},
    "of": {"a": 1},
    "brown": {"dog": 0.9},
    "dog": {"runs": 0.8, "sleeps": 0.15, "<end>": 0.01},
    "owl": {"sleeps": 0.9},
    "dog-walker": {"runs": 1},
    "<unk>": {"runs": 0.5},
    "runs": {"on": 0.9, "<end>": 0.05},
    "sleeps": {"on": 0.6, "<end>": 0.3},
    "on": {"the": 0.9, "<end>": 0.1},
    "the": {"grass": 0.8, "beach": 0.2},
    "grass": {"<end>": 1},
    "beach": {"<end>": 1},
}


def caption(moves=ENGLISH, max_words=20, **rules):
    model, vocabulary = Bigram.of(moves)
    constraints = compile_rules(Rules(**rules), vocabulary)
    [[best]] = beam_search(model, model.context, SearchSettings(max_words=max_words), constraints=constraints)
    return constraints.write(best.tokens)


@pytest.mark.parametrize(
    ("rules", "text"),
    [
        ({}, "A dog runs on the grass."),
        ({"banned": ("GRASS", "", "zebra")}, "A dog runs on the beach."),
        ({"banned": ("Dog Runs",)}, "An owl sleeps on the grass."),
        ({"banned": ("dog", "an owl")}, None),
        ({"required": ("beach",)}, "A dog runs on the beach."),
        ({"required": ("beach", " brown  dog ", "")}, "A brown dog runs on the beach."),
        ({"required": ("an owl",)}, "An owl sleeps on the grass."),
        ({"required": ("glidex",)}, "A dog runs on the grass."),  # it is put in front afterwards
        ({"required": ("Beach",)}, "A dog runs on the Beach."),
        ({"prefix": "A Photo of"}, "A Photo of a dog runs on the grass."),
        ({"prefix": "An owl "}, "An owl sleeps on the grass."),
        ({"prefix": "ohwx,"}, "ohwx, a dog runs on the grass."),
        ({"prefix": "ohwx"}, "ohwx a dog runs on the grass."),
        ({"prefix": "ohwx, an owl"}, "ohwx, an owl sleeps on the grass."),
        ({"prefix": "a Zorb"}, "a Zorb runs on the grass."),
        ({"prefix": "On the beach.", "required": ("beach",)}, "On the beach. A dog runs on the grass."),
        ({"prefix": "A dog", "banned": ("dog runs",)}, "A dog sleeps on the grass."),
    ],
)
def test_rules(rules, text):
    written = caption(**rules)
    assert written == text if text else not re.search("dog|an owl", written.lower())


def test_words_are_written_in_their_usual_letter_case():
    vocabulary = Vocabulary(["iphone", "in", "paris", "a"])
    constraints = compile_rules(None, vocabulary, spellings={"iphone": "iPhone", "paris": "Paris"})
    assert constraints.write([4, 5, 6]) == "iPhone in Paris."
    assert constraints.write([7, 4]) == "An iPhone."


def test_a_caption_does_not_end_on_a_dangling_word():
    moves = {
        "<start>": {"dog": 1},
        "dog": {"with": 1},
        "with": {"<end>": 0.7, "hat": 0.3},
        "hat": {"<end>": 1},
    }
    assert caption(moves) == "Dog with hat."
    assert caption(max_words=5).split()[-1] != "the."


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"required": ("brown dog",), "banned": ("DOG",)}, "'brown dog' is required, but 'DOG' is banned"),
        ({"prefix": "A photo of", "banned": ("photo",)}, "prefix .* banned 'photo'"),
        ({"required": ("beach",), "max_chars": 5}, "needs 6 characters, over the limit of 5"),
        ({"prefix": "A photo of", "max_chars": 10}, "needs 13 characters"),
        ({"max_chars": -3}, "over the limit of -3"),
        ({"required": tuple("bcdefghij")}, "At most 8"),
    ],
)
def test_impossible_rules_are_named(rules, message):
    with pytest.raises(CapmendError, match=message):
        caption(**rules)


def test_a_decoder_may_have_more_words_than_the_default_rules_know():
    model, _ = Bigram.of(
        {"<start>": {"a": 1}, "dog": {}, "a": {"<end>": 0.6, "glidex": 0.4}, "glidex": {"<end>": 1}}
    )
    constraints = compile_rules(None, Vocabulary(["a", "dog"]))
    assert beam_search(model, model.context, SearchSettings(), constraints=constraints)[0][0].tokens == [4, 6]


def has(text, phrase):
    pattern = re.sub(r"\ban?\b", "an?", re.escape(phrase))
    return re.search(rf"(?<!\w){pattern}(?!\w)", text, re.IGNORECASE) is not None


def random_model(vocabulary, seed, images):
    size = len(vocabulary)
    return Bigram(
        (2 * torch.randn(images, size, size, generator=torch.Generator().manual_seed(seed))).log_softmax(2)
    )


def test_whatever_is_written_has_its_prefix_and_nothing_banned():
    vocabulary = Vocabulary(
        [
            "a",
            "an",
            "the",
            "dog",
            "owl",
            "red",
            "cat",
            "with",
            "on",
            "and",
            "runs",
            "t-shirt",
            "'s",
            "elephant",
        ]
    )
    phrases = [
        "dog",
        "Owl",
        "red cat",
        "a dog",
        "an owl",
        "cat runs",
        "shirt",
        "iPhone 15",
        "glidex",
        "with",
        "dog's",
        "St. Ives, UK",
        "🙂",
    ]
    refused = 0
    for seed in range(150):
        rng = random.Random(seed)
        rules = Rules(
            banned=tuple(rng.sample(phrases, rng.randint(0, 2))),
            required=tuple(rng.sample(phrases, rng.randint(0, 3))),
            prefix=rng.choice(["", "", "ohwx,", "The red", "Note. ", "a Zorb"]),
        )
        model = random_model(vocabulary, seed, 2)
        try:
            constraints = compile_rules(rules, vocabulary)
        except CapmendError:
            refused += 1
            continue
        settings = SearchSettings(beam=rng.randint(1, 3), max_words=9, length_penalty=rng.choice([0, 1]))
        for own in beam_search(model, model.context, settings, constraints=constraints, n_best=2):
            assert len({tuple(h.tokens) for h in own}) == len(own)
            for text in (constraints.write(h.tokens) for h in own):
                assert text.startswith(rules.prefix) and text.endswith("."), (rules, text)
                assert not any(has(text, phrase) for phrase in rules.banned), (rules, text)
                assert text[:-1].split()[-1] not in DANGLING and "<" not in text, (rules, text)
    assert refused < 70


@pytest.mark.parametrize("seed", range(12))
def test_a_wide_beam_finds_the_likeliest_caption_that_obeys(seed):
    vocabulary, rng = Vocabulary(["a", "owl", "red", "on"]), random.Random(seed)
    rules = Rules(banned=rng.choice(["red red", "on a", "owl on"]), required=rng.choice(["owl", "red"]))
    model, constraints = random_model(vocabulary, seed, 1), compile_rules(rules, vocabulary)
    chances = {}
    for ids in (ids for n in range(1, 5) for ids in itertools.product(range(UNK + 1, 8), repeat=n)):
        words = [vocabulary.words[i] for i in ids]
        text = detokenize(words)
        if words[-1] not in DANGLING and not has(text, rules.banned[0]):
            lacking = BONUS * (not has(text, rules.required[0]))
            chances[text.lower()] = model.table[0, [START, *ids], [*ids, END]].sum().item() - lacking
    settings = SearchSettings(beam=200, max_words=4, block_ngrams=0)
    [[best]] = beam_search(model, model.context, settings, constraints=constraints)
    assert constraints.write(best.tokens).lower() == max(chances, key=chances.get)
    assert best.score == pytest.approx(max(chances.values()), abs=1e-4)
