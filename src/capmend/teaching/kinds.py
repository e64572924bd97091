"""Finding the user's words for kinds of things, and the model's words that they replace."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import groupby

from capmend.teaching.entries import TaughtImage
from capmend.teaching.glossary import FEWEST_IMAGES, Name
from capmend.teaching.wording import Phrase, phrase, plurals, typed
from capmend.text.english import ARTICLES, is_content
from capmend.text.rules import places

# "dev" marks a value that was chosen with `benchmarks/teaching.py --split dev`. The others were set by hand.

# A habit: a word of the user's in many images, in place of a stand-in that the memory expects there
HABITUAL = 0.35  # dev: the share of its images' captions that use the word
AVOIDED = 0.2  # a stand-in occurs at most this often, relative to what the memory expects
FEWEST_EXPECTED = 2  # dev: the captions in which the main stand-in is expected
OFTEN_EXPECTED = 0.2  # dev: for a word that the model lacks, this share of its captions is enough
RUNNER_UP = 0.4  # another is expected at least this often, relative to the main one
LEAST_FIT = 0.2  # dev: how alike the words around the user's word and around its stand-in are
NEARLY_ALWAYS = 0.8  # how often the words of a term stand together

# A correction: one caption that is the model's own with a few words changed
ALIKE = 0.6  # how like the model's caption it is
MOST_CHANGED = 3  # words in one place


def find_kinds(entries: Sequence[TaughtImage], known: Container[str]) -> list[Name]:
    surprised = defaultdict(list)
    for entry in entries:
        for word in entry.uses:
            if is_content(word) and entry.surprises(word):
                surprised[word].append(entry)
    habits: dict[Phrase, Name] = {}
    for word, shown in sorted(surprised.items(), key=lambda pair: -len(pair[1])):
        uses, captions = sum(e.uses[word] for e in shown), sum(len(e.captions) for e in shown)
        if len(shown) >= FEWEST_IMAGES and uses >= HABITUAL * captions:
            words = _whole(word, shown)
            # Chance does not explain a word that the model lacks, so less evidence will do for it.
            least = FEWEST_EXPECTED if word in known else min(FEWEST_EXPECTED, OFTEN_EXPECTED * captions)
            name = _name(words, _stand_ins(words, shown, least), shown, known)
            if name.replaces and not any(_explains(other, name) for other in habits.values()):
                habits.setdefault(words, name)
    settled = {word for words in habits for word in words}
    corrections = (name for entry in entries for name in _corrections(entry, known))
    return [*habits.values(), *(name for name in corrections if settled.isdisjoint(name.words))]


def with_plurals(olds: Sequence[str], spelling: str, shown: Sequence[TaughtImage]) -> dict[str, str]:
    """A `Name.replaces`. A word's plural has the ending that the user gives it, or else the regular one."""
    replaces, word = dict.fromkeys(olds, spelling), phrase(spelling)[-1]
    if word.endswith("s") and not word.endswith(("ss", "us")):
        return replaces
    used = (ending for ending in ("s", "es") if any(entry.uses[word + ending] for entry in shown))
    plural = spelling + next(used, "es" if word.endswith(("s", "x", "z", "ch", "sh")) else "s")
    for form in (form for old in olds for form in plurals(old)):
        if not any(entry.has(phrase(form)) for entry in shown):
            replaces.setdefault(form, plural)
    return replaces


def _name(words: Phrase, olds: Sequence[str], shown: Sequence[TaughtImage], known: Container[str]) -> Name:
    """With the user's commonest spelling. A capital at the start of a caption says nothing about that."""
    uses = [(a, text[a:b]) for entry in shown for text in entry.captions for a, b in typed(words, text)]
    inner = [spelling for start, spelling in uses if start]
    spelling = Counter(inner or [spelling for _, spelling in uses]).most_common(1)[0][0] or " ".join(words)
    if not inner and words[0] in known and spelling == spelling.capitalize():
        spelling = spelling.lower()
    return Name(spelling, with_plurals(olds, spelling, shown), [entry.key for entry in shown])


def _explains(commoner: Name, name: Name) -> bool:
    """Whether `name` merely turns up in images where a commoner word already replaces its stand-in."""
    return (
        not _same_noun(commoner.words[-1], name.words[-1])
        and not commoner.replaces.keys().isdisjoint(name.replaces)
        and 2 * len(set(name.examples).intersection(commoner.examples)) > len(name.examples)
    )


def _stand_ins(words: Phrase, shown: Sequence[TaughtImage], least: float) -> list[str]:
    """The model's words that are expected in these images, are avoided there, and have like neighbours."""
    said, expected = [entry.said_tokens for entry in shown], {}
    for old in dict.fromkeys(old for tokens in said for old in tokens if is_content(old)):
        count = sum(entry.expected.get(old, 0) * len(entry.captions) for entry in shown)
        if count and sum(entry.uses[old] for entry in shown) <= AVOIDED * count:
            expected[old] = count
    if (most := max(expected.values(), default=0)) < least:
        return []
    strong = [old for old, count in expected.items() if count >= RUNNER_UP * most]
    avoided = {old for old in expected if any(_same_noun(old, other) for other in strong)}
    runs = (tuple(run) for tokens in said for inside, run in groupby(tokens, avoided.__contains__) if inside)
    wanted = _neighbours(words, (tokens for entry in shown for tokens in entry.tokens))
    fits = {" ".join(run): min(map(_overlap, wanted, _neighbours(run, said))) for run in runs}
    return sorted((old for old in fits if fits[old] >= LEAST_FIT), key=lambda old: -fits[old])


def _corrections(entry: TaughtImage, known: Container[str]) -> Iterator[Name]:
    """Where a caption is the model's own with a few words changed, each change holds for like images."""
    for tokens in entry.tokens:
        alignment = SequenceMatcher(None, entry.said_tokens, tokens, autojunk=False)
        for _, i, j, k, m in alignment.get_opcodes() if alignment.ratio() >= ALIKE else ():
            old, new = entry.said_tokens[i:j], tokens[k:m]
            dropped = any(is_content(word) and not entry.uses[word] for word in old)
            added = any(is_content(word) and 2 * entry.uses[word] > len(entry.captions) for word in new)
            if dropped and added and max(len(old), len(new)) <= MOST_CHANGED:
                old, new = old[old[0] in ARTICLES :], new[new[0] in ARTICLES :]
                yield _name(tuple(new), [" ".join(old)], [entry], known)


def _same_noun(one: str, other: str) -> bool:
    return one in (other, *plurals(other)) or other in plurals(one)


def _whole(word: str, entries: Sequence[TaughtImage]) -> Phrase:
    """`word` with the surprising words that nearly always stand beside it, as in "Acme Glidex 3"."""
    captions = [tokens for entry in entries for tokens in entry.tokens]
    words: Phrase = (word,)
    for side in (0, 1):
        while True:
            counts = _neighbours(words, captions)[side]
            ((other, count),) = counts.most_common(1)
            usual = count >= NEARLY_ALWAYS * counts.total() and other not in words
            if not (usual and is_content(other) and all(entry.surprises(other) for entry in entries)):
                break
            words = (*words, other) if side else (other, *words)
    return words


def _neighbours(words: Phrase, captions: Iterable[Sequence[str]]) -> tuple[Counter[str], Counter[str]]:
    """The words before and after `words`. "" is the start or the end of a caption."""
    padded = (["", *tokens, ""] for tokens in captions)
    pairs = [(t[at - 1], t[at + len(words)]) for t in padded for at in places(words, t)]
    return Counter("a" if word in ARTICLES else word for word, _ in pairs), Counter(word for _, word in pairs)


def _overlap(one: Counter[str], other: Counter[str]) -> float:
    """How alike two tallies are: half by word, and half by whether the word is grammar, an end or content."""

    def kinds(tally: Counter[str]) -> Counter[str]:
        return Counter("<content>" if is_content(word) else word for word in tally.elements())

    pairs = ((one, other), (kinds(one), kinds(other)))
    return sum(min(a[word] / a.total(), b[word] / b.total()) for a, b in pairs for word in a) / 2
