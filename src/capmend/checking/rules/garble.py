"""`garble`: a model's special tokens, and runs of one character."""

import re
from collections.abc import Iterator

from capmend.checking.rules.fault import LIKELY, SURE, Fault, pattern

# Only tokens that models are known to leak, since "<sks>" and "[trigger]" are words that users add.
_TOKEN = r"""
    <(?:box|bbox|quad)>[\d\s(),.\[\]]*</\w+>|<\|box_start\|>[\d\s(),]*|<[|｜][^<>\s]{1,40}[|｜]>
    |</?(?:s|pad|unk|[be]os|sos|eot|eoc|sep|cls|mask|start|end|image|answer|ref|grounding|phrase|object|poly)>
    |<(?:loc|seg|extra_id|unused|patch_index|image|row_\d+_col)_?\d+>|<0x[0-9a-f]{2}>|<global-img>
    |<(?:start|end|fake_token)_\w{1,30}>|</?(?:more_)?(?:detailed_)?caption>|<image_soft_token>
    |(?-i:\[(?:CLS|SEP|PAD|UNK|MASK|EOS|BOS|/?INST|unused\d+)\])
"""
_TOKENS = pattern(rf"(?P<struck>(?<=\w )<s>[^<>]{{1,40}}</s>)|(?:{_TOKEN})(?:\s*(?:{_TOKEN}))*")
_RUN = re.compile(r"(\S ?)\1{11,}")
# A run also shows in every second character of the text, which is quicker to search.
_SAMPLED_RUN = re.compile(r"(.)\1\1\1\1\1")
# People draw lines, write large numbers and shout "Goooooooooooooal", so these must run for longer.
LONGEST_LINE, LONGEST_SHOUT = 100, 20


def tokens(text: str) -> Iterator[Fault]:
    """Such as </s>, <|im_end|> and <loc_12>."""
    for match in _TOKENS.finditer(text) if "<" in text or "[" in text else ():
        start, end = match.span()
        # In "the <image> tag" and "a <unk> dog" it stands for a word, and a cut leaves a hole.
        is_word = "unk" in match[0].lower() or bool(re.fullmatch(r"\w <\w+> \w", text[start - 2 : end + 2]))
        joins = start and not text[start - 1].isspace() and text[end : end + 1].isalnum()
        if not match["struck"]:
            reason = "This is a model's special token."
            yield Fault((start, end), reason, " " if joins else "", LIKELY if is_word else SURE)


def runs(text: str) -> Iterator[Fault]:
    """Such as "!!!!!!!!!!!!"."""
    for match in _RUN.finditer(text) if _SAMPLED_RUN.search(text[::2]) else ():
        start, end, character = match.start(), match.end(), match[0][0]
        end += text.startswith(character, end)  # the last of "! ! !"
        is_layout = character in "-=_*#─━" or character.isdigit()
        least = LONGEST_LINE if is_layout else LONGEST_SHOUT if character.isalpha() else 0
        if end - start >= least or end - start == len(text):
            ends_word = text[start - 1 : start].isalnum() and (character.isalpha() or character == ".")
            new = " " if text[end - 1] == " " and start and text[start - 1] != " " else ""
            yield Fault((start + ends_word, end), "One character is repeated many times.", new)
