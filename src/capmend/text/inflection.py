"""The other forms of an English word, from LemmInflect's dictionary."""

from functools import lru_cache

from capmend.text.english import FUNCTION_WORDS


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


def inflected(verb: str, tag: str) -> str:
    """A verb in the form that a Penn tag names: "runs" and VBG give "running"."""
    from lemminflect import getInflection, getLemma

    return str(getInflection(getLemma(verb, "VERB")[0], tag)[0])


def can_be(part: str, word: str) -> bool:
    """`part` is a Universal tag, such as ADJ or VERB."""
    from lemminflect import getAllLemmas

    return part in getAllLemmas(word)
