"""Penn Treebank tokens, as Stanford's tokenizer 3.4.1 gives them to coco-caption.

At each position every rule is tried and the longest match wins; the earlier rule wins a tie. A rule with a
group named `token` emits only that group, though what follows it counts towards the length.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import cache
from string import ascii_lowercase

JOINER = "\u00a0"  # stands for a space inside one token, as in "1 1/2"

_WINDOW = 1000  # a rule sees this many characters, so that time stays linear in text without spaces

# Words that keep their full stop. A capital here must be one in the text: "Miss.", but not "miss."
_MAY_END_A_SENTENCE = """
    al ala apr ariz Ark assn aug Az bancorp bhd bldg blvd bros calif co colo conn corp cos ct dak dec Del
    ed.d esq est etc ext feb fla fri ga Ill inc ind intl jan jr jul jun kan kans ky La ltd mar Mass md mich
    minn Miss mo mon mont neb nev nov oct okla Ore Pa penn ph.d plc ppte pptes ppty pptys pte ptes pty ptys
    rd rt sep sept seq sq sr sys tel tenn Tex thu thurs tue tues univ va vt Wash wed wis wisc wyo
"""
_BEFORE_A_NAME = """
    adj adm adv alex assoc asst atty attys ave brig capt cf cie cmdr col comdr cpl dept det dr drs elec ens
    ft gen gov govs hon insp invt jos lieut lt maj messrs mfg mlle mme mr mrs ms msgr mt mtg natl pfc ph pres
    prof profs pvt rep reps rev sen sens sfc sgt spc st ste supt supts treas vs wm
"""
_BEFORE_A_NUMBER = "art ca fig figs no nos op pp prop"
# An initial loses its full stop before these words, which are taken to open a new sentence.
_OPENERS = """
    A About According Additionally After An As At But Earlier He Her Here However If In It Last Many More
    Mr. Ms. Now Once One Other Our She Since So Some Such That The Their Then There These They This We What
    When While Yet You
"""
_EXTENSIONS = """
    bat bmp c cgi class cpp dll doc docx exe gif gz h htm html jar java jpeg jpg mov mp3 pdf php pl png ppt
    ps py sql tar txt wav x xml zip
"""

_SYMBOLS = {
    "(": "-lrb-", ")": "-rrb-", "[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-",
    "¢": "cents", "£": "#", "¤": "$", "€": "$", "₠": "$", "\x80": "$",
    "¼": "1/4", "½": "1/2", "¾": "3/4", "⅓": "1/3", "⅔": "2/3",
    "&nbsp;": "", "&amp;": "&", "&lt;": "<", "&gt;": ">", "…": "...", "\x96": "--", "\x97": "--",
    "–": "--", "—": "--", "―": "--", "&md;": "--", "&mdash;": "--", "&ndash;": "--",
}  # fmt: skip
_QUOTES = str.maketrans(
    dict.fromkeys("‘‛‹\x91", "`")
    | dict.fromkeys("’›\x92", "'")
    | dict.fromkeys("“«\x93", "``")
    | dict.fromkeys('"”»\x94', "''")
)
# Ranges of signs that Stanford's tokenizer does not know: most currencies, CJK brackets, most emoji.
_UNKNOWN_SIGNS = (
    (0x2010, 0x2012), (0x2024, 0x2027), (0x203C, 0x203D), (0x2043, 0x2043), (0x2045, 0x205E),
    (0x20A1, 0x20A3), (0x20A5, 0x20C0), (0x2150, 0x2152), (0x215F, 0x218F), (0x2E00, 0x2FFF),
    (0x3003, 0x3011), (0x3013, 0x30A0), (0x3190, 0xFF00), (0xFFE7, 0x10FFFF),
)  # fmt: skip

# Most captions, and most of the others' words, are plain enough to need no rules.
_PLAIN_TEXT = re.compile(r"[A-Za-z ,]*+\.?\s*")
_PLAIN_WORD = re.compile(r"([A-Za-z]+) ")
_FUSED = frozenset(["cannot", "gonna", "gotta", "wanna", "lemme", "gimme"])
_ABBREVIATIONS = frozenset(
    [*ascii_lowercase, *(_MAY_END_A_SENTENCE + _BEFORE_A_NAME + _BEFORE_A_NUMBER).lower().split()]
)

Rewrite = Callable[[str], str]


def _quotes(token: str) -> str:
    return token.replace("&apos;", "'").replace("&quot;", "''").translate(_QUOTES)


def _symbol(token: str) -> str:
    return _SYMBOLS.get(token, token)


def _spaced(token: str) -> str:
    return token.replace(" ", JOINER)


def _bracketed(token: str) -> str:
    return _spaced(token).replace("(", "-lrb-").replace(")", "-rrb-")


def _word(token: str) -> str:
    return token.replace("\u00ad", "")


def _ampersand(token: str) -> str:
    return token.replace("&amp;", "&")


def _one_of(words: str) -> str:
    """A pattern for any of `words`, in any letter case but for a capital first letter."""
    choices = (
        f"(?-i:{word[0]}){re.escape(word[1:])}" if word[0].isupper() else re.escape(word)
        for word in sorted(words.split(), key=len, reverse=True)
    )
    return f"(?:{'|'.join(choices)})"


@cache
def _rules(only_ascii: bool) -> list[tuple[re.Pattern[str], Rewrite]]:
    """Patterns ignore letter case except inside `(?-i:...)`. Those for ASCII are much quicker to compile."""
    alpha, alnum, accent = "[a-z]", "[a-z0-9]", "&[aeiou](?:acute|grave|uml);"
    if not only_ascii:
        numerals = "¹²³¼-¾⁰-₉⅐-↏①-⓿❶-➓"  # letters to Python, but not to Java
        alpha, alnum = rf"[^\W\d_{numerals}]", rf"[^\W_{numerals}]"
        marks = r"\u0300-\u036f\u0591-\u05bd\u064b-\u065e\u0900-\u0963\u0981-\u0d4d\u0e30-\u0e3a\u0e47-\u0e4e"
        accent += rf"|(?!\w)[\u00ad{marks}]"
    stem = rf"(?:{alpha}|{accent})(?:{alnum}|{accent})*"
    word = rf"{stem}(?:[.!?]{stem})*"
    apostrophe = r"(?:['’\x92]|&apos;)"
    tick = r"(?:['’\x92`‘‛\x91]|&apos;)"  # whatever people type for an apostrophe inside a word
    clitic = rf"{apostrophe}(?:[msd]|re|ve|ll)"
    part = rf"(?:[dol]{tick}{alnum})?{alnum}+"
    acronym = r"[a-z](?:\.[a-z])+"
    name = r"[a-z][a-z0-9_:.-]*"
    tag = rf"""<(?:[!?][a-z-][^>]*|{name}(?: +{name}(?: *= *(?:'[^']*'|"[^"]*"))?)* */?|/{name}) *>"""
    in_url = r'[^ "<>|()]'
    url_end = r'[^ "<>|.!?(){},-]'
    url_path = rf"(?:/{in_url}+{url_end})?"
    eye = r"[-^x=~<>']"
    rules: list[tuple[str, Rewrite]] = [
        (r"c\+\+|[cf]#", str),
        (r"(?P<token>can(?=not)|gon(?=na)|wan(?=na)|got(?=ta)|lem(?=me)|gim(?=me))(?:not|..)", str),
        (r"(?P<token>'t)(?:was|is)", str),
        (tag, _spaced),
        (r"&(?:nbsp|amp|lt|gt|md|mdash|ndash);", _symbol),
        (r"&#[0-9]+;", str),
        # Words, and the endings that split from them
        (rf"(?P<token>{word}){clitic}", _word),
        (rf"(?P<token>[a-z]*[a-mo-z])n{tick}t", str),
        (word, _word),
        (rf"{apostrophe}(?:n{apostrophe}|em|[2-9]0s|till?|cause)|'n(?= )|’n", str),
        (rf"(?:[ldj]|dunkin|somethin|ol){apostrophe}|o{tick}o", str),
        (rf"(?-i:[A-HJ-XZn]){tick}{alpha}{{2,}}", str),
        (rf"{alpha}+[aeiouy]{tick}(?-i:[aeiouA-Z]){alpha}*", str),
        (r"cont'd\.?|nor'easter|c'mon|e'er|s'mores|ev'ry|li'l|nat'l", str),
        (rf"(?P<token>y{apostrophe}){alpha}", str),
        # Addresses
        (rf"https?://{in_url}+{url_end}", str),
        (rf'www\.(?:[^ "<>|.!?(){{}},]+\.)+[a-z]{{2,4}}{url_path}', str),
        (rf"""(?-i:[^ "`'<>|.!?(){{}},-_$]+\.)+(?:com|net|org|edu){url_path}""", str),
        (r'<?[a-z0-9][^ "<>|(){}]*@(?:[^ "<>|(){}.]+\.)*[^ "<>|(){}.]+>?', str),
        (rf"@(?a:[a-z_]\w*)|#(?:{alpha}|{accent})+", str),
        (rf"(?P<token>{clitic}|n{tick}t)[^a-z]", _quotes),
        (r"’(?:[msd]|re|ve|ll)", _quotes),
        # Numbers
        (r"\d{1,2}[-/]\d{1,2}[-/]\d{2,4}", str),
        (r"[-+]?(?:\d*(?:[.:,]\d+)+|\d+)", str),
        (r"[⁺⁻₊₋]?(?:[⁰¹²³⁴-⁹]+|[₀-₉]+)", str),
        (r"(?:\d{1,4}[- ])?\d{1,4}(?:\\?/|⁄)\d{1,4}", _spaced),
        (rf"-[lr][rcs]b-|pro-|anti-|cap{apostrophe}n|c{apostrophe}est", str),
        (r"[a-z0-9]+(?:-[a-z]+){0,2}(?:\\?/[a-z0-9]+(?:-[a-z]+){0,2}){1,2}", str),
        (r"(?-i:[A-Z]*)\$", str),
        # Abbreviations
        (rf"(?P<token>[a-z])\. +(?:(?:{_one_of(_OPENERS)}|{tag}) |$)", str),
        (rf"(?P<token>{_one_of(_BEFORE_A_NUMBER)}\.) ?\d", str),
        (rf"(?P<token>{_one_of(_MAY_END_A_SENTENCE)}\.).?.?", str),
        (rf"(?:{acronym}|{_one_of(_BEFORE_A_NAME)}|[a-z])\.", str),
        (rf"(?P<token>{apostrophe}\d\d) ", str),
        (rf"(?P<token>{alnum}+(?:\.{alnum}+)*\.{_one_of(_EXTENSIONS)})[ .?!,]", str),
        (rf"(?P<token>(?:{word}|{part}(?:[-_‐‑]{part})*)\.)[,;:、]", _word),
        # Telephone numbers, then compounds
        (r"(?:\(\d{2,3}\) ?|\+{0,2}(?:\d{2,4}[- ])?\d{2,4}[- ])\d{3,4}[- ]?\d{3,5}", _bracketed),
        (rf"[a-z0-9][a-z0-9.,\u00ad]*(?:-(?:{acronym}\.|[a-z0-9\u00ad]+))+", _word),
        (rf"{part}(?:[-_‐‑]{part})*", str),
        (r"(?-i:[A-Z]+(?:(?:&amp;|[+&])[A-Z]+)+)", _ampersand),
        # Faces and punctuation
        (r"(?P<token>(?-i:[<>]?[:;=][-o*']?[()DPdpO\\{@|\[\]]))[^a-z0-9]", _bracketed),
        (rf"{eye}_{eye}|\({eye}[_.]?{eye}\)", _bracketed),
        (r"\.{3,5}|\.(?: \.){2,4}", lambda _: "..."),
        (r"-+", lambda token: "--" if len(token) in (3, 4) else token),
        (r"@+|#+|_+|\*+|(?:\\\*){1,3}|[?!]+|<<|>>", str),
        (r"""&quot;|&apos;|"|''?|[`‘-‟\x91-\x94‹›«»]{1,2}""", _quotes),
    ]
    return [(re.compile(pattern, re.I | re.A if only_ascii else re.I), rewrite) for pattern, rewrite in rules]


def _stands_alone(character: str) -> bool:
    """Whether a character that no rule takes is a token. Otherwise it is dropped, as most emoji are."""
    unknown = any(first <= ord(character) <= last for first, last in _UNKNOWN_SIGNS)
    return character in _SYMBOLS or (unicodedata.category(character)[0] in "PSN" and not unknown)


def plain_words(text: str) -> list[str] | None:
    """The words of text that holds only ordinary words, commas and a final full stop; else None."""
    if not _PLAIN_TEXT.fullmatch(text):
        return None
    words = text.lower().replace(",", " ").replace(".", " ").split()
    if not _FUSED.isdisjoint(words) or ("." in text and words and words[-1] in _ABBREVIATIONS):
        return None
    return words


def lex(text: str) -> Iterator[str]:
    """The lower-cased tokens of `text`, with punctuation. Its only white space is single spaces."""
    text += " "
    position = 0
    while position < len(text):
        if text[position] == " ":
            position += 1
        elif (plain := _PLAIN_WORD.match(text, position)) and (word := plain[1].lower()) not in _FUSED:
            yield word
            position = plain.end()
        else:
            token, position = _longest_match(text, position)
            if token:
                yield token


def _longest_match(text: str, position: int) -> tuple[str, int]:
    """The token at `position` (empty if the character there is dropped), and where the next may start."""
    rules, end = _rules(text.isascii()), position + _WINDOW
    found = [(match, rewrite) for rule, rewrite in rules if (match := rule.match(text, position, end))]
    if not found:
        character = text[position]
        return (_symbol(character) if _stands_alone(character) else ""), position + 1
    match, rewrite = max(found, key=lambda pair: pair[0].end())
    group = match.lastgroup or 0
    return rewrite(match.group(group).lower()), match.end(group)
