"""Names of individuals, and the words that the user has declared: whose they are, and what they replace."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from capmend.teaching.beings import BEINGS, FAMILIAR, PEOPLE, alike
from capmend.teaching.entries import TaughtImage
from capmend.teaching.glossary import FEWEST_IMAGES, Declared, Name
from capmend.teaching.kinds import with_plurals
from capmend.teaching.mentions import Mention, find_mentions
from capmend.teaching.wording import Phrase, phrase, phrase_start, typed
from capmend.text.english import ARTICLES, is_content
from capmend.text.parsing import AMOUNTS, PICTURE, PLACES, parse
from capmend.text.rules import places

# All were set by hand.
PLAINLY_EXPECTED = 0.25  # the share of recalled captions with the word that a name replaces
NOT_SUBJECT = 0.5  # what a noun of the model's caption counts for, beside its subject
MOST_READ = 20  # images of one name whose captions are parsed to find what it replaces

_MAY_NAME = re.compile(r"(?<=.)[A-Z]|\b(?i:named?|called|nicknamed|known as|my|our)\b")
_NO_THINGS = AMOUNTS | PICTURE | PLACES | {"close"}


@dataclass(frozen=True)
class _Candidate:
    """A name whose stand-in has yet to be found."""

    spelling: str
    images: list[TaughtImage]
    mentions: list[Mention]
    declared: Declared | None = None

    @property
    def kinds(self) -> list[str]:
        """The nouns that introduce it, commonest first."""
        return [kind for kind, _ in Counter(m.kind for m in self.mentions if m.kind).most_common()]


def find_names(
    entries: Sequence[TaughtImage], declared: Mapping[Phrase, Declared], known: Container[str]
) -> tuple[list[Name], dict[str, str]]:
    """The names that were learnt, and for each that was not, the reason."""
    mentions, refused = _mentions(entries), {}
    found = {
        words: _Candidate(each.spelling, [e for e in entries if e.has(words)], mentions[words], each)
        for words, each in declared.items()
        if each.meaning != "nothing"
    }
    for words, signs in mentions.items():
        if any(places(other, words) for other in declared) or all(m.form == "common" for m in signs):
            continue
        if each := _candidate(words, signs, entries, known):
            found[words] = each
        elif any(sign.form == "place" for sign in signs):
            refused[signs[0].spelling] = "it is written like a place or a time"

    company = Counter(entry.key for each in found.values() for entry in each.images)
    alone = {words: [e for e in each.images if company[e.key] == 1] for words, each in found.items()}
    names: list[Name] = []
    # The names of each image so far: once Rex is the dog, Anna is the woman.
    settled: dict[str, list[Name]] = defaultdict(list)
    for words in sorted(found, key=lambda words: not (alone[words] or _told(found[words]))):
        each = found[words]
        clear = alone[words] or [e for e in each.images if len(settled[e.key]) == company[e.key] - 1]
        taken = {noun for entry in clear for other in settled[entry.key] for noun in other.nouns}
        if stand_in := _stand_in(each, clear[:MOST_READ], taken):
            names.append(_name(each, stand_in))
            for entry in each.images:
                settled[entry.key].append(names[-1])
        elif clear:
            refused[each.spelling] = "the model sees nothing in its images that the captions leave unnamed"
        else:
            refused[each.spelling] = "it is always beside another name, so it is unclear who is who"
    return names, refused


def unnamed(entry: TaughtImage, names: Sequence[Name]) -> TaughtImage:
    """The entry with the model's word for each of its names: "a dog" for "our dog Rex"."""
    stand_ins = {name.words: name.stand_in for name in names if name.words[0] in entry.uses}
    captions = []
    for text in entry.captions:
        for mention in reversed(find_mentions(text) if stand_ins else []):
            if mention.form != "common" and (old := stand_ins.get(phrase(mention.spelling))):
                text = f"{text[: mention.span[0]]}a {old}{text[mention.span[1] :]}"
        for words, old in stand_ins.items():
            for start, end in reversed(typed(words, text)):
                text = text[:start] + old + text[end:]
        captions.append(text)
    return replace(entry, captions=captions) if stand_ins else entry


def _mentions(entries: Sequence[TaughtImage]) -> defaultdict[Phrase, list[Mention]]:
    """Parsing is slow, so a caption is read only if it has a sign of a name."""
    found = defaultdict(list)
    for entry in entries:
        for text, tokens in zip(entry.captions, entry.tokens, strict=True):
            if _MAY_NAME.search(text) or any(is_content(w) and entry.surprises(w) for w in tokens[:1]):
                for mention in find_mentions(text):
                    if words := phrase(mention.spelling):
                        found[words].append(mention)
    return found


def _candidate(
    words: Phrase, mentions: list[Mention], entries: Sequence[TaughtImage], known: Container[str]
) -> _Candidate | None:
    """None unless `words` are a name. Its images leave out those in which it is a noun: "a biscuit"."""
    forms = Counter(mention.form for mention in mentions)
    inner = [mention for mention in mentions if mention.form not in ("opening", "common")]
    spelling = Counter(mention.spelling for mention in inner or mentions).most_common(1)[0][0]
    users = [entry for entry in entries if words[0] in entry.uses and entry.has(words)]
    bare = [e for e in users if any(phrase_start(t, at) == at for t in e.tokens for at in places(words, t))]
    if forms["introduced"] or forms["bare"] + forms["owned"] > forms["common"] + forms["place"]:
        signs = {mention.text for mention in inner} | ({spelling} if spelling[0].isupper() else set())
        images = [
            entry
            for entry in users
            if (entry in bare and words[0] not in known)
            or any(sign in text for text in entry.captions for sign in signs)
        ]
        if forms["owned"] == len(mentions):  # right for "our Rex" and for "our Dalmatian" alike
            spelling = f"{mentions[0].text.split()[0].lower()} {spelling}"
        return _Candidate(spelling, images, mentions)
    # It only opens sentences, where the capital proves nothing.
    noun = forms["common"] or forms["place"] or bare != users or words[0] in BEINGS - FAMILIAR
    fewest = FEWEST_IMAGES if all(word in known for word in words) else 1
    if noun or len(users) < fewest or not all(entry.surprises(words[0]) for entry in users):
        return None
    return _Candidate(spelling, users, mentions)


def _told(each: _Candidate) -> str:
    """The noun that the user has given for it, if any."""
    return " ".join(phrase(each.declared.stand_in if each.declared else "")) or next(iter(each.kinds), "")


def _stand_in(each: _Candidate, shown: Sequence[TaughtImage], taken: Collection[str]) -> str:
    """What the user says it is, or else what the model sees and the captions leave out."""
    if each.declared and each.declared.stand_in:
        return _told(each)
    seen = (kind for kind in each.kinds if _share([kind], shown) >= PLAINLY_EXPECTED)
    return next(seen, "") or _left_out(each, shown, taken) or _told(each)


def _share(nouns: Collection[str], shown: Sequence[TaughtImage]) -> float:
    forms = [noun + ending for noun in nouns for ending in ("", "s")]
    return sum(entry.expected.get(form, 0) for entry in shown for form in forms) / max(len(shown), 1)


def _left_out(each: _Candidate, shown: Sequence[TaughtImage], taken: Collection[str]) -> str:
    """The model's noun that best fills the name's place. Only a subject's name can be a thing's."""
    apart = any(m.form == "introduced" and not m.kind for m in each.mentions)  # "A dog. His name is Rex."
    subject = apart or each.declared or any(mention.subject for mention in each.mentions)
    scores: dict[Phrase, float] = defaultdict(float)
    for entry in shown:
        lemmas = {token.lemma for text in entry.captions for token in parse(text).tokens}
        used = set(taken) if apart else lemmas.union(entry.uses).difference(each.kinds).union(taken)
        for place, noun in enumerate(_things(entry.said)):
            kin = PEOPLE if noun[-1] in PEOPLE and not subject else alike(noun[-1])
            if used.isdisjoint(kin) and (subject or noun[-1] in BEINGS):
                weight = 1 if place == 0 or noun[-1] in BEINGS else NOT_SUBJECT
                scores[noun] += weight * min(_share(alike(noun[-1]), [entry]), 1) / len(shown)
    best = max(scores, key=scores.__getitem__, default=())
    enough = sum(score for noun, score in scores.items() if noun[-1] in alike(best[-1]))
    return " ".join(best) if each.declared or each.kinds or enough >= PLAINLY_EXPECTED else ""


def _things(said: str) -> Iterator[Phrase]:
    """The nouns of a caption, in the singular: ("teddy", "bear"), ("dog",)."""
    for part in parse(said).phrases:
        nouns = [token.lemma if token.plural else token.word for token in part.compound]
        beings = [token.lemma for token in part.tokens if token.lemma in BEINGS]
        if beings and nouns[-1:] != beings[-1:]:  # a verb was taken for a noun, or it is a possessive
            yield (beings[-1],)
        elif nouns and nouns[-1] not in _NO_THINGS:
            yield tuple(nouns[-2:])


def _name(each: _Candidate, stand_in: str) -> Name:
    spelling, keys, declared = each.spelling, [entry.key for entry in each.images], each.declared
    noun, given = stand_in.split()[-1], bool(declared and declared.stand_in)
    if declared and declared.meaning == "kind":
        replaces = with_plurals([stand_in] if given else [stand_in, noun], spelling, each.images)
        return Name(spelling, replaces, keys, declared=True, everywhere=given)
    others = [] if given and noun != stand_in else [*sorted(alike(noun)), *each.kinds]
    before = [
        t[at - 1 : at] for entry in each.images for t in entry.tokens for at in places(phrase(spelling), t)
    ]
    proper = not (declared and 2 * sum(not ARTICLES.isdisjoint(word) for word in before) > len(before))
    replaces = dict.fromkeys([stand_in, *others], spelling)
    return Name(spelling, replaces, keys, individual=True, proper=proper, declared=bool(declared))
