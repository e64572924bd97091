"""Taking a phrase out of a sentence, with whatever cannot stand without it, so that the rest is still
English.
"""

from dataclasses import dataclass, field
from itertools import pairwise

from capmend.text.english import DANGLING, word_set
from capmend.text.parsing import Parse, Phrase, is_tag_list, parse
from capmend.text.spans import Span
from capmend.text.splicing import replaced

# Their objects are parts or companions of what stands before, so what follows describes the object.
_HAVING = frozenset(
    ["with", "of", "including", "such as", "like", "featuring", "along with", "in addition to"]
)
# A verb can do without a phrase that begins with one of these.
_OPTIONAL = word_set("""
    on in near under behind beside inside outside over above below around across along through alongside
    atop underneath beneath by among amidst
""") | {"next to", "close to", "in front of", "on top of"}
# Verbs that say nothing until a place or a thing follows.
_INCOMPLETE = word_set("""
    be locate situate position place set put surround fill cover accompany adorn equip flank line mount
    attach dress find lean go come get keep hold consist appear lie lay follow
""")
_PRONOUNS = frozenset(["one", "ones", "other", "others", "third"])  # that the tagger calls nouns
_POINTING = word_set("this i we you my our your someone something")  # at no earlier phrase
SOLID = 4.0  # the concreteness from which a noun stands by itself: "vase" 5.0, but "view" 3.2
_BLENDS = word_set("combination mix mixture blend contrast")  # of two things or more
_OBJECT_PRONOUNS = word_set("him her them it")
_SINGULAR = {"are": "is", "were": "was", "have": "has", "do": "does"}
_PLURAL = {singular: plural for plural, singular in _SINGULAR.items()}


@dataclass
class Cut:
    """Phrases `first` to `last` go, not including `last`, and other phrases may be spelt anew."""

    first: int
    last: int
    respelt: dict[Span, str] = field(default_factory=dict)


def without_phrase(sentence: str, position: int) -> str | None:
    """The sentence less the noun phrase at `position`.

    Empty if nothing is left, and None if no cut is safe.
    """
    parsed = parse(sentence)
    i = parsed.at(position)
    if i is None or not parsed[i].nominal or parsed[i + 1].tokens[0].tag == "POS":  # "the man's is red"
        return None
    return _made(parsed, _noun(parsed, i))


def without_predicate(sentence: str, position: int) -> str | None:
    """Likewise for a verb, a preposition or an adjective, with what it governs."""
    parsed = parse(sentence)
    i = parsed.at(position)
    if i is None:
        return None
    if parsed[i].role == "verb":
        return _made(parsed, _verb(parsed, i, _end(parsed, i, greedy=True)))
    if parsed[i].role == "preposition":
        return _made(parsed, _preposition(parsed, i, _end(parsed, i + 1, greedy=False)))
    before = parsed.governor(i)
    return _made(parsed, _verb(parsed, before, i + 1)) if parsed[before].role == "verb" else None


def without_modifier(sentence: str, span: Span) -> str | None:
    """Less one adjective, number or noun of a noun phrase: "three dogs" gives "dogs"."""
    parsed = parse(sentence)
    i = parsed.at(span[0])
    if (
        i is None
        or parsed[i].role not in ("noun", "adjective")
        or (parsed[i].head.start <= span[0] and parsed[i].role == "noun")
    ):
        return None
    tokens = parsed[i].tokens
    first = next(j for j, token in enumerate(tokens) if token.end > span[0])
    last = first + 1
    while first and tokens[first - 1].tagged("AV"):  # "very large"
        first -= 1
    if last < len(tokens) and tokens[last].tagged("CJC", "PUN"):
        last += 1 + tokens[last + 1].tagged("CJC")
    elif first and tokens[first - 1].tagged("CJC", "PUN"):
        first -= 1 + (first > 1 and tokens[first - 2].tagged("PUN"))
        return sentence[: tokens[first - 1].end] + sentence[tokens[last - 1].end :]
    if last >= len(tokens) or parsed[i - 1].words in ("at least", "about", "least"):
        return None
    return replaced(sentence, (tokens[first].start, tokens[last].start), "")


def refers_back(sentence: str) -> int | None:
    """The position of a subject that is a pronoun."""
    parsed = parse(sentence)
    subject = parsed.subject(0)
    if subject is None:
        return None
    phrase = parsed[parsed.narrowed(subject)]
    points = phrase.tokens[0].tag == "DPS" or phrase.tokens[0].word in ("these", "those")
    stands_in = phrase.role == "pronoun" or phrase.head.word in _PRONOUNS or points
    return parsed[subject].span[0] if stands_in and phrase.tokens[0].word not in _POINTING else None


def trailing_parts(sentence: str) -> list[str]:
    """The sentence with ever more of its last clauses and phrases left out, longest first."""
    parsed = parse(sentence)
    found = []
    for i in range(len(parsed.phrases) - 1, 0, -1):
        phrase, before = parsed[i], parsed[parsed.governor(i)]
        optional = phrase.role == "preposition" and phrase.words in _OPTIONAL | {"with", "at"}
        fits = before.nominal or (optional and phrase.words in _OPTIONAL and _stands_alone(before))
        opens = (
            optional
            or phrase.role in ("and", "comma", "link")
            or (phrase.role == "verb" and not phrase.finite)
        )
        if (
            opens
            and (fits or (phrase.role != "preposition" and _stands_alone(before)))
            and (shorter := _made(parsed, Cut(i, parsed.clauses[-1].stop)))
        ):
            found.append(shorter)
    return found


def _stands_alone(verb: Phrase) -> bool:
    return verb.role == "verb" and verb.head.lemma not in _INCOMPLETE and verb.head.tagged("VV")


def _picks_one(phrase: Phrase) -> bool:
    """As "one", "the others" and "another person" do, which say nothing without their place."""
    picking = phrase.head.word in _PRONOUNS or phrase.tokens[0].word in ("one", "another")
    return phrase.nominal and (picking or (phrase.role == "pronoun" and not phrase.head.tagged("PNP")))


def _separates(phrase: Phrase) -> bool:
    return phrase.role in ("and", "comma")


def _end(parsed: Parse, i: int, *, greedy: bool) -> int:
    """Where a phrase ends with all that describes it.

    Unless `greedy`, a doubtful modifier is left standing.
    """
    stop = parsed.clause(i).stop
    end = i + 1
    while parsed[end].words == "of" and parsed[end + 1].nominal:
        end += 2
    reach, relative = end, False
    while reach < stop and not _separates(parsed[reach]) and parsed[reach].role != "mark":
        if parsed[reach].finite and not relative:
            break
        relative = parsed[reach].role == "link" or (relative and not parsed[reach].finite)
        reach += 1
    while reach < stop and parsed[reach].role == "and" and _is_paired(parsed, reach):
        reach += 2
    described = parsed[end].role in ("link", "adjective") or parsed[end].head.tagged("VVN", "VVD")
    echoed = any(parsed[j].tokens[0].word in ("it", "them", "its") for j in range(end, reach))
    return min(reach if greedy or described or echoed else end, stop)


def _is_paired(parsed: Parse, i: int) -> bool:
    """Whether "and" joins two objects of one preposition, as in "with pillows and blankets"."""
    if parsed[i - 1].role == parsed[i + 1].role == "verb":  # "coming and going"
        return not parsed[i + 1].finite
    bare = parsed[i + 1].role == "noun" and not parsed[i + 1].tokens[0].tagged("AT", "DT", "CRD")
    joined = parsed[i].words == "and" and parsed[i - 2].role == "preposition"
    return bare and joined and not _picks_one(parsed[i + 1])


def _with_asides(parsed: Parse, last: int) -> int:
    """Past a comma that opens a remark on what goes: ", possibly left there by a rider"."""
    stop = parsed.clause(last - 1).stop
    after = last + 1
    while parsed[after].role == "adverb":
        after += 1
    remark = parsed[after].role in ("verb", "pronoun", "adjective") or parsed[after].words in (
        "with",
        "including",
        "such as",
    )
    if last < stop and (parsed[last].role == "link" or (parsed[last].role == "comma" and remark)):
        main = (j for j in range(after + 1, stop) if parsed[j].finite and parsed[j - 1].role == "comma")
        return next(main, stop)
    return last


def _noun(parsed: Parse, i: int) -> Cut | None:
    start = parsed.widened(i)
    if (
        is_tag_list(parsed.tokens)
        or (not any(p.role in ("verb", "and") for p in parsed.phrases) and parsed[start - 1].role == "comma")
    ) and (cut := _tag(parsed, start)):
        return cut
    if cut := _member(parsed, start, i):
        return cut
    before = parsed.governor(start)
    if start == parsed.subject(start):
        return _clause(parsed, start)
    if parsed[before].role == "preposition":
        holder = parsed[parsed.governor(before)]
        if _picks_one(holder):  # "one on the left of the bench"
            return (
                Cut(i - 1, _end(parsed, i, greedy=False))
                if start < i
                else _noun(parsed, parsed.governor(before))
            )
        return _preposition(parsed, before, _end(parsed, i, greedy=parsed[before].words in _HAVING))
    if parsed[before].role == "verb":
        return _verb(parsed, before, _end(parsed, i, greedy=True))
    if parsed[before].role == "link":
        return _subordinate(parsed, before)
    return None


def _tag(parsed: Parse, i: int) -> Cut | None:
    if parsed[i - 1].role not in ("comma", "mark"):
        return None
    stop = parsed.clauses[-1].stop
    last = next((j for j in range(i, stop) if parsed[j].role == "comma"), stop)
    return Cut(i - 1, last) if parsed[i - 1].role == "comma" else Cut(i, min(last + 1, stop))


def _member(parsed: Parse, start: int, i: int) -> Cut | None:
    """Out of a list such as "a cup, a fork on a plate, and a knife"."""
    clause, subject = parsed.clause(i), parsed.subject(i)
    opener = parsed.governor(start)
    end = _end(parsed, i, greedy=True)
    followed = (
        end < clause.stop
        and _separates(parsed[end])
        and parsed[end + 1].role == "noun"
        and parsed[end + 1].head.word not in _PRONOUNS
        and end + 1 != subject
    )
    if followed and parsed[end].role == "comma":  # a list only if it goes on to an "and"
        followed = any(parsed[j].role == "and" and parsed[j + 1].nominal for j in range(end, clause.stop))
    if _separates(parsed[opener]) and opener > clause.start and start != subject:
        if followed:
            return (
                Cut(opener, end)
                if parsed[opener].role == "and"
                else Cut(opener, end, _two_left(parsed, opener, end))
            )
        cut = Cut(opener, _with_asides(parsed, end) if parsed[opener].role == "comma" else end)
        if parsed[opener].role == "and":
            commas = _list_commas(parsed, opener)
            if commas:
                cut.respelt[parsed[commas[0]].span] = (
                    "," if len(commas) > 1 and parsed[opener].words[0] == "," else ""
                ) + f" {parsed[opener].head.text}"
            elif parsed[end].finite and subject is not None:
                cut.respelt |= _agreeing(parsed[end], parsed[parsed.narrowed(subject)].plural)
        return cut
    if not followed:
        return None
    if parsed[opener].role == "preposition" and parsed[opener].words not in _HAVING | {"by", "between"}:
        governed = (
            parsed[parsed.governor(opener)].finite or parsed[end].head.word == "or" or _is_paired(parsed, end)
        )
        if not governed or end > i + 1:  # "a lamp on the table and a chair": the chair is not under the lamp
            return None
    described = any(parsed[j].words == "with" for j in range(i, end))
    needs_both = parsed[opener].words == "between" or parsed[opener - 1].head.lemma in _BLENDS
    if needs_both or (described and parsed[end].words == "and"):
        return None  # in "a man with a hat and a scarf", the scarf is his
    cut = Cut(start, end + 1)
    after = _end(parsed, end + 1, greedy=True)
    if parsed[end].role == "comma" and parsed[after].words.startswith(", ") and parsed[after].role == "and":
        cut.respelt[parsed[after].span] = f" {parsed[after].head.text}"
    if parsed[opener].finite and parsed[parsed.governor(opener)].role == "there":
        cut.respelt |= _agreeing(parsed[opener], parsed[end + 1].plural)
    elif start == subject and parsed[after].finite:
        cut.respelt |= _agreeing(parsed[after], parsed[end + 1].plural)
    return cut


def _list_commas(parsed: Parse, i: int) -> list[int]:
    """The commas between the members before position `i`, the nearest first."""
    commas = []
    for j in range(i - 1, parsed.clause(i).start, -1):
        if (
            parsed[j].finite
            or parsed[j].role in ("and", "link")
            or parsed[j].words in ("including", "such as")
        ):
            break
        if parsed[j].role == "comma":
            if not parsed[j + 1].nominal or j + 1 == parsed.subject(j):
                break
            commas.append(j)
    return commas


def _two_left(parsed: Parse, first: int, last: int) -> dict[Span, str]:
    """ "a, and b" needs no comma."""
    if parsed[last].role == "and" and not _list_commas(parsed, first):
        return {parsed[last].span: " " * parsed[last].words.startswith(",") + parsed[last].head.text}
    return {}


def _agreeing(verb: Phrase, plural: bool) -> dict[Span, str]:
    first = next(token for token in verb.tokens if token.tagged("V"))
    form = (_PLURAL if plural else _SINGULAR).get(first.word)
    if not form and not plural and first.tag == "VVB":
        form = first.word + ("es" if first.word.endswith(("s", "sh", "ch", "x", "o")) else "s")
        form = form[:-2] + "ies" if form.endswith("ys") and form[-3] not in "aeiou" else form
    return {(first.start, first.end): form.upper() if first.text.isupper() else form} if form else {}


def _preposition(parsed: Parse, i: int, last: int) -> Cut | None:
    clause, before = parsed.clause(i), parsed.governor(i)
    if before < clause.start:  # "Near the bench, a man waits."
        comma = next((j for j in range(last, clause.stop) if parsed[j].role == "comma"), None)
        if comma is not None and comma < (parsed.subject(i) or 0):
            return Cut(clause.start, comma + 1)
        return Cut(clause.start, last) if parsed[last].role == "there" or parsed[last].nominal else None
    if (
        parsed[i].words == "of"
        and parsed[before].role == "noun"
        and parsed[before].head.tag == "NN1"
        and (parsed[before].head.concreteness or 0) < SOLID
    ):
        return _noun(parsed, before)  # "a view of"
    goes_on = (
        parsed[last].role == "preposition"
        and parsed[last].words in _OPTIONAL
        and parsed[i].words in _OPTIONAL - {"by"}
    )
    spared = goes_on or (_stands_alone(parsed[before]) and parsed[i].words in _OPTIONAL - {"by"})
    if parsed[before].role in ("verb", "adjective") and not spared:
        before = parsed.governor(before) if parsed[before].role == "adjective" else before
        if parsed[before].role == "verb":
            return _verb(parsed, before, max(last, _end(parsed, last - 1, greedy=True)))
    first = before if _separates(parsed[before]) else before + 1
    if parsed[i].words in _HAVING:
        while (
            parsed[last].role == "and" and parsed[last + 1].role == "pronoun"
        ):  # "and the other on the right"
            last = _end(parsed, last + 1, greedy=True)
        last = _with_asides(parsed, last)
    elif parsed[last].role == "link" and parsed[last].head.tagged("DTQ", "PNQ", "CJT"):
        last = _with_asides(parsed, last)
    return Cut(
        first,
        last + (parsed[first].role == "comma" and parsed[last].role == "comma" and parsed[last + 1].finite),
    )


def _verb(parsed: Parse, i: int, last: int) -> Cut | None:
    clause, before, verb = parsed.clause(i), parsed.governor(i), parsed[i]
    if (
        parsed[last].role == "and"
        and parsed[last + 1].role == "verb"
        and last < clause.stop
        and parsed[before].role != "and"
    ):
        shares = verb.finite and not parsed[last + 1].finite  # "is holding a cup and smiling"
        auxiliary = " ".join(token.text for token in verb.tokens if not token.tagged("VV", "AV"))
        if not shares or auxiliary:
            return Cut(i, last + 1, {(parsed[last + 1].span[0],) * 2: auxiliary + " "} if shares else {})
    if parsed[before].role == "link":
        return _subordinate(parsed, before)
    if parsed[before].role == "and" and before > clause.start:
        return Cut(before, _with_asides(parsed, last))
    if verb.finite:
        opener = next((j for j in range(i, clause.start, -1) if parsed[j].role == "link"), None)
        return _clause(parsed, i) if opener is None else _subordinate(parsed, opener)
    if parsed[before].role in ("verb", "adjective") and verb.tokens[0].tag == "TO0":  # "is trying to catch"
        return _verb(parsed, before if parsed[before].role == "verb" else parsed.governor(before), last)
    if parsed[before].role == "preposition":
        return _preposition(parsed, before, last)
    if before < clause.start:
        return None
    agent = parsed.widened(before)
    if parsed[agent - 1].words == "with" and _picks_one(parsed[agent]):  # "with one of them holding a bat"
        return _preposition(parsed, agent - 1, last)
    aside = parsed[before].role == "comma"
    last = _with_asides(parsed, last)
    return Cut(
        before if aside else before + 1,
        last + (aside and parsed[last].role == "comma" and parsed[last + 1].finite),
    )


def _subordinate(parsed: Parse, i: int) -> Cut | None:
    """From "which", "where" or "that" to the end of its clause."""
    clause, before = parsed.clause(i), parsed.governor(i)
    verbs = [j for j in range(i, clause.stop) if parsed[j].finite]
    has_main = any(parsed[j].finite for j in range(clause.start, i))
    last = clause.stop if has_main or len(verbs) < 2 else verbs[-1]
    if parsed[before].role == "verb" and parsed[i].head.word == "that":  # "suggesting that"
        return _verb(parsed, before, last)
    if before < clause.start:
        return None
    return Cut(before if _separates(parsed[before]) else i, last)


def _clause(parsed: Parse, i: int) -> Cut | None:
    clause = parsed.clause(i)
    if clause.start:
        return Cut(clause.start - 1, clause.stop)
    for later in parsed.clauses[1:]:
        if refers_back(parsed.typed(later.start, later.stop)) is None:
            leans = any(parsed[j].words in _OBJECT_PRONOUNS for j in later)  # "while a girl watches him"
            bare = parsed[later.start].tokens[0].tag == "NN1"  # half a subject: "the bath and sink are white"
            return None if leans or bare else Cut(0, later.start)
    return Cut(0, len(parsed.phrases))


def _made(parsed: Parse, cut: Cut | None) -> str | None:
    if cut is None:
        return None
    text = parsed.text
    if cut.first == 0 and cut.last >= parsed.clauses[-1].stop:
        return ""
    keeps_space = (
        cut.first == 0
        or parsed[cut.first].nominal
        or (parsed[cut.first].role == "verb" and parsed[cut.last - 1].role == "and")
    )
    if keeps_space and cut.last < parsed.clauses[-1].stop and not _separates(parsed[cut.last]):
        gone = parsed[cut.first].span[0], parsed[cut.last].span[0]
    else:
        gone = parsed[cut.first - 1].span[1], parsed[cut.last - 1].span[1]
    for span, new in sorted([(gone, ""), *cut.respelt.items()], reverse=True):
        before = text[: span[0]].rstrip(" ") if new.startswith(" ") else text[: span[0]]  # "a cup , a fork"
        text = replaced(text, span, "") if span == gone else before + new + text[span[1] :]
    return text if _is_whole(parsed, parse(text)) else None


def _is_whole(before: Parse, after: Parse) -> bool:
    words = [token for token in after.tokens if token.tag != "PUN"]
    lost_verb = any(p.finite for p in before.phrases) and not any(p.role == "verb" for p in after.phrases)
    lost_verb |= any(p.finite and p.head.tagged("VB") for p in before.phrases) and not any(
        p.finite for p in after.phrases
    )
    run_on = _run_ons(after) > _run_ons(before)
    return bool(words) and not lost_verb and not run_on and words[-1].word not in DANGLING


def _run_ons(parsed: Parse) -> int:
    """How often a noun phrase follows another with nothing between them."""
    return sum(first.nominal and second.nominal for first, second in pairwise(parsed.phrases))
