"""A sentence as a noun phrase, which can follow "A photo of"."""

from collections.abc import Iterator

from capmend.text.inflection import can_be, inflected
from capmend.text.parsing import Parse, parse
from capmend.text.spans import Span, sentences


def as_phrase(text: str) -> str:
    """ "A dog runs and is wet" gives "A dog running and wet". Only the first sentence changes."""
    for start, end in sentences(text)[:1]:
        parsed = parse(text[start:end])
        for (first, last), new in sorted(_changes(parsed), reverse=True):
            text = text[: start + first] + new + text[start + last :]
        if parsed[0].role == "there":
            text = text[:start] + text[start : start + 1].upper() + text[start + 1 :]
    return text


def _changes(parsed: Parse) -> Iterator[tuple[Span, str]]:
    if parsed[0].role == "there" and parsed[1].head.lemma == "be":
        yield (0, parsed[2].span[0]), ""
        return
    first, last = parsed[0].tokens[0], parsed[0].head
    if (
        first.word in ("a", "an")
        and last.tag == "NN2"
        and len(parsed[0].compound) > 1
        and not any(p.finite for p in parsed.phrases)
    ):
        yield (last.start, last.end), inflected(last.word, "VBG")  # the tagger took "a cat naps" for nouns
    for clause in parsed.clauses:
        if not parsed[clause.start].nominal or parsed[clause.start - 1].head.word == "while":
            return
        relative = changed = False
        for i in clause:
            if parsed[i].role == "link":
                relative = True
                if changed:
                    break
            elif parsed[i].finite and relative:  # "a dog that is wet runs"
                relative = False
            elif parsed[i].finite and (not changed or parsed[parsed.governor(i)].role in ("and", "comma")):
                yield from _not_finite(parsed, i, first=not changed)
                changed = True


def _not_finite(parsed: Parse, i: int, *, first: bool) -> Iterator[tuple[Span, str]]:
    verb = next(token for token in parsed[i].tokens if token.tagged("V"))
    alone = verb is parsed[i].head
    if verb.tagged("VB") and alone and first and parsed[i + 1].role != "preposition":
        yield (verb.start, verb.start), "that "
    elif verb.tagged("VB"):
        yield (verb.start, next((t.start for t in parsed.tokens if t.start > verb.start), verb.end)), ""
    elif verb.tagged("VH") and alone:
        yield (verb.start, verb.end), "with"
    elif verb.tagged("VV") and verb.text.islower():
        yield (verb.start, verb.end), inflected(verb.word, "VBG")
        joined = parsed[i + 2].tokens if parsed[i + 1].role == "and" else []
        if verb.tag == "VVZ" and [t.tag for t in joined] == ["NN2"] and can_be("VERB", joined[0].word):
            yield parsed[i + 2].span, inflected(joined[0].word, "VBG")  # the tagger misread "jumps and waves"
    elif first:  # "can be seen"
        yield (verb.start, verb.start), "that "
