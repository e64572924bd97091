"""LLaVA's and ShareGPT's conversations about an image. An answer that says what it shows is a caption."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from capmend.errors import CapmendError
from capmend.formats.columns import (
    Placer,
    Record,
    all_keys,
    caption_columns,
    cells,
    image_columns,
    image_name,
)
from capmend.formats.limits import BadRow, checked_caption
from capmend.formats.records import Dataset, ReadOptions, Row, counted, split_name
from capmend.formats.tables.json_paths import Trail, steps

_TURNS = ("conversations", "conversation", "messages")
_USER = ("human", "user")
_ASSISTANT = ("gpt", "assistant", "model", "bot")
_IMAGE_KEYS = ("image", "images", "image_url", "path", "url")  # of a part of a message
_BARE_PROMPT = 2  # words in an opening such as "Tags:", which asks for nothing but the image
_OPENING = re.compile(r"<\|?/?\w+\|?>|\b(?:can|could|would) you\b|\bplease\b", re.IGNORECASE)
_ASKS_WHAT_IS_SHOWN = re.compile(
    r"descri|caption|alt.text|\b(?:image|picture|photo|photograph|scene|snapshot|shown|visible|see)\b"
    r"|\b(?:what(?:'s| is| are)|where|is|are) (?:is |are )?"
    r"(?:this|that|these|it|there|the|he|she|they|happening)\b"
    r"|\bwhat (?:colou?r|kind|type)|\bhow many\b|\bmore detail",
    re.IGNORECASE,
)
_ASKS_FOR_REASONING = re.compile(
    r"\b(?:should|would|could|might|if|why|i|best|how (?:to|can|do|does)|typical\w*|usual\w*|purpose|history"
    r"|benefits?|risks?|reasons?|challenges?|precautions?|potential|possible|answer to|solve)\b",
    re.IGNORECASE,
)
_ASKS_FOR_INVENTION = re.compile(
    r"\b(?:stor(?:y|ies)|tale|poem|haiku|song|riddle|puzzle|joke|funny|recipe|advert\w*|slogan|advi[cs]e|tips?"
    r"|suggest\w*|recommend\w*|imagine|pretend|inspired)\b",
    re.IGNORECASE,
)


def recognise(records: Sequence[Any], options: ReadOptions) -> bool:
    """A table may have conversations beside its captions, and is then a table."""
    names = all_keys(record for record in records if isinstance(record, dict))
    if options.caption_column:
        if next(iter(steps(options.caption_column)), None) not in _TURNS:
            return False
    elif not set(names) & set(_TURNS) or caption_columns(
        [name for name in names if name != "title"], options
    ):
        return False
    return any(isinstance(record, dict) and any(_turns(record)) for record in records)


def read(
    path: Path, unit: str, records: Sequence[tuple[int, Any]], options: ReadOptions, placer: Placer
) -> Dataset:
    dataset = Dataset(path, "conversations", [])
    passed_over: dict[str, list[str]] = {}
    for number, record in records:
        try:
            if not isinstance(record, dict):
                raise BadRow("not an object with a conversation")
            images = list(_images(record, options))
            if len(images) != 1:
                passed_over.setdefault("several images" if images else "no image", []).append(
                    f"{unit} {number}"
                )
                continue
            ((image_trail, value),) = images
            name, split = image_name(value, options), split_name(record.get("split"))
            if name is None:
                raise BadRow("its image has no name")
            extra = {key: value for key, value in record.items() if key not in (*_TURNS, image_trail[0])}
            column = options.caption_column
            answers = cells(record, column) if column else list(_answers(record))
            if not column and (others := [one for one in answers if not _describes(record, one[0])]):
                passed_over.setdefault("an answer that is no description", []).append(f"{unit} {number}")
                answers = [one for one in answers if one not in others]
            elif not answers:
                passed_over.setdefault("no answer", []).append(f"{unit} {number}")
            for trail, answer in answers:
                caption = checked_caption(answer)
                places = placer(number, trail, caption, images[0])
                dataset.rows.append(Row(name, caption, None, None, split, dict(extra), places=places))
        except BadRow as error:
            dataset.problems.append(f"{path}: {unit} {number}: {error}")
    dataset.notes += [
        counted(f"conversations with {why}, left alone", where) for why, where in passed_over.items()
    ]
    if not dataset.rows and dataset.notes:
        raise CapmendError(f"{path} holds no description of one image: {dataset.notes[0]}")
    return dataset


def _turns(record: Record) -> Iterator[tuple[Trail, str, Any]]:
    """The trail to each turn's content, with its speaker and that content."""
    key = next((key for key in _TURNS if isinstance(record.get(key), list)), None)
    for index, turn in enumerate(record[key] if key else ()):
        content = isinstance(turn, dict) and next(
            (name for name in ("value", "content", "text") if name in turn), None
        )
        if key and content:
            yield (key, index, content), str(turn.get("from", turn.get("role"))).lower(), turn[content]


def _answers(record: Record) -> Iterator[tuple[Trail, Any]]:
    for trail, speaker, content in _turns(record):
        if speaker in _ASSISTANT and isinstance(content, list):
            parts = ((index, part) for index, part in enumerate(content) if isinstance(part, dict))
            yield from (
                ((*trail, index, "text"), part["text"])
                for index, part in parts
                if part.get("text") is not None
            )
        elif speaker in _ASSISTANT and content is not None:  # a call of a tool has no content
            yield trail, content


def _describes(record: Record, answer: Trail) -> bool:
    """Advice, a story or a riddle's answer may well name things that the image does not show."""
    earlier = [
        content for trail, speaker, content in _turns(record) if speaker in _USER and trail[:2] < answer[:2]
    ]
    parts = earlier[-1] if earlier and isinstance(earlier[-1], list) else earlier[-1:]
    texts = (part.get("text") if isinstance(part, dict) else part for part in parts)
    asked = _OPENING.sub("", " ".join(text for text in texts if isinstance(text, str))).strip()
    sentences = re.split(r"(?<=[.?!])\s+", asked)
    request = next((one for one in reversed(sentences) if one.endswith("?")), sentences[0])
    if _ASKS_FOR_INVENTION.search(asked) or _ASKS_FOR_REASONING.search(request):
        return False
    if not asked or (len(earlier) == 1 and len(asked.split()) <= _BARE_PROMPT):
        return True
    return bool(_ASKS_WHAT_IS_SHOWN.search(request) or re.search("(?i)describe|caption", asked))


def _images(record: Record, options: ReadOptions) -> Iterator[tuple[Trail, Any]]:
    """Those that the record names or, failing that, those in its messages."""
    names = [name for name in record if name.lower() not in ("id", "name", "key")]  # the conversation's own
    columns = image_columns(names, options)
    if named := [cell for column in columns[:1] for cell in cells(record, column) if cell[1]]:
        yield from named
        return
    for trail, _, content in _turns(record):
        for index, part in enumerate(content if isinstance(content, list) else ()):
            if isinstance(part, dict) and "image" in str(part.get("type", "image")):
                yield from [((*trail, index, key), part[key]) for key in _IMAGE_KEYS if part.get(key)][:1]
