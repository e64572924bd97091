"""The wording of the questions that a model is asked about a claim."""

from capmend.checking.topics import spelt
from capmend.text.english import article
from capmend.text.inflection import MASS, inflected
from capmend.text.tagging import Token


def inflected_name(name: str, plural: bool) -> str:
    first, space, last = name.rpartition(" ")
    return first + space + (last and inflected(last, "NNS" if plural else "NN"))


def are_there(number: str, name: str) -> str:
    if spelt(number) == "one":
        return f"Is there only one {inflected_name(name, plural=False)} in the image?"
    return is_there(f"{number} {inflected_name(name, plural=True)}", plural=True)


def is_there(name: str, plural: bool, countable: bool = True) -> str:
    if plural:
        return f"Are there {name} in the image?"
    countable &= name.rpartition(" ")[2] not in MASS
    return f"Is there {f'{article(name)} ' * countable}{name} in the image?"


def as_asked(word: str, like: Token) -> str:
    """A question has "running" where the caption has "runs"."""
    if like.tagged("VVZ", "VVB", "VVI", "VVG"):
        return inflected(word, "VBG")
    return inflected(word, "VBN") if like.tagged("VV") and word != like.word else word
