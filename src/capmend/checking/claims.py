"""What a caption asserts of its image, as spans of text, each with a question that a model can answer."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from capmend.text.concreteness import concreteness
from capmend.text.english import ANIMALS, COLOURS, PERSONS, POSTURES, article, word_set
from capmend.text.inflection import inflections
from capmend.text.parsing import AMOUNTS, PICTURE, PLACES, Parse, is_tag_list, parse
from capmend.text.spans import Span, sentences
from capmend.text.tagging import Token

Kind = Literal["object", "attribute", "count", "action", "relation", "text", "sentence"]

# The least concreteness of a word that asserts something visible. They were read off the words of the dev
# captions: "monitor" 3.6 against "atmosphere" 3.0; "young" 3.1 against "cozy" 2.6; "lean" 3.0 against "enjoy"
# 2.2.
VISIBLE_NOUN, VISIBLE_ADJECTIVE, VISIBLE_VERB = 3.55, 3.0, 2.95
ENGLISH = 0.6  # the least share of a sentence's words that are English, names aside
LONGEST_SENTENCE = 1_000  # characters; tagging and parsing slow down beyond it

_HEDGES = word_set("""
    possibly perhaps maybe probably likely presumably potentially seemingly apparently may might could would
    seem suggest indicate imply resemble like if either for
""")
_NEGATIONS = frozenset(["not", "n't", "never", "nor", "neither"])
# They present a thing, or stand for it, and say nothing of how it looks.
_PRESENTING = word_set("""
    see show appear capture display present spot place set depict go add serve take look
""")
_EMPTY = word_set("""
    visible present close closer nearby multiple surrounding scenic daily high element color colour day
    night morning evening afternoon week weekend year summer winter spring autumn environment surroundings
    air lighting touch break ride individual object item thing
""")
_KIN = word_set("""
    mum mom mummy mommy mother dad daddy father grandma grandpa granny grandmother grandfather aunt uncle
    sister brother son daughter wife husband cousin friend family owner
""")
# Things that seldom follow "a" in COCO's and Flickr30k's training captions, and so take none in a question.
_MASS = word_set("""
    bread broccoli cement cheese coffee dirt fog foliage food fruit fur furniture garbage graffiti grass
    greenery hair hay ice icing luggage meat money mud paint rain sand snow sunlight traffic trash vegetation
    water wood
""")
_WRITING = word_set("say read write word label print spell sign text letter title")
_SPATIAL = word_set("""
    on in near under above below behind beside inside outside over underneath beneath atop against by at
""") | {"next to", "close to", "in front of", "on top of", "towards", "toward", "to", "closer to"}
_SIDES = word_set("""
    left right top bottom center centre middle background foreground corner
""")


class Question(NamedTuple):
    """One matter in two wordings. A small model's faults in answering differ between them."""

    direct: str
    statement: str

    @property
    def indirect(self) -> str:
        return f"{self.statement} Is that true? Answer yes or no."


@dataclass(frozen=True)
class Assertion:
    """A claim, before it is judged. Spans are those of the caption."""

    kind: Kind
    span: Span
    word: Token  # the one that a repair would replace, with its span in the sentence
    sentence: Span
    question: Question
    things: tuple[Question, ...] = ()  # the questions whether what it speaks of is there at all
    hedged: bool = False
    negated: bool = False  # the caption answers `question` with no
    introduced: bool = False  # it brings a thing in, as "a bench" does and "the ground" does not

    def opens(self, caption: str) -> bool:
        """Whether it stands in the caption's first sentence."""
        return not caption[: self.sentence[0]].strip()

    @property
    def word_span(self) -> Span:
        return self.sentence[0] + self.word.start, self.sentence[0] + self.word.end


@dataclass
class Assertions:
    claims: list[Assertion] = field(default_factory=list)
    foreign: list[Span] = field(default_factory=list)  # sentences that are not in English
    overlong: list[Span] = field(default_factory=list)


def find_claims(caption: str, visible: Container[str] = ()) -> Assertions:
    """`visible` holds words that name something in these images, however abstract they are elsewhere."""
    found = Assertions()
    subject = ""
    for span in sentences(caption):
        if span[1] - span[0] > LONGEST_SENTENCE:
            found.overlong.append(span)
        elif not _is_english(parsed := parse(caption[slice(*span)])):
            found.foreign.append(span)
        else:
            reader = _SentenceReader(parsed, span, visible, subject)
            found.claims += sorted(reader.claims(), key=lambda claim: claim.span)
            subject = reader.topic()
    return found


def whole_sentence(caption: str, span: Span) -> Assertion:
    text = caption[slice(*span)]
    return Assertion(
        "sentence",
        span,
        Token(text, text, "UNC", 0, len(text)),
        span,
        Question(f"Is this true of the image? {text}", text),
    )


def _is_english(parsed: Parse) -> bool:
    words = [token for token in parsed.tokens if token.text[:1].isalpha()]
    if len(words) > 1 and not any(token.tagged("AT", "PR", "VB") for token in words):  # tags, or no English
        return 2 * sum(token.english for token in words) > len(words)
    common = [token for token in words if token.tag != "NP0"] or words
    return sum(token.english for token in common) >= ENGLISH * len(common)


def is_there(name: str, plural: bool, countable: bool = True) -> Question:
    countable &= name.rpartition(" ")[2] not in _MASS
    verb, name = ("are", name) if plural else ("is", f"{article(name)} {name}" if countable else name)
    return Question(f"{verb.title()} there {name} in the image?", f"There {verb} {name}.")


@dataclass(frozen=True)
class _SentenceReader:
    parsed: Parse
    span: Span
    visible: Container[str]
    earlier: str  # the name of what the sentence before was about

    def claims(self) -> Iterator[Assertion]:
        for i, phrase in enumerate(self.parsed.phrases):
            if self._denied(i):
                continue
            if phrase.role == "noun":
                yield from self._of_noun(i)
            elif phrase.role == "verb":
                yield from self._of_verb(i)
            elif phrase.role == "preposition":
                yield from self._of_preposition(i)
            elif phrase.role == "adjective":
                yield from self._of_adjective(i)

    def topic(self) -> str:
        """What a pronoun that opens the next sentence would mean."""
        things = (
            self._name(self.parsed.narrowed(i))
            for i in range(self.parsed.subject(0) or 0, len(self.parsed.phrases))
        )
        first = self.parsed[self.parsed.subject(0) or 0]
        return self.earlier if first.role == "pronoun" else next(filter(None, things), "")

    def _claim(
        self,
        kind: Kind,
        i: int,
        span: Span,
        word: Token,
        question: Question,
        *things: Question,
        negated: bool = False,
    ) -> Assertion:
        start = self.span[0]
        span = start + span[0], start + span[1]
        return Assertion(
            kind, span, word, self.span, question, things, self._hedged(i), negated, self._introduces(i)
        )

    def _introduces(self, i: int) -> bool:
        """A bare singular is a stuff or part of an idiom: "made of porcelain", "neck and neck"."""
        phrase = self.parsed[i]
        counted = phrase.plural or not phrase.bare or self.parsed.widened(i) < i
        figure = self.parsed[i + 1].words == "of" and not self._name(i + 2)  # "a pop of colour"
        return phrase.indefinite and (counted or is_tag_list(self.parsed.tokens)) and not figure

    def _scope(self, i: int) -> list[Token]:
        """The words before a phrase that can govern it: back to the start of its clause."""
        start = self.parsed.clause(i).start
        if self.parsed[i].finite:  # "A man, possibly a chef, holds a pan"
            start = i
        start = max(
            (
                j
                for j in range(start, i)
                if self.parsed[j].finite
                and self.parsed[j - 1].role != "link"
                and not any(self.parsed[k].role == "link" for k in range(start, j))
            ),
            default=start,
        )
        return [token for j in range(start, i) for token in self.parsed[j].tokens]

    def _denied(self, i: int) -> bool:
        auxiliaries = self.parsed[i].tokens if self.parsed[i].role == "verb" else ()
        subject = self.parsed.subject(i)
        nobody = (
            subject is not None
            and subject < i
            and self.parsed[subject].tokens[0].word in ("no", "nobody", "nothing")
        )
        listed = self.parsed[i].nominal and self.parsed[i - 1].role in ("and", "comma")
        verb = next(
            (self.parsed[j] for j in range(i + 1, self.parsed.clause(i).stop) if self.parsed[j].finite), None
        )
        unseen = i == subject and verb is not None and any(t.word in _NEGATIONS for t in verb.tokens)
        unseen &= bool(
            {"visible", "present", "seen", "shown", "pictured"} & {t.word for t in self.parsed.tokens}
        )
        words = {token.word for token in (*self._scope(i), *auxiliaries)}
        return (
            bool(words & _NEGATIONS)
            or (nobody and not listed)
            or unseen
            or (listed and bool(words & {"no", "without"}) and self.parsed[i].tokens[0].word != "no")
        )

    def _hedged(self, i: int) -> bool:
        parsed, phrase = self.parsed, self.parsed[i]
        verb = next((parsed[j] for j in range(i, parsed.clause(i).stop) if parsed[j].finite), phrase)
        auxiliaries = verb.tokens if i == parsed.subject(i) and phrase.indefinite else ()
        tokens = (*self._scope(i), *phrase.tokens, *auxiliaries)
        if any(token.lemma in _HEDGES or token.word in _HEDGES or token.tag == "TO0" for token in tokens):
            return True
        if "or" in (parsed[i - 1].head.word, parsed[i + 1].head.word) or parsed.text.endswith("?"):
            return True
        # "Biscuit is asleep": without an article, a first word may well be a name.
        bare = i == 0 and len(phrase.tokens) == 1 and phrase.head.tag == "NN1" and phrase.head.text.istitle()
        return (bare and not is_tag_list(parsed.tokens)) or phrase.head.lemma in _KIN

    def _shows(self, token: Token, least: float) -> bool:
        if token.lemma in _EMPTY or token.word in _EMPTY or token.tagged("NP", "QUO"):
            return False
        return token.word in self.visible or (token.concreteness or 0) >= least

    def _naming(self, i: int) -> tuple[Token, ...]:
        """The words of a noun phrase that name a visible thing, if it does."""
        phrase, head = self.parsed[i], self.parsed[i].head
        if phrase.role != "noun" or (head.lemma in AMOUNTS and self.parsed.narrowed(i) != i):
            return ()
        words = phrase.compound
        while len(words) > 1 and (words[0].tagged("NP", "QUO") or not words[0].english):  # "ohwx woman"
            words = words[1:]
        pair = phrase.tokens[-2:]
        fixed = concreteness(f"{pair[0].word} {head.lemma}") if len(pair) > 1 else None  # "hot dog"
        if fixed and not head.tagged("NP") and not pair[0].tagged("AT", "DT", "CRD"):
            return max(words, pair, key=len) if fixed >= VISIBLE_NOUN and head.lemma not in PLACES else ()
        framing = head.lemma in PLACES | AMOUNTS or (
            head.lemma in PICTURE and (not phrase.indefinite or self.parsed[i + 1].words == "of" or i == 0)
        )
        unrated = (
            head.concreteness is None
            and head.tagged("NN")
            and head.word.isalpha()
            and phrase.tokens[0].word in ("a", "an")
        )
        return words if not framing and (unrated or self._shows(head, VISIBLE_NOUN)) else ()

    def _name(self, i: int) -> str:
        return " ".join(token.word for token in self._naming(i))

    def _exists(self, i: int, *modifiers: str) -> Question:
        phrase = self.parsed[i]
        bare = phrase.bare and self.parsed[i - 1].role in ("preposition", "verb")
        mass = bare or phrase.tokens[0].word == "some"
        return is_there(" ".join([*modifiers, self._name(i)]), phrase.plural, not mass)

    def _of_noun(self, i: int) -> Iterator[Assertion]:
        phrase, naming = self.parsed[i], self._naming(i)
        for token in phrase.tokens:
            if (
                token.tag == "QUO"
                and token.text[0] not in "<[{"
                and _WRITING & {t.lemma for t in self.parsed.tokens}
            ):
                words = token.text[1:-1].strip(" .,")
                question = Question(
                    f'Does the image show the text "{words}"?', f'The text "{words}" is visible.'
                )
                yield self._claim("text", i, (token.start, token.end), token, question)
        if not naming:
            return
        thing = self._exists(i)
        if phrase.tokens[0].word == "no" or self.parsed[i - 1].words == "without":
            if phrase.tokens[1:] == naming or phrase.tokens == naming:
                yield self._claim("object", i, phrase.span, phrase.head, thing, negated=True)
            return
        yield self._claim("object", i, (naming[0].start, naming[-1].end), phrase.head, thing)
        modifiers = phrase.tokens[: -len(naming)]
        owner = max((j + 1 for j, token in enumerate(modifiers) if token.tag == "POS"), default=0)
        if (
            owner > 1
            and (possessor := modifiers[owner - 2]).tagged("NN")
            and self._shows(possessor, VISIBLE_NOUN)
            and possessor.text.islower()
        ):
            yield self._claim(
                "object",
                i,
                (possessor.start, possessor.end),
                possessor,
                is_there(possessor.word, possessor.plural),
            )
        for token in modifiers[owner:]:
            span = token.start, token.end
            if token.tag == "CRD" and self._counts(i, token):
                yield self._claim("count", i, span, token, self._exists(i, token.word), thing)
            elif (
                token.tagged("AJ0", "VVN", "VVG")
                and token.word not in PLACES
                and not (token.word in COLOURS and phrase.head.lemma in PERSONS | {"people"})  # "a black man"
                and self._shows(token, VISIBLE_ADJECTIVE)
            ):
                yield self._claim("attribute", i, span, token, self._exists(i, token.word), thing)

    def _counts(self, i: int, number: Token) -> bool:
        """ "One" picks a thing out more often than it counts, and a long figure is a date or a model."""
        phrase = self.parsed[i]
        partial = any(token.word in ("other", "more", "another") for token in phrase.tokens)
        small = number.word.isalpha() or (number.word.isdigit() and len(number.word) <= 2)
        return small and number.word not in ("one", "1") and phrase.head.tag != "NN1" and not partial

    def _agent(self, i: int) -> tuple[str, bool] | None:
        """Who or what the verb, preposition or adjective at `i` speaks of, and whether that is plural."""
        parsed = self.parsed
        before = parsed.governor(i)
        before -= parsed[before].role == "link" and parsed[before].head.tagged("PNQ", "DTQ", "CJT")
        if parsed[i].role != "verb" and parsed[before].role == "verb":
            return self._agent(before)
        subject = parsed.subject(i)
        attached = parsed[before].nominal and not (parsed[i].finite and before == parsed.governor(i))
        after_subject = subject is not None and not any(parsed[j].finite for j in range(subject, i))
        agent = parsed.narrowed(subject) if subject is not None and subject < i else None
        if attached and not (
            after_subject and parsed[i].head.tag == "VVG" and agent is not None and self._name(agent)
        ):
            agent = before
        if agent is None:
            return None
        if parsed[agent].head.word in ("it", "they") and self.earlier:
            return self.earlier, parsed[agent].head.word == "they"
        if parsed[agent].head.word in ("he", "she"):
            return "person", False
        if parsed[agent].head.lemma in ("color", "colour") and parsed[agent + 1].words == "of":
            agent += 2
        return (name, parsed[agent].plural) if (name := self._name(agent)) else None

    def _predicate(self, kind: Kind, i: int, last: int, word: Token, saying: str) -> Iterator[Assertion]:
        if agent := self._agent(i):
            name, plural = agent
            target = [self._exists(last)] if self._name(last) else []
            # A thing is a claim of its own, so a relation's words stop short of it.
            span = (
                (self.parsed[i].span[0], self.parsed[i + (self.parsed[i + 1].head.lemma in PLACES)].span[1])
                if kind == "relation"
                else (word.start, word.end)
            )
            verb = "are" if plural else "is"
            question = Question(f"{verb.title()} the {name} {saying}?", f"The {name} {verb} {saying}.")
            yield self._claim(kind, i, span, word, question, is_there(name, plural), *target)

    def _of_verb(self, i: int) -> Iterator[Assertion]:
        parsed, verb = self.parsed, self.parsed[i].head
        if not verb.tagged("VV") or verb.lemma in _PRESENTING or not self._shows(verb, VISIBLE_VERB):
            return
        if verb.lemma == "wear" and parsed[i + 1].role == "adjective":  # the colour is the claim
            return
        if verb.lemma in POSTURES and not ((agent := self._agent(i)) and _is_alive(agent[0])):
            return
        saying = verb.word if verb.tagged("VVG", "VVN", "VVD") else participle(verb.lemma)
        if parsed[i].tokens[-1].tag == "AVP":
            saying += f" {parsed[i].tokens[-1].word}"
        if name := self._name(target := parsed.narrowed(i + 1)):
            saying += f" {name}" if parsed[target].plural else f" {article(name)} {name}"
        elif parsed[i + 1].words == "with" and (name := self._name(target := parsed.narrowed(i + 2))):
            saying += f" with {name}"
        yield from self._predicate("action", i, target if name else i, verb, saying)

    def _of_preposition(self, i: int) -> Iterator[Assertion]:
        parsed, preposition = self.parsed, self.parsed[i]
        if preposition.words not in _SPATIAL or parsed[i + 1].role not in ("noun", "pronoun"):
            return
        target = parsed.narrowed(i + 1)
        side = any(token.word in _SIDES for token in parsed[i + 1].tokens) and not self._name(i + 1)
        if side:
            target = target if self._name(target) else i + 1
            saying = parsed.typed(i, target + 1).lower()
        elif (name := self._name(target)) and preposition.words not in ("in", "at", "to", "by"):
            saying = f"{preposition.words} the {name}"
        else:  # "in a kitchen" and "in a red shirt" say little more than that these are there
            return
        if parsed[parsed.governor(i)].role == "verb" or parsed.widened(parsed.governor(i)) == parsed.subject(
            i
        ):
            yield from self._predicate("relation", i, target, preposition.tokens[0], saying)

    def _of_adjective(self, i: int) -> Iterator[Assertion]:
        governor = self.parsed.governor(i)
        word = self.parsed[governor].head.lemma
        agent = self._agent(governor) if word in ("in", "wear") else None
        worn = agent and (word == "wear" or agent[0] in PERSONS)  # "a girl in white"
        for token in self.parsed[i].tokens:
            if word == "be" and token.tagged("AJ0") and self._shows(token, VISIBLE_ADJECTIVE):
                yield from self._predicate("attribute", i, i, token, token.word)
            elif worn and token.word in COLOURS:
                yield from self._predicate("attribute", governor, i, token, f"wearing {token.word}")


def _is_alive(name: str) -> bool:
    return not (PERSONS | ANIMALS | {"people"}).isdisjoint(inflections(name.rpartition(" ")[2]))


def participle(verb: str) -> str:
    """ "run" gives "running". A rare wrong spelling only reaches a question."""
    vowels = [letter in "aeiou" for letter in verb]
    if verb.endswith("ie"):
        return verb[:-2] + "ying"
    if verb.endswith("e") and not verb.endswith("ee"):
        return verb[:-1] + "ing"
    doubles = sum(vowels) == 1 and vowels[-2:] == [True, False] and verb[-1] not in "wxy"
    return verb + verb[-1] * doubles + "ing"
