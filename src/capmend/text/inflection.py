"""The other forms of an English word, from LemmInflect's dictionary."""

from functools import lru_cache

from capmend.text.english import FUNCTION_WORDS, word_set

#: Things that seldom follow "a" in COCO's and Flickr30k's training captions. The dictionary cannot tell:
#: it lists "dog" and "snow" alike, as nouns that may be uncountable.
MASS = word_set("""
    bread broccoli cement cheese clothing coffee concrete dirt equipment fog foliage food fruit fur furniture
    garbage graffiti grass gravel greenery hair hay ice icing luggage meat milk money mud paint pasta rain
    rice sand smoke snow sunlight traffic trash vegetation water wine wood
""")
_FINITE = (("is", "are"), ("was", "were"), ("'s", "'re"))  # the dictionary has "am" and "are" for one form


@lru_cache(maxsize=4096)
def inflections(word: str) -> frozenset[str]:
    """ "man" gives "men", and "ran" gives "running". A word that the dictionary lacks is taken for a noun."""
    from lemminflect import getAllInflections, getAllLemmas

    if word in FUNCTION_WORDS or not (word.isascii() and word.isalpha()):
        return frozenset([word])
    forms = {
        form
        for part, lemmas in getAllLemmas(word).items()
        for lemma in lemmas
        for spellings in getAllInflections(lemma, part).values()
        for form in spellings
    }
    return frozenset([word, *(forms or [word + ("es" if word.endswith(("s", "x", "ch", "sh")) else "s")])])


def inflected(word: str, tag: str) -> str:
    """A noun or verb in the form that a Penn tag names: "runs" and VBG give "running"."""
    from lemminflect import getInflection, getLemma

    if tag.startswith("NN") and word.endswith(("person", "people")):  # the dictionary prefers "persons"
        return word[: -len("person")] + ("people" if tag == "NNS" else "person")
    lemma = getLemma(word, "NOUN" if tag.startswith("NN") else "VERB")[0]
    return str(next(iter(getInflection(lemma, tag)), word))


def agreeing(verb: str, plural: bool) -> str:
    """A finite verb for a subject of that number: "runs" gives "run", and "ran" stays."""
    for forms in _FINITE:
        if verb in forms:
            return forms[plural]
    present = inflected(verb, "VBZ"), inflected(verb, "VB")
    return present[plural] if verb in present else verb


def can_be(part: str, word: str) -> bool:
    """`part` is a Universal tag, such as ADJ or VERB."""
    from lemminflect import getAllLemmas

    return part in getAllLemmas(word)
