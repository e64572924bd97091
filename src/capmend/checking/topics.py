"""Closed sets of words of which only one can be true in a place: colours, materials, numbers and sides."""

from typing import Literal

from capmend.text.english import COLOURS, word_set

Topic = Literal["colour", "material", "number", "side", ""]

NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
# The basic colour terms by which a small model calls each rarer colour. Both names are then true.
_CALLED = {
    "maroon": "red brown purple", "crimson": "red", "magenta": "pink purple", "violet": "purple blue",
    "navy": "blue black", "teal": "blue green", "turquoise": "blue green", "cyan": "blue",
    "silver": "gray white", "gold": "yellow orange brown", "blonde": "yellow brown gold white",
    "beige": "white brown gray yellow tan cream", "tan": "brown yellow", "khaki": "brown green tan",
    "cream": "white yellow",
}  # fmt: skip
_COLOURS = COLOURS | _CALLED.keys() | {"golden", "blond"}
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
