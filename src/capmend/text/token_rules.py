"""Where text splits into tokens, inferred from what coco-caption's tokenizer makes of real captions.

Each rule and list entry stands for an input and output that were observed: the tests hold one for each.
"""

import html
import re
import unicodedata

#: The space inside a token, as in "1 1/2".
JOINER = "\u00a0"
#: coco-caption drops punctuation, but scores brackets under these names.
BRACKETS = {"(": "-lrb-", ")": "-rrb-", "[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-"}
#: Signs that are scored as other text.
RESPELLED = {"£": "#", "€": "$", "¢": "cents", "¼": "1/4", "½": "1/2", "¾": "3/4"}
#: Endings that are tokens of their own.
CLITICS = ("'s", "n't", "'re", "'m", "'d", "'ll", "'ve")
#: Words that are written as one and scored as two.
FUSED = (("can", "not"), ("wan", "na"), ("gon", "na"), ("got", "ta"))

# Seen to keep their full stop in COCO's and Flickr30k's captions.
_ABBREVIATIONS = """
    st ave etc dr rd blvd mr co dept penn inc corp mrs bldg bros cos ct ft jr ms mt ph prof univ vs wed
"""
# A single letter before one of these ends its sentence, and is no initial.
_SENTENCE_OPENERS = "A An The This There It He She They In"
_WITH_APOSTROPHE = "dunkin' 'n' 'em 'till ma'am"
#: The only words of plain letters that may not be their own token.
SPECIAL_WORDS = frozenset([*_ABBREVIATIONS.split(), *map("".join, FUSED)])


def _any_of(words: str) -> str:
    return f"(?:{'|'.join(words.split())})"


# `_Spacing` has set every other character outside ASCII apart, so those that touch a word are part of it.
_LETTER = r"[^\x00-@\[-`{-\x7f]"
_ALNUM = r"[^\x00-/:-@\[-`{-\x7f]"
_END = f"(?!{_ALNUM})"
_PART = f"(?:[dloDLO]'(?={_LETTER}{{2}}))?{_ALNUM}+"
_STOP_BEFORE_COMMA = r"(?:\.(?=[,;:]))?"

# The first that fits is taken, and what none fits is punctuation. A rule that can fail late is either
# bounded or followed by one that takes the same characters, which keeps the time linear.
_RULES = (
    r"""(?:https?://|www\.)[^\0- "<>()]*[\w/]""",  # https://example.com/a?b=1
    r"[A-Za-z0-9][\w.]{0,63}@\w+(?:\.\w+)*",  # anna@example.com
    r"</?[A-Za-z][\w:.]*/?>",  # <s>
    rf"@[A-Za-z]\w*|#{_LETTER}+",  # @me, #beach
    r"[A-Za-z]+(?=(?i:n't))",  # does|n't
    *(f"(?i:{first}(?={second}{_END}(?!-)))" for first, second in FUSED),  # can|not
    f"(?i:{_any_of(' '.join(CLITICS))}(?!{_LETTER}))",
    f"(?i:{_any_of(_WITH_APOSTROPHE)}(?:(?<=')|{_END}))",
    r"'\d0s",  # '80s
    r"[A-Z]+&[A-Z]+",  # AT&T
    rf"(?:[A-Za-z]\.){{2,}}(?!{_LETTER})(?:-{_ALNUM}+)*",  # U.S., U.S.-made
    rf"{_LETTER}{_ALNUM}*(?:\.{_LETTER}{_ALNUM}*)+{_STOP_BEFORE_COMMA}",  # flickr.com, sky.People
    rf"(?i:{_any_of(_ABBREVIATIONS)}\.|no\.(?= ?\d))",
    rf"[A-Za-z]\.(?!$| {_any_of(_SENTENCE_OPENERS)} )",  # George W. Bush
    r"\d+ \d+/\d+",  # 1 1/2
    rf"\d+(?:[.,]\d+)+(?:-{_ALNUM}+)+",  # 3.5-inch
    r"[-+]?\d*(?:[.,:]\d+)+|[-+]\d+",  # 29.99, 5:00|pm, -5
    rf"{_PART}(?:[-/_]{_PART})*{_STOP_BEFORE_COMMA}",  # t-shirt, his/her, o'clock
    rf"[:;]-?[()]{_END}",  # :-)
    r"[!?]{2,}|\*+|_+|>>",
    r"[#$%&()+/<=>@\[\\\]^{|}~]",
)
_TOKEN = re.compile(rf"\.\.\.+|--+|({'|'.join(_RULES)})")
_ENTITY = re.compile("&(?:amp|nbsp|lt|gt|quot|apos);")
_SPELLING = str.maketrans(BRACKETS | {" ": JOINER})

#: Where a token may depend on what follows a space. Text without this can be split word by word.
CROSSES_SPACE = re.compile(r"\.\s+\S|/\d")
_GAP = "\0"  # parts two tokens, but is no space to the rules
_LAST_BEFORE_EMOJI = 0xFFFF  # the end of Unicode's basic plane


class _Spacing(dict[int, str]):
    """For `str.translate`: letters stay, signs stand apart, and quotes, dashes and emoji leave a gap."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        kind = unicodedata.category(character)
        if character.isascii() or character.isspace() or kind[0] in "LM" or kind == "Nd":
            self[code] = character
        elif kind[0] == "C" or kind in ("Pd", "Pi", "Pf") or code > _LAST_BEFORE_EMOJI:
            self[code] = _GAP
        else:
            self[code] = _GAP + RESPELLED.get(character, character) + _GAP
        return self[code]


_SPACING = _Spacing(
    {
        ord("’"): "'",
        ord("…"): _GAP,
        ord("\N{SOFT HYPHEN}"): "",
        ord("\N{VARIATION SELECTOR-16}"): _GAP,
        **{ord(hyphen): hyphen for hyphen in "\N{HYPHEN}\N{NON-BREAKING HYPHEN}"},
    }
)


def split(text: str) -> list[str]:
    """The lower-cased tokens of `text`, without its punctuation."""
    text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    if not text.isascii():
        text = text.translate(_SPACING)
    return [token.lower().translate(_SPELLING) for token in _TOKEN.findall(" ".join(text.split())) if token]
