"""The little English grammar that capmend needs."""

import re
import unicodedata

from capmend.text.concreteness import concreteness
from capmend.text.token_rules import CLITICS


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


ARTICLES = word_set("a an the")
PERSONS = word_set("man woman boy girl person child baby lady guy kid")
ANIMALS = word_set("""
    dog puppy cat kitten horse pony cow sheep goat pig deer bear elephant zebra giraffe monkey lion tiger
    rabbit squirrel bird duck fish
""")  # the commonest in captions
POSTURES = word_set("sit stand lie lay")  # of a thing, these say only where it is: "a vase sits on a shelf"
COLOURS = word_set("red orange yellow green blue purple pink brown black white grey gray")
CONJUNCTIONS = word_set("and or but nor while whilst as because although if than when where whether")
POSSESSIVES = word_set("my your his her its our their whose")
PREPOSITIONS = word_set("""
    aboard about above across after against along alongside amid amidst among amongst around at atop before
    behind below beneath beside besides between beyond by down during for from in inside into like near next
    of off on onto out outside over past through throughout to toward towards under underneath until up upon
    via with within without
""")
_OTHER_FUNCTION_WORDS = word_set("""
    i me you he him she it we us they them this that these those there here who whom which what itself himself
    herself themselves some any each every another other both all such am is are was were be been being has
    have had do does did will would could should not very so too also just then
""")

#: Words that carry grammar, and name nothing that is in an image.
FUNCTION_WORDS = ARTICLES | CONJUNCTIONS | POSSESSIVES | PREPOSITIONS | _OTHER_FUNCTION_WORDS | set(CLITICS)

_NEED_AN_OBJECT = word_set("""
    of with to at for from into onto toward towards during among amongst amid amidst atop beside between
    against upon until via near next is are was were has have that which who every very & -lrb-
""")

#: Words on which a caption cannot end. Those that can also be adverbs or objects are left out, because "a man
#: looks on", "a train goes by" and "a dog beside her" are whole.
DANGLING = ARTICLES | CONJUNCTIONS | (POSSESSIVES - {"her"}) | _NEED_AN_OBJECT

# Articles and the like of the other languages that are commonest in Latin letters.
_FOREIGN = word_set(
    "un une una uno um uma ein eine een der das le les la el los las il de du des en et und y"
)
FOREIGN_SHARE = 0.4  # of a sentence's words that are not English, from which the sentence is not
LAST_LATIN = "\u024f"  # the end of Unicode's Latin Extended-B

# Beginnings whose spelling misleads, from counts of "a X" against "an X" in COCO's and Flickr30k's training
# captions. The longest that fits decides, and a full stop stands for the end of the word.
_ARTICLE_BEFORE = {
    **dict.fromkeys([*"aeiou8", "unid", "unim", "unin", "hono", "hour", "11.", "18.", "xbox"], "an"),
    **dict.fromkeys(word_set("eu ewe one. onesie u. uf uh uk uni uri us ute uti"), "a"),
    **{
        f"{letters}.": "an"
        for letters in word_set("f h l m n r s x htc lcd led lg mlb mma mp3 nba nfl nypd rc rv suv")
    },
}


def is_content(word: str) -> bool:
    """Whether a token can name something in an image."""
    return word not in FUNCTION_WORDS and word[:1].isalnum()


def base_forms(word: str) -> list[str]:
    """A lower-case word, and what it may be an inflection of: "running" gives "runn", "runne" and "run"."""
    stem = re.sub(r"(?:ing|e[sdr]|est|ly|s)$", "", word)
    stems = [stem, stem + "e", stem[:-1], stem[:-1] + "y"] if 2 < len(stem) < len(word) else []
    return [word, word.removesuffix("s"), *stems]


def is_known(word: str) -> bool:
    """Whether a lower-case word is among the 40,000 best known in English, or is an inflection of one."""
    return word in FUNCTION_WORDS or concreteness(*base_forms(word)) is not None


def is_english(text: str) -> bool:
    """False only on evidence of another language, so "Espresso, Lisbon" and "tonkotsu ramen" are English."""
    words = re.findall(r"[^\W\d_]+", re.sub(r'"[^"]*"|“[^“”]*”', "", text) or text)
    letters = "".join(words)
    if 2 * sum(letter > LAST_LATIN for letter in letters) > len(letters):
        return False
    common = [word.lower() for i, word in enumerate(words) if not i or word.islower()]  # not names
    unknown = [word for word in common if word in _FOREIGN or not is_known(word)]
    evidence = len(unknown) > 2 or (len(words) > 1 and not _FOREIGN.isdisjoint(unknown))
    return not evidence or len(unknown) < FOREIGN_SHARE * len(common)


def article(word: str) -> str:
    """The indefinite article that goes before `word`, by the sound with which it begins."""
    spelt = (
        re.sub(
            r"\W+", ".", unicodedata.normalize("NFD", word.lower()).encode("ascii", "ignore").decode()
        ).lstrip(".")
        + "."
    )
    fitting = (spelt[:size] for size in range(max(map(len, _ARTICLE_BEFORE)), 0, -1))
    return next((_ARTICLE_BEFORE[start] for start in fitting if start in _ARTICLE_BEFORE), "a")
