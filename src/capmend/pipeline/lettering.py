"""Figures and quotations in a written caption. Each stays only if the model, asked about it, finds it."""

import re

from capmend.checking.cuts import main_verb
from capmend.checking.draft import Draft
from capmend.text.parsing import parse
from capmend.text.spans import Span, quoted, sentences
from capmend.text.splicing import replaced
from capmend.text.tokenizer import tokenize
from capmend.vlm import Prompt, Reply, View

HAS_TEXT = "Are there any written words in the image?"
# Chosen on the tuning pictures: the log-odds of HAS_TEXT, and the least probability of a token that is read.
MAY_HAVE_TEXT, LEGIBLE = -2.0, 0.25
READ_TEXT = Prompt(
    "What does the most prominent text in the image say?",
    32,
    'It says "',
    enough=lambda reply: reply.count('"') > 1,
)
_QUOTATION = re.compile(r"""["“]([^"“”]+)["”]|(?<!\w)['‘](.+?)['’](?!\w)""")
# "1990s", "$4.50" and "45%", but not "3D", or the number of an item in a list.
_FIGURE = re.compile(r"(?m)(?<![\w.,])(?!^\d\d?[.)] |[23]D\b)[$€£]?\w*\d(?:\w|[.,:/–-]\d)*%?")


def read_text(view: View, reply: Reply) -> str:
    """The words that `READ_TEXT` got, or nothing if the model hesitated or does not confirm them."""
    found = _QUOTATION.search(reply.text)
    legible = min(reply.chances[:-1], default=1.0) >= LEGIBLE  # the last token only closes the quotation
    return _words(found[0]) if found and legible and not unconfirmed(view, found[0]) else ""


def with_text(sentence: str, words: str) -> str:
    if quoted(sentence) or set(tokenize(words)) <= set(tokenize(sentence)):
        return sentence
    start = sentence.rstrip(".!")
    return f'{start}{" that reads" if start.endswith(" text") else ", with the text"} "{words}".'


def unconfirmed(view: View, text: str) -> set[str]:
    found = list(dict.fromkeys(text[slice(*span)] for span in _places(text)))
    answers = view.ask([f'Does the image show the text "{_words(each)}"?' for each in found]) if found else []
    return {each for each, odds in zip(found, answers, strict=True) if odds is None or odds <= 0}


def without(text: str, unwanted: set[str]) -> str:
    """Each goes with its phrase, or else with its sentence."""
    draft = Draft(text)
    while spans := [span for span in _places(draft.text) if draft.text[slice(*span)] in unwanted]:
        (first, last), text = spans[0], draft.text
        start, end = next(sentence for sentence in sentences(text) if first < sentence[1])
        if shorter := _shorter(text[start:end], (first - start, last - start)):
            draft.change((start, end), shorter, 1.0)
        else:
            draft.change((start, max(end, last)), "", 1.0)
    return draft.text


def _shorter(sentence: str, span: Span) -> str:
    """The gate never cuts one figure along with another, but here all of "from 2010 to 2015" is to go."""
    parsed = parse(sentence)
    target = parsed.at(span[0]) or 0
    phrase = parsed[target]
    if phrase.role == "noun" and span[1] < phrase.head.start and not phrase.bare:  # "a 1960s car"
        return replaced(sentence, (span[0], span[1] + 1), "")
    for i in range(target - 1, 0, -1):
        opens = parsed[i].role in ("preposition", "verb", "link", "comma") and not parsed[i].finite
        if opens and parsed[i - 1].role == "noun" and parsed[i].words != "of":
            main = main_verb(parsed, parsed.clause(i))
            rest = f" {sentence[parsed[main].span[0] :]}" if main is not None and main > target else "."
            return sentence[: parsed[i - 1].span[1]] + rest
    return ""


def _places(text: str) -> list[Span]:
    quotations = [match.span() for match in _QUOTATION.finditer(text)]
    unquoted = _QUOTATION.sub(lambda match: " " * len(match[0]), text)
    return sorted([*quotations, *(match.span() for match in _FIGURE.finditer(unquoted))])


def _words(written: str) -> str:
    return " ".join(written.strip("\"'“”‘’").split()).rstrip(" .,")
