"""Finding the user's words for kinds of things, and the model's words that they replace."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import groupby

from capmend.teaching.entries import TaughtImage
from capmend.teaching.wording import Phrase, phrase_start, places
from capmend.text.english import ARTICLES, is_content
from capmend.text.spans import find_words

# "dev" marks a value that was chosen with `benchmarks/teaching.py --split dev`. The others were set by hand.

# A habit: a word of the user's in many images, in place of a stand-in that the memory expects there
FEWEST_IMAGES = 3  # fewer show a name only as a correction
HABITUAL = 0.35  # dev: the share of its images' captions that use a name
AVOIDED = 0.2  # a stand-in occurs at most this often, relative to what the memory expects
FEWEST_EXPECTED = 2  # dev: the captions in which the main stand-in is expected
OFTEN_EXPECTED = 0.2  # dev: for a word that the model lacks, this share of its captions is enough
RUNNER_UP = 0.4  # another is expected at least this often, relative to the main one
LEAST_FIT = 0.2  # dev: how alike the words around a name and around its stand-in are
NEARLY_ALWAYS = 0.8  # how often a name's words stand together, and a proper name has no article

# A correction: one caption that is the model's own with a few words changed
ALIKE = 0.6  # how like the model's caption it is
MOST_CHANGED = 3  # words in one place


@dataclass(frozen=True, eq=False)
class Name:
    words: Phrase
    spelling: str
    replaces: dict[Phrase, float]  # the model's words for it, and how alike their places in a sentence are
    proper: bool  # it takes no article: "a brown dog" becomes "Rex"
    examples: Sequence[int]  # entries
    plurals: dict[Phrase, str] = field(default_factory=dict)  # its spelling for each plural in `replaces`
    individual: bool = False  # it belongs to one dog, and not to a kind of dog
    declared: bool = False  # by the user, so that no vote is taken
    everywhere: bool = False  # the user has said that it replaces its stand-in, whatever the image
    counters: Sequence[int] = ()  # entries that show what it is not

    @property
    def stand_in(self) -> str:
        """The model's likeliest word for it; "" if it has none."""
        return " ".join(max(self.replaces, key=self.replaces.__getitem__, default=()))

    def expected(self, shares: Mapping[str, float]) -> float:
        """The share of recalled captions that have one of the model's words for it."""
        return sum(shares.get(word, 0) for word in dict.fromkeys(old[-1] for old in self.replaces))


def learn_words(entries: Sequence[TaughtImage], known: Container[str]) -> list[Name]:
    surprised = defaultdict(list)
    for i, entry in enumerate(entries):
        for word in entry.uses:
            if is_content(word) and entry.surprises(word):
                surprised[word].append(i)
    habits: dict[Phrase, Name] = {}
    for word, examples in surprised.items():
        uses = sum(entries[i].uses[word] for i in examples)
        captions = sum(len(entries[i].captions) for i in examples)
        if len(examples) >= FEWEST_IMAGES and uses >= HABITUAL * captions:
            name = _habit(word, examples, entries, known)
            if name.replaces or word not in known:  # a few images share some ordinary word by chance
                habits.setdefault(name.words, name)
    names = _unrivalled(habits.values())
    settled = {word for name in names if name.replaces for word in name.words}
    corrections = (name for i, entry in enumerate(entries) for name in _corrections(i, entry, known))
    return [*names, *(name for name in corrections if settled.isdisjoint(name.words))]


def _unrivalled(names: Iterable[Name]) -> list[Name]:
    """Without the words that merely turn up where a commoner name already explains the model's word."""
    kept = []
    rivals: dict[Phrase, list[Name]] = defaultdict(list)
    for name in sorted(names, key=lambda name: -len(name.examples)):
        if not any(
            not _same_noun(rival.words[-1], name.words[-1])
            and 2 * len(set(name.examples).intersection(rival.examples)) > len(name.examples)
            for old in name.replaces
            for rival in rivals[old]
        ):
            kept.append(name)
            for old in name.replaces:
                rivals[old].append(name)
    return kept


def _habit(word: str, examples: Sequence[int], entries: Sequence[TaughtImage], known: Container[str]) -> Name:
    """A word stands in for one that is expected in its images, is avoided there, and has like neighbours."""
    shown = [entries[i] for i in examples]
    words = _whole(word, shown)
    spelling, proper = _typed(words, shown, known)
    expected: dict[str, float] = {}
    for old in dict.fromkeys(old for entry in shown for old in entry.said_tokens if is_content(old)):
        count = sum(entry.expected.get(old, 0) * len(entry.captions) for entry in shown)
        if count and sum(entry.uses[old] for entry in shown) <= AVOIDED * count:
            expected[old] = count
    main = max(expected, key=expected.__getitem__, default="")
    replaces = {}
    novel = word not in known  # so that chance does not explain it, and less evidence will do
    captions = sum(len(entry.captions) for entry in shown)
    if main and expected[main] >= min(
        FEWEST_EXPECTED, OFTEN_EXPECTED * captions if novel else FEWEST_EXPECTED
    ):
        strong = [old for old, count in expected.items() if count >= RUNNER_UP * expected[main]]
        avoided = {old for old in expected if any(_same_noun(old, other) for other in strong)}
        said = [entry.said_tokens for entry in shown]
        wanted = _neighbours(words, (tokens for entry in shown for tokens in entry.tokens))
        runs = (
            tuple(run) for tokens in said for inside, run in groupby(tokens, avoided.__contains__) if inside
        )
        for run in dict.fromkeys(runs):
            fit = min(map(_overlap, wanted, _neighbours(run, said, whole=proper)))
            if fit >= LEAST_FIT:
                replaces[run] = fit
    plurals = {}
    for run, fit in list(replaces.items()):
        for form in (run[-1] + "s", run[-1] + "es"):
            typed = any(entry.uses[form] for entry in shown)
            several = word.endswith("s") and not word.endswith(("ss", "us"))
            if not (proper or typed or several) and form in known and (*run[:-1], form) not in replaces:
                replaces[*run[:-1], form] = fit / 2  # a plural that the user has shown comes first
                plurals[*run[:-1], form] = plural(words, spelling, entries)
    return Name(words, spelling, replaces, proper, examples, plurals, individual=proper and bool(replaces))


def plural(words: Phrase, spelling: str, entries: Sequence[TaughtImage]) -> str:
    """With the ending that the user gives it, and otherwise the regular one."""
    typed = (ending for ending in ("s", "es") if any(entry.uses[words[-1] + ending] for entry in entries))
    return spelling + next(typed, "es" if spelling.endswith(("s", "x", "z", "ch", "sh")) else "s")


def _corrections(index: int, entry: TaughtImage, known: Container[str]) -> Iterator[Name]:
    """Where a caption is the model's own with a few words changed, each change holds for like images."""
    said = entry.said_tokens
    for tokens in entry.tokens:
        alignment = SequenceMatcher(None, said, tokens, autojunk=False)
        for tag, i, j, k, m in alignment.get_opcodes():
            old, new = said[i:j], tokens[k:m]
            dropped = [word for word in old if is_content(word) and not entry.uses[word]]
            added = [word for word in new if is_content(word) and 2 * entry.uses[word] > len(entry.captions)]
            if tag != "replace" or not dropped or not added:
                continue
            if alignment.ratio() >= ALIKE and max(len(old), len(new)) <= MOST_CHANGED:
                words = _bare(new)
                spelling, proper = _typed(words, [entry], known)
                yield Name(words, spelling, {_bare(old): 1}, proper, [index], individual=proper)


def _bare(words: Sequence[str]) -> Phrase:
    return tuple(words[words[0] in ARTICLES :])


def _same_noun(one: str, other: str) -> bool:
    return one in (other, other + "s", other + "es") or other in (one + "s", one + "es")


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


def _typed(words: Phrase, entries: Sequence[TaughtImage], known: Container[str]) -> tuple[str, bool]:
    """How the user spells `words`, and whether as a proper name."""
    inner: Counter[str] = Counter()
    opening: Counter[str] = Counter()
    bare = 0
    for entry in entries:
        for text, tokens in zip(entry.captions, entry.tokens, strict=True):
            for at in places(words, tokens):
                spans = find_words(text)[at : at + len(words)]
                (inner if at else opening)[text[spans[0].start : spans[-1].end] or " ".join(words)] += 1
                bare += phrase_start(tokens, at) == at
    ((spelling, _),) = (inner or opening).most_common(1)
    if not inner and words[0] in known and spelling == spelling.capitalize():
        spelling = spelling.lower()
    return spelling, spelling[0].isupper() and bare >= NEARLY_ALWAYS * (inner.total() + opening.total())


def _neighbours(
    words: Phrase, captions: Iterable[Sequence[str]], *, whole: bool = False
) -> tuple[Counter[str], Counter[str]]:
    """The words before and after `words`; with `whole`, before its article and adjectives. "" is an end."""
    before: Counter[str] = Counter()
    after: Counter[str] = Counter()
    for tokens in captions:
        for at in places(words, tokens):
            start, end = phrase_start(tokens, at) if whole else at, at + len(words)
            word = tokens[start - 1] if start else ""
            before["a" if word in ARTICLES else word] += 1
            after[tokens[end] if end < len(tokens) else ""] += 1
    return before, after


def _overlap(one: Counter[str], other: Counter[str]) -> float:
    """How alike two tallies are: half by word, and half by whether the word is grammar, an end or content."""

    def kinds(tally: Counter[str]) -> Counter[str]:
        return Counter("<content>" if is_content(word) else word for word in tally.elements())

    pairs = ((one, other), (kinds(one), kinds(other)))
    return sum(min(a[word] / a.total(), b[word] / b.total()) for a, b in pairs for word in a) / 2
