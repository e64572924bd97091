"""The little English grammar that capmend needs."""

import re


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


ARTICLES = _words("a an the")
CONJUNCTIONS = _words("and or but nor while whilst as because although if than when where whether")
POSSESSIVES = _words("my your his her its our their whose")
PREPOSITIONS = _words("""
    aboard about above across after against along alongside amid amidst among amongst around at atop before
    behind below beneath beside besides between beyond by down during for from in inside into like near next
    of off on onto out outside over past through throughout to toward towards under underneath until up upon
    via with within without
""")
_OTHER_FUNCTION_WORDS = _words("""
    i me you he him she it we us they them this that these those there here who whom which what itself himself
    herself themselves some any each every another other both all such am is are was were be been being has
    have had do does did will would could should 's 're 've 'll 'd 'm not n't very so too also just then
""")

#: Words that carry grammar, and name nothing that is in an image.
FUNCTION_WORDS = ARTICLES | CONJUNCTIONS | POSSESSIVES | PREPOSITIONS | _OTHER_FUNCTION_WORDS

_NEED_AN_OBJECT = _words("""
    of with to at for from into onto toward towards during among amongst amid amidst atop beside between
    against upon until via near next is are was were has have that which who every very & -lrb-
""")

#: Words on which a caption cannot end. Those that can also be adverbs or objects are left out, because "a man
#: looks on", "a train goes by" and "a dog beside her" are whole.
DANGLING = ARTICLES | CONJUNCTIONS | (POSSESSIVES - {"her"}) | _NEED_AN_OBJECT

_VOWEL_SOUND = re.compile(
    r"""
    (?! e[uw] | onc?e\b | onesie | ouija | u[bfklrstv][aeiou] | ukr | uni(?![mnd]) | unanim | u[ks]?\b | usb )
    [aeiouàâäéèêîôö]
    | hour | honest | honou?r | heir | hors\b
    | [fhlmnrsx] (?:\b|\d)          # a letter said by its name: an x-ray
    | (?:fbi|hd|hdmi|hdtv|hp|lcd|led|lg|mlb|mp3|mri|nba|nfl|nhl|nyc|nypd|rv|slr|sos|suv|xbox)s?\b
    | 8 | 1[18](?:\d\d)?(?!\d)      # an 80s car, an 18-wheeler, an 1890s house
    """,
    re.VERBOSE,
)


def is_content(word: str) -> bool:
    """Whether a token can name something in an image."""
    return word not in FUNCTION_WORDS and word[:1].isalnum()


def article(word: str) -> str:
    """The indefinite article that goes before `word`, by the sound with which it begins."""
    return "an" if _VOWEL_SOUND.match(word.lower().lstrip("\"'“‘([")) else "a"
