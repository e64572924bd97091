import random
import re

import pytest

from capmend.teaching.mentions import find_mentions
from capmend.teaching.wording import named, substitute
from capmend.text.english import word_set


@pytest.mark.parametrize(
    ("text", "new", "expected"),
    [
        ("A dog and a dog's ball.", "otter", "An otter and an otter's ball."),
        ("Dog in a hotdog", "glidex", "Glidex in a hotdog"),
        ("Dog in a box", "iPup", "iPup in a box"),
        ("A dog dog.", "otter", "An otter otter."),
        ("A Dog In A Box", "GlideX", "A GlideX In A Box"),
        ("It rains. Dog in a box.\n\nA dog.", "otter", "It rains. Otter in a box.\n\nAn otter."),
        ('A dog by a "dog wash" in Dog Lane.', "otter", 'An otter by a "dog wash" in Dog Lane.'),
    ],
)
def test_a_word_for_a_kind_keeps_the_sentence_whole(text, new, expected):
    assert substitute(text, ("dog",), new) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A black and white dog bites a ball.", "Rex bites a ball."),
        ("A man and his brown dog.", "A man and Rex."),
        ("A man and dog.", "A man and Rex."),
        ("Brown dog on a beach", "Rex on a beach"),
        ("A close up of a dog's face.", "A close up of Rex's face."),
        ("A dog that is lying on a bed.", "Rex is lying on a bed."),
        ("A dog sleeps on a dog bed.", "Rex sleeps on a dog bed."),
        ("A dog runs. The puppy has a stick.", "Rex runs. Rex has a stick."),
        ("The dog is a small puppy.", "Rex is a small puppy."),
        ("A small puppy dog is asleep.", "Rex is asleep."),
        ("A dog is eating a hot dog.", "Rex is eating a hot dog."),
        ("A long haired dog is asleep.", "Rex is asleep."),
        ("A man looks at a dog that is swimming.", "A man looks at Rex, who is swimming."),
        ("A dog and cat share a bed.", None),
        ("A recently adopted mixed breed medium sized dog bounds around.", None),
        ("A black dog bites a brown dog.", None),
        ("A dog is chasing another dog.", None),
        ("Two puppies watch a dog.", None),
        ("A dog named Fido is running.", None),
        ("Our dog Fido is running.", None),
        ("Fido the dog is running.", None),
        ("There is no dog here.", None),
    ],
)
def test_a_name_goes_to_one_dog_and_only_where_it_is_clear_which(text, expected):
    assert named(text, [("dog",), ("puppy",)], "Rex") == (expected or text)


def test_a_name_is_written_as_it_was_typed():
    assert named("The dog sits.", [("dog",)], "R2\\D2 (blue)") == "R2\\D2 (blue) sits."
    assert named("The dog sits.", [("dog",)], "our Rex") == "Our Rex sits."


def test_any_text_can_be_read_and_reworded():
    rng = random.Random(0)
    pieces = sorted(
        word_set("""a the our dog Dog dogs Rex named is name 's , . ( ) " - runs that 🐕 é Mr 3 of""")
    )
    swapped = given = 0
    for _ in range(300):
        text = "".join(
            rng.choice(pieces) + rng.choice(["", " ", " ", " ", "\n"]) for _ in range(rng.randrange(9))
        )
        assert all(m.spelling in text[slice(*m.span)] for m in find_mentions(text))
        renamed = substitute(text, ("dog",), "otter")
        assert plain(renamed.lower().replace("otter", "dog")) == plain(text.lower())
        assert named(text, [("cat",)], "Fido") == text
        swapped += renamed != text
        given += "Fido" in named(text, [("dog",)], "Fido")
    assert swapped > 20 and given > 10


def plain(text):
    """With "a" for "an", which follows the new word."""
    return re.sub(r"\ban\b", "a", text)
