"""`cut-off`: the text stops in mid-sentence, as when a captioner reaches its limit of tokens."""

import re
from collections.abc import Iterator

from capmend.checking.rules.fault import LIKELY, SURE, Fault, pattern
from capmend.text.english import COLOURS, FUNCTION_WORDS, word_set
from capmend.text.tags import all_tags

ENDING = 80  # characters that are searched for an unfinished phrase
PARAGRAPH = 25  # words; in less, a missing full stop is just how people type

_WHOLE = re.compile(
    r"(?<!\b[A-Z])(?<!\b(?:Mr|Ms|Dr|St|Mt|vs))(?<!\bMrs)(?<!\.\w)(?<!\n\d)"
    r"""[.!?](?:["”’')*]+(?! [a-z]))?(?=\s)"""  # in 'It says "Why?" on it', the sentence goes on
)
# Lower case only, as "Plan A" and "The Who" are whole. So are "the letter a" and "figures a and b".
_NEVER_LAST = re.compile(r"(?<!letter)(?<!word)(?<!case) (?:a|an|the|and|or|its|their|whose|such as)$")
_PREPOSITION_LAST = re.compile(r" (?:of|with|to|at|for|from|into|onto|towards?|among|against|than)$")
# What lets a whole sentence end on a preposition: "a ball to play with", "what it is made of".
_STRANDS = pattern(r"""
    \b(?:to (?:be )?\w+(?: \w+)?|(?:what|where|who|which|that|he|she|they|i|we|you)\b[\w ']{0,24}
    |(?:being|been|well|get\w*) \w+|made|\w+ing) \w+$
""")
# These end few sentences, so they count only where the sentences before have their full stops.
_SELDOM_LAST = re.compile(
    r"\b(?:as|while|which|that|between|near|very|slightly|possibly|likely|partially|could|might|can be"
    r"|(?<!he )(?<!it )(?<!they )(?<!we )(?:is|are|was|were|has|have)(?: in| on| by| also| not)?|to be"
    r"|featur(?:es|ing)|includ(?:es|ing)|suggest(?:s|ing)|creat(?:es|ing)|indicat(?:es|ing)|depict(?:s|ing)"
    r"|contain(?:s|ing)|shows|giving|adding|adds|appears|seems|wearing|holding"
    r"|(?:a|an|the|several|some) (?:\w+ly |\w+, )?(?:overall|small|large|big|few|wooden|bright|soft|warm|tall"
    r"|entire|main|\w{3,}(?:ous|ful))|a (?:white|black|red|blue|green|yellow|brown|gr[ae]y|dark|clear))$"
)
_OPENERS = word_set("the there its it this these in on to")
_LOOSE_END = re.compile(r"(?<!\w\wed),? (?:and|with)(?: an?| the)?$")
_NOTE = pattern(r"[-*•#@©(\[]|\d|(?:photo|image|picture|credit|source|courtesy|shot|taken)\b|[\w *]{1,30}:")


def cut_off(text: str) -> Iterator[Fault]:
    """A fragment that was typed on purpose, such as "Sunset, Lisbon", is whole."""
    body = text.rstrip(". …")
    ending, stopped = body[-ENDING:], len(body) < len(text)
    never = bool(_NEVER_LAST.search(ending[-16:]))
    if (stopped and not never) or not (body[-1:].isalnum() or body.endswith(tuple(",;:-(*"))):
        return
    whole = max((match.end() for match in _WHOLE.finditer(body)), default=0)
    tail = body[max(whole, body.rfind("\n")) :].strip()
    if not never and all_tags(tail):
        return
    unfinished = never or bool(_PREPOSITION_LAST.search(ending) and not _STRANDS.search(ending))
    reason = "The text stops in the middle of a sentence."
    if not whole:
        if unfinished:  # "a dog on a bed with a" is whole without its end, but "a black and" is not
            loose = _LOOSE_END.search(body)
            if (
                loose
                and " " in (kept := body[: loose.start()])
                and kept.split()[-1] not in COLOURS | FUNCTION_WORDS
            ):
                yield Fault(loose.span(), reason)
            else:
                yield Fault((0, len(text)), reason, None)
        return
    words = tail.lower().split()
    is_prose = not _NOTE.match(tail) and not FUNCTION_WORDS.isdisjoint(words)
    # A last line of its own, such as "a wooden table", is often a label or one more field.
    is_label = "\n" in body[whole:] and not tail[:1].isupper()
    in_paragraph = is_prose and not is_label and body.count(" ", 0, whole) >= PARAGRAPH
    if is_prose:
        unfinished |= tail.endswith(tuple(",;-(")) or bool(_SELDOM_LAST.search(ending))
        unfinished |= FUNCTION_WORDS.issuperset(words) and words[0] in _OPENERS
    if in_paragraph:
        unfinished |= bool(_PREPOSITION_LAST.search(ending)) or (len(words) <= 3 and words[0] in _OPENERS)
    if unfinished or in_paragraph:
        # Whole lines without full stops, as in a list, are kept; a heading that is left with nothing is not.
        lines = body[whole : len(body) - len(tail)].rstrip()
        start = whole if not lines or lines.endswith((":", "**")) else whole + len(lines)
        yield Fault((start, len(text)), reason, doubt=SURE if unfinished else LIKELY)
