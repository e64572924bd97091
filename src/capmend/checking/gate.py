"""The one gate for changes to a caption: the result must read as English, and lose nothing believed."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice, pairwise

from capmend.checking.cuts import Cut, agreement, cuts, main_verb, picks_one
from capmend.checking.draft import with_space
from capmend.results import Fix
from capmend.text.diff import one_edit
from capmend.text.english import DANGLING, PERSONS, word_set
from capmend.text.inflection import MASS, can_be, inflected, inflections
from capmend.text.parsing import Parse, is_tag_list, parse
from capmend.text.spans import Span, sentences
from capmend.text.splicing import replaced
from capmend.text.tagging import Token
from capmend.text.tags import cut_tag

#: The log-probability of each text under a language model. A text may be just the beginning of a sentence.
Score = Callable[[Sequence[str]], Sequence[float]]

MOST_CUTS = 3  # that the language model compares
SEAM = 4.0  # how much less likely, in nats, a cut may make the word that follows it
_FORMS = {"NN1": "NN", "NN2": "NNS", "VVG": "VBG", "VVZ": "VBZ", "VVN": "VBN", "VVD": "VBD", "VVB": "VB"}
_WORD = re.compile(r"\w+(?:[-‐‑]\w+)*")
_LABEL = re.compile(r"(?:[-*+•>#]+\s+|\d+[.)]\s+)*(?:[*_]*\w[\w ]{0,30}(?::[*_]*|[*_]+:)\s+)?")
_REST = re.compile(r"[ \t]*\S")  # of a line
_PAIRED = ("**", "*", "`", '"', "()", "[]", "“”")
# Words that point back at one thing, at several, at a person, or at any of these.
_SINGULAR, _PLURAL = word_set("it its itself"), word_set("they them their these those some")
_PERSONAL = word_set("he she him his her")
_COMPARING = word_set("both each either another other others one ones second third together respectively")
_DEFINITE = word_set("the this that these those another other both each")


class Gate:
    """Makes fixes of `caption` that keep the words at each `believed` span."""

    def __init__(self, caption: str, believed: Iterable[Span] = (), score: Score | None = None) -> None:
        self.caption, self.believed, self.score = caption, sorted(believed), score
        self.sentences = sentences(caption)

    def swap(self, span: Span, new: str) -> Fix | None:
        """`new` in place of the words at `span`, inflected to fit, with the article and verb agreeing."""
        if not (found := self._sentence(span)):
            return None
        start, parsed = found
        place = span[0] - start, span[1] - start
        text = _swapped(parsed, place, new)
        return self._fix(start, parsed.text, text) if text and text != parsed.text else None

    def cut(self, span: Span) -> Fix | None:
        """The smallest clean cut that removes the words at `span`."""
        if not (found := self._sentence(span)):
            return None
        start, parsed = found
        place = span[0] - start, span[1] - start
        if is_tag_list(parsed.tokens):
            possible = (cut for cut in _tag_cuts(parsed.text, place) if self._keeps(start, cut))
            cut = next(possible, None)
        else:
            possible = (cut for cut in cuts(parsed, place) if self._allows(start, parsed, place, cut))
            cut = self._choose(parsed.text, list(islice(possible, MOST_CUTS)))
        if cut is None:
            return None
        if text := cut.made(parsed.text):
            return self._fix(start, parsed.text, text)
        return self._without_sentence(start)

    def _sentence(self, span: Span) -> tuple[int, Parse] | None:
        """The sentence around whole words, less its bullet or label, and where that starts."""
        first, end = self.sentences[self._number(span[0])] if self.sentences else (0, 0)
        start = label.end() if (label := _LABEL.match(self.caption, first, end)) else first
        if not start <= span[0] < span[1] <= end:
            return None
        words = (word.span() for word in _WORD.finditer(self.caption, start, end))
        split = any(left < edge < right for left, right in words for edge in span)
        return None if split else (start, parse(self.caption[start:end]))

    def _number(self, position: int) -> int:
        return max(bisect_right(self.sentences, (position, len(self.caption))) - 1, 0)

    def _fix(self, start: int, old: str, new: str) -> Fix:
        edit = one_edit(old, new, 1.0, within=(0, len(old)))
        return Fix(span=(start + edit.span[0], start + edit.span[1]), new=edit.new)

    def _without_sentence(self, start: int) -> Fix | None:
        """A bullet or label goes with its only sentence, and stays for the next one on its line."""
        first, end = start, self.sentences[self._number(start)][1]
        line = self.caption.rfind("\n", 0, start) + 1
        if _LABEL.fullmatch(self.caption[line:start].lstrip()) and not _REST.match(self.caption, end):
            if self.caption[line:start].lstrip()[:1].isdigit():
                return None  # the list would skip a number
            first = line
        return Fix(span=with_space(self.caption, (first, end)), new="")

    def _keeps(self, start: int, cut: Cut) -> bool:
        first, last = start + cut.gone[0], start + cut.gone[1]
        nearby = self.believed[bisect_left(self.believed, (start, 0)) : bisect_left(self.believed, (last, 0))]
        return all(end <= first for _, end in nearby)

    def _allows(self, start: int, parsed: Parse, place: Span, cut: Cut) -> bool:
        first, last = cut.gone
        gone = [token for token in parsed.tokens if first <= token.start < last]
        own, text = parsed[parsed.at(place[0]) or 0].tokens, cut.made(parsed.text)
        # No image gives back a name, a figure or a quotation, so no cut takes one in passing.
        named = (t for t in gone if t.tagged("NP", "QUO") or any(map(str.isdigit, t.text)))
        if not first <= place[0] < place[1] <= last or any(token not in own for token in named):
            return False
        if not self._keeps(start, cut) or not _is_balanced(parsed.text[first:last]):
            return False
        if not (_is_whole(parsed, parse(text)) if text else self._number(start)):
            return False  # the opening sentence says what the caption is about
        things = [phrase.head for phrase in parsed.phrases if phrase.role == "noun" and phrase.head in gone]
        later = [token for token in parsed.tokens if token.start >= last]
        if things and any(token.word in _COMPARING | _pronouns(things, cut) for token in later):
            return False
        return not things or not self._is_referred_to(start, parsed, cut, things)

    def _is_referred_to(self, start: int, parsed: Parse, cut: Cut, things: list[Token]) -> bool:
        """Whether a later "it", "they" or "the cup" would be left without the thing that it means."""
        for thing in things:
            places = sorted(place for form in inflections(thing.word) for place in self._words.get(form, ()))
            others = [place for place in places if not cut.gone[0] <= place - start < cut.gone[1]]
            if others and others[0] > start + thing.start:
                before = _WORD.findall(self.caption[max(others[0] - 40, 0) : others[0]].lower())
                nearest = next((word for word in before[:-4:-1] if word in _DEFINITE | {"a", "an"}), "")
                if nearest in _DEFINITE and parsed[parsed.at(thing.start) or 0].indefinite:
                    return True
        for span in self.sentences[self._number(start) + 1 :][:1]:
            following = parse(self.caption[slice(*span)])
            subject = following[following.subject(0) or 0]
            whole = cut.gone == (0, len(parsed.text))
            objects = [phrase.head for phrase in following.phrases if phrase.head.tagged("PNP")]
            pointing = [subject.tokens[0], *objects * whole]
            if picks_one(subject) and subject.tokens[0].word in _COMPARING | {"the"}:
                return True
            return any(token.word in _pronouns(things, cut) for token in pointing)
        return False

    @cached_property
    def _words(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for word in _WORD.finditer(self.caption):
            places.setdefault(word[0].lower(), []).append(word.start())
        return places

    def _choose(self, sentence: str, possible: list[Cut]) -> Cut | None:
        """The first cut whose two sides the language model finds to fit together.

        They fit if the word after the cut is not much less likely than it was before the cut was made.
        """
        if not possible or self.score is None:
            return next((cut for cut in possible[:1] if cut.safe), None)
        seams = [_seam(sentence, cut) for cut in possible]
        texts = list(dict.fromkeys(text for seam in seams for text in seam))
        scores = dict(zip(texts, self.score(texts), strict=True)) if texts and seams[0] else {}
        for cut, seam in zip(possible, seams, strict=True):
            if not seam:
                return cut
            old, old_and_next, new, new_and_next = (scores[text] for text in seam)
            if (old_and_next - old) - (new_and_next - new) < SEAM:
                return cut
        return None


def _seam(sentence: str, cut: Cut) -> tuple[str, ...]:
    """The sentence up to the end of a cut and up to the next word, first without the cut and then with it.

    Empty if the cut has no seam to judge: it opens the sentence, or takes only a modifier.
    """
    first, last = cut.gone
    if not first or sentence[first - 1].isspace():
        return ()
    rest = sentence[last:] or "."
    word = re.match(r"[\s,]*(?:\w+|\S)", rest)
    old, new, following = sentence[:last], sentence[:first], word[0] if word else rest
    return old, old + following, new, new + following


def _pronouns(things: list[Token], cut: Cut) -> frozenset[str]:
    """The words that might stand for these things."""
    words = _PLURAL if cut.respelt or len(things) > 1 or any(t.plural for t in things) else frozenset()
    for thing in (thing for thing in things if not thing.plural):
        words |= _PERSONAL | _PLURAL if thing.lemma in PERSONS else _SINGULAR
    return words


def _is_balanced(text: str) -> bool:
    return all(
        text.count(marks) % 2 == 0 if len(set(marks)) == 1 else text.count(marks[0]) == text.count(marks[1])
        for marks in _PAIRED
    )


def _is_whole(before: Parse, after: Parse) -> bool:
    """Not "Green grass.", "There are paws." or "The cat while a bicycle leans on the wall."."""
    words = [token for token in after.tokens if token.tag != "PUN"]
    if not words or words[-1].word in DANGLING:
        return False
    if len(after.phrases) < len(before.phrases) and len(words) < 3 + (after[0].role == "there"):
        return False

    def faults(parsed: Parse) -> tuple[int, int]:
        run_ons = sum(first.nominal and second.nominal for first, second in pairwise(parsed.phrases))
        return run_ons, sum(main_verb(parsed, clause) is None for clause in parsed.clauses)

    return all(new <= old for new, old in zip(faults(after), faults(before), strict=True))


def _tag_cuts(tags: str, span: Span) -> Iterator[Cut]:
    """The whole tag with a comma, or else a word from the front of it."""
    if (whole := cut_tag(tags, span[0])) and _is_balanced(tags[slice(*whole.span)]):
        yield Cut(whole.span)
    if re.match(r" \w", tags[span[1] :]):
        yield Cut((span[0], span[1] + 1))


def _swapped(parsed: Parse, place: Span, new: str) -> str | None:
    i = parsed.at(place[0])
    tokens = [token for token in parsed.tokens if token.start < place[1] and token.end > place[0]]
    if i is None or not tokens:
        return None
    phrase, old = parsed[i], tokens[-1]
    if old.tag == "QUO":
        return parsed.text[: place[0]] + new + parsed.text[place[1] :]
    if len(tokens) == 1 and new.isalpha() and new.islower() and old == phrase.head and old.tag in _FORMS:
        if old.tagged("VV") and not can_be("VERB", new):
            return None
        new = new if new in MASS else inflected(new, "NNS" if old.plural else _FORMS[old.tag])
    if phrase.role != "noun":
        return replaced(parsed.text, place, new)
    changes, opener, plural = {place: new}, phrase.tokens[0], phrase.plural
    if old == phrase.head and len(tokens) == 1:
        if new in MASS and opener.word in ("a", "an"):  # "runs past snow"
            changes[opener.start, phrase.tokens[1].start] = ""
        elif new in MASS and plural and not phrase.bare and opener.word != "the":
            return None
        elif new not in MASS and old.word in MASS and phrase.bare and not is_tag_list(parsed.tokens):
            return None  # "runs on beach"
        plural &= new not in MASS
    elif old == phrase.head:
        plural = parse(f"the {new}").tokens[-1].plural
    elif old.tag == "CRD" or old.word in ("a", "an"):
        plural = new.split()[0].lower() not in ("a", "an", "one", "1")
        if plural != phrase.plural:
            head = phrase.head
            changes[head.start, head.end] = inflected(head.word, "NNS" if plural else "NN")
    if plural != phrase.plural:
        pointing = _SINGULAR | _PLURAL | _PERSONAL | _COMPARING | {"who", "which", "that"}
        others = (token for token in parsed.tokens if token.start >= phrase.span[1])
        if any(token.word in pointing for token in others) or parsed[i - 1].words == "of":
            return None
        main = main_verb(parsed, parsed.clause(i))
        if i == parsed.subject(i) and main is not None and (main < i or parsed[i + 1].role != "and"):
            if (verb := agreement(parsed, main, plural)) is None:
                return None
            changes |= verb
    text = parsed.text
    for span, words in sorted(changes.items(), reverse=True):
        text = replaced(text, span, words)
    return text
