"""The few ways to take a word out of a sentence, smallest first. The gate chooses among them."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from capmend.text.concreteness import concreteness
from capmend.text.english import POSTURES, word_set
from capmend.text.inflection import MASS, agreeing
from capmend.text.parsing import Parse, Phrase
from capmend.text.spans import Span
from capmend.text.splicing import replaced

# Prepositions whose phrase only says where, so that a sentence can usually do without it.
_WHERE = word_set("""
    on in near under behind beside inside outside over above below around across along through alongside
    atop underneath beneath among amidst
""") | {"next to", "close to", "in front of", "on top of"}
# Prepositions whose object may be a list.
_LISTING = word_set("with of by including like") | {"such as", "along with"}
# Verbs that say nothing until a place follows.
_INCOMPLETE = POSTURES | word_set("""
    be locate situate position place set put line mount attach dress find lean go come get keep hold appear
    look rest have
""")
# Nouns that are only worth naming for their modifier: "a cat with green eyes", but not "a cat with eyes".
_GIVEN = word_set("""
    eye hair fur skin nose ear tail face color colour hue tone shade shape size texture pattern finish
    surface background backdrop
""")
_BLENDS = word_set("combination mix mixture blend contrast")  # of two things or more
_SHADES = word_set("light dark bright pale deep vivid")
SOLID = 4.0  # the concreteness from which a noun stands without its "of": "vase" 5.0, but "view" 3.2


@dataclass(frozen=True)
class Cut:
    """The characters at `gone` go, and words beside them may be spelt anew."""

    gone: Span
    safe: bool = True  # whether it may be made without a language model's approval
    respelt: dict[Span, str] = field(default_factory=dict)

    def made(self, sentence: str) -> str:
        for span, new in sorted([(self.gone, ""), *self.respelt.items()], reverse=True):
            sentence = replaced(sentence, span, new)
        return sentence


def cuts(parsed: Parse, span: Span) -> Iterator[Cut]:
    """Each removes the words at `span`, with whatever cannot stand without them."""
    i = parsed.at(span[0])
    if i is None or parsed[i].role not in ("noun", "verb", "preposition", "adjective"):
        return
    phrase = parsed[i]
    owner = any(token.tag == "POS" and token.start == span[1] for token in phrase.tokens)
    one_of_several = phrase.role == "adjective" and any(t.tagged("CJC") for t in phrase.tokens)
    if one_of_several or (phrase.role == "noun" and span[1] <= phrase.head.start and not owner):
        yield from _modifier(parsed, i, span)
    else:
        yield from _outwards(parsed, i, i)


def endings(parsed: Parse) -> Iterator[Cut]:
    """Cuts of ever more of a sentence's last phrases, to make it shorter."""
    stop = parsed.clauses[-1].stop
    for i in range(stop - 1, 0, -1):
        clause = parsed.clause(i + 1)
        main = main_verb(parsed, clause)
        if i == clause.start - 1:
            yield _range(parsed, i, stop)
        elif (main is None or main < i) and _is_optional(parsed, i):
            yield _range(parsed, _with_opener(parsed, i), stop)
        elif main == i - 1 and parsed[main].head.lemma in POSTURES and parsed[i].words in _WHERE:
            yield _range(parsed, i, stop, safe=False)  # "A dog sits." is whole, but says little


def _modifier(parsed: Parse, i: int, span: Span) -> Iterator[Cut]:
    """ "A very large apple" gives "An apple", and "a red and white bus" gives "a red bus"."""
    tokens, head = parsed[i].tokens, parsed[i].head
    inside = [j for j, token in enumerate(tokens) if token.end > span[0] and token.start < span[1]]
    first, last, word = inside[0], inside[-1] + 1, tokens[inside[-1]]
    while first and (tokens[first - 1].tagged("AV") or tokens[first - 1].word in _SHADES):
        first -= 1
    fixed = concreteness(f"{word.word} {head.lemma}")  # "hot dog"
    counted = word.tag == "CRD" and (first or parsed[i - 1].role in ("preposition", "adverb", "pronoun"))
    if word.tagged("AV") or (fixed and word.tagged("NN")) or (counted and parsed[i - 1].words not in _WHERE):
        return
    if last < len(tokens) and tokens[last].tagged("CJC", "PUN"):
        yield Cut((tokens[first].start, tokens[last + 1 + tokens[last + 1].tagged("CJC")].start))
    elif first and tokens[first - 1].tagged("CJC", "PUN"):
        if not any(token.word == "," for token in tokens[: first - 1]):
            yield Cut((tokens[first - 2].end, word.end))
    elif head.lemma in _GIVEN and parsed[i].indefinite and not tokens[last].tagged("AJ"):
        yield from _outwards(parsed, i, i)
    elif last < len(tokens):
        yield Cut((tokens[first].start, tokens[last].start))


def _outwards(parsed: Parse, i: int, target: int) -> Iterator[Cut]:
    """The cuts that begin at phrase `i`, or at one that governs it, and reach past `target`."""
    clause, main = parsed.clause(i), main_verb(parsed, parsed.clause(i))
    i = parsed.widened(i) if parsed[i].nominal else i
    before, phrase = parsed.governor(i), parsed[i]
    starts = _list(parsed, i, target) if phrase.nominal else []
    # In "a lamp on the table and a chair", the chair need not be under the lamp.
    placed = parsed[before].role == "preposition" and parsed[before].words not in _LISTING
    if starts and not (placed and not parsed[starts[1]].bare):
        yield from _member(parsed, starts, i, target)
    elif i == main or (phrase.nominal and i == parsed.subject(i)):
        yield from _predicate(parsed, i) if i == main else ()
        yield from _clause(parsed, clause)
    elif before < clause.start:  # "Near the bench, a man waits."
        subject = parsed.subject(i) or 0
        subject -= 2 * (parsed[subject - 2].role == "there")
        if subject > target and parsed[subject - 1].role == "comma" and main is not None and subject < main:
            yield _range(parsed, clause.start, subject)
    elif phrase.nominal or phrase.role == "adjective":
        if parsed[before].role in ("preposition", "verb", "link"):
            yield from _outwards(parsed, before, target)
    elif phrase.words == "of":
        holder = parsed[before]
        if holder.role == "noun" and holder.indefinite and (holder.head.concreteness or 0) >= SOLID:
            yield from (_range(parsed, i, end, safe=False) for end in _ends(parsed, i, target, short=True))
        yield from _outwards(parsed, before, target)
    else:
        optional = _is_optional(parsed, i)
        for end in _ends(parsed, i, target, short=phrase.words in _WHERE):
            another_place = parsed[end].words in _WHERE and not parsed[i - 1].nominal
            if optional or another_place or _may_end(parsed[before], phrase):
                yield _range(parsed, _with_opener(parsed, i), end, safe=optional or another_place)
        if not optional and parsed[before].role in ("verb", "adjective", "preposition", "link"):
            yield from _outwards(parsed, before, target)
        elif not optional and parsed[parsed.widened(before) - 1].words == "with":
            yield from _outwards(parsed, parsed.widened(before) - 1, target)


def picks_one(phrase: Phrase) -> bool:
    """As "one", "the others" and "another person" do, which only make sense beside what they pick from."""
    words = {phrase.tokens[0].word, phrase.head.word}
    return phrase.role == "pronoun" or bool(words & {"one", "ones", "another", "other", "others"})


def main_verb(parsed: Parse, clause: range) -> int | None:
    """The first finite verb that is not a relative clause's."""
    relative = False
    for i in clause:
        if parsed[i].finite and not relative:
            return i
        relative = parsed[i].role == "link" or (relative and not parsed[i].finite)
    return None


def _may_end(before: Phrase, phrase: Phrase) -> bool:
    """Whether a verb might do without `phrase`, which only a language model can tell."""
    active = before.role == "verb" and before.head.tagged("VV") and not before.head.tagged("VVN", "VVD")
    return active and phrase.role == "preposition" and before.head.lemma not in _INCOMPLETE


def _is_optional(parsed: Parse, i: int) -> bool:
    """Whether what stands before phrase `i` is complete without it."""
    phrase, j = parsed[i], parsed.governor(i)
    if phrase.role == "preposition":
        if _may_end(parsed[j], phrase):
            return phrase.words in _WHERE
        opens = phrase.words in _WHERE | _LISTING - {"of"} | {"at"}
    elif phrase.role == "verb":
        opens = parsed[j].role == "and" or not (phrase.finite or phrase.tokens[0].tag == "TO0")
    else:
        opens = phrase.role == "link" and parsed[i - 1].role != "preposition"
    if parsed[j].role in ("and", "comma") or phrase.words.startswith(","):
        return opens
    # In "with one of them holding a bat" and "puts a cup on the table", the noun needs what follows.
    holder = parsed[parsed.governor(parsed.widened(j))]
    needy = holder.role == "verb" and holder.head.lemma in ("place", "put", "set", "rest", "lay", "stick")
    absolute = holder.words == "with" and (picks_one(parsed[j]) or not parsed[j].indefinite)
    return opens and parsed[j].role == "noun" and not (needy or absolute or picks_one(parsed[j]))


def _with_opener(parsed: Parse, i: int) -> int:
    """Where a phrase starts, with its adverbs and the comma or "and" before it."""
    before = parsed.governor(i)
    return before + (parsed[before].role not in ("and", "comma"))


def _ends(parsed: Parse, i: int, target: int, *, short: bool) -> Iterator[int]:
    """Where a cut from phrase `i` may end, the nearest first.

    What follows a thing may describe it, and so goes with it. Only if `short` may that stay, as "in a park"
    does in "sits on a bench in a park".
    """
    clause = parsed.clause(i)
    main = main_verb(parsed, clause)
    limit = main if main is not None and main > target else clause.stop
    end = _past_of(parsed, max(target, i + (parsed[i].role == "preposition")) + 1)
    if short and end < limit and parsed[end].words in _WHERE and parsed[i - 1].role == "verb":
        yield end
    pause = next((j for j in range(end, limit) if parsed[j].role in ("and", "comma", "link")), limit)
    after = parsed[pause + 1 + (parsed[pause + 1].role == "adverb")]
    doing = after.role == "verb" and (after.finite or after.head.tag == "VVG")
    another = parsed[pause].role == "and" and after.nominal and not after.bare and parsed[i - 1].nominal
    sequel = doing or another or after.words == "with" or (pause == end and after.words in _WHERE)
    if short and sequel and pause < limit and parsed[pause].role != "link":
        yield pause
    if limit == main and parsed[main - 1].role == "comma" and parsed[parsed.governor(i)].role != "comma":
        return  # the cut would take one of a pair of commas
    if not any(parsed[j].finite for j in range(pause, limit)) or parsed[pause].role == "link":
        yield limit


def _list(parsed: Parse, i: int, target: int) -> list[int]:
    """Where each member starts, in the list that holds the noun phrase at `i`. Empty if there is none."""
    clause, starts = parsed.clause(i), [i]
    inverted = parsed[clause.start].finite  # "Here are a horse, a cow and a pig."
    subject = None if inverted else parsed.subject(i)
    while parsed[starts[0] - 1].role in ("and", "comma") and starts[0] not in (clause.start, subject):
        if not parsed[(first := starts[0] - 2)].nominal:
            break
        while parsed[first - 1].words == "of" and parsed[first - 2].nominal:
            first -= 2
        starts.insert(0, first)
    end = _past_of(parsed, target + 1)
    while parsed[end].words in _WHERE and parsed[end + 1].nominal:  # "a lamp on the left and a clock"
        end = _past_of(parsed, end + 2)
    if end > _past_of(parsed, target + 1) and (parsed[end + 1].bare or not parsed[end + 1].indefinite):
        end = clause.stop
    while end < clause.stop and parsed[end].role in ("and", "comma") and parsed[end + 1].nominal:
        starts.append(end + 1)
        end = _past_of(parsed, end + 2)
    joins = [parsed[start - 1].role for start in starts[1:]]
    remark = any(picks_one(parsed[j]) or parsed[j].tokens[0].word == "likely" for j in starts)
    return starts if joins == ["comma"] * (len(joins) - 1) + ["and"] and not remark else []


def _past_of(parsed: Parse, i: int) -> int:
    while parsed[i].words == "of":
        i += 2
    return i


def _member(parsed: Parse, starts: list[int], i: int, target: int) -> Iterator[Cut]:
    """Out of a list such as "a cup, a fork and a knife"."""
    n, kept, last = starts.index(i), [start for start in starts if start != i], parsed[starts[-1]]
    opener, conjunction = parsed[parsed.governor(starts[0])], parsed[starts[-1] - 1]
    needs_two = opener.words == "between" or parsed[starts[0] - 2].head.lemma in _BLENDS
    shared_noun = last.bare and len(last.compound) > 1 and not parsed[starts[0]].bare  # "a cup or mug rack"
    if len(kept) == 1 and (needs_two or shared_noun or parsed[starts[0]].tokens[0].word == "both"):
        return
    respelt = {}
    if len(kept) > 1:  # the conjunction moves up, and "a, and b" needs no comma
        serial = len(kept) > 2 and conjunction.words.startswith(",")
        join = parsed[kept[-1] - 2].span[1], parsed[kept[-1] - 1].span[1]
        respelt[join] = "," * serial + f" {conjunction.head.text}"
    main = main_verb(parsed, parsed.clause(i))
    if starts[0] == parsed.subject(i) and main is not None and (not n if main < i else len(kept) == 1):
        plural = parsed[kept[0]].plural or parsed[parsed.narrowed(kept[0])].plural
        if (changes := agreement(parsed, main, plural)) is None:
            return
        respelt |= changes
    end = _past_of(parsed, target + 1)
    if i != starts[-1] and n:
        yield _range(parsed, i - 1, starts[n + 1] - 1, respelt=respelt)
    elif not n:
        first, second = parsed[i].tokens, parsed[starts[1]]
        shares = first[0].tagged("AT", "DPS") and second.bare and not second.plural  # "a cup and plate"
        if not (shares and second.head.word in MASS):
            yield Cut((first[shares].start, second.span[0]), respelt=respelt)
    elif parsed[end].finite or (parsed[end].words in _WHERE and opener.words not in _WHERE):
        yield _range(parsed, i - 1, end, respelt=respelt)  # what follows speaks of them all
    else:
        for stop in _ends(parsed, i, target, short=False):
            yield _range(parsed, i - 1, stop, respelt=respelt)


def agreement(parsed: Parse, main: int, plural: bool) -> dict[Span, str] | None:
    """The change that makes a clause's verb agree with a new subject. None if other verbs might need one."""
    verb = next(token for token in parsed[main].tokens if token.tagged("V"))
    if (form := agreeing(verb.word, plural)) == verb.word:
        return {}
    alone = sum(parsed[j].finite for j in parsed.clause(main)) == 1
    return {(verb.start, verb.end): form} if alone else None


def _predicate(parsed: Parse, i: int) -> Iterator[Cut]:
    """The first of two: "is holding a cup and smiling" gives "is smiling"."""
    end = next((j for j in range(i, parsed.clause(i).stop) if parsed[j].role in ("and", "comma", "link")), i)
    first, second = parsed[i], parsed[end + 1]
    if parsed[end].role == "and" and second.role == "verb":
        if second.finite:
            yield Cut((first.span[0], second.span[0]))
        elif first.head.tag == second.head.tag == "VVG":
            yield Cut((first.head.start, second.span[0]))


def _clause(parsed: Parse, clause: range) -> Iterator[Cut]:
    if len(parsed.clauses) == 1:
        yield Cut((0, len(parsed.text)))
    elif clause.start:
        yield _range(parsed, clause.start - 1, clause.stop)
    elif len(parsed.clauses) == 2 and parsed[clause.stop].words != "and":  # which may join two subjects
        yield _range(parsed, 0, parsed.clauses[1].start)


def _range(
    parsed: Parse, first: int, last: int, *, safe: bool = True, respelt: dict[Span, str] | None = None
) -> Cut:
    """Phrases `first` to `last`, not including `last`, with the space before them or else after them."""
    if first and parsed[first].role != "noun" and first != parsed.clause(first + 1).start:
        return Cut((parsed[first - 1].span[1], parsed[last - 1].span[1]), safe, respelt or {})
    return Cut((parsed[first].span[0], parsed[last].span[0]), safe, respelt or {})
