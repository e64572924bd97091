"""What a vision-language model is asked to write, and its reply as a draft."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from capmend.errors import CapmendError
from capmend.results import Rules
from capmend.text.english import DANGLING, PREPOSITIONS, is_content
from capmend.text.neutral import GENDERED
from capmend.text.rules import banned_forms, continues
from capmend.text.spans import sentences
from capmend.text.tokenizer import tokenize
from capmend.vlm import Prompt, Reply

Style = Literal["alt", "long", "tags"]

# Each has a second wording, for another try.
SENTENCE = ("Describe the image in one sentence.", "Write alt text for this image.")
PARAGRAPH = ("Describe the image in one detailed paragraph.", "Describe the image in detail.")
SENTENCE_TOKENS, PARAGRAPH_TOKENS, PROMPTED_TOKENS = 64, 200, 400
MOST_REPEATS = 3  # of a word in one sentence
LONGEST_PROMPT = 4_000  # characters
CHARACTERS_A_WORD = 7  # with its space, and some to spare
LAYOUT = frozenset(["\n", "\n\n"])  # after which a small model goes on in headings and lists

_PICTURE = r"(?:image|picture|photo|photograph)"
_OPENER = re.compile(
    rf"""(?ix)^(?:alt[ ]text:\s*
      | in[ ](?:this|the)[ ]{_PICTURE},?[ ](?:(?:we|i|you|one)[ ](?:can[ ])?see[ ]|there[ ](?:is|are)[ ])?
      | (?:this|the)[ ]{_PICTURE}[ ](?:you(?:'ve|[ ]have)?[ ](?:provided|sent)[ ])?
        (?:(?:appears|seems)[ ]to[ ](?:be|show|depict)|is[ ]of|is|consists[ ]of
          |(?:show|showcase|depict|display|feature|present|contain|capture|portray|illustrate)s)[ ]
      | (?:this|here)[ ]is[ ](?=an?[ ])
      | an[ ]image[ ](?:of|showing)[ ]
    )+"""
)
_BULLET = re.compile(r"^(?:[-*•]|\d+\.)(?:\s+|$)")
_HEADING = re.compile(r"#|\*\*[^*.]*(?:\*\*)?$")
_LABEL = re.compile(r"^\*\*[^*]+(?::\*\*|\*\*:)\s+(?=(?:The|There|An?|It|This)\b)")  # before a whole sentence
_END = re.compile(r"""[.!?。！？…]["'”’)\]*]*$""")


@dataclass(frozen=True)
class Brief:
    """What to write. With neither field, a caption by whichever drafter suits the image."""

    style: Style | None = None
    prompt: str | None = None

    def __post_init__(self) -> None:
        if self.style not in (None, *get_args(Style)):
            raise CapmendError(f"the style is 'alt', 'long' or 'tags', not {self.style!r}")
        if self.prompt is not None and not 0 < len(self.prompt.strip()) <= LONGEST_PROMPT:
            raise CapmendError(f"a prompt must have from 1 to {LONGEST_PROMPT:,} characters")
        if self.style and self.prompt:
            raise CapmendError("give a style or a prompt, not both")

    @property
    def needs_vlm(self) -> bool:
        return bool(self.style or self.prompt)

    @property
    def one_sentence(self) -> bool:
        return self.style in (None, "alt") and not self.prompt

    def ask(
        self, rules: Rules, hints: Sequence[str], kind: str = "", doubted: Collection[str] | None = None
    ) -> Prompt:
        """A second try avoids the `doubted` words, and is told the rules.

        The first is not, as a model that must avoid a true word writes a false one.
        """
        again, avoided = doubted is not None, frozenset[str]()
        if doubted is not None:
            forms = (form for word in (*rules.banned, *doubted) for form in banned_forms(word))
            avoided = frozenset(form[0] for form in forms if len(form) == 1)
            avoided = avoided.union(GENDERED) if rules.neutral else avoided
            hints = [*hints, *_spoken(rules)]
        # After a bare "A chart showing", a model looks for a verb, and ends on "is displayed".
        opening = f"This is {kind}" if kind and self.one_sentence else ""
        beginning = rules.prefix if continues(rules.prefix) else opening
        request = " ".join([*hints, self.prompt or (SENTENCE if self.one_sentence else PARAGRAPH)[again]])
        if self.one_sentence:
            return Prompt(request, SENTENCE_TOKENS, beginning, avoided | LAYOUT, _has_sentence)
        return Prompt(request, PROMPTED_TOKENS if self.prompt else PARAGRAPH_TOKENS, beginning, avoided)

    def draft(self, reply: Reply) -> str:
        """Whole sentences only. The answer to a user's own prompt is otherwise left as it is."""
        if self.prompt:
            return reply.text if reply.finished else _whole(reply.text)
        text = _prose(reply.text)
        text = _closed(text) if reply.finished else _whole(text)
        text = _OPENER.sub("", text)
        if not reply.text.startswith(text):
            text = text[:1].upper() + text[1:]
        return text[: sentences(text)[0][1]] if self.one_sentence and text else text


def _spoken(rules: Rules) -> list[str]:
    words = rules.max_chars and max((rules.max_chars - len(rules.prefix)) // CHARACTERS_A_WORD, 2)
    wanted = [
        (rules.banned, f"Do not use these words: {', '.join(rules.banned)}."),
        (rules.neutral, "Do not say anyone's gender."),
        (words, f"Use at most {words} words."),
    ]
    return [sentence for rule, sentence in wanted if rule]


def rambles(text: str) -> bool:
    """Whether a sentence goes round in circles, as a small model's may when its word is barred."""
    said = (Counter(filter(is_content, tokenize(text[start:end]))) for start, end in sentences(text))
    return any(count > MOST_REPEATS for counts in said for count in counts.values())


def _has_sentence(reply: str) -> bool:
    return len(sentences(reply)) > 1 and not _in_quotation(reply[: sentences(reply)[0][1]])


def _in_quotation(text: str) -> bool:
    return text.count('"') % 2 == 1


def _ended(text: str) -> str:
    """Up to the end of the last sentence that another follows."""
    ends = [end for _, end in sentences(text)[:-1] if not (_in_quotation(text[:end]) or text[end - 1] == ":")]
    return text[: max(ends, default=0)]


def _whole(text: str) -> str:
    """Of a reply that was stopped. If its first sentence never ended, it ends at its last comma."""
    if _END.search(text) and not _in_quotation(text) and not text[-2:-1].isdigit():
        return text
    if ended := _ended(text):
        return ended
    text = text.rpartition('"')[0] if _in_quotation(text) else text
    words = (text.rpartition(",")[0] or text.rpartition(" ")[0] or text).split()
    while len(words) > 1 and words[-1].lower() in DANGLING | PREPOSITIONS:
        words.pop()
    return _closed(" ".join(words))


def _closed(text: str) -> str:
    return text if not text or _END.search(text) else text.rstrip(",;:") + "."


def _prose(text: str) -> str:
    """One paragraph, without Markdown's headings, bullets, labels and bold."""
    lines = [_BULLET.sub("", line.strip()) for line in text.splitlines()]
    lines = [line for line in lines if line and not _HEADING.match(line)] or lines
    lines = [_LABEL.sub("", line).replace("**", "") for line in lines]
    kept = list(filter(None, (_ended(line) if line.endswith(":") else line for line in lines))) or lines
    text = " ".join([*map(_closed, kept[:-1]), *kept[-1:]])
    return text[1:-1] if re.fullmatch(r'"[^"]+"', text) else text
