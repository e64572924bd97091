"""What a caption asserts of its image, as spans of text, each with a question that a model can answer."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, field, replace

from capmend.checking.findings import Assertion, Kind
from capmend.checking.questions import are_there, as_asked, is_there
from capmend.checking.topics import SIDES, topic_of
from capmend.text.concreteness import concreteness
from capmend.text.english import ANIMALS, COLOURS, PERSONS, POSTURES, article, is_english, word_set
from capmend.text.inflection import MASS, inflections
from capmend.text.markup import plain
from capmend.text.parsing import AMOUNTS, PICTURE, PLACES, Parse, is_tag_list, parse
from capmend.text.spans import Span, sentences
from capmend.text.tagging import Token
from capmend.text.tags import visible_tags

# The least concreteness of a word that asserts something visible. They were read off the words of the dev
# captions: "monitor" 3.6 against "atmosphere" 3.0; "young" 3.1 against "cozy" 2.6; "lean" 3.0 against "enjoy"
# 2.2.
VISIBLE_NOUN, VISIBLE_ADJECTIVE, VISIBLE_VERB = 3.55, 3.0, 2.95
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
EMPTY = word_set("""
    visible present close closer nearby multiple surrounding scenic daily high element color colour day
    night morning evening afternoon week weekend year summer winter spring autumn environment surroundings
    air lighting touch break ride individual object item thing band strip patch streak hue
""")
_KIN = word_set("""
    mum mom mummy mommy mother dad daddy father grandma grandpa granny grandmother grandfather aunt uncle
    sister brother son daughter wife husband cousin friend family owner
""")
# "In a kitchen" and "at a table" say little more than that these are there.
_SPATIAL = word_set("on near under above below behind beside inside outside over underneath beneath atop")
_SPATIAL |= {"next to", "in front of", "on top of"}


@dataclass
class Assertions:
    claims: list[Assertion] = field(default_factory=list)
    foreign: list[Span] = field(default_factory=list)  # sentences that are not in English
    overlong: list[Span] = field(default_factory=list)


def find_claims(caption: str, visible: Container[str] = ()) -> Assertions:
    """`visible` holds words that name something in these images, however abstract they are elsewhere."""
    found, text, subject = Assertions(), plain(caption), ""
    if (tags := visible_tags(caption)) is not None:
        found.claims = [
            c for span, words in tags for c in _of_tag(span, words, caption[slice(*span)], visible)
        ]
        return found
    for span in sentences(text):
        if span[1] - span[0] > LONGEST_SENTENCE:
            found.overlong.append(span)
        elif not is_english(text[slice(*span)]):
            found.foreign.append(span)
        else:
            reader = _SentenceReader(parse(text[slice(*span)]), span, visible, subject)
            found.claims += sorted(reader.claims(), key=lambda claim: claim.span)
            subject = reader.topic()
    return found


def whole_phrase(caption: str, span: Span) -> Assertion:
    """For words that the parser found no claim in, such as a sentence in another language."""
    text = caption[slice(*span)]
    word = Token(text, text, "UNC", 0, len(text))
    return Assertion("sentence", span, word, span, text, f"Is this true of the image? {text}")


def _of_tag(span: Span, words: str, typed: str, visible: Container[str]) -> list[Assertion]:
    """A tag that is typed as its plain words, give or take underscores, may make several claims."""
    claims = sorted(_SentenceReader(parse(words), span, visible, "").claims(), key=lambda claim: claim.span)
    things = [claim for claim in claims if claim.kind == "object"]
    if things and typed.replace("_", " ").lower() == words:
        return [replace(claim, hedged=False, introduced=True) for claim in claims]
    question = things[0].question if things else f"Does the image show {words}?"
    word = things[0].word if things else parse(words).tokens[-1]
    return [Assertion("object", span, word, span, words, question, introduced=True, replaceable=False)]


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
            yield from self._of_sides(i)

    def topic(self) -> str:
        """What a pronoun that opens the next sentence would mean."""
        things = (
            self._name(self.parsed.narrowed(i))
            for i in range(self.parsed.subject(0) or 0, len(self.parsed.phrases))
        )
        first = self.parsed[self.parsed.subject(0) or 0]
        if first.role == "pronoun":
            return self.earlier
        name, whole = [*filter(None, things), "", ""][:2]
        return whole if f"{name} of" in self.parsed.text and is_alive(whole) else name  # "the face of a cat"

    def _claim(
        self, kind: Kind, i: int, word: Token, question: str, thing: str = "", *things: str
    ) -> Assertion:
        span = self._placed((word.start, word.end))
        claim = Assertion(kind, span, word, self.span, self.parsed.text, question, thing, things)
        return replace(claim, hedged=self._hedged(i), introduced=self._introduces(i))

    def _placed(self, span: Span) -> Span:
        return self.span[0] + span[0], self.span[0] + span[1]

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
        if token.lemma in EMPTY or token.word in EMPTY or token.tagged("NP", "QUO"):
            return False
        return token.word in self.visible or (token.concreteness or 0) >= least

    def _naming(self, i: int) -> tuple[Token, ...]:
        """The words of a noun phrase that name a visible thing, if it does."""
        phrase, head = self.parsed[i], self.parsed[i].head
        if phrase.role != "noun" or (head.lemma in AMOUNTS and self.parsed.narrowed(i) != i):
            return ()
        words = phrase.compound
        # Neither "ohwx" in "ohwx woman" nor "brick" in "brick wall" is part of the name.
        while len(words) > 1 and (
            words[0].tagged("NP", "QUO") or not words[0].english or topic_of(words[0].word)
        ):
            words = words[1:]
        pair = phrase.tokens[-2:]
        fixed = concreteness(f"{pair[0].word} {head.lemma}") if len(pair) > 1 else None  # "hot dog"
        if fixed and not head.tagged("NP") and not (pair[0].tagged("AT", "DT") or topic_of(pair[0].word)):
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

    def _in_context(self, i: int) -> str:
        """The name with the words that settle its sense: "bed of flowers", "cat's coat"."""
        name, parsed = self._name(i), self.parsed
        if parsed[i + 1].words == "of" and (whole := self._name(j := parsed.narrowed(i + 2))):
            countable = not (parsed[j].bare or parsed[j].plural or whole in MASS)
            return f"{name} of {f'{article(whole)} ' * countable}{whole}"
        return f"{self.earlier}'s {name}" if parsed[i].tokens[0].word == "its" and self.earlier else name

    def _exists(self, i: int, *modifiers: str) -> str:
        phrase = self.parsed[i]
        bare = phrase.bare and self.parsed[i - 1].role in ("preposition", "verb")
        mass = bare or phrase.tokens[0].word == "some"
        return is_there(" ".join([*modifiers, self._in_context(i)]), phrase.plural, not mass)

    def _of_noun(self, i: int) -> Iterator[Assertion]:
        parsed, phrase, naming = self.parsed, self.parsed[i], self._naming(i)
        for token in phrase.tokens:
            if token.tag == "QUO" and token.text[0] not in "<[{" and (words := token.text[1:-1].strip(" .,")):
                start = token.start + token.text.index(words)
                word = Token(words, words, token.tag, start, start + len(words))
                claim = self._claim("text", i, word, f'Does the image show the text "{words}"?')
                yield replace(claim, span=self._placed((token.start, token.end)))
        # The field of "depth of field" is no thing.
        idiom = parsed[i - 1].words == "of" and phrase.tokens == naming and not phrase.plural
        if not naming or (idiom and parsed.widened(i) == i and not self._name(i - 2)):
            return
        name, there = self._name(i), self._exists(i)
        thing = self._claim("object", i, phrase.head, there, name)
        if phrase.tokens[0].word == "no" or parsed[i - 1].words == "without":
            if phrase.tokens[1:] == naming or phrase.tokens == naming:
                yield replace(thing, span=self._placed(phrase.span), negated=True)
            return
        yield replace(thing, span=self._placed((naming[0].start, naming[-1].end)))
        modifiers = phrase.tokens[: -len(naming)]
        owner = max((j + 1 for j, token in enumerate(modifiers) if token.tag == "POS"), default=0)
        if (
            owner > 1
            and (possessor := modifiers[owner - 2]).tagged("NN")
            and self._shows(possessor, VISIBLE_NOUN)
            and possessor.text.islower()
        ):
            yield self._claim(
                "object", i, possessor, is_there(possessor.word, possessor.plural), possessor.word
            )
        for token in modifiers[owner:]:
            if kind := self._modifies(i, token):
                asked = are_there(token.word, name) if kind == "count" else self._exists(i, token.word)
                yield self._claim(kind, i, token, asked, name, there)

    def _modifies(self, i: int, token: Token) -> Kind | None:
        """The kind of claim that a word before a thing's name makes, if it makes one."""
        phrase = self.parsed[i]
        if token.word in ("a", "an"):  # "A dog runs" opens a caption of one dog, unless it goes on to another
            alone = sum(t.lemma == phrase.head.lemma or t.word == "another" for t in self.parsed.tokens) == 1
            lead = i == 0 == self.span[0] and alone and self.parsed[1].role != "and"
            return "count" if lead and is_alive(phrase.head.word) else None
        if token.tag == "CRD":
            return "count" if self._counts(i, token) else None
        if token.tag == "NP0":  # a make, as in "a Honda motorcycle"
            return "text" if phrase.tokens[0].word in ("a", "an") else None
        if token.word in COLOURS and phrase.head.lemma in PERSONS | {"people"}:  # "a black man"
            return None
        describes = token.tagged("AJ0", "VVN", "VVG") and self._shows(token, VISIBLE_ADJECTIVE)
        return (
            "attribute" if (describes or topic_of(token.word)) and token.word not in PLACES | SIDES else None
        )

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
        agent = None if subject is None or subject == i else parsed.narrowed(subject)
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
            question = f"{'Are' if plural else 'Is'} the {name} {saying}?"
            yield self._claim(kind, i, word, question, name, is_there(name, plural), *target)

    def _of_verb(self, i: int) -> Iterator[Assertion]:
        parsed, verb = self.parsed, self.parsed[i].head
        if not verb.tagged("VV") or verb.lemma in _PRESENTING or not self._shows(verb, VISIBLE_VERB):
            return
        if verb.lemma == "wear" and parsed[i + 1].role == "adjective":  # the colour is the claim
            return
        if verb.lemma in POSTURES and not ((agent := self._agent(i)) and is_alive(agent[0])):
            return
        saying = as_asked(verb.word, verb)
        if parsed[i].tokens[-1].tag == "AVP":
            saying += f" {parsed[i].tokens[-1].word}"
        if name := self._name(target := parsed.narrowed(i + 1)):
            saying += f" {name}" if parsed[target].plural else f" {article(name)} {name}"
        elif parsed[i + 1].words == "with" and (name := self._name(target := parsed.narrowed(i + 2))):
            saying += f" with {name}"
        yield from self._predicate("action", i, target if name else i, verb, saying)

    def _of_preposition(self, i: int) -> Iterator[Assertion]:
        parsed, words = self.parsed, self.parsed[i].words
        target = parsed.narrowed(i + 1)
        if words in _SPATIAL and parsed.widened(target) == target and (name := self._name(target)):
            word = Token(parsed.typed(i, i + 1), words, "PRP", *parsed[i].span)
            yield from self._predicate("relation", i, target, word, f"{words} the {name}")

    def _of_sides(self, i: int) -> Iterator[Assertion]:
        """As in "on the left", "in the upper right corner" and "facing left"."""
        parsed = self.parsed
        governed = parsed[i - 1].role == "preposition" and parsed[i - 1].words != "of"
        if (governed and not self._name(i)) or (parsed[i - 1].role == "verb" and len(parsed[i].tokens) == 1):
            whole = parsed[i + 1].words == "of" and self._name(i + 2)
            saying = parsed.typed(i - 1, i + 1).lower() + (f" of the {whole}" if whole else "")
            for token in parsed[i].tokens:
                if token.word in SIDES:
                    yield from self._predicate("relation", i - 1, i, token, saying)

    def _of_adjective(self, i: int) -> Iterator[Assertion]:
        governor = self.parsed.governor(i)
        word = self.parsed[governor].head.lemma
        agent = self._agent(governor) if word in ("in", "wear") else None
        worn = agent and (word == "wear" or agent[0] in PERSONS)  # "a girl in white"
        for token in self.parsed[i].tokens:
            said = word in ("be", "paint", "appear") and token.word not in SIDES
            if said and token.tagged("AJ0") and self._shows(token, VISIBLE_ADJECTIVE):
                yield from self._predicate("attribute", i, i, token, token.word)
            elif worn and token.word in COLOURS:
                yield from self._predicate("attribute", governor, i, token, f"wearing {token.word}")


def is_alive(name: str) -> bool:
    return not (PERSONS | ANIMALS | {"people"}).isdisjoint(inflections(name.rpartition(" ")[2]))
