"""`rewrite` mode on text as people typed it, and house rules on captions that exist."""

import math
from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher

from capmend.decoding.phrases import banned_in, find, folded, spellings
from capmend.drafting.generator import CaptionGenerator, Request, Written
from capmend.results import Rules
from capmend.text.spans import sentences
from capmend.text.splicing import restore
from capmend.text.tokenizer import tokenize
from capmend.vision.features import Features

AT_ONCE = 64
STILL_ITSELF = 0.6  # how like its old self a rewritten sentence of a longer caption must be


def redraft(
    generator: CaptionGenerator,
    images: Sequence[Features],
    drafts: Sequence[list[str]],
    request: Request,
    passes: int = 1,
) -> list[Written]:
    """Edit each draft up to `passes` times, or until it comes back to a form that it has had."""
    written: dict[int, Written] = {}
    forms = [[draft] for draft in drafts]
    moving = list(range(len(drafts)))
    for _ in range(passes):
        for start in range(0, len(moving), AT_ONCE):
            batch = moving[start : start + AT_ONCE]
            results = generator.look([images[i] for i in batch]).write(request, [forms[i][-1] for i in batch])
            written.update(zip(batch, results, strict=True))
        moving = [i for i in moving if written[i].words not in forms[i]]
        for i in moving:
            forms[i].append(written[i].words)
    return [written[i] for i in range(len(drafts))]


def rewrite(
    generator: CaptionGenerator,
    images: Sequence[Features],
    captions: Sequence[str],
    request: Request,
    passes: int,
) -> list[str]:
    """Each sentence is a draft of its own.

    An editor writes a caption of the whole image, so it would turn all of a long caption's sentences into the
    same one. There, a sentence takes its rewrite only if that stays close to it, and is new.
    """
    banned = Rules(banned=request.rules.banned) if request.rules else None
    parts = [(i, *span) for i, text in enumerate(captions) for span in _worded_sentences(text, request.rules)]
    drafts = [tokenize(captions[i][start:end]) for i, start, end in parts]
    results = redraft(
        generator, [images[i] for i, _, _ in parts], drafts, Request(banned, beam=request.beam), passes
    )
    said: dict[int, list[list[str]]] = {}
    for (i, _, _), draft in zip(parts, drafts, strict=True):
        said.setdefault(i, []).append(draft)
    alone = {i for i, own in said.items() if len(own) == 1}
    texts = list(captions)
    for (i, start, end), draft, result in reversed(list(zip(parts, drafts, results, strict=True))):
        close = SequenceMatcher(None, draft, result.words, autojunk=False).ratio() >= STILL_ITSELF
        if i in alone or (close and result.words not in said[i]):
            said[i].append(result.words)
            new = restore(texts[i][start:end], result.words, generator.vocabulary)
            texts[i] = texts[i][:start] + new + texts[i][end:]
    return texts


def preference(
    generator: CaptionGenerator, images: Sequence[Features], old: Sequence[str], new: Sequence[str]
) -> list[float]:
    """How far the editors prefer each new caption to the old, from 0 to 1, by probability a word."""
    sight, drafts = generator.look(images), list(map(tokenize, old))
    before, after = sight.likelihood(drafts, drafts), sight.likelihood(list(map(tokenize, new)), drafts)
    return [(1 + math.tanh((b - a) / 2)) / 2 for a, b in zip(before, after, strict=True)]


def enforce(generator: CaptionGenerator, image: Features, text: str, request: Request) -> str:
    """`text` if it keeps the rules, and otherwise the least drastic change that does."""
    rules = request.rules
    if rules is None or keeps(rules, text):
        return text

    def searched(draft: str, own: Rules) -> Written:
        return redraft(generator, [image], [tokenize(draft)], Request(own, beam=request.beam))[0]

    def mended(text: str, span: tuple[int, int], own: Rules) -> str:
        sentence = text[slice(*span)]
        result = searched(sentence, own)
        restored = restore(sentence, result.words, generator.vocabulary)
        return text[: span[0]] + (restored if keeps(own, restored) else result.text) + text[span[1] :]

    prefixed = text.startswith(rules.prefix)
    body = text.removeprefix(rules.prefix)
    banned = Rules(banned=rules.banned)
    for span in reversed(_worded_sentences(body)):
        if not keeps(banned, body[slice(*span)]):
            body = mended(body, span, banned)
    missing = tuple(
        word for word in rules.required if not keeps(Rules(required=(word,)), rules.prefix + " " + body)
    )
    if missing and (spans := _worded_sentences(body)):
        present = (w for w in rules.required if keeps(Rules(required=(w,)), body[slice(*spans[0])]))
        body = mended(body, spans[0], replace(banned, required=(*missing, *present)))
    whole = rules.prefix + body if prefixed else _after(rules.prefix, body, generator)
    for end in (len(whole), *(end for _, end in reversed(_worded_sentences(whole, rules)))):
        if keeps(rules, whole[:end]):
            return whole[:end]
    return searched(body, rules).text


def keeps(rules: Rules, text: str) -> bool:
    words = folded(tokenize(text))
    banned = {phrase: own for own in rules.banned for phrase in spellings(own)}
    return (
        text.startswith(rules.prefix)
        and (rules.max_chars is None or len(text) <= rules.max_chars)
        and not (banned and banned_in(words, banned))
        and all(
            own in text if not tokenize(own) else find(folded(tokenize(own)), words) is not None
            for own in rules.required
        )
    )


def _after(prefix: str, text: str, generator: CaptionGenerator) -> str:
    """`text` behind `prefix`. In the prefix's own sentence, a common first word loses its capital."""
    text = text.lstrip()
    first = next(iter(tokenize(text)), "")
    common = first in generator.vocabulary and first not in generator.first.spellings
    if prefix.rstrip(" ")[-1:] not in ".!?\n" and common and text.startswith(first.capitalize()):
        text = text[0].lower() + text[1:]
    return prefix + ("" if prefix[-1].isspace() else " ") + text


def _worded_sentences(text: str, rules: Rules | None = None) -> list[tuple[int, int]]:
    """The sentences that have words, after the rules' prefix."""
    skip = len(rules.prefix) if rules and text.startswith(rules.prefix) else 0
    spans = ((start + skip, end + skip) for start, end in sentences(text[skip:]))
    return [span for span in spans if tokenize(text[slice(*span)])]
