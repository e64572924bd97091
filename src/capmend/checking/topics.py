"""Closed sets of words of which only one can be true in a place: colours, materials, numbers and sides."""

import math
from typing import Literal

from PIL import ImageColor

from capmend.text.english import COLOURS, word_set

Topic = Literal["colour", "material", "number", "side", ""]

NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
# Each has its value in CSS under its own name, or under the name given here.
_SHADES = {"golden": "gold", "cream": "ivory", "blonde": "khaki", "blond": "khaki", "brown": "saddlebrown"}
# The basic colour terms by which a small model calls each rarer colour. Both names are then true.
_CALLED = {
    "maroon": "red brown purple", "crimson": "red", "magenta": "pink purple", "violet": "purple blue",
    "navy": "blue black", "teal": "blue green", "turquoise": "blue green", "cyan": "blue",
    "silver": "gray white", "gold": "yellow orange brown", "blonde": "yellow brown gold white",
    "beige": "white brown gray yellow tan cream", "tan": "brown yellow", "khaki": "brown green tan",
    "cream": "white yellow",
}  # fmt: skip
_COLOURS = COLOURS | _SHADES.keys() | _CALLED.keys()
# The materials of the Flickr Material Database and of MINC (Bell et al. 2015), with their commonest kinds.
_MATERIALS = word_set("""
    brick carpeted ceramic fabric glass leather metal metallic paper plastic stone tiled wood wooden
    concrete marble steel iron wicker cardboard denim
""")
_OPPOSITE_SIDES = (("left", "right"), ("top", "bottom"), ("upper", "lower"), ("foreground", "background"))
_OPPOSITE_RELATIONS = (
    ("above", "below"), ("over", "under"), ("on", "under"), ("on", "beneath"), ("on", "underneath"),
    ("on top of", "under"), ("in front of", "behind"), ("inside", "outside"),
)  # fmt: skip
SIDES = frozenset(side for pair in _OPPOSITE_SIDES for side in pair)
MEMBERS: dict[Topic, frozenset[str]] = {
    "colour": frozenset(_COLOURS),
    "material": _MATERIALS,
    "number": frozenset(NUMBERS),
    "side": SIDES,
}


def topic_of(word: str) -> Topic:
    return next((topic for topic, words in MEMBERS.items() if word in words), "")


def spelt(word: str) -> str:
    """ "3" gives "three", and "a" gives "one"."""
    if word in ("a", "an"):
        return "one"
    return NUMBERS[int(word) - 1] if word.isascii() and word.isdigit() and 0 < int(word) <= 10 else word


def opposites(word: str) -> list[str]:
    pairs = _OPPOSITE_SIDES + _OPPOSITE_RELATIONS
    return [other for pair in pairs if word in pair for other in pair if other != word]


def is_also(word: str, other: str) -> bool:
    """Whether one colour may be called by the other's name, as maroon is called red."""
    return other in _CALLED.get(word, "").split() or word in _CALLED.get(other, "").split()


def difference(word: str, other: str) -> float | None:
    """How far apart two colours or two numbers are, from 0 to about 1: tan is easily taken for beige."""
    if {word, other} <= _COLOURS:
        first, second = (ImageColor.getrgb(_SHADES.get(each, each)) for each in (word, other))
        return math.dist(first, second) / math.hypot(255, 255)
    if {word, other} <= MEMBERS["number"]:
        return abs(math.log((NUMBERS.index(word) + 1) / (NUMBERS.index(other) + 1)))
    return None
