"""`rewrite` mode on text as people typed it."""

from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from capmend.drafting.generator import MOST_DRAFT_WORDS, CaptionGenerator, Request, Written
from capmend.results import Rules
from capmend.support.odds import probability
from capmend.text.spans import sentences
from capmend.text.splicing import restore
from capmend.text.tokenizer import tokenize
from capmend.vision.features import Features

AT_ONCE = 64
STILL_ITSELF = 0.6  # how like its old self a rewritten sentence of a longer caption must be


class Rewrite(NamedTuple):
    text: str
    left: str  # which of it stayed as it was for its length, in words; empty if none did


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
) -> list[Rewrite]:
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
    alone = {i for i, worded in said.items() if len(worded) == 1}
    texts, left, counts = list(captions), [0] * len(captions), Counter(i for i, _, _ in parts)
    for (i, start, end), draft, result in reversed(list(zip(parts, drafts, results, strict=True))):
        close = SequenceMatcher(None, draft, result.words, autojunk=False).ratio() >= STILL_ITSELF
        if len(draft) > MOST_DRAFT_WORDS or not (i in alone or close):
            left[i] += 1
        elif i in alone or result.words not in said[i]:
            said[i].append(result.words)
            new = restore(texts[i][start:end], result.words, generator.vocabulary)
            texts[i] = texts[i][:start] + new + texts[i][end:]
    return [
        Rewrite(text, f"{left[i]} of {counts[i]} sentences" if left[i] else "")
        for i, text in enumerate(texts)
    ]


def preference(generator: CaptionGenerator, image: Features, old: str, new: str) -> float:
    """How far the editors prefer the new caption to the old, from 0 to 1, by probability a word."""
    draft = tokenize(old)
    before, after = generator.look([image] * 2).likelihood([draft, tokenize(new)], [draft] * 2)
    return probability(after - before)


def _worded_sentences(text: str, rules: Rules | None = None) -> list[tuple[int, int]]:
    """The sentences that have words, after the rules' prefix."""
    skip = len(rules.prefix) if rules and text.startswith(rules.prefix) else 0
    spans = ((start + skip, end + skip) for start, end in sentences(text[skip:]))
    return [span for span in spans if tokenize(text[slice(*span)])]
