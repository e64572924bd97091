"""Names of individuals, and the words that the user has declared: whose they are, and what they replace."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Container, Iterator, Sequence
from dataclasses import dataclass, field, replace

from capmend.teaching.beings import BEINGS, FAMILIAR, PEOPLE, alike
from capmend.teaching.entries import Declared, TaughtImage
from capmend.teaching.mentions import Mention, find_mentions
from capmend.teaching.names import FEWEST_IMAGES, Name, plural
from capmend.teaching.wording import Phrase, places
from capmend.text.english import ARTICLES, is_content
from capmend.text.parsing import AMOUNTS, PICTURE, PLACES, parse
from capmend.text.tokenizer import tokenize

# All were set by hand.
PLAINLY_EXPECTED = 0.25  # the share of recalled captions with the word that a name replaces
NOT_SUBJECT = 0.5  # what a noun of the model's caption counts for, beside its subject
OTHER_WORD = 0.5  # how well another word for the same one fits, beside the main one
MOST_READ = 20  # images of one name whose captions are parsed to find what it replaces

_MAY_NAME = re.compile(r"(?<=.)[A-Z]|\b(?i:named?|called|nicknamed|known as|my|our)\b")
_NO_THINGS = AMOUNTS | PICTURE | PLACES | {"close"}


@dataclass
class _Candidate:
    """A would-be name, with its mentions in each entry. An entry without captions has none."""

    declared: Declared | None = None
    signs: list[Mention] = field(default_factory=list)  # the mentions that suggested it
    mentions: dict[int, list[Mention]] = field(default_factory=dict)

    def having(self, *forms: str) -> list[Mention]:
        return [m for found in self.mentions.values() for m in found if m.form in forms or not forms]

    @property
    def spelling(self) -> str:
        if self.declared:
            return self.declared.spelling
        typed = [mention for mention in self.signs if mention.form != "opening"] or self.signs
        return Counter(mention.spelling for mention in typed).most_common(1)[0][0]

    @property
    def kinds(self) -> list[str]:
        told = self.having() if self.declared else self.signs
        return [kind for kind, _ in Counter(m.kind for m in told if m.kind).most_common()]


def find_individuals(
    entries: Sequence[TaughtImage], known: Container[str]
) -> tuple[list[Name], dict[str, str]]:
    """The names that were learnt, and for each that was not, the reason."""
    candidates = _candidates(entries)
    named = {words: each for words, each in candidates.items() if _is_name(words, each, entries, known)}
    refused = {
        each.spelling: "it stands where a place or a time does"
        for words, each in candidates.items()
        if words not in named and any(sign.form == "place" for sign in each.signs)
    }
    company: dict[int, set[Phrase]] = defaultdict(set)
    for words, each in named.items():
        for i in each.mentions:
            company[i].add(words)

    def is_plain(words: Phrase) -> bool:
        each = named[words]
        told = each.kinds or (each.declared and each.declared.stand_in)
        return bool(told) or any(len(company[i]) == 1 for i in each.mentions)

    names: dict[Phrase, Name] = {}
    for words in sorted(named, key=is_plain, reverse=True):
        each = named[words]
        alone = [i for i in each.mentions if len(company[i]) == 1]
        clear = alone or [i for i in each.mentions if company[i] - {words} <= names.keys()]
        taken = {old[-1] for i in clear for other in company[i] - {words} for old in names[other].replaces}
        if replaces := _stand_ins(each, {i: entries[i] for i in clear[:MOST_READ]}, taken):
            names[words] = _name(words, each, replaces, entries, known)
        elif clear:
            refused[each.spelling] = "the model sees nothing in its images that the captions leave unnamed"
        else:
            refused[each.spelling] = "it is always beside another name, so it is unclear who is who"
    return list(names.values()), refused


def unnamed(entry: TaughtImage, names: Sequence[Name]) -> TaughtImage:
    """With "a dog" for "our dog Rex", for each of `names`."""
    stand_ins = {name.words: name for name in names}
    captions = []
    for text in entry.captions:
        for mention in reversed(find_mentions(text, [" ".join(words) for words in stand_ins])):
            if name := stand_ins.get(tuple(tokenize(mention.spelling))):
                new = name.stand_in if mention.form == "common" else f"a {name.stand_in}"
                text = text[: mention.span[0]] + new + text[mention.span[1] :]
        captions.append(text)
    return replace(entry, captions=captions)


def _candidates(entries: Sequence[TaughtImage]) -> dict[Phrase, _Candidate]:
    found: dict[Phrase, _Candidate] = {}
    for entry in entries:
        for text, tokens in zip(entry.captions, entry.tokens, strict=True):
            if _MAY_NAME.search(text) or any(is_content(w) and entry.surprises(w) for w in tokens[:1]):
                for mention in find_mentions(text):
                    if mention.form != "common" and (words := tuple(tokenize(mention.spelling))):
                        found.setdefault(words, _Candidate()).signs.append(mention)
    declared = {each.words: each for entry in entries for each in entry.declared}
    found = {
        words: each for words, each in found.items() if all(places(d, words) == [] for d in declared)
    } | {words: _Candidate(each) for words, each in declared.items()}
    starting = defaultdict(list)
    for words in found:
        starting[words[0]].append(words)
    for i, entry in enumerate(entries):
        for each in entry.declared:
            found[each.words].mentions[i] = []
        for text, tokens in zip(entry.captions, entry.tokens, strict=True):
            held = {w for token in tokens for w in starting.get(token, ()) if places(w, tokens)}
            for mention in find_mentions(text, [" ".join(words) for words in held]) if held else ():
                if (words := tuple(tokenize(mention.spelling))) in held:
                    found[words].mentions.setdefault(i, []).append(mention)
            for words in held & declared.keys():
                found[words].mentions.setdefault(i, [])
    return {words: each for words, each in found.items() if each.mentions}


def _is_name(words: Phrase, each: _Candidate, entries: Sequence[TaughtImage], known: Container[str]) -> bool:
    """Drops from `each` the images in which the word is a common noun: "a biscuit"."""
    if each.declared:
        return True
    common = each.having("common", "place")
    signs = Counter(mention.form for mention in each.signs)
    if signs["introduced"] or signs["bare"] + signs["owned"] > sum(m.spelling[0].isupper() for m in common):
        each.mentions = {
            i: found
            for i, found in each.mentions.items()
            if any(
                m in each.signs or (m.spelling == each.spelling and m.spelling[0].isupper()) for m in found
            )
            or any(m.form in ("opening", "bare") and words[0] not in known for m in found)
        }
        return bool(each.mentions)
    if common or (words[0] in BEINGS and words[0] not in FAMILIAR):
        return False
    fewest = FEWEST_IMAGES if all(word in known for word in words) else 1
    return len(each.mentions) >= fewest and all(entries[i].surprises(words[0]) for i in each.mentions)


def _stand_ins(
    each: _Candidate, shown: dict[int, TaughtImage], taken: Collection[str]
) -> dict[Phrase, float]:
    """What the user says it is, or else what the model sees and the captions leave out."""
    declared = each.declared
    if declared and declared.stand_in:
        main = tuple(tokenize(declared.stand_in))
    else:
        told = (kind for kind in each.kinds if _share(kind, shown.values()) >= PLAINLY_EXPECTED)
        main = (kind,) if (kind := next(told, "")) else _left_out(each, shown, taken)
        main = main or tuple(each.kinds[:1])
    if not main:
        return {}
    if declared and not declared.individual:
        return {main[-1:]: OTHER_WORD, main: 1} if not declared.stand_in else {main: 1}
    others = (
        [*sorted(alike(main[-1])), *each.kinds] if not (declared and declared.stand_in and main[1:]) else []
    )
    return {(word,): OTHER_WORD for word in others} | {main: 1}


def _share(noun: str, shown: Collection[TaughtImage]) -> float:
    forms = (noun, noun + "s")
    return sum(entry.expected.get(form, 0) for entry in shown for form in forms) / max(len(shown), 1)


def _left_out(each: _Candidate, shown: dict[int, TaughtImage], taken: Collection[str]) -> Phrase:
    """The model's noun that best fills the name's place. Only a subject's name can be a thing's."""
    scores: dict[Phrase, float] = defaultdict(float)
    for i, entry in shown.items():
        mentions = each.mentions[i]
        used = {word for word in entry.uses if word not in each.kinds}.union(taken)
        used |= {token.lemma for text in entry.captions for token in parse(text).tokens} - set(each.kinds)
        subject = bool(each.declared) or any(mention.subject for mention in mentions)
        if any(mention.form == "introduced" and not mention.kind for mention in mentions):
            used, subject = set(taken), True  # "A dog runs. His name is Rex."
        for place, noun in enumerate(_things(entry.said)):
            kin = PEOPLE if noun[-1] in PEOPLE and not subject else alike(noun[-1])
            if used.isdisjoint(kin) and (subject or noun[-1] in BEINGS):
                weight = 1 if place == 0 or noun[-1] in BEINGS else NOT_SUBJECT
                share = sum(_share(word, [entry]) for word in alike(noun[-1]))
                scores[noun] += weight * min(share, 1) / len(shown)
    best = max(scores, key=scores.__getitem__, default=())
    enough = sum(score for noun, score in scores.items() if best and noun[-1] in alike(best[-1]))
    return best if each.declared or each.kinds or enough >= PLAINLY_EXPECTED else ()


def _things(said: str) -> Iterator[Phrase]:
    """The nouns of a caption, in the singular: ("teddy", "bear"), ("dog",)."""
    for phrase in parse(said).phrases:
        nouns = [token.lemma if token.plural else token.word for token in phrase.compound]
        beings = [token.lemma for token in phrase.tokens if token.lemma in BEINGS]
        if beings and nouns[-1:] != beings[-1:]:  # a verb was taken for a noun, or it is a possessive
            yield (beings[-1],)
        elif nouns and nouns[-1] not in _NO_THINGS:
            yield tuple(nouns[-2:])


def _name(
    words: Phrase,
    each: _Candidate,
    replaces: dict[Phrase, float],
    entries: Sequence[TaughtImage],
    known: Container[str],
) -> Name:
    spelling, examples, declared = each.spelling, list(each.mentions), each.declared
    if declared and not declared.individual:
        plurals = {
            (*old[:-1], form): plural(words, spelling, entries)
            for old in replaces
            for form in (old[-1] + "s", old[-1] + "es")
            if form in known or form == plural(old, old[-1], ())
        }
        replaces |= dict.fromkeys(plurals, OTHER_WORD)
        everywhere = bool(declared.stand_in)
        return Name(words, spelling, replaces, False, examples, plurals, declared=True, everywhere=everywhere)
    if (owned := each.having("owned")) and len(owned) == len(each.having()) and not declared:
        text = next(text for text in entries[examples[0]].captions if places(words, tokenize(text)))
        owner = next(word for word in tokenize(text) if word in ("my", "our"))
        spelling = f"{owner} {spelling}"  # right for "our Rex" and for "our Dalmatian" alike
    captions = [tokens for i in examples for tokens in entries[i].tokens]
    before = [tokens[at - 1] if at else "" for tokens in captions for at in places(words, tokens)]
    proper = not (declared and 2 * sum(word in ARTICLES for word in before) > len(before))
    return Name(words, spelling, replaces, proper, examples, individual=True, declared=bool(declared))
